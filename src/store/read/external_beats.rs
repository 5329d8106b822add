//! Reads a source's heartbeats, which `beats_from` may place in another database.

use crate::model::*;
use crate::store::beats_from::BeatsFrom;
use crate::store::connect::connect;
use crate::store::database::Database;
use crate::store::driver::Intent;
use crate::store::schema::detect;
use crate::store::tx::Tx;
use crate::store::zones;

impl BeatsFrom {
    fn opened(&self) -> Result<&Database> {
        let open = || {
            let driver = connect(&self.location, Intent::Read, &self.clock)?;
            let schema = driver.within(Intent::Read, || {
                let mut schema = detect::beats_schema(&*driver)?;
                zones::settle(&*driver, &mut schema, &self.location, self.state_folder.as_deref())?;
                Ok(schema)
            })?;
            Ok(Database::new(driver, schema))
        };
        self.opened.get_or_init(open).as_ref().map_err(|error| self.named(error))
    }

    fn read<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let database = self.opened()?;
        database.transact(Intent::Read, || body(&Tx::on(database))).map_err(|it| self.named(&it))
    }

    /// Fetches a worker's heartbeats before a write. If that fails, the write goes ahead with the worker's
    /// liveness unknown.
    pub fn keep(&self, worker: &WorkerId) {
        let rows = self.read(|tx| tx.beat_rows(worker.as_str(), None)).unwrap_or_default();
        self.kept.replace([(worker.to_string(), rows)].into());
    }
}

impl Tx<'_> {
    /// Runs `body` on the database that holds the heartbeats. Returns `None` if that is another database,
    /// and it cannot be read or this transaction is a write.
    pub fn with_beats<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<Option<T>> {
        match self.beats_from {
            None => body(self).map(Some),
            Some((other, Intent::Read)) if other.fault.get().is_none() => {
                Ok(other.read(body).map_err(|error| other.fault.set(error)).ok())
            }
            Some(_) => Ok(None),
        }
    }

    /// The worker's heartbeats that were fetched before this write.
    pub fn prefetched_beats(&self, worker: &WorkerId) -> Vec<BeatRow> {
        let Some((other, _)) = self.beats_from else { return Vec::new() };
        other.kept.borrow().get(worker.as_str()).cloned().unwrap_or_default()
    }

    /// Why the database that holds the heartbeats could not be read.
    pub fn beats_fault(&self) -> Option<Error> {
        self.beats_from?.0.fault.get().cloned()
    }

    pub(super) fn keeps(&self) -> RecordedTables {
        let beats = self.beats_from.map_or(self.schema.keeps.beats, |(other, intent)| {
            intent == Intent::Read && other.opened().is_ok()
        });
        RecordedTables { beats, ..self.schema.keeps }
    }
}
