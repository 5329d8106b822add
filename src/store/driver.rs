//! All that differs between SQLite and PostgreSQL: connecting, locking, binding, the clock,
//! introspection, and a few fragments of SQL.

#[cfg(feature = "postgres")]
pub mod postgres;
pub mod sqlite;
pub mod value;

use std::ops::ControlFlow;

use self::value::Value;
use super::schema::table::Table;
use crate::model::{Result, RunId, State, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    /// For `init` alone: the database need not exist yet.
    Create,
}

pub type Flow = ControlFlow<()>;
pub const MORE: Flow = ControlFlow::Continue(());

/// Goes on while `more` holds.
pub fn more_while(more: bool) -> Flow {
    if more { MORE } else { ControlFlow::Break(()) }
}

/// Statements use `?1`, `?2` for parameters.
pub trait Driver: Send {
    fn dialect(&self) -> &'static dyn Dialect;
    fn begin(&self, intent: Intent) -> Result<()>;
    fn commit(&self) -> Result<()>;
    fn rollback(&self);
    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64>;
    fn query(
        &self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()>;
    /// In a write, call it after the lock is held.
    fn now(&self) -> Result<Time>;
    /// The tables, views, indexes and triggers, in lower case.
    fn names(&self) -> Result<Vec<String>>;
    fn describe(&self, table: &str) -> Result<Table>;
    /// The names of the columns that a query yields.
    fn columns_of(&self, select: &str) -> Result<Vec<String>>;
    /// Whether an index finds rows by `column`.
    fn is_indexed(&self, table: &str, column: &str) -> Result<bool>;
    /// Outside a transaction: builds an index on `table` while others write to it, where the
    /// store can. False if it built nothing.
    fn build_online(&self, _index: &Addition, _table: &str) -> Result<bool> {
        Ok(false)
    }
}

impl dyn Driver + '_ {
    pub fn within<T>(&self, intent: Intent, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.begin(intent)?;
        let result = body().and_then(|value| self.commit().map(|()| value));
        if result.is_err() {
            self.rollback();
        }
        result
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&[Value]) -> T,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, params, &mut |row| {
            rows.push(read(row));
            MORE
        })?;
        Ok(rows)
    }
}

/// How a write takes hold of a run's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Wait,
    /// Pass over a row that another writer holds.
    Skip,
}

/// An object that `init` adds, unless the database has one of that name.
pub struct Addition {
    pub name: String,
    pub statements: Vec<String>,
}

impl Addition {
    /// The table that it indexes, if it is an index.
    pub fn indexed_table(&self) -> Option<&str> {
        let rest =
            self.statements.first()?.strip_prefix(&format!("CREATE INDEX {} ON ", self.name));
        rest?.split(' ').next()
    }
}

pub trait Dialect: Sync {
    /// The declaration of a key that counts up by itself.
    fn serial(&self) -> &'static str;
    /// A query that moves such a key, `id`, past the rows that were copied in, where one is needed.
    fn resume_serial(&self, _table: &str) -> Option<String> {
        None
    }
    /// The declaration of a time in a public table that runwatch makes.
    fn time_type(&self) -> &'static str;
    /// The indexes and triggers that adoption adds. `beats` is `heartbeats`.
    fn indexes_and_triggers(&self, runs: &Table, log: &Table, beats: &Table) -> Vec<Addition>;
    /// True of a row of `runs`, aliased `r`, that is not final. It matches the partial index.
    fn is_live(&self, runs: &Table) -> String;
    /// What follows `agent_runs r` to make the planner use that index.
    fn use_live_index(&self) -> &'static str;
    /// True of a row of `runs`, aliased `r`, that is in `state` in any letter case.
    fn state_is(&self, runs: &Table, state: State) -> String;
    /// True of the row of `table`, aliased `alias`, whose `run_id` prints as `id`. Binds from `?1`.
    fn id_is<'a>(&self, table: &Table, alias: &str, id: &'a RunId) -> (String, Vec<Value<'a>>);
    /// True where a row of `log`, aliased `p`, belongs to the row of `runs`, aliased `r`.
    fn same_run(&self, _runs: &Table, _log: &Table) -> &'static str {
        "p.run_id = r.run_id"
    }
    /// A query that locks the name `?1` until the transaction ends; `None` where `begin` has.
    fn lock_name(&self) -> Option<&'static str> {
        None
    }
    /// What follows a SELECT of one row of `agent_runs` to lock it; `None` where `begin` has.
    fn lock(&self, lock: Lock) -> Option<&'static str>;
    /// An expression that orders `table`, aliased `alias`, from its oldest row to its newest
    /// without sorting it; `time` is the column that says when a row was added.
    fn arrival(&self, table: &Table, alias: &str, time: &str) -> Option<String>;
    /// The size of a value in bytes, without loading it.
    fn size_of(&self, column: &str) -> String;
    /// `column` as one branch of a CASE whose other branch is text.
    fn beside_text(&self, column: &str) -> String {
        column.to_owned()
    }
}
