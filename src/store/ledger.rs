//! A mapped source's ledger: the place that holds runwatch's records of that source's runs.
//!
//! By default the ledger is beside the source, so that everyone who reads the source sees its unknown
//! effects. The configuration may name another. Records that are still in a place that was used
//! earlier are read too, and the next write brings them into the ledger.

mod file;
mod home;
mod postgres;

use std::cell::{OnceCell, RefCell};

use self::home::LedgerHome;
use super::driver::sqlite::Sqlite;
use super::driver::{Driver, Intent};
use super::records::{RecordSet, Records};
use super::schema::migrations;
use super::side_database::SideDatabase;
use super::{Store, Tx};
use crate::model::*;

/// The value of the `source` column in a snapshot, which holds the records of one source.
const SNAPSHOT_SOURCE: &str = "snapshot";

/// Where one mapped source's records are read from and written to.
pub struct Ledger {
    /// `None` for a D1 source with no named ledger, since nothing can be kept beside it.
    home: Option<LedgerHome>,
    /// The configuration names `home`.
    is_named: bool,
    /// The user's own state database, where version 0.1 kept the records by default.
    personal: Option<LedgerHome>,
    /// The place beside the source, if the configuration names another.
    bypassed: Option<LedgerHome>,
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
        mapping: &Mapping,
        clock: &Clock,
    ) -> Result<Self> {
        let beside = LedgerHome::beside(source, mapping, clock);
        let Some(place) = &source.ledger else { return Ok(Self::at(beside, clock)) };
        let identity = home::identity(source, driver, mapping)?;
        let shared = Some(LedgerHome::at(place, &identity, clock));
        if !place.is_configured {
            return Ok(Self { personal: shared, ..Self::at(beside, clock) });
        }
        let personal = place.personal.clone().map(LedgerPlace::file);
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
        let written = self.home.as_ref().map(|home| home.transact(driver, Intent::Write, body));
        let missing = || Error::new(Code::Missing, "its ledger has gone missing").hint("try again");
        written.transpose()?.flatten().ok_or_else(missing)
    }

    /// The records that are still in the places that were used earlier.
    fn records_elsewhere(&self, driver: &dyn Driver) -> Result<Vec<RecordSet>> {
        let mut sets = Vec::new();
        for home in self.bypassed.iter().chain(&self.personal) {
            let set = home.transact(driver, Intent::Read, |records| records.export())?;
            sets.extend(set.filter(|set| !set.entries.is_empty()));
        }
        Ok(sets)
    }

    fn merge(&self, driver: &dyn Driver) -> Result<Option<Sqlite>> {
        let mut sets = self.records_elsewhere(driver)?;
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

impl Store {
    /// Where the next write would create the ledger; `None` if it exists.
    /// It is an error if the ledger cannot be created there.
    pub fn ledger_to_create(&self) -> Result<Option<String>> {
        let Some(ledger) = &self.ledger else { return Ok(None) };
        self.read(|tx| match &ledger.home {
            Some(home) if home.transact(tx.driver, Intent::Read, |_| Ok(()))?.is_some() => Ok(None),
            Some(LedgerHome::Apart(named)) if ledger.is_named => {
                Ok(Some(named.location.to_string()))
            }
            Some(home) => home.check_creatable(tx.driver).map(Some),
            None => Err(home::cannot_create("beside a D1 database", "runwatch only reads D1")),
        })
    }

    /// Before a write: creates the default ledger if need be, and brings in the records from earlier places.
    /// A named ledger must exist by now.
    pub fn prepare_ledger(&self) -> Result<()> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        if let Some(home) = ledger.home.as_ref().filter(|_| !ledger.is_named) {
            let created = home.create(&self.database, &self.source, &ledger.clock);
            created.map_err(|error| error.at(&self.source.name))?;
        }
        let imported = self.write_ledger(|tx| {
            let sets = ledger.records_elsewhere(tx.driver)?;
            ledger.write(tx.driver, |records| {
                migrations::key_effects_by_source(records.driver, records.qualifier)?;
                sets.iter().try_for_each(|set| records.import(set))
            })?;
            Ok(sets)
        })?;
        // The records beside the source stay there, for readers who lack the configuration.
        let (Some(personal), Some(last)) = (&ledger.personal, imported.last()) else {
            return Ok(());
        };
        let remove = |records: &Records| {
            if records.export()? == *last {
                for run in last.entries.keys() {
                    records.remove_entry(run, None)?;
                }
            }
            Ok(())
        };
        personal.transact(&*self.database.driver, Intent::Write, remove).map(drop)
    }

    /// Runs `body`, which may read the source and write its ledger.
    pub fn write_ledger<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let is_in_source = self.ledger.as_ref().is_some_and(Ledger::is_in_source);
        self.transact(if is_in_source { Intent::Write } else { Intent::Read }, body)
    }
}

impl Tx<'_> {
    /// Runs `body` on the source's records: its own if it is adopted, and its ledger's if it is mapped.
    /// `None` where it has none.
    pub fn read_records<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Result<Option<T>> {
        match self.ledger {
            Some(ledger) => ledger.read(self.driver, body),
            None => self.own_records().map(|records| body(&records)).transpose(),
        }
    }

    /// Runs `body` on the source's ledger. A failure gives `None`, and is kept for [`Self::ledger_fault`].
    pub fn read_ledger_if_able<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Option<T> {
        let ledger = self.ledger?;
        ledger.read(self.driver, body).map_err(|error| ledger.fault.set(error)).ok()?
    }

    /// Why this read had to do without the ledger, or without the watchdog's state.
    pub fn ledger_fault(&self) -> Option<Error> {
        let ledger = self.ledger?;
        ledger.fault.get().or_else(|| ledger.state()?.fault.get()).cloned()
    }

    /// A note for the user if the configuration names a ledger that does not exist.
    pub fn ledger_note(&self) -> Option<String> {
        let named = self.ledger.filter(|ledger| ledger.is_named)?.state()?;
        let place = &named.location;
        let note = format!("its ledger {place} has not been created; the first write does that");
        (named.transact(Intent::Read, |_| Ok(())) == Ok(None)).then_some(note)
    }

    /// Whether what this transaction writes to the ledger commits together with its statements.
    pub fn commits_with_ledger(&self) -> bool {
        self.ledger.is_some_and(Ledger::is_in_source)
    }

    /// Runs `body` on the ledger. Unless [`Self::commits_with_ledger`], its writes commit at once.
    pub fn in_ledger<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Result<T> {
        let ledger = self.ledger.ok_or_else(|| Error::refused("it has no ledger"))?;
        ledger.write(self.driver, body)
    }

    /// Stores `entry` and `audit` if the run's entry is still `seen`, and says whether it was.
    /// With `always_audits`, the audit row is stored either way.
    pub fn put_in_ledger(
        &self,
        run: &RunId,
        seen: Option<&LedgerEntry>,
        entry: &LedgerEntry,
        audit: &Audit,
        always_audits: bool,
    ) -> Result<bool> {
        let now = self.now()?;
        self.in_ledger(|records| {
            let is_same = records.lock_entry(run)?.as_ref() == seen;
            if is_same {
                records.put_entry(run, entry)?;
            }
            if is_same || always_audits {
                records.put_audit(run, audit, None, now)?;
            }
            Ok(is_same)
        })
    }
}
