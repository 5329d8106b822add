//! The separate database from which a source's heartbeats are read.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use super::database::Database;
use crate::model::*;

/// The database that a source's `beats_from` key names, which holds its `heartbeats` table.
pub struct BeatsFrom {
    pub(super) location: Location,
    pub(super) state_folder: Option<PathBuf>,
    pub(super) clock: Clock,
    /// The connection, which is opened on first use. A worker's write never uses it.
    pub(super) opened: OnceCell<Result<Database>>,
    /// The first error that made a read go on without these heartbeats.
    pub(super) fault: OnceCell<Error>,
    /// Heartbeats that were fetched before a write, since this database is not read under the write lock.
    pub(super) kept: RefCell<BeatsByWorker>,
}

impl BeatsFrom {
    pub fn new(location: Location, source: &Source, clock: &Clock) -> Self {
        Self {
            location,
            state_folder: source.state_folder.clone(),
            clock: clock.clone(),
            opened: OnceCell::new(),
            fault: OnceCell::new(),
            kept: RefCell::default(),
        }
    }

    pub(super) fn named(&self, error: &Error) -> Error {
        error.clone().prefixed(format!("its heartbeats in {} cannot be read: ", self.location))
    }
}
