//! Heartbeats.

use std::collections::HashMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Incarnation, Span, Time, WorkerId};

#[derive(Clone, Debug, PartialEq)]
pub struct Beat {
    pub worker: WorkerId,
    pub at: Time,
    pub seq: Option<i64>,
    /// The unit of work in hand.
    pub state: Option<String>,
    pub incarnation: Option<Incarnation>,
    pub interval: Option<Span>,
}

/// A stored beat, or the text of its time where that cannot be understood.
pub type BeatRow = Result<Beat, String>;

/// What the beats of one worker come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeartbeatSummary {
    pub newest: Option<Beat>,
    /// The time of a beat that was set aside as from the future.
    pub future: Option<Time>,
    /// The text of a time that could not be understood, on a beat stored after every good one.
    pub invalid: Option<String>,
    /// Differs after each new beat, whatever time that gives.
    pub change: u64,
}

/// How often a worker said that it would beat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    Every(Span),
    Never,
}

impl Promise {
    pub fn interval(self) -> Option<Span> {
        match self {
            Self::Every(interval) => Some(interval),
            Self::Never => None,
        }
    }
}

impl FromStr for Promise {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::Never);
        }
        Span::parse_positive(text).map(Self::Every).map_err(|why| format!("{why}, or `never`"))
    }
}

/// Each worker's rows, newest first.
pub type BeatsByWorker = HashMap<String, Vec<BeatRow>>;

/// The beats that one read has found.
#[derive(Default)]
pub struct KnownBeats {
    pub heard: BeatsByWorker,
    /// Where an incarnation's beats are kept apart from the others, those.
    pub aside: Option<BeatsByWorker>,
    /// The workers whose beats of a past moment cannot be believed, and what is wrong with them.
    pub lacking: HashMap<WorkerId, &'static str>,
}

impl KnownBeats {
    /// Those that bear on a lease of `incarnation`.
    pub fn rows(&self, worker: &WorkerId, incarnation: Option<&Incarnation>) -> &[BeatRow] {
        let heard = incarnation.and(self.aside.as_ref()).unwrap_or(&self.heard);
        heard.get(worker.as_str()).map_or(&[], Vec::as_slice)
    }
}
