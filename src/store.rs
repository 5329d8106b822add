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
mod tx;
pub mod write;

use std::cell::OnceCell;

use self::driver::Driver;
pub use self::driver::Intent;
pub use self::read::runs::Loaded;
pub use self::schema::adopt::InitOptions;
use self::schema::{Schema, detect};
pub use self::tx::Tx;
use self::write::formats;
pub use self::write::watchdog::MemoryPart;
use crate::model::*;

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
    #[cfg(feature = "inside")]
    if let (Location::File(path), Some(open)) = (&source.location, OPEN_FILE.get()) {
        return open(path, intent, clock);
    }
    match &source.location {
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

/// Where the simulation puts a driver that fails on cue.
#[cfg(feature = "inside")]
pub static OPEN_FILE: std::sync::OnceLock<OpenFile> = std::sync::OnceLock::new();
#[cfg(feature = "inside")]
type OpenFile = fn(&std::path::Path, Intent, &Clock) -> Result<Box<dyn Driver>>;
