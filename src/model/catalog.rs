//! The tables of an unfamiliar database, and the mapping that `map` proposes for them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Mapping, SourceName, State};

/// A table of an unfamiliar database, which `map` inspects to guess where the runs are.
#[derive(Clone, Debug, Default)]
pub struct CatalogTable {
    pub name: String,
    /// The name as a query must write it, with quotes.
    pub sql: String,
    pub columns: Vec<CatalogColumn>,
}

/// A column of a table that `map` inspects.
#[derive(Clone, Debug, Default)]
pub struct CatalogColumn {
    pub name: String,
    pub sql: String,
    /// The declared type, in lower case.
    pub declared: String,
    /// Whether this column alone is the primary key.
    pub is_key: bool,
    /// The table that its foreign key refers to.
    pub references: Option<String>,
    /// A sample of its distinct values, each truncated.
    pub values: Vec<String>,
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

/// The answer of `map`: a configuration that lets runwatch read a database.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MapAnswer {
    pub source: SourceName,
    /// True if the mapping was guessed from names, keys and values, so a person should check it.
    pub is_draft: bool,
    /// The configuration, as TOML.
    pub configuration: String,
}
