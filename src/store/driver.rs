//! What differs between SQLite, PostgreSQL and D1: connecting, locking, binding, the clock,
//! introspection, and a few fragments of SQL.

pub mod d1;
pub mod decode;
#[cfg(feature = "postgres")]
pub mod postgres;
mod relay;
pub mod sqlite;
pub mod value;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use self::value::Value;
use super::schema::columns::{PARENT, RUNS};
use super::schema::table::{Table, TableRules};
use super::sql_text::{listed, marks};
use crate::model::*;

/// What a connection or a transaction is opened for: to read, to write, or to create the database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    /// For `init`, and for a snapshot's new file: the database need not exist yet.
    Create,
}

/// What a callback returns for each row of a SQL query: go on to the next row, or stop reading.
pub type Flow = ControlFlow<()>;
pub const MORE: Flow = ControlFlow::Continue(());
/// A callback that gets the cells of each row of a query.
pub type EachRow<'a> = &'a mut dyn FnMut(&[Value]) -> Flow;

/// Goes on to the next row if `more` is true.
pub fn more_while(more: bool) -> Flow {
    if more { MORE } else { ControlFlow::Break(()) }
}

/// How many rows of a query its caller will read. PostgreSQL can then fetch them without a cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowsWanted {
    First,
    All,
}

/// A table that a transaction has read, and whose row-level security applies to the current role.
pub struct FilteredTable {
    pub name: String,
    /// The transaction has read it through views, each of which shows every row to its readers.
    pub is_behind_open_views: bool,
}

/// The interface through which all SQL is run on SQLite, PostgreSQL or D1. Statements use `?1`, `?2` for parameters.
pub trait Driver: Send {
    fn dialect(&self) -> &'static dyn Dialect;
    fn begin(&self, intent: Intent) -> Result<()>;
    fn commit(&self) -> Result<()>;
    fn rollback(&self);
    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64>;
    fn query(&self, sql: &str, params: &[Value], each: EachRow) -> Result<()>;
    /// Like `query`, for a caller that knows in advance how many rows it will read.
    fn query_whole(
        &self,
        sql: &str,
        params: &[Value],
        _rows: RowsWanted,
        each: EachRow,
    ) -> Result<()> {
        self.query(sql, params, each)
    }
    /// The database's clock. In a write, call it after the lock is held.
    fn now(&self) -> Result<Time>;
    /// The names of the tables, views, indexes and triggers, in lower case.
    fn names(&self) -> Result<BTreeSet<String>>;
    fn describe(&self, table: &str) -> Result<Table>;
    /// The names of the columns that a query yields.
    fn columns_of(&self, select: &str) -> Result<Vec<String>>;
    /// The type of one column of `relation`, where the store needs it to use an index.
    fn type_of(&self, _relation: &str, _column: &str) -> Result<String> {
        Ok(String::new())
    }
    /// Every table and view with its schema, also those that `names` does not reach.
    fn tables(&self) -> Result<Vec<(Option<String>, String)>> {
        Ok(self.names()?.into_iter().map(|name| (None, name)).collect())
    }
    /// Makes later statements look for unqualified names in this schema first.
    fn use_schema(&self, _schema: &str) -> Result<()> {
        Err(Error::new(Code::Config, "`schema` is for PostgreSQL alone")
            .hint("take it out of the configuration"))
    }
    /// Whether no one can commit while a read is open.
    fn reads_block_writers(&self) -> Result<bool> {
        Ok(false)
    }
    /// Marks the database as another system's, which has no table of runwatch's in which to record
    /// a commit.
    fn treat_as_foreign(&self) {}
    /// How many runs one statement should ask about.
    fn batch(&self) -> usize {
        500
    }
    /// Whether an index finds rows by `column`.
    fn is_indexed(&self, table: &str, column: &str) -> Result<bool>;
    /// The server's URL as its usual client takes it, with no password, if that may differ from the source's.
    fn url_for_other_programs(&self) -> Option<String> {
        None
    }
    /// The replication state, if the database is a standby. Call it in a read.
    fn standby(&self) -> Option<Standby> {
        None
    }
    /// The zone that the server gives its sessions, unless that is on UTC. Call it in a transaction.
    fn server_zone(&self) -> Option<ServerZone> {
        None
    }
    /// How the schema suggests that times with no zone are meant, in the tables that this transaction has read.
    fn declared_zone(&self) -> Result<Option<ZoneReading>> {
        Ok(None)
    }
    /// Runs later transactions in `zone`, so that casts, defaults and `now()` give its local time.
    fn use_zone(&self, _zone: &ServerZone) {}
    /// The tables in which row-level security may have hidden rows from this transaction.
    fn filtered_tables(&self) -> Result<Vec<FilteredTable>> {
        Ok(Vec::new())
    }
    /// Whether this role may read every row of `table`, in `schema` or else on the search path.
    fn can_read_all(&self, _schema: Option<&str>, _table: &str) -> Result<bool> {
        Ok(true)
    }
    fn rules_of(&self, _table: &str) -> Result<TableRules> {
        Ok(TableRules::default())
    }
    /// The next value of the sequence that numbers `agent_runs.run_id`, if it has one.
    fn next_run_number(&self) -> Result<Option<i64>> {
        Ok(None)
    }
    /// The objects in `wanted` whose name is taken by an older version or by an object on another
    /// table, each with the statement that drops that object.
    fn outdated(&self, _wanted: &[SchemaObject]) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    /// Turns on the enforcement of foreign keys, where each connection chooses that. Call it
    /// outside a transaction, before deleting rows.
    fn enforce_foreign_keys(&self) -> Result<()> {
        Ok(())
    }
    /// Builds an index on `table` without blocking writers, and returns false if it built none. Call it
    /// outside a transaction.
    fn build_online(&self, _index: &SchemaObject, _table: &str) -> Result<bool> {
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

    /// Calls `each` for every row until it breaks. `each` must not run a statement itself.
    ///
    /// It names the cells, as in `|[id, at]|`, and a query with another count of them is an error.
    pub fn scan<const N: usize>(
        &self,
        sql: &str,
        params: &[Value],
        each: impl FnMut(&[Value; N]) -> Flow,
    ) -> Result<()> {
        self.take(sql, params, None, each)
    }

    fn take<const N: usize>(
        &self,
        sql: &str,
        params: &[Value],
        rows: Option<RowsWanted>,
        mut each: impl FnMut(&[Value; N]) -> Flow,
    ) -> Result<()> {
        let mut width = N;
        let each = &mut |row: &[Value]| {
            width = row.len();
            row.try_into().map_or(more_while(false), &mut each)
        };
        match rows {
            Some(rows) => self.query_whole(sql, params, rows, each)?,
            None => self.query(sql, params, each)?,
        }
        let misfit =
            || Error::new(Code::Unreadable, format!("a query gave {width} columns for {N}"));
        if width == N { Ok(()) } else { Err(misfit()) }
    }

    pub fn all<T, const N: usize>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&[Value; N]) -> T,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.take(sql, params, Some(RowsWanted::All), |row| {
            rows.push(read(row));
            MORE
        })?;
        Ok(rows)
    }

    pub fn first<T, const N: usize>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&[Value; N]) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.take(sql, params, Some(RowsWanted::First), |row| {
            found = read(row);
            more_while(false)
        })?;
        Ok(found)
    }

    /// `rows` is what follows FROM.
    pub fn count_rows(&self, rows: &str, params: &[Value]) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM {rows}");
        Ok(self.first(&sql, params, |[count]| Some(count.count()))?.unwrap_or(0))
    }

    /// Excludes other writers of `name` until the commit. `name` is a `kind` of thing that has no row to lock.
    pub fn lock_name(&self, kind: &str, name: &str) -> Result<()> {
        let Some(sql) = self.dialect().fixed().lock_name else { return Ok(()) };
        self.exists(sql, &[format!("runwatch {kind} {name}").into()]).map(drop)
    }

    /// Runs statements that take no parameters.
    pub fn execute_all(&self, statements: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.execute(sql.as_ref(), &[]).map(drop))
    }

    /// Inserts one row. `suffix` follows the values, for an `ON CONFLICT` clause.
    pub fn insert(&self, table: &str, values: &[(&str, Value)], suffix: &str) -> Result<u64> {
        let names = listed(values.iter().map(|(name, _)| *name));
        let marks = marks(1, values.len());
        let params: Vec<_> = values.iter().map(|(_, value)| value.borrowed()).collect();
        // An owner's `run_id` may be an identity column that is GENERATED ALWAYS.
        let is_owners = table == RUNS && self.dialect().is_postgres();
        let overriding = if is_owners { "OVERRIDING SYSTEM VALUE" } else { "" };
        let sql = format!("INSERT INTO {table} ({names}) {overriding} VALUES ({marks}) {suffix}");
        self.execute(&sql, &params)
    }

    /// Inserts or replaces one row. The first `keys` of `values` are its key.
    pub fn upsert(&self, table: &str, keys: usize, values: &[(&str, Value)]) -> Result<()> {
        let (key, rest) = values.split_at(keys);
        let key = listed(key.iter().map(|(name, _)| *name));
        let rest = listed(rest.iter().map(|(name, _)| format!("{name} = excluded.{name}")));
        self.insert(table, values, &format!("ON CONFLICT ({key}) DO UPDATE SET {rest}")).map(drop)
    }

    /// Whether a query of one column yields a row.
    pub fn exists(&self, sql: &str, params: &[Value]) -> Result<bool> {
        Ok(self.first(sql, params, |[_]| Some(()))?.is_some())
    }
}

/// An index, trigger or table that `init` creates, unless the database has an object of that name.
#[derive(Clone)]
pub struct SchemaObject {
    pub name: String,
    pub statements: Vec<String>,
    /// Set if this is just a CREATE INDEX, on a table that may be large and in use.
    pub indexed_table: Option<&'static str>,
}

impl SchemaObject {
    pub fn new(name: &str, statements: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let statements = statements.into_iter().map(Into::into).collect();
        Self { name: name.to_owned(), statements, indexed_table: None }
    }

    /// `keys` is the indexed columns in brackets, and any WHERE clause.
    pub fn index(name: &str, table: &'static str, keys: &str) -> Self {
        let create = format!("CREATE INDEX {name} ON {table} {keys}");
        Self { indexed_table: Some(table), ..Self::new(name, [create]) }
    }
}

/// The pieces of one [`Dialect`]'s SQL that are the same for every table.
pub struct FixedSql {
    /// The declaration of a key that counts up by itself.
    pub serial: &'static str,
    /// The declaration of a time in a public table that runwatch makes.
    pub time_type: &'static str,
    /// The condition of a partial index of the rows of `runwatch_runs` that were last seen live.
    pub was_live: &'static str,

    /// Ends a join of runs `r` with their events, so that each run's rows come together.
    pub run_by_run: &'static str,
    /// What follows a SELECT of one row of `agent_runs` to lock it; `None` where `begin` has.
    pub lock_row: Option<&'static str>,
    /// A query that locks the name `?1` until the transaction ends; `None` where `begin` has.
    pub lock_name: Option<&'static str>,
    /// The statements with which a migration begins and ends.
    pub before_migration: &'static [&'static str],
    pub after_migration: &'static [&'static str],
}

/// The fragments of SQL that differ between SQLite and PostgreSQL.
pub trait Dialect: Sync {
    fn fixed(&self) -> &'static FixedSql;
    fn is_postgres(&self) -> bool {
        false
    }

    /// A query that advances the auto-increment key `id` past the rows that were copied in, if the
    /// database needs one.
    fn resume_serial(&self, _table: &str) -> Option<String> {
        None
    }
    /// The statements that give `table` the columns `key` as its key. Its other indexes may be lost.
    fn replace_key(&self, table: &str, key: &str) -> Vec<String>;
    /// The indexes and triggers that adoption adds. `beats` is `heartbeats`.
    fn indexes_and_triggers(&self, runs: &Table, log: &Table, beats: &Table) -> Vec<SchemaObject>;
    /// What follows a table's alias to make the planner use `index`. It is empty if the database takes no such hint.
    fn use_index(&self, _index: &str) -> String {
        String::new()
    }

    /// An index that gives the queued runs oldest first, if the index of live runs does not.
    fn queue_index(&self) -> Option<SchemaObject> {
        None
    }
    /// The keys of an index that gives the runs with one value of `column`, newest first. `None` if there can be none.
    fn ended_index_keys(&self, runs: &Table, column: &str) -> Option<String>;
    /// The condition of that index: the run's state is a name for a final state. `prefix` qualifies the column.
    fn has_ended(&self, runs: &Table, prefix: &str) -> String;
    /// The key of an index that finds the subruns of a run, which compares with that run's id. `None` if there can be none.
    fn parent_key(&self, _runs: &Table) -> Option<&'static str> {
        Some(PARENT)
    }
    /// True of a row of `runs`, aliased `r`, that is not final. It matches the partial index.
    fn is_live(&self, runs: &Table) -> String;
    /// `state` as [`State::read`] takes it: in upper case, and without its padding.
    fn state_word(&self, state: &str) -> String;

    /// Conditions on `r.state` that together match every spelling of `state`, each one a range of
    /// the index of live runs. Just `1 = 1` if that index is not ordered by state.
    fn state_ranges(&self, _state: State) -> Vec<String> {
        vec!["1 = 1".to_owned()]
    }
    /// True of the row of `table`, aliased `alias`, whose `run_id` prints as `id`. Binds from `?1`.
    fn id_is<'a>(&self, table: &Table, alias: &str, id: &'a RunId) -> (String, Vec<Value<'a>>);

    /// Whether the type of `table`'s `run_id` can hold `id`, and prints it the same way.
    fn can_hold(&self, _table: &Table, _id: &RunId) -> bool {
        true
    }
    /// True where a row of `log`, aliased `p`, belongs to the row of `runs`, aliased `r`.
    fn same_run(&self, _runs: &Table, _log: &Table) -> &'static str {
        "p.run_id = r.run_id"
    }
    /// An expression that orders `table`, aliased `alias`, from its oldest row to its newest
    /// without sorting it; `time` is the column that says when a row was added.
    fn arrival(&self, table: &Table, alias: &str, time: &str) -> Option<String>;
    /// The ordering expression of `arrival`, if it is a timestamp that can be compared with a
    /// quoted time. A missing time is `-infinity`.
    fn time_key(&self, _table: &Table, _alias: &str, _time: &str) -> Option<String> {
        None
    }
    /// The size of a value in bytes, without loading it.
    fn size_of(&self, column: &str) -> String;
    /// `column` as one branch of a CASE whose other branch is text.
    fn beside_text(&self, column: &str) -> String {
        column.to_owned()
    }
}

impl dyn Dialect {
    /// Selects a cell that others write. One too large to be a name, a number or a time is not
    /// loaded, and reads as its size.
    pub fn bounded(&self, column: &str) -> String {
        if column == "NULL" {
            return column.to_owned();
        }
        let (size, value) = (self.size_of(column), self.beside_text(column));
        format!(
            "CASE WHEN {size} > {TEXT_BYTES} THEN '(' || {size} || ' bytes omitted)' ELSE {value} END"
        )
    }

    /// An ORDER BY clause; `None` where the table has no cheap order.
    pub fn newest_first(&self, table: &Table, alias: &str, time: &str) -> Option<String> {
        self.arrival(table, alias, time).map(|order| format!("ORDER BY {order} DESC"))
    }
}

/// The integer that prints as `id`. An id such as `007` has none.
fn id_as_integer(id: &RunId) -> Option<i64> {
    id.as_str().parse().ok().filter(|number: &i64| number.to_string() == id.as_str())
}
