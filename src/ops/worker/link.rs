//! A connection that outlasts a restart of its database.

use std::thread;
use std::time::{Duration, Instant};

use crate::host::supervise::Relay;
use crate::model::*;
use crate::store::{Intent, Store};

const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub struct Link {
    source: Source,
    pub(super) clock: Clock,
    store: Option<Store>,
}

impl Link {
    /// Connects on first use.
    pub fn new(source: Source, clock: &Clock) -> Self {
        Self { source, clock: clock.clone(), store: None }
    }

    /// A second link to the same database, for another thread.
    pub fn another(&self) -> Self {
        Self::new(self.source.clone(), &self.clock)
    }

    /// Closes the connection until the next use.
    pub(super) fn disconnect(&mut self) {
        self.store = None;
    }

    /// Runs `operation`. After an error of the store's, the next use connects anew.
    pub fn with<T>(&mut self, operation: impl Fn(&Store) -> Result<T>) -> Result<T> {
        // A connection may have died while it sat idle. Nothing was committed then.
        if self.store.is_some() {
            match self.once(&operation) {
                Err(error) if error.code == Code::Unavailable => {}
                outcome => return outcome,
            }
        }
        self.once(&operation)
    }

    /// Tries through store errors, unless `relay` hears a signal to stop. `operation` must be safe
    /// to repeat after an unknown commit.
    pub fn insist<T>(
        &mut self,
        patience: Duration,
        mut relay: Option<&mut Relay>,
        operation: impl Fn(&Store) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            match self.once(&operation) {
                Err(error) if error.code.may_pass() && started.elapsed() < patience => {
                    if relay.as_mut().is_some_and(|relay| !relay.idle(Duration::ZERO)) {
                        return Err(error);
                    }
                    thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    fn once<T>(&mut self, operation: impl Fn(&Store) -> Result<T>) -> Result<T> {
        let store = match self.store.take() {
            Some(store) => store,
            None => Store::open(&self.source, Intent::Write, &self.clock)?,
        };
        let outcome = operation(&store);
        self.store =
            Some(store).filter(|_| !outcome.as_ref().is_err_and(|error| error.code.is_fault()));
        outcome
    }
}
