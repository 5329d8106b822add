//! Writes a consistent copy of a database, marked with the moment that it is of.

mod tables;

use super::transfer::keep_mapping;
use std::path::Path;
use std::sync::Arc;

use super::driver::sqlite::Sqlite;
use super::driver::{Driver, Intent};
use super::schema::SNAPSHOT;
use super::{Store, ledger};
use crate::model::*;

impl Store {
    /// `path` is absolute, does not exist, and is in a scratch folder. A copy of a snapshot keeps that one's moment.
    pub fn snapshot_to(&self, path: &Path) -> Result<Time> {
        // Before the copy, which sees the database as it was when the copy began.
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
            Location::Postgres(_) | Location::D1(_) => self.export_to_sqlite(path, &clock)?,
        }
        if self.ledger.is_some() {
            // After the copy, so that no change in the copy lacks its record.
            let records = self.read(|tx| tx.read_records(|records| records.export()))?;
            let copy: &dyn Driver = &Sqlite::open(path, Intent::Write, &clock)?;
            if let Some(records) = records {
                copy.within(Intent::Write, || ledger::copy_into(copy, &[records]))?;
            }
        }
        if self.database.schema.access.taken_at.is_none() {
            // A server's copy has what its mapping yielded, and the rest of that mapping.
            let is_whole = matches!(self.source.location, Location::File(_));
            mark(
                path,
                taken_at,
                &clock,
                (is_whole && self.database.schema.mapping.runs.is_some())
                    .then_some(&self.database.schema.mapping),
            )?;
        }
        Ok(taken_at)
    }
}

/// With its mapping, a copy needs no configuration, and is judged by the same policy.
fn mark(path: &Path, taken_at: Time, clock: &Clock, mapping: Option<&Mapping>) -> Result<()> {
    let copy: &dyn Driver = &Sqlite::open(path, Intent::Write, clock)?;
    // One file, which can be mailed, and read in a folder that cannot be written.
    copy.exists("PRAGMA journal_mode = DELETE", &[])?;
    copy.within(Intent::Write, || {
        mapping.map_or(Ok(()), |mapping| {
            keep_mapping(copy, &Mapping { actions: Actions::default(), ..mapping.clone() })
        })?;
        copy.execute(&format!("CREATE TABLE {SNAPSHOT} (taken_at TEXT NOT NULL)"), &[])?;
        copy.execute(&format!("INSERT INTO {SNAPSHOT} VALUES (?1)"), &[taken_at.into()]).map(drop)
    })
}
