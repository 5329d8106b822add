//! A source's beats, where another database keeps them.

use std::cell::{OnceCell, RefCell};

use super::connect::connect;
use super::driver::{Driver, Intent};
use super::schema::{Schema, detect};
use crate::model::*;

pub struct BeatsFrom {
    location: Location,
    clock: Clock,
    /// Opened when first needed, which a worker's write never does.
    opened: OnceCell<Result<(Box<dyn Driver>, Schema)>>,
    /// Why a read that had opened it had to do without it.
    pub(super) fault: OnceCell<Error>,
    /// What a write may know.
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
        Error {
            message: format!("its beats in {} cannot be read: {error}", self.location),
            cause: None,
            ..error.clone()
        }
    }

    pub(super) fn opened(&self) -> Result<&(Box<dyn Driver>, Schema)> {
        let open = || {
            let driver = connect(&self.location, Intent::Read, &self.clock)?;
            let schema = driver.within(Intent::Read, || detect::beats_alone(&*driver))?;
            Ok((driver, schema))
        };
        self.opened.get_or_init(open).as_ref().map_err(|error| self.named(error))
    }
}
