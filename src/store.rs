//! All SQL. Statements are shared; a [`driver::Driver`] holds what differs between the stores.
//!
//! Everything happens inside a [`Tx`], so a read sees one moment and a write holds its lock from
//! before it reads the clock until it commits. Nothing prints, sleeps or runs a hook inside one.

pub mod driver;
mod presets;
pub mod prune;
pub mod read;
pub mod schema;
mod snapshot;
mod transfer;
mod write;

use std::cell::OnceCell;
use std::ops::ControlFlow;

pub use self::driver::Intent;
use self::driver::value::Value;
use self::driver::{Dialect, Driver, Flow};
pub use self::read::movement::MovementQuery;
pub use self::read::runs::Depth;
pub use self::read::runs::Loaded;
pub use self::schema::adopt::InitOptions;
use self::schema::{Schema, detect};
use self::write::formats;
pub use self::write::watchdog::MemoryPart;
use crate::model::{
    Access, Clock, Code, CommandLine, Error, Layout, Location, Result, Source, TEXT_BYTES, Time,
};

/// Ends the text that stands in for a cell that was not loaded.
pub const OMITTED: &str = " bytes omitted)";

/// An open database, and its schema as it was on opening. Its errors name it.
pub struct Store {
    source: Source,
    driver: Box<dyn Driver>,
    schema: Schema,
    formats: OnceCell<formats::OwnerFormats>,
}

impl Store {
    /// Never creates anything. Only an adopted database opens for writing.
    pub fn open(source: &Source, intent: Intent, clock: &Clock) -> Result<Self> {
        let opened =
            connect(source, intent, clock).and_then(|driver| Self::over(source, driver, intent));
        opened.map_err(|error| error.at(&source.name))
    }

    pub fn over(source: &Source, driver: Box<dyn Driver>, intent: Intent) -> Result<Self> {
        let schema = driver.within(Intent::Read, || detect::detect(&*driver, source))?;
        let store = Self { source: source.clone(), driver, schema, formats: OnceCell::new() };
        if intent != Intent::Read {
            store.require_writable()?;
        }
        Ok(store)
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn access(&self) -> Access {
        self.schema.access
    }

    pub fn require_writable(&self) -> Result<()> {
        let refuse = |message: &str, hint: String| {
            Err(Error::new(Code::NotAdopted, message).hint(hint).at(&self.source.name))
        };
        match self.access().layout {
            _ if self.access().is_snapshot() => {
                refuse("a snapshot is read-only", "point --db at the live database".to_owned())
            }
            Layout::Adopted => Ok(()),
            Layout::Plain => refuse(
                "runwatch does not write to a database until `runwatch init` has adopted it",
                format!(
                    "run `{}`; it alters no table, and --dry-run shows what it adds",
                    self.source.aim(CommandLine::new("init"))
                ),
            ),
            Layout::Mapped => refuse(
                "a mapped source is read-only",
                "use the tools of the system that owns it".to_owned(),
            ),
        }
    }

    /// Runs `body` on one consistent view.
    pub fn read<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(Intent::Read, body)
    }

    /// Commits if `body` succeeds.
    pub fn write<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.require_writable()?;
        self.transact(Intent::Write, body)
    }

    fn transact<T>(&self, intent: Intent, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = Tx { driver: &*self.driver, schema: &self.schema, formats: &self.formats };
        self.driver.within(intent, || body(&tx)).map_err(|error| error.at(&self.source.name))
    }
}

fn connect(source: &Source, intent: Intent, clock: &Clock) -> Result<Box<dyn Driver>> {
    match &source.location {
        #[cfg(test)]
        Location::File(path) => crate::sim::faults::connect(path, intent, clock),
        #[cfg(not(test))]
        Location::File(path) => Ok(Box::new(driver::sqlite::Sqlite::open(path, intent, clock)?)),
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => Ok(Box::new(driver::postgres::Postgres::open(url)?)),
        #[cfg(not(feature = "postgres"))]
        Location::Postgres(_) => {
            Err(Error::usage("this runwatch was built without PostgreSQL support")
                .hint("install it with its default features"))
        }
    }
}

/// An open transaction. Each file of this module adds the statements for one subject.
pub struct Tx<'a> {
    driver: &'a dyn Driver,
    schema: &'a Schema,
    formats: &'a OnceCell<formats::OwnerFormats>,
}

impl Tx<'_> {
    /// The database's clock. A snapshot's stands at the moment when it was taken.
    pub fn now(&self) -> Result<Time> {
        self.schema.access.taken_at.map_or_else(|| self.driver.now(), Ok)
    }

    /// Excludes other writers of `name`, which is a `kind` of thing with no row to lock.
    pub fn lock_name(&self, kind: &str, name: &str) -> Result<()> {
        let Some(sql) = self.dialect().lock_name() else { return Ok(()) };
        self.all(sql, &[format!("runwatch {kind} {name}").into()], |_| ()).map(drop)
    }

    fn dialect(&self) -> &'static dyn Dialect {
        self.driver.dialect()
    }

    /// Selects a cell that others write. One too large to be a name, a number or a time is not
    /// loaded, and reads as its size.
    fn bounded(&self, column: &str) -> String {
        if column == "NULL" {
            return column.to_owned();
        }
        let (size, value) = (self.dialect().size_of(column), self.dialect().beside_text(column));
        format!(
            "CASE WHEN {size} > {TEXT_BYTES} THEN '(' || {size} || '{OMITTED}' ELSE {value} END"
        )
    }

    /// The same for a list of columns.
    fn all_bounded(&self, columns: &[&str]) -> String {
        columns.iter().map(|column| self.bounded(column)).collect::<Vec<_>>().join(", ")
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.driver.execute(sql, params)
    }

    /// Calls `each` for every row until it breaks. `each` must not run a statement itself.
    fn scan(
        &self,
        sql: &str,
        params: &[Value],
        mut each: impl FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        self.driver.query(sql, params, &mut each)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: &[Value],
        read: impl FnMut(&[Value]) -> T,
    ) -> Result<Vec<T>> {
        self.driver.all(sql, params, read)
    }

    fn first<T>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&[Value]) -> T,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.scan(sql, params, |row| {
            found = Some(read(row));
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    /// `suffix` follows the values, for an `ON CONFLICT` clause.
    fn insert(&self, table: &str, values: &[(&str, Value)], suffix: &str) -> Result<u64> {
        let names: Vec<_> = values.iter().map(|(name, _)| *name).collect();
        let marks: Vec<_> = (1..=values.len()).map(|place| format!("?{place}")).collect();
        let params: Vec<_> = values.iter().map(|(_, value)| value.borrowed()).collect();
        self.execute(
            &format!(
                "INSERT INTO {table} ({}) VALUES ({}) {suffix}",
                names.join(", "),
                marks.join(", ")
            ),
            &params,
        )
    }

    /// The first `keys` of `values` name the row.
    fn upsert(&self, table: &str, keys: usize, values: &[(&str, Value)]) -> Result<()> {
        let (key, rest) = values.split_at(keys);
        let key: Vec<_> = key.iter().map(|(name, _)| *name).collect();
        let rest: Vec<_> =
            rest.iter().map(|(name, _)| format!("{name} = excluded.{name}")).collect();
        self.insert(
            table,
            values,
            &format!("ON CONFLICT ({}) DO UPDATE SET {}", key.join(", "), rest.join(", ")),
        )
        .map(drop)
    }
}
