//! The separate database from which a source's heartbeats are read.

use std::cell::{OnceCell, RefCell};

use super::connect::connect;
use super::database::Database;
use super::driver::Intent;
use super::schema::detect;
use crate::model::*;

/// The database that a source's `beats_from` key names, which holds its `heartbeats` table.
pub struct BeatsFrom {
    location: Location,
    clock: Clock,
    /// The connection, which is opened on first use. A worker's write never uses it.
    opened: OnceCell<Result<Database>>,
    /// The first error that made a read go on without these heartbeats.
    pub(super) fault: OnceCell<Error>,
    /// Heartbeats that were fetched before a write, since this database is not read under the write lock.
    pub(super) kept: RefCell<BeatsByWorker>,
}

impl BeatsFrom {
    pub fn new(location: Location, clock: &Clock) -> Self {
        Self {
            location,
            clock: clock.clone(),
            opened: OnceCell::new(),
            fault: OnceCell::new(),
            kept: RefCell::default(),
        }
    }

    pub(super) fn named(&self, error: &Error) -> Error {
        error.clone().prefixed(format!("its beats in {} cannot be read: ", self.location))
    }

    pub(super) fn opened(&self) -> Result<&Database> {
        let open = || {
            let driver = connect(&self.location, Intent::Read, &self.clock)?;
            let schema = driver.within(Intent::Read, || detect::beats_schema(&*driver))?;
            Ok(Database::new(driver, schema))
        };
        self.opened.get_or_init(open).as_ref().map_err(|error| self.named(error))
    }
}
