//! Heartbeats for a worker that holds no run.

use std::time::{Duration, Instant};

use super::beat::{self, NewBeat};
use super::beating::ClaimRequest;
use super::connection::Connection;
use super::heartbeats::PERIOD_FRACTION;
use crate::host::supervise::SignalRelay;
use crate::model::*;
use crate::ops::write;
use crate::store::Store;

/// Sends heartbeats for a worker that holds no run, so that it still shows as alive.
pub struct IdleBeats {
    beat: NewBeat,
    period: Duration,
    due_at: Instant,
}

impl IdleBeats {
    pub fn new(store: &Store, request: &ClaimRequest) -> Result<Self> {
        let interval = request.interval(&store.read(|tx| tx.policies_now())?);
        // Use a separate incarnation, so that these heartbeats keep no lease alive.
        let incarnation = Some(Incarnation::new(write::fresh_id().as_str()));
        let worker = request.worker.clone();
        let beat =
            NewBeat { worker, incarnation, seq: None, state: None, interval: Some(interval) };
        let period = interval.as_duration().mul_f64(PERIOD_FRACTION);
        Ok(Self { beat, period, due_at: Instant::now() })
    }

    /// Sleeps for `span`, sending heartbeats. Returns false if a stop signal came.
    pub fn sleep(&mut self, db: &mut Connection, relay: &mut SignalRelay, span: Duration) -> bool {
        let began = Instant::now();
        loop {
            let left = span.saturating_sub(began.elapsed());
            let slice = if left.is_zero() { left } else { left.min(self.beat_if_due(db)) };
            let goes_on = relay.idle(slice);
            if !goes_on || slice == left {
                return goes_on;
            }
        }
    }

    /// Returns the time until the next heartbeat. A failure is ignored: the next claim will report
    /// it.
    pub fn beat_if_due(&mut self, db: &mut Connection) -> Duration {
        if self.due_at <= Instant::now() {
            self.due_at = Instant::now() + self.period;
            let _ = db.with(|store| beat::beat(store, &self.beat));
        }
        self.due_at.saturating_duration_since(Instant::now())
    }
}
