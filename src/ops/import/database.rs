//! The database in memory that an importer fills.

use std::sync::{Arc, Mutex, PoisonError};

use crate::model::*;
use crate::ops::write::{WriteStop, Writer};
use crate::store::Store;

/// A source that is not a database.
pub trait Importer {
    /// Adds the runs that `scope` asks for. An error means that nothing could be read.
    fn fetch(&self, scope: &ImportScope, into: &mut Import) -> Result<()>;
}

/// An import that is under way. Runs are added by the commands that a worker would have sent, so the same rules apply.
pub struct Import {
    store: Store,
    /// While this is set, it is the database's time.
    replayed_at: Arc<Mutex<Option<Time>>>,
    /// When the import began.
    pub now: Time,
    pub policies: Policies,
    /// What could not be read, which makes every answer incomplete.
    pub problems: Vec<Error>,
    /// Remarks for the reader that do not.
    pub notes: Vec<String>,
}

impl Import {
    pub fn new(source: &Source, clock: &Clock) -> Result<Self> {
        // The database must be older than any run, or the run's past would not be on record.
        let replayed_at = Arc::new(Mutex::new(Some(Time::from_millis(0))));
        let (time, real) = (Arc::clone(&replayed_at), clock.clone());
        let own_clock: Clock = Arc::new(move || {
            time.lock().unwrap_or_else(PoisonError::into_inner).unwrap_or_else(|| real())
        });
        let store = Store::for_import(source, &own_clock)?;
        let policies = store.read(|tx| tx.policies(&source.scope.overrides, None))?;
        Ok(Self {
            store,
            replayed_at,
            now: clock(),
            policies,
            problems: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// Sets the time at which the following commands were sent.
    pub fn set_time(&self, at: Time) {
        *self.replayed_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(at);
    }

    /// Runs `body` in a transaction, which is undone if any of its commands is refused.
    pub fn write(&self, body: impl FnOnce(&Writer) -> Result<(), WriteStop>) -> Result<()> {
        self.store.write(|tx| {
            let mut writer = Writer::new(&self.store, tx)?;
            writer.policies = self.policies.clone();
            body(&writer).map_err(|stop| match stop {
                WriteStop::Refused(error) | WriteStop::Failed(error) => error,
                WriteStop::Absent(id) => {
                    Error::new(Code::NoSuchRun, format!("there is no run {id}"))
                }
            })
        })
    }

    pub fn finish(self) -> Store {
        *self.replayed_at.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.store.into_imported(self.notes, self.problems)
    }
}
