//! Heartbeats.

use std::collections::HashMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Incarnation, RunId, Span, Time, WorkerId};

/// One heartbeat: a worker's signal that its process is alive.
#[derive(Clone, Debug, PartialEq)]
pub struct Beat {
    pub worker: WorkerId,
    pub at: Time,
    pub seq: Option<i64>,
    /// What the worker said it was working on, such as a run id.
    pub state: Option<String>,
    pub incarnation: Option<Incarnation>,
    pub interval: Option<Span>,
}

/// A heartbeat read from the database. `Err` holds the text of a timestamp that cannot be parsed.
pub type BeatRow = Result<Beat, String>;

/// One worker's heartbeats, reduced to what is needed to judge its liveness.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeartbeatSummary {
    pub newest: Option<Beat>,
    /// The time of a heartbeat that was ignored because it is dated in the future.
    pub future: Option<Time>,
    /// The unparseable timestamp of a heartbeat that was stored after every valid one.
    pub invalid: Option<String>,
    /// How many replayed heartbeats were stored after `newest`, if nothing else was read. Otherwise 0. With nothing
    /// older to compare it with, `newest` may then be a replay too.
    pub replays_since_newest: usize,
    /// A hash that changes with each new heartbeat, even one with a wrong timestamp.
    pub change: u64,
}

/// How often a worker said at its claim that it would send heartbeats, if ever. Its liveness is judged against this.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeartbeatPromise {
    Every(Span),
    Never,
}

impl HeartbeatPromise {
    pub fn interval(self) -> Option<Span> {
        match self {
            Self::Every(interval) => Some(interval),
            Self::Never => None,
        }
    }
}

impl FromStr for HeartbeatPromise {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::Never);
        }
        Span::parse_positive(text).map(Self::Every).map_err(|why| format!("{why}, or `never`"))
    }
}

/// The heartbeats loaded from a database to judge which workers are alive: by worker id, newest first.
pub type BeatsByWorker = HashMap<String, Vec<BeatRow>>;

/// For each run id, the workers whose newest heartbeat names it.
pub type WorkersByRun = HashMap<RunId, Vec<WorkerId>>;

/// All the heartbeats loaded along with a set of runs, in which each run's worker is looked up to judge its liveness.
#[derive(Default)]
pub struct KnownBeats {
    pub by_worker: BeatsByWorker,
    /// The heartbeats in `runwatch_beats`, which records incarnations where the `heartbeats` table cannot.
    pub by_incarnation: Option<BeatsByWorker>,
    /// For a read of a past time: the workers whose heartbeats are incomplete, each with the reason.
    pub lacking: HashMap<WorkerId, &'static str>,
}

impl KnownBeats {
    /// The heartbeats by which to judge a lease that `worker` holds as `incarnation`.
    pub fn rows(&self, worker: &WorkerId, incarnation: Option<&Incarnation>) -> &[BeatRow] {
        let by_worker = incarnation.and(self.by_incarnation.as_ref()).unwrap_or(&self.by_worker);
        by_worker.get(worker.as_str()).map_or(&[], Vec::as_slice)
    }
}
