//! The tables of an unfamiliar database, and the mapping that `map` proposes for them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Mapping, SourceName, State, first_few};

/// A table of an unfamiliar database, which `map` inspects to guess where the runs are.
#[derive(Clone, Debug, Default)]
pub struct CatalogTable {
    pub name: String,
    /// The name as a query must write it, with quotes.
    pub sql: String,
    pub columns: Vec<CatalogColumn>,
    pub has_rows: bool,
    /// Whether a query on it must be in PostgreSQL's SQL, and not SQLite's.
    pub is_postgres: bool,
}

/// A column of a table that `map` inspects.
#[derive(Clone, Debug, Default)]
pub struct CatalogColumn {
    pub name: String,
    pub sql: String,
    /// The declared type, in lower case.
    pub declared: String,
    pub is_in_primary_key: bool,
    /// Whether this column alone is the primary key, or has a unique index.
    pub is_unique: bool,
    /// Whether it is declared NOT NULL.
    pub is_required: bool,
    pub has_default: bool,
    /// The table that its foreign key refers to.
    pub references: Option<String>,
    /// A sample of its distinct values, each truncated.
    pub values: Vec<String>,
    /// For a state column: the only values that its enum or CHECK constraint allows. Empty if any is allowed.
    pub allowed: Vec<String>,
    /// For a column among the [`Survey`]'s `ids`: whether some row has NULL, or the same value as another.
    pub has_nulls_or_repeats: bool,
}

impl CatalogColumn {
    /// The values that a state column holds or is declared to allow.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.values.iter().chain(&self.allowed).filter(|name| !name.is_empty())
    }
}

/// What `map` reads from all rows of one table, beyond its sample. Each list holds positions of columns.
#[derive(Debug)]
pub struct Survey {
    /// The columns whose least and greatest values are added to the sample.
    pub ranges: Vec<usize>,
    /// The columns that are checked for NULLs and repeated values.
    pub ids: Vec<usize>,
}

/// The rows for which a drafted mapping yields one name as their state.
#[derive(Debug)]
pub struct StateCount {
    pub name: String,
    /// For each condition that was asked about, the number of those rows for which it is true.
    pub matching: Vec<u64>,
}

/// The mapping that `map` drafts for a database with its own schema, with comments and guesses, to print as TOML.
#[derive(Clone, Debug, Default)]
pub struct MappingProposal {
    pub name: String,
    /// Comments to print above the source's TOML.
    pub comments: Vec<String>,
    pub mapping: Mapping,
    /// The source's own state names, each with the state that it probably means, or `None` if there is no guess.
    pub guessed_states: Vec<(String, Option<State>)>,
}

impl MappingProposal {
    /// What a person must still do: the mapping's own doubts, and the states for which there is no guess.
    pub fn unresolved(&self) -> Vec<String> {
        let unknown = self.guessed_states.iter().filter(|(_, state)| state.is_none());
        let unknown: Vec<_> = unknown.map(|(name, _)| name).collect();
        let states = (!unknown.is_empty()).then(|| {
            format!(
                "a run in the state {} is unreadable: fill in what each means under `states`",
                first_few(&unknown, 10)
            )
        });
        self.mapping.unresolved.iter().cloned().chain(states).collect()
    }
}

/// The answer of `map`: a configuration that lets runwatch read a database.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MapAnswer {
    pub source: SourceName,
    /// True if the mapping was guessed from names, keys and values, so a person should check it.
    pub is_draft: bool,
    /// What a person must edit or confirm before reads through the configuration are complete.
    pub unresolved: Vec<String>,
    /// The configuration, as TOML.
    pub configuration: String,
}
