//! A database of runwatch's own that holds data on behalf of a mapped source.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use super::connect::connect;
use super::database::Database;
use super::driver::Intent;
use super::schema::detect;
use crate::model::*;

/// A separate database, opened on first use, in which runwatch keeps a mapped source's ledger or watchdog state.
pub struct SideDatabase {
    /// What errors call this database, such as "its ledger".
    role: &'static str,
    pub location: Location,
    /// The value of the `source` column in this source's rows.
    pub source: String,
    /// See [`SideLocation::marker_files`].
    marker_files: Vec<PathBuf>,
    pub clock: Clock,
    /// The connection, and what it was opened for. A reader may have no right to write.
    opened: RefCell<Option<(Database, Intent)>>,
    /// The first error that made a read go on without this database.
    pub fault: OnceCell<Error>,
}

impl SideDatabase {
    pub fn new(role: &'static str, location: Location, source: &str, clock: &Clock) -> Self {
        Self {
            role,
            location,
            source: source.to_owned(),
            marker_files: Vec::new(),
            clock: clock.clone(),
            opened: RefCell::default(),
            fault: OnceCell::new(),
        }
    }

    /// The database that the configuration names, or else the user's own state database.
    pub fn at(place: &SideLocation, identity: &str, clock: &Clock) -> Self {
        let role = if place.is_configured { "its ledger" } else { "the watchdog's state database" };
        let marker_files = place.marker_files.clone();
        Self { marker_files, ..Self::new(role, place.location.clone(), identity, clock) }
    }

    /// Runs `body` in a transaction. `None` if the database has not been created yet.
    pub fn transact<T>(
        &self,
        intent: Intent,
        body: impl FnOnce(&Database) -> Result<T>,
    ) -> Result<Option<T>> {
        let outcome = self.open(intent).and_then(|()| {
            let opened = self.opened.borrow();
            opened
                .as_ref()
                .map(|(database, _)| database.transact(intent, || body(database)))
                .transpose()
        });
        outcome.map_err(|error| self.explain(error))
    }

    /// Names this database in an error.
    pub fn explain(&self, error: Error) -> Error {
        let named = error.prefixed(format!("{} {}: ", self.role, self.location));
        match named.code {
            Code::Damaged | Code::NotARunDatabase => named.hint(
                "restore it; without it, runs that were revoked read as their engine has them, \
                 and their unknown effects are forgotten",
            ),
            _ => named,
        }
    }

    /// Connects, unless the connection that is there will do or the database does not exist.
    fn open(&self, intent: Intent) -> Result<()> {
        if let Some((_, opened_for)) = *self.opened.borrow()
            && (intent == Intent::Read || opened_for != Intent::Read)
        {
            return Ok(());
        }
        let database = self.connect(intent).or_else(|error| match (error.code, intent) {
            // Only a connection that may write can roll back the journal of a writer that was killed.
            (Code::Locked, Intent::Read) => self.connect(Intent::Write).or(Err(error)),
            _ => Err(error),
        })?;
        self.opened.replace(database.map(|database| (database, intent)));
        if self.opened.borrow().is_none() {
            return refuse_if_lost(&self.location, &self.marker_files);
        }
        mark_as_used(&self.location, &self.marker_files);
        Ok(())
    }

    fn connect(&self, intent: Intent) -> Result<Option<Database>> {
        if matches!(&self.location, Location::File(path) if matches!(path.try_exists(), Ok(false)))
        {
            return Ok(None);
        }
        let driver = connect(&self.location, intent, &self.clock)?;
        let schema = driver.within(Intent::Read, || detect::own_tables(&*driver))?;
        Ok(schema.map(|schema| Database::new(driver, schema)))
    }
}

/// Creates the marker files of a named ledger that exists, so that its loss will be noticed.
pub fn mark_as_used(location: &Location, marker_files: &[PathBuf]) {
    for file in marker_files.iter().filter(|file| !file.exists()) {
        // One marker is enough, and a folder may well be read-only.
        let _ = file.parent().map(create_private_folder);
        let _ = std::fs::write(file, format!("runwatch has used the ledger {location}.\n"));
    }
}

/// For a ledger that is not there: fails if a marker file shows that it once was.
pub fn refuse_if_lost(location: &Location, marker_files: &[PathBuf]) -> Result<()> {
    if !marker_files.iter().any(|file| file.exists()) {
        return Ok(());
    }
    let init = CommandLine::new("init").option("--db", location);
    let message = "it has gone missing, and with it any unknown effects that it held";
    Err(Error::new(Code::Missing, message)
        .hint(format!("restore it, or start an empty one with `{init}`")))
}

/// Creates a folder and its parents, closed to other users.
pub fn create_private_folder(folder: &std::path::Path) -> std::io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
