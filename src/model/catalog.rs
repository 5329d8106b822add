//! The tables of a database that runwatch does not know, as far as a draft of its mapping needs them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Mapping, SourceName, State};

#[derive(Clone, Debug, Default)]
pub struct CatalogTable {
    pub name: String,
    /// As it is written in a query.
    pub sql: String,
    pub columns: Vec<CatalogColumn>,
}

#[derive(Clone, Debug, Default)]
pub struct CatalogColumn {
    pub name: String,
    pub sql: String,
    /// Its type, in lower case.
    pub declared: String,
    /// It alone is the primary key.
    pub is_key: bool,
    /// The table of its foreign key.
    pub references: Option<String>,
    /// Some of the different values that it holds, each cut short.
    pub values: Vec<String>,
}

/// One source of a configuration.
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    pub name: String,
    /// What stands above it.
    pub comments: Vec<String>,
    pub mapping: Mapping,
    /// The names of states that had to be guessed; `None` where there was no telling.
    pub guessed_states: Vec<(String, Option<State>)>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MapAnswer {
    pub source: SourceName,
    /// It was guessed from names, keys and values, and wants checking.
    pub is_draft: bool,
    /// TOML.
    pub configuration: String,
}
