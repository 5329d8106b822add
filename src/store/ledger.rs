//! A mapped source's ledger: the place that holds runwatch's records of that source's runs.
//!
//! By default the ledger is beside the source, so that everyone who reads the source sees its unknown
//! effects. The configuration may name another. Records that are still in a place that was used
//! earlier are read too, and the next write brings them into the ledger.

mod file;
mod home;
mod postgres;
mod prepare;
mod within_tx;

use std::cell::{OnceCell, RefCell};

use self::home::LedgerHome;
use super::driver::sqlite::Sqlite;
use super::driver::{Driver, Intent};
use super::presets::PRESETS;
use super::records::{RecordSet, Records};
use super::schema::{Schema, migrations};
use super::side_database::SideDatabase;
use crate::model::*;

/// The value of the `source` column in a snapshot, which holds the records of one source.
const SNAPSHOT_SOURCE: &str = "snapshot";

/// Access to the place where runwatch keeps its own audit log and side effects for another system's (mapped) database.
pub struct Ledger {
    /// `None` for a D1 source with no named ledger, since nothing can be kept beside it.
    home: Option<LedgerHome>,
    /// The configuration names `home`.
    is_named: bool,
    /// The user's own state database, where version 0.1 kept the records by default.
    personal: Option<LedgerHome>,
    /// The place beside the source, if the configuration names another.
    bypassed: Option<LedgerHome>,
    /// The sources that this reader knows of. `None` unless this source goes by a name that a person chose.
    known_names: Option<Vec<String>>,
    clock: Clock,
    /// The records of all three places in one database in memory, if more than `home` has any.
    merged: RefCell<OnceCell<Option<Sqlite>>>,
    /// The first error that made a read go on without the records.
    fault: OnceCell<Error>,
}

impl Ledger {
    /// Finds the source's ledger and the places used earlier. Call it in a transaction on the source.
    pub fn new(
        source: &Source,
        driver: &dyn Driver,
        schema: &Schema,
        clock: &Clock,
    ) -> Result<Self> {
        let beside = LedgerHome::beside(source, driver, schema, clock)?;
        let presets = PRESETS.iter().map(|preset| preset.name.to_owned());
        let is_custom = schema.mapping.preset.is_none();
        let known_names =
            is_custom.then(|| presets.chain(source.configured_names.clone()).collect());
        let Some(place) = &source.ledger else {
            return Ok(Self { known_names, ..Self::at(beside, clock) });
        };
        let identity = home::identity(source, driver, &schema.mapping)?;
        let shared = Some(LedgerHome::at(place, &identity, clock));
        if !place.is_configured {
            return Ok(Self { personal: shared, known_names, ..Self::at(beside, clock) });
        }
        let personal = place.personal.clone().map(SideLocation::file);
        let personal = personal.map(|place| LedgerHome::at(&place, &identity, clock));
        let is_other = |home: &LedgerHome| home.location() != Some(&place.location);
        Ok(Self {
            is_named: true,
            personal: personal.filter(is_other),
            bypassed: beside.filter(is_other),
            ..Self::at(shared, clock)
        })
    }

    /// A snapshot holds the records of its source in its own file.
    pub fn of_snapshot(source: &Source, clock: &Clock) -> Self {
        let file =
            SideDatabase::new("its records in", source.location.clone(), SNAPSHOT_SOURCE, clock);
        Self::at(Some(LedgerHome::Apart(file.into())), clock)
    }

    fn at(home: Option<LedgerHome>, clock: &Clock) -> Self {
        Self {
            home,
            is_named: false,
            personal: None,
            bypassed: None,
            known_names: None,
            clock: clock.clone(),
            merged: RefCell::default(),
            fault: OnceCell::new(),
        }
    }

    /// The database that holds the watchdog's state for this source: the named ledger, or else the user's own.
    pub fn state(&self) -> Option<&SideDatabase> {
        if self.is_named { &self.home } else { &self.personal }.as_ref()?.database()
    }

    /// Whether the ledger is written in the source's own transaction.
    pub fn is_in_source(&self) -> bool {
        matches!(self.home, Some(LedgerHome::InSource { .. }))
    }

    /// Runs `body` on the records; `None` if there are none yet. `driver` is the source's, in a transaction.
    fn read<T>(
        &self,
        driver: &dyn Driver,
        body: impl FnOnce(&Records) -> Result<T>,
    ) -> Result<Option<T>> {
        let merged = self.merged.borrow();
        if merged.get().is_none() {
            if let Some(home) = self.home.as_ref().filter(|_| !self.is_named) {
                let check =
                    |records: &Records| records.check_all_are_here(self.known_names.as_deref());
                home.transact(driver, Intent::Read, check)?;
            }
            let _ = merged.set(self.merge(driver)?);
        }
        match (merged.get().and_then(Option::as_ref), &self.home) {
            (Some(copy), _) => body(&Records::new(copy, SNAPSHOT_SOURCE)).map(Some),
            (None, Some(home)) => home.transact(driver, Intent::Read, body),
            (None, None) => Ok(None),
        }
    }

    fn write<T>(&self, driver: &dyn Driver, body: impl FnOnce(&Records) -> Result<T>) -> Result<T> {
        self.merged.take();
        let body = |records: &Records| {
            // Operators write seldom, so one lock for the whole ledger is enough.
            records.driver.lock_name("ledger", records.qualifier)?;
            migrations::key_effects_by_source(records.driver, records.qualifier)?;
            body(records)
        };
        let written = self.home.as_ref().map(|home| home.transact(driver, Intent::Write, body));
        let missing = || Error::new(Code::Missing, "its ledger has gone missing").hint("try again");
        written.transpose()?.flatten().ok_or_else(missing)
    }

    /// The records at `home`; `None` if it has none.
    fn export(home: Option<&LedgerHome>, driver: &dyn Driver) -> Result<Option<RecordSet>> {
        let Some(home) = home else { return Ok(None) };
        let set = home.transact(driver, Intent::Read, |records| records.export())?;
        Ok(set.filter(|set| !set.entries.is_empty()))
    }

    /// Copies the records of all places into memory; `None` if the earlier places have none.
    fn merge(&self, driver: &dyn Driver) -> Result<Option<Sqlite>> {
        let mut sets = Vec::new();
        for earlier in [&self.bypassed, &self.personal] {
            sets.extend(Self::export(earlier.as_ref(), driver)?);
        }
        if sets.is_empty() {
            return Ok(None);
        }
        if let Some(home) = &self.home {
            sets.splice(..0, home.transact(driver, Intent::Read, |records| records.export())?);
        }
        let copy = Sqlite::scratch(&self.clock)?;
        copy_into(&copy, &sets).map(|()| Some(copy))
    }
}

/// Gives a snapshot, or a database in memory, runwatch's tables with these records in them.
pub fn copy_into(copy: &dyn Driver, sets: &[RecordSet]) -> Result<()> {
    migrations::create_ledger(copy)?;
    sets.iter().try_for_each(|set| Records::new(copy, SNAPSHOT_SOURCE).import(set))
}
