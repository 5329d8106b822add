//! A table, or a query that stands for one, as the database describes it.

use super::columns::{Need, PublicColumn, names};
use crate::model::*;

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// In lower case, as is `declared`, unless the store tells cases apart.
    pub name: String,
    pub declared: String,
    pub not_null: bool,
    /// The values of an enum.
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What goes after FROM: a name, or a query in brackets.
    pub relation: String,
    pub columns: Vec<Column>,
    /// A real table, and on SQLite one with a rowid.
    pub is_ordered: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_some()
    }

    pub fn declared(&self, name: &str) -> &str {
        self.column(name).map_or("", |column| &column.declared)
    }

    pub fn is_not_null(&self, name: &str) -> bool {
        self.column(name).is_some_and(|column| column.not_null)
    }

    /// `alias.name`, or NULL where the table has no such column.
    pub fn select(&self, alias: &str, name: &str) -> String {
        if self.has(name) { format!("{alias}.{name}") } else { "NULL".to_owned() }
    }

    /// A counter that compares as a number even if it was declared as text.
    pub fn counter(&self, alias: &str, name: &str) -> String {
        match ["text", "char"].iter().any(|word| self.declared(name).contains(word)) {
            true => format!("CAST({alias}.{name} AS BIGINT)"),
            false => self.select(alias, name),
        }
    }

    pub fn require(self, what: &str, needed: &[&str]) -> Result<Self> {
        let missing: Vec<_> = needed.iter().copied().filter(|name| !self.has(name)).collect();
        if missing.is_empty() {
            return Ok(self);
        }
        let noun = if missing.len() == 1 { "column" } else { "columns" };
        Err(Error::new(
            Code::NotARunDatabase,
            format!("{what} lacks the {noun} {}", missing.join(", ")),
        )
        .hint(format!(
            "it needs {}; for a table with names of its own, `runwatch map` drafts a mapping",
            needed.join(", ")
        )))
    }

    /// Fails unless it has each of `columns` that is needed for as much as `need`.
    pub fn fit(self, what: &str, columns: &[PublicColumn], need: Need) -> Result<Self> {
        self.require(what, &names(columns, |own| own <= need))
    }
}

/// What the owner's definition of `agent_runs` says beyond its columns.
#[derive(Clone, Debug, Default)]
pub struct TableRules {
    /// Where it takes several spellings for one id: an expression of a text `run_id` that compares as its own does.
    pub id_key: Option<String>,
    pub has_default_queue: bool,
    /// The text of its CHECK constraints.
    pub checks: String,
}
