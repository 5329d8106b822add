//! Keeps a worker that holds no run on the board.

use std::time::{Duration, Instant};

use super::beat::{self, NewBeat};
use super::beating::Request;
use super::heartbeats::EARLY;
use super::link::Link;
use crate::model::*;
use crate::ops::write;
use crate::store::Store;

pub struct IdleBeats {
    beat: NewBeat,
    period: Duration,
    due_at: Instant,
}

impl IdleBeats {
    pub fn new(store: &Store, request: &Request) -> Result<Self> {
        let interval = request.interval(&store.read(|tx| tx.policies(&[], None))?);
        // Of its own, so that these beats keep no lease alive.
        let incarnation = Some(Incarnation::new(write::fresh_id().as_str()));
        let worker = request.worker.clone();
        let beat =
            NewBeat { worker, incarnation, seq: None, state: None, interval: Some(interval) };
        Ok(Self { beat, period: interval.as_duration().mul_f64(EARLY), due_at: Instant::now() })
    }

    /// Gives the time until the next. A beat that fails is only missed: the next claim reports the fault.
    pub fn beat_if_due(&mut self, link: &mut Link) -> Duration {
        if self.due_at <= Instant::now() {
            self.due_at = Instant::now() + self.period;
            let _ = link.with(|store| beat::beat(store, &self.beat));
        }
        self.due_at.saturating_duration_since(Instant::now())
    }
}
