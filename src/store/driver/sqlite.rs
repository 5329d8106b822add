//! The SQLite driver.

pub(super) mod dialect;
mod errors;
mod file;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection};

use self::errors::LOCK_TIMEOUT;
pub use self::errors::lock_holder;
use self::file::DatabaseFile;
pub use self::file::is_missing_or_empty;
use super::value::Value;
use super::{Dialect, Driver, EachRow, Intent, SchemaObject};
use crate::model::*;
use crate::store::schema::table::{Column, Table, TableRules};

/// An SQL condition that matches runwatch's indexes and triggers on a table that was since renamed.
const MISPLACED: &str = "name GLOB 'runwatch_*' AND tbl_name NOT GLOB 'runwatch_*' AND lower(tbl_name) NOT IN ('agent_runs', 'run_progress', 'heartbeats')";

/// The [`Driver`] for a SQLite database, in a file or in memory.
pub struct Sqlite {
    connection: Connection,
    /// `None` for a database in memory.
    file: Option<DatabaseFile>,
    clock: Clock,
}

impl Sqlite {
    pub fn open(path: &Path, intent: Intent, clock: &Clock) -> Result<Self> {
        let is_new = intent == Intent::Create && is_missing_or_empty(path);
        let (mut connection, file) = DatabaseFile::open(path, intent)?;
        let explain = |error| errors::explain(error, Some(path));
        connection.busy_handler(Some(busy_handler())).map_err(explain)?;
        connection.set_prepared_statement_cache_capacity(64);

        if intent != Intent::Read {
            // Anything less can undo a commit on power loss, and so issue a token twice. FULL is
            // not enough with a rollback journal, nor a plain fsync on macOS.
            let durable = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON";
            connection.execute_batch(durable).map_err(explain)?;
            // SQLite's usual default. The owner's own writers may not obey its foreign keys.
            connection.execute_batch("PRAGMA foreign_keys = OFF").map_err(explain)?;
        }
        // The journal mode of an adopted database is its owner's choice.
        if is_new {
            let started = Instant::now();
            // This pragma does not call the busy handler, and another `init` may be running it too.
            while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
                if !errors::is_busy(&error) || started.elapsed() > LOCK_TIMEOUT {
                    return Err(explain(error));
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        Ok(Self { connection, file: Some(file), clock: clock.clone() })
    }

    /// An empty database in memory.
    pub fn scratch(clock: &Clock) -> Result<Self> {
        let connection =
            Connection::open_in_memory().map_err(|error| errors::explain(error, None))?;
        Ok(Self { connection, file: None, clock: clock.clone() })
    }

    /// Turns off the write-ahead log. The database is then one file, which can be read in a read-only folder.
    pub fn make_single_file(&self) -> Result<()> {
        self.driver().exists("PRAGMA journal_mode = DELETE", &[]).map(drop)
    }

    pub fn driver(&self) -> &dyn Driver {
        self
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        errors::explain(error, self.file.as_ref().map(|file| file.path.as_path()))
    }

    fn prepare(&self, sql: &str, params: &[Value]) -> rusqlite::Result<CachedStatement<'_>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        for (index, value) in (1..).zip(params) {
            let value = match value {
                Value::Null => ValueRef::Null,
                Value::Int(number) => ValueRef::Integer(*number),
                Value::Real(number) => ValueRef::Real(*number),
                Value::Text(bytes) => ValueRef::Text(bytes),
                Value::Blob(bytes) => ValueRef::Blob(bytes),
            };
            statement.raw_bind_parameter::<usize, _>(index, value)?;
        }
        Ok(statement)
    }

    fn stream(&self, sql: &str, params: &[Value], each: EachRow) -> rusqlite::Result<()> {
        let mut statement = self.prepare(sql, params)?;
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        let mut reusable: Vec<Value<'static>> = Vec::with_capacity(width);
        while let Some(row) = rows.next()? {
            let mut cells: Vec<Value> = reusable;
            for index in 0..width {
                cells.push(match row.get_ref(index)? {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(number) => Value::Int(number),
                    ValueRef::Real(number) => Value::Real(number),
                    ValueRef::Text(bytes) => Value::Text(Cow::Borrowed(bytes)),
                    ValueRef::Blob(bytes) => Value::Blob(Cow::Borrowed(bytes)),
                });
            }
            if each(&cells).is_break() {
                break;
            }
            // Collecting in place keeps the allocation, and ends the borrow of the row.
            cells.clear();
            reusable = cells.into_iter().map(|_| Value::Null).collect();
        }
        Ok(())
    }
}

/// A busy handler that retries after short random pauses. SQLite's own backoff grows to 100 ms, so
/// among many writers the one that has waited longest starves.
fn busy_handler() -> impl FnMut(i32) -> bool + Send {
    let mut started = Instant::now();
    move |tries| {
        if tries == 0 {
            started = Instant::now();
        }
        std::thread::sleep(Duration::from_micros(fastrand::u64(500..8000)));
        started.elapsed() < LOCK_TIMEOUT
    }
}

fn columns(driver: &dyn Driver, table: &str) -> Result<Vec<Column>> {
    let sql = "SELECT name, type, \"notnull\" FROM pragma_table_xinfo(?1)";
    driver.all(sql, &[table.into()], |[name, declared, not_null]| Column {
        name: name.string().to_lowercase(),
        declared: declared.string().to_lowercase(),
        not_null: not_null.int() == Some(1),
        ..Column::default()
    })
}

impl Driver for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SqliteDialect
    }

    fn begin(&self, intent: Intent) -> Result<()> {
        self.file.iter().try_for_each(DatabaseFile::check_same)?;
        // Take the write lock now: upgrading a read transaction fails at once if another writes.
        let begin = if intent == Intent::Read { "BEGIN" } else { "BEGIN IMMEDIATE" };
        self.execute(begin, &[]).map(drop)
    }

    fn commit(&self) -> Result<()> {
        self.execute("COMMIT", &[])?;
        self.file.iter().try_for_each(DatabaseFile::check_same)
    }

    fn rollback(&self) {
        // It fails only where SQLite has already rolled back.
        let _ = self.execute("ROLLBACK", &[]);
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        let changed = self.prepare(sql, params).and_then(|mut statement| statement.raw_execute());
        changed.map(|rows| rows as u64).map_err(|error| self.explain(error))
    }

    fn query(&self, sql: &str, params: &[Value], each: EachRow) -> Result<()> {
        self.stream(sql, params, each).map_err(|error| self.explain(error))
    }

    fn now(&self) -> Result<Time> {
        Ok((self.clock)())
    }

    fn names(&self) -> Result<BTreeSet<String>> {
        let sql = format!(
            "SELECT lower(name) FROM sqlite_master WHERE name NOT LIKE 'sqlite\\_%' ESCAPE '\\' AND NOT ({MISPLACED})"
        );
        self.driver().all(&sql, &[], |[name]| name.string()).map(BTreeSet::from_iter)
    }

    fn describe(&self, table: &str) -> Result<Table> {
        let columns = columns(self, table)?;
        // A view and a WITHOUT ROWID table have no rowid.
        let is_ordered = self.connection.prepare(&format!("SELECT rowid FROM {table}")).is_ok();
        Ok(Table { relation: table.to_owned(), columns, is_ordered })
    }

    fn columns_of(&self, select: &str) -> Result<Vec<String>> {
        let statement = self.connection.prepare(select).map_err(|error| self.explain(error))?;
        Ok(statement.column_names().map(str::to_owned).collect())
    }

    fn next_run_number(&self) -> Result<Option<i64>> {
        // The table exists only where some column is AUTOINCREMENT, so an error means no sequence.
        let sql = "SELECT seq FROM sqlite_sequence WHERE name = 'agent_runs' COLLATE NOCASE";
        let last = self.connection.query_row(sql, [], |row| row.get::<_, i64>(0));
        Ok(last.ok().and_then(|last| last.checked_add(1)))
    }

    fn rules_of(&self, table: &str) -> Result<TableRules> {
        let metadata = self.connection.column_metadata(None, table, "run_id").ok();
        let collation =
            metadata.and_then(|(_, name, ..)| Some(name?.to_string_lossy().to_uppercase()));
        let id_key = collation
            .filter(|name| ["NOCASE", "RTRIM"].contains(&name.as_str()))
            .map(|name| format!("run_id COLLATE {name}"));
        let sql = "SELECT (SELECT 1 FROM pragma_table_xinfo(?1) WHERE lower(name) = 'queue' AND dflt_value IS NOT NULL), \
                   (SELECT sql FROM sqlite_master WHERE lower(name) = ?1)";
        let found = self.driver().first(sql, &[table.into()], |[default, sql]| {
            Some((default.int().is_some(), sql.string()))
        })?;
        let (has_default_queue, checks) = found.unwrap_or_default();
        Ok(TableRules { id_key, has_default_queue, checks })
    }

    fn outdated(&self, wanted: &[SchemaObject]) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT name, type, sql, {MISPLACED} FROM sqlite_master WHERE type IN ('index', 'trigger')"
        );
        let found = self.driver().all(&sql, &[], |[name, kind, sql, is_misplaced]| {
            let (name, kind) = (name.string(), kind.string());
            let new = wanted.iter().find(|addition| addition.name == name)?;
            let is_older = kind == "trigger" && new.statements != [sql.string()];
            (is_older || is_misplaced.int() == Some(1))
                .then(|| (name.clone(), format!("DROP {} {name}", kind.to_uppercase())))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn enforce_foreign_keys(&self) -> Result<()> {
        let outcome = self.connection.execute_batch("PRAGMA foreign_keys = ON");
        outcome.map_err(|error| self.explain(error))
    }

    fn reads_block_writers(&self) -> Result<bool> {
        let mode = self.driver().first("PRAGMA journal_mode", &[], |[mode]| Some(mode.string()))?;
        Ok(mode.as_deref() != Some("wal"))
    }

    fn is_indexed(&self, table: &str, column: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pragma_index_list(?1) l, pragma_index_info(l.name) i \
                   WHERE NOT l.partial AND i.seqno = 0 AND lower(i.name) = ?2";
        self.driver().exists(sql, &[table.into(), column.into()])
    }
}

#[cfg(test)]
mod tests;
