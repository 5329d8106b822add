//! All SQL. Statements are shared; a [`driver::Driver`] holds what differs between the stores.
//!
//! Everything happens inside a [`Tx`], so a read sees one moment and a write holds its lock from
//! before it reads the clock until it commits. Nothing prints, sleeps or runs a hook inside one.

mod beats_from;
mod cache;
mod connect;
mod database;
pub mod driver;
pub mod explore;
mod imported;
mod ledger;
mod policy;
mod presets;
pub mod prune;
pub mod read;
mod records;
pub mod schema;
mod side_database;
mod snapshot;
mod sql_text;
mod transfer;
mod tx;
mod watchdog;
pub mod write;
mod zones;

use self::beats_from::BeatsFrom;
#[cfg(feature = "inside")]
pub use self::connect::OPEN_FILE;
use self::connect::connect;
use self::database::Database;
use self::driver::Driver;
pub use self::driver::Intent;
use self::ledger::Ledger;
pub use self::read::runs::LoadedRun;
pub use self::schema::adopt::InitOptions;
use self::schema::{Schema, detect};
use self::side_database::SideDatabase;
pub use self::side_database::{create_private_folder, mark_as_used, refuse_if_lost};
pub use self::tx::Tx;
pub use self::watchdog::state::StatePart;
use crate::model::*;

/// An open source: its database, with its ledger and heartbeats if those are elsewhere. Its errors name the source.
pub struct Store {
    source: Source,
    database: Database,
    beats_from: Option<BeatsFrom>,
    /// Where a mapped source's records are.
    ledger: Option<Ledger>,
    /// The store was opened for writing.
    may_write: bool,
    /// A read transaction would block the engine's writers, so each statement of a read runs on its own.
    yields_to_writers: bool,
}

impl Store {
    /// Never creates anything. Only an adopted or a mapped database opens for writing.
    pub fn open(source: &Source, intent: Intent, clock: &Clock) -> Result<Self> {
        let open = || {
            let store = Self::over(source, connect(&source.location, intent, clock)?, intent)?;
            let Database { driver, schema, .. } = &store.database;
            let ledger = if !schema.is_mapped() {
                None
            } else if schema.capabilities.is_snapshot() {
                Some(Ledger::of_snapshot(source, clock))
            } else {
                let find = || Ledger::new(source, &**driver, schema, clock);
                Some(driver.within(Intent::Read, find)?)
            };
            let beats_from =
                source.beats_from.clone().map(|location| BeatsFrom::new(location, source, clock));
            Ok(Self { beats_from, ledger, ..store })
        };
        open().map_err(|error: Error| error.at(&source.name))
    }

    /// Opens the source through `driver`, without its ledger or its `beats_from` database.
    pub fn over(source: &Source, driver: Box<dyn Driver>, intent: Intent) -> Result<Self> {
        let schema = driver.within(Intent::Read, || {
            let mut schema = detect::detect(&*driver, source, intent)?;
            zones::settle(&*driver, &mut schema, &source.location, source.state_folder.as_deref())?;
            Ok(schema)
        })?;
        if schema.is_mapped() {
            driver.treat_as_foreign();
            driver.enforce_foreign_keys()?;
        }
        let is_live_engine = schema.is_mapped() && !schema.capabilities.is_snapshot();
        if is_live_engine {
            check_policy_for_engine(&schema.mapping)?;
        }
        let yields_to_writers = is_live_engine && driver.reads_block_writers()?;
        let store = Self { yields_to_writers, ..Self::with_schema(source, driver, schema, intent) };
        if intent != Intent::Read && !is_live_engine {
            store.require_writable()?;
        }
        Ok(store)
    }

    fn with_schema(
        source: &Source,
        driver: Box<dyn Driver>,
        schema: Schema,
        intent: Intent,
    ) -> Self {
        Self {
            source: source.clone(),
            database: Database::new(driver, schema),
            beats_from: None,
            ledger: None,
            may_write: intent != Intent::Read,
            yields_to_writers: false,
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn capabilities(&self) -> Capabilities {
        self.database.schema.capabilities
    }

    pub fn require_writable(&self) -> Result<()> {
        let refuse = |message: &str, hint: String| {
            Err(Error::new(Code::NotAdopted, message).hint(hint).at(&self.source.name))
        };
        match self.capabilities().writes {
            _ if matches!(self.source.location, Location::D1(_)) => {
                Err(driver::d1::read_only().at(&self.source.name))
            }
            WriteAccess::Never => {
                refuse("a snapshot is read-only", "point --db at the live database".to_owned())
            }
            WriteAccess::Imported => Err(connect::only_for_reading().at(&self.source.name)),
            WriteAccess::Direct => Ok(()),
            WriteAccess::AfterInit => refuse(
                "runwatch does not write to a database until `runwatch init` has adopted it",
                format!(
                    "run `{}`; it alters no table, and --dry-run shows what it adds",
                    self.source.aim(CommandLine::new("init"))
                ),
            ),
            WriteAccess::ThroughEngine => refuse(
                "a mapped source is read-only, but for the recovery of its runs",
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

    /// Turns on foreign key enforcement. Call it before deleting rows.
    pub fn enforce_foreign_keys(&self) -> Result<()> {
        self.database.driver.enforce_foreign_keys()
    }

    /// Where the watchdog keeps its state if this is a mapped source, and the clock to open that with.
    pub fn ledger(&self) -> Option<(&SideLocation, &Clock)> {
        Some((self.source.ledger.as_ref()?, &self.state()?.clock))
    }

    fn state(&self) -> Option<&SideDatabase> {
        self.ledger.as_ref()?.state()
    }

    /// Runs `body` for a write to a mapped source. Its second argument says whether it may send the engine a
    /// statement. If not, it may only read the source and write the ledger.
    pub fn write_through_mapping<T>(&self, body: impl FnOnce(&Tx, bool) -> Result<T>) -> Result<T> {
        let actions = &self.database.schema.mapping.actions;
        let may_send = self.may_write && actions.is_on() && actions.has_statement();
        let body = |tx: &Tx| body(tx, may_send);
        if may_send { self.transact(Intent::Write, body) } else { self.write_ledger(body) }
    }

    /// Runs `body`, which may read the source and write its ledger.
    pub fn write_ledger<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let is_in_source = self.ledger.as_ref().is_some_and(Ledger::is_in_source);
        self.transact(if is_in_source { Intent::Write } else { Intent::Read }, body)
    }

    /// Runs `body` on the database that holds this source's watchdog state; `None` if that does not exist yet.
    pub fn read_watchdog_state<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<Option<T>> {
        match self.state() {
            Some(state) => Tx::on_side(state, Intent::Read, body),
            None => self.read(body).map(Some),
        }
    }

    pub fn write_watchdog_state<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        match self.state() {
            Some(state) => Tx::on_side(state, Intent::Write, body)?
                .ok_or_else(|| state.explain(Error::new(Code::Missing, "it has not been made"))),
            None => self.write(body),
        }
    }

    fn transact<T>(&self, intent: Intent, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let beats_from = self
            .beats_from
            .as_ref()
            .filter(|_| !self.capabilities().is_snapshot())
            .map(|other| (other, intent));
        let body =
            || body(&Tx { beats_from, ledger: self.ledger.as_ref(), ..Tx::on(&self.database) });
        let outcome = if self.yields_to_writers && intent == Intent::Read {
            // The empty transaction notices a file that was replaced.
            body().and_then(|value| self.database.transact(intent, || Ok(value)))
        } else {
            self.database.transact(intent, body)
        };
        outcome.map_err(|error| error.at(&self.source.name))
    }

    /// Fetches the owner's heartbeats from `beats_from` before a write, so that this is not done under the lock.
    pub fn prefetch_owner_beats(&self, id: &RunId) -> Result<()> {
        let Some(other) = &self.beats_from else { return Ok(()) };
        if let Some(owner) = self.read(|tx| tx.row(id))?.and_then(|run| run.facts.owner) {
            other.keep(&owner);
        }
        Ok(())
    }
}

/// Fails if the mapping's policy asks for something that runwatch never does to runs that it does not own.
fn check_policy_for_engine(mapping: &Mapping) -> Result<()> {
    mapping.policy.0.iter().try_for_each(|(_, setting)| setting.check_for_engine())
}
