//! runwatch's records of runs: the audit log, side effects, and what it knows of an engine's runs.
//!
//! An adopted database keeps the records of its own runs. A mapped source's are in its ledger, which
//! other sources may share. Both use the same tables, in which the column `source` says whose a row is.

mod audit;
mod copy;
mod effects;
mod engine_runs;

pub use self::copy::RecordSet;
use super::driver::Driver;
use super::driver::value::Value;
use super::schema::v1;
use super::sql_text::literal;
use crate::model::RunId;

/// Comes between a source's name and its PostgreSQL schema, in the `source` column of a ledger beside it.
pub const IN_SCHEMA: &str = " in schema ";

/// Reads and writes runwatch's own tables about one source's runs, such as the audit log and effects, in a transaction.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub(super) driver: &'a dyn Driver,
    /// The value of the `source` column. It is empty for the runs of the database itself.
    pub(super) source: &'a str,
    /// What precedes a table's name: nothing, or a PostgreSQL schema and a dot.
    pub(super) qualifier: &'a str,
    /// The tables are at schema version 1, so they are only read.
    pub(super) is_v1: bool,
}

impl<'a> Records<'a> {
    /// The records of `source` in a database that is at the current schema version.
    pub(super) fn new(driver: &'a dyn Driver, source: &'a str) -> Self {
        Self { driver, source, qualifier: "", is_v1: false }
    }

    fn table(&self, name: &str) -> String {
        format!("{}{name}", self.qualifier)
    }

    /// A condition that holds for this source's rows.
    pub(super) fn is_of_source(&self) -> String {
        format!("source = {}", literal(self.source))
    }

    /// What follows FROM to read this source's rows of `table`, at either version. It needs an alias.
    pub(super) fn rows(&self, table: &str) -> String {
        if self.is_v1 {
            return format!("({})", v1::records(table, self.qualifier, self.source));
        }
        format!("(SELECT * FROM {} WHERE {})", self.table(table), self.is_of_source())
    }
}

/// A condition that holds for the rows of `run`, or of every run, and its parameters.
fn of_run(run: Option<&RunId>) -> (&'static str, Vec<Value<'_>>) {
    run.map_or(("1 = 1", Vec::new()), |id| ("run_id = ?1", vec![id.as_str().into()]))
}
