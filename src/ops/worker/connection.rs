//! A worker's database connection.

use std::thread;
use std::time::{Duration, Instant};

use crate::host::supervise::SignalRelay;
use crate::model::*;
use crate::store::{Intent, Store};

const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// A worker's connection to its database, which reconnects after a fault such as a restart.
pub struct Connection {
    source: Source,
    pub(super) clock: Clock,
    store: Option<Store>,
}

impl Connection {
    /// Connects on first use.
    pub fn new(source: Source, clock: &Clock) -> Self {
        Self { source, clock: clock.clone(), store: None }
    }

    /// A separate connection to the same database, for another thread.
    pub fn duplicate(&self) -> Self {
        Self::new(self.source.clone(), &self.clock)
    }

    /// Closes the connection until the next use.
    pub(super) fn disconnect(&mut self) {
        self.store = None;
    }

    /// Runs `operation`, and once more on a new connection if the open one turns out to be dead.
    pub fn with<T>(&mut self, operation: impl Fn(&Store) -> Result<T>) -> Result<T> {
        // `Unavailable` means that nothing was committed, so it is safe to try again.
        if self.store.is_some() {
            match self.once(&operation) {
                Err(error) if error.code == Code::Unavailable => {}
                outcome => return outcome,
            }
        }
        self.once(&operation)
    }

    /// Retries `operation` through transient faults, for up to `timeout` or until a stop signal.
    /// It must be safe to repeat after a commit whose outcome is unknown.
    pub fn retry_for<T>(
        &mut self,
        timeout: Duration,
        mut relay: Option<&mut SignalRelay>,
        operation: impl Fn(&Store) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            match self.once(&operation) {
                Err(error) if error.code.is_transient() && started.elapsed() < timeout => {
                    if relay.as_mut().is_some_and(|relay| !relay.idle(Duration::ZERO)) {
                        return Err(error);
                    }
                    thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    /// Runs `operation` once. After a fault the connection is closed, so the next use reconnects.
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
