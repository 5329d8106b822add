//! What differs between SQLite, PostgreSQL and D1: connecting, locking, binding, the clock,
//! introspection, and a few fragments of SQL.

pub mod d1;
pub mod decode;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod sqlite;
pub mod value;

use std::ops::ControlFlow;

use self::value::Value;
use super::schema::columns::RUNS;
use super::schema::table::{Table, TableRules};
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    /// For `init`, and for a snapshot's new file: the database need not exist yet.
    Create,
}

pub type Flow = ControlFlow<()>;
pub const MORE: Flow = ControlFlow::Continue(());

/// Goes on while `more` holds.
pub fn more_while(more: bool) -> Flow {
    if more { MORE } else { ControlFlow::Break(()) }
}

/// What a reader knows beforehand that it will take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    First,
    All,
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
    /// The same, for a reader that will not stop midway.
    fn query_whole(
        &self,
        sql: &str,
        params: &[Value],
        _rows: Rows,
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        self.query(sql, params, each)
    }
    /// In a write, call it after the lock is held.
    fn now(&self) -> Result<Time>;
    /// The tables, views, indexes and triggers, in lower case.
    fn names(&self) -> Result<Vec<String>>;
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
    /// From now on, a bare name is first sought there.
    fn use_schema(&self, _schema: &str) -> Result<()> {
        Err(Error::new(Code::Config, "`schema` is for PostgreSQL alone")
            .hint("take it out of the configuration"))
    }
    /// Whether no one can commit while a read is open.
    fn reads_block_writers(&self) -> Result<bool> {
        Ok(false)
    }
    /// Says that it is another system's, and so has no table of runwatch's in which to note a commit.
    fn treat_as_foreign(&self) {}
    /// How many runs one statement should ask about.
    fn batch(&self) -> usize {
        500
    }
    /// Whether an index finds rows by `column`.
    fn is_indexed(&self, table: &str, column: &str) -> Result<bool>;
    /// In a read. `None` unless the database is a standby.
    fn standby(&self) -> Option<Standby> {
        None
    }
    /// Those of which this transaction may have been shown only some rows.
    fn filtered_tables(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    fn rules_of(&self, _table: &str) -> Result<TableRules> {
        Ok(TableRules::default())
    }
    /// The next value of the sequence that numbers `agent_runs.run_id`, if it has one.
    fn next_run_number(&self) -> Result<Option<i64>> {
        Ok(None)
    }
    /// Of `wanted`, those whose name is taken by an object on another table, or by an older version, each with what drops that.
    fn outdated(&self, _wanted: &[Addition]) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    /// Outside a transaction, before deleting: has the owner's foreign keys obeyed, where that is a connection's choice.
    fn heed_foreign_keys(&self) -> Result<()> {
        Ok(())
    }
    /// Outside a transaction: builds an index while others write to its table, where the
    /// store can. False if it built nothing.
    fn build_online(&self, _index: &Index) -> Result<bool> {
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
        rows: Option<Rows>,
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
        self.take(sql, params, Some(Rows::All), |row| {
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
        self.take(sql, params, Some(Rows::First), |row| {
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
        let Some(sql) = self.dialect().lock_name() else { return Ok(()) };
        self.exists(sql, &[format!("runwatch {kind} {name}").into()]).map(drop)
    }

    /// Runs statements that take no parameters.
    pub fn execute_all(&self, statements: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        statements.into_iter().try_for_each(|sql| self.execute(sql.as_ref(), &[]).map(drop))
    }

    /// Inserts one row. `suffix` follows the values, for an `ON CONFLICT` clause.
    pub fn insert(&self, table: &str, values: &[(&str, Value)], suffix: &str) -> Result<u64> {
        let names = values.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let marks = super::sql_text::marks(1, values.len());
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
        let key: Vec<_> = key.iter().map(|(name, _)| *name).collect();
        let rest: Vec<_> =
            rest.iter().map(|(name, _)| format!("{name} = excluded.{name}")).collect();
        let update = format!("ON CONFLICT ({}) DO UPDATE SET {}", key.join(", "), rest.join(", "));
        self.insert(table, values, &update).map(drop)
    }

    /// Whether a query of one column yields a row.
    pub fn exists(&self, sql: &str, params: &[Value]) -> Result<bool> {
        Ok(self.first(sql, params, |[_]| Some(()))?.is_some())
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
#[derive(Clone)]
pub enum Addition {
    /// On a public table, which may be large and in use.
    Index(Index),
    Other {
        name: String,
        statements: Vec<String>,
    },
}

#[derive(Clone)]
pub struct Index {
    pub name: &'static str,
    pub table: &'static str,
    /// Its keys in brackets, and any condition.
    pub keys: String,
}

impl Index {
    /// `how` follows CREATE INDEX, with a space before it.
    pub fn statement(&self, how: &str) -> String {
        format!("CREATE INDEX{how} {} ON {} {}", self.name, self.table, self.keys)
    }
}

impl Addition {
    pub fn new(name: &str, statements: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Other {
            name: name.to_owned(),
            statements: statements.into_iter().map(Into::into).collect(),
        }
    }

    pub fn index(name: &'static str, table: &'static str, keys: impl Into<String>) -> Self {
        Self::Index(Index { name, table, keys: keys.into() })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Index(index) => index.name,
            Self::Other { name, .. } => name,
        }
    }

    pub fn statements(&self) -> Vec<String> {
        match self {
            Self::Index(index) => vec![index.statement("")],
            Self::Other { statements, .. } => statements.clone(),
        }
    }
}

pub trait Dialect: Sync {
    fn is_postgres(&self) -> bool {
        false
    }

    /// Ends a join of runs `r` with their events, so that each run's rows come together.
    fn run_by_run(&self) -> &'static str;

    /// The declaration of a key that counts up by itself.
    fn serial(&self) -> &'static str;
    /// A query that moves such a key, `id`, past the rows that were copied in, where one is needed.
    fn resume_serial(&self, _table: &str) -> Option<String> {
        None
    }
    /// The statements that give `table` the columns `key` as its key. Its other indexes may be lost.
    fn replace_key(&self, table: &str, key: &str) -> Vec<String>;
    /// The statements with which a migration begins.
    fn before_migration(&self) -> &'static [&'static str] {
        &[]
    }
    /// The statements with which a migration ends.
    fn after_migration(&self) -> &'static [&'static str] {
        &[]
    }
    /// The declaration of a time in a public table that runwatch makes.
    fn time_type(&self) -> &'static str;
    /// The indexes and triggers that adoption adds. `beats` is `heartbeats`.
    fn indexes_and_triggers(&self, runs: &Table, log: &Table, beats: &Table) -> Vec<Addition>;
    /// The condition of a partial index of the rows of `runwatch_runs` that were last seen live.
    fn was_live(&self) -> &'static str;
    /// Where the live index does not give the queued runs oldest first, one that does.
    fn queue_index(&self) -> Option<Addition> {
        None
    }
    /// True of a row of `runs`, aliased `r`, that is not final. It matches the partial index.
    fn is_live(&self, runs: &Table) -> String;
    /// What follows `agent_runs r` to make the planner use that index.
    fn use_live_index(&self) -> &'static str;
    /// `state` as [`State::read`] takes it: in upper case, and without its padding.
    fn state_word(&self, state: &str) -> String;

    /// Conditions on `r.state`, each one stretch of the live index, that between them hold every
    /// spelling of `state`. Just `1 = 1` where that index does not order by state.
    fn stretches(&self, _state: State) -> Vec<String> {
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
    /// A query that locks the name `?1` until the transaction ends; `None` where `begin` has.
    fn lock_name(&self) -> Option<&'static str> {
        None
    }
    /// What follows a SELECT of one row of `agent_runs` to lock it; `None` where `begin` has.
    fn lock(&self, lock: Lock) -> Option<&'static str>;
    /// An expression that orders `table`, aliased `alias`, from its oldest row to its newest
    /// without sorting it; `time` is the column that says when a row was added.
    fn arrival(&self, table: &Table, alias: &str, time: &str) -> Option<String>;
    /// The same where it is a time, which can be compared with one in quotes; `-infinity` for none.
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
