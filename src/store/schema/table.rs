//! A table, or a query that stands for one, as the database describes it.

use super::columns::{ColumnNeed, PublicColumn, names};
use crate::model::*;
use crate::store::sql_text::{listed, quoted};

/// A column found in the user's table or mapping query, whose type and enum labels decide how it is read and written.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The name and the declared type are in lower case, unless the database distinguishes case.
    pub name: String,
    pub declared: String,
    pub not_null: bool,
    /// The values of an enum.
    pub labels: Vec<String>,
    /// Whether it stores the server's local time with no zone, which its table's `relation` turns into an instant.
    pub is_local_time: bool,
    /// Whether it only fills in for a time of change in a mapping that yields none, and so does not date a run's end.
    pub is_stand_in_time: bool,
}

impl Column {
    /// The first word of the declared type, such as `character` for `character varying(40)`.
    pub fn base_type(&self) -> &str {
        self.declared.split([' ', '(']).next().unwrap_or_default()
    }

    /// The name under which its table's `relation` yields the value as it is stored.
    pub fn stored_name(&self) -> String {
        let prefix = if self.is_local_time { "runwatch_stored_" } else { "" };
        format!("{prefix}{}", self.name)
    }
}

/// A table found in the user's database, or a mapping's query in its place, with the columns that SQL can be built on.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What goes after FROM: a name, or a query in brackets.
    pub relation: String,
    pub columns: Vec<Column>,
    /// Whether this is a real table (on SQLite, one with a rowid), so that its rows can be read in arrival order.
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

    pub fn is_local_time(&self, name: &str) -> bool {
        self.column(name).is_some_and(|column| column.is_local_time)
    }

    pub fn is_not_null(&self, name: &str) -> bool {
        self.column(name).is_some_and(|column| column.not_null)
    }

    /// The values of the `state` column's type, if that is an enum.
    pub fn state_labels(&self) -> &[String] {
        self.column("state").map_or(&[], |column| &column.labels)
    }

    /// The names of all columns, as an SQL list.
    pub fn quoted_names(&self) -> String {
        listed(self.columns.iter().map(|column| quoted(&column.name)))
    }

    /// `alias.name`, or NULL where the table has no such column.
    pub fn select(&self, alias: &str, name: &str) -> String {
        if self.has(name) { format!("{alias}.{name}") } else { "NULL".to_owned() }
    }

    /// A counter that compares as a number even if it was declared as text.
    pub fn counter(&self, alias: &str, name: &str) -> String {
        if ["text", "char"].iter().any(|word| self.declared(name).contains(word)) {
            format!("CAST({alias}.{name} AS BIGINT)")
        } else {
            self.select(alias, name)
        }
    }

    pub fn require(self, what: &str, needed: &[&str]) -> Result<Self> {
        let missing: Vec<_> = needed.iter().copied().filter(|name| !self.has(name)).collect();
        if missing.is_empty() {
            return Ok(self);
        }
        let noun = if missing.len() == 1 { "column" } else { "columns" };
        let message = format!("{what} lacks the {noun} {}", missing.join(", "));
        Err(Error::new(Code::NotARunDatabase, message).hint(format!(
            "it needs {}; for a table with names of its own, `runwatch map` drafts a mapping",
            needed.join(", ")
        )))
    }

    /// Fails unless the table has each of `columns` whose need is `need` or stronger.
    pub fn fit(self, what: &str, columns: &[PublicColumn], need: ColumnNeed) -> Result<Self> {
        self.require(what, &names(columns, |own| own <= need))
    }
}

/// What the owner's `agent_runs` declares: how `run_id` is compared, a default queue, CHECKs that may refuse a state.
#[derive(Clone, Debug, Default)]
pub struct TableRules {
    /// If differently written ids are equal in the table: an expression that compares a text `run_id` likewise.
    pub id_key: Option<String>,
    pub has_default_queue: bool,
    /// The text of its CHECK constraints.
    pub checks: String,
}
