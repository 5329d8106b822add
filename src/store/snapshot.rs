//! Writes a consistent copy of a database, marked with the time when it was taken.

mod tables;

use std::path::Path;
use std::sync::Arc;

use super::driver::sqlite::Sqlite;
use super::driver::{Driver, Intent};
use super::schema::SNAPSHOT;
use super::transfer::store_mapping;
use super::{Store, ledger};
use crate::model::*;

impl Store {
    /// Copies the database to `path`, a new absolute path in a scratch folder. Returns the time that the copy shows.
    pub fn snapshot_to(&self, path: &Path) -> Result<Time> {
        // The clock is read first, because the copy shows the database as it was when copying began.
        let taken_at = self.read(|tx| match tx.standby() {
            Some(Standby { current_at: None, .. }) => Err(Error::new(
                Code::Unavailable,
                "it is a standby, and how much it has replayed cannot be known",
            )
            .hint("copy the primary")),
            _ => tx.now(),
        })?;
        let clock: Clock = Arc::new(move || taken_at);
        match &self.source.location {
            Location::File(_) => {
                self.copy_tables_that_are_read(path, &clock)?;
                // A transaction checks that the file was neither replaced nor changed unseen.
                self.read(|_| Ok(()))?;
            }
            Location::Postgres(_) | Location::D1(_) | Location::Agents(_) => {
                self.export_to_sqlite(path, &clock)?
            }
        }
        if self.ledger.is_some() {
            // The ledger is read after the copy, so that no change in the copy lacks its record.
            let records = self.read(|tx| tx.read_records(|records| records.export()))?;
            let copy: &dyn Driver = &Sqlite::open(path, Intent::Write, &clock)?;
            if let Some(records) = records {
                copy.within(Intent::Write, || ledger::copy_into(copy, &[records]))?;
            }
        }
        if !self.capabilities().is_snapshot() {
            // A server's copy already has its mapping, which `export_to_sqlite` stored.
            let is_whole = matches!(self.source.location, Location::File(_));
            let mapping =
                Some(&self.database.schema.mapping).filter(|it| is_whole && it.runs.is_some());
            mark_as_snapshot(&Sqlite::open(path, Intent::Write, &clock)?, taken_at, mapping)?;
        }
        Ok(taken_at)
    }
}

/// Marks the copy as a snapshot. `mapping` is stored in it, so that it can be read with no configuration.
fn mark_as_snapshot(copy: &Sqlite, taken_at: Time, mapping: Option<&Mapping>) -> Result<()> {
    copy.make_single_file()?;
    copy.driver().within(Intent::Write, || {
        if let Some(mapping) = mapping {
            store_mapping(copy, &Mapping { actions: Actions::default(), ..mapping.clone() })?;
        }
        copy.execute(&format!("CREATE TABLE {SNAPSHOT} (taken_at TEXT NOT NULL)"), &[])?;
        copy.execute(&format!("INSERT INTO {SNAPSHOT} VALUES (?1)"), &[taken_at.into()]).map(drop)
    })
}
