//! What watchdogs remember between passes. All but the ticks is shared, whatever their names.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RunId, Seq, Span, Time, Token, WorkerId};

/// About the few runs that are in trouble. Written on every pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    #[serde(rename = "sightings")]
    pub runs: BTreeMap<RunId, Observation>,
    pub silence: Option<MassSilence>,
    /// Processes that were told to end, and how often.
    pub signalled: Vec<SignalledProcess>,
    pub thinned_at: Option<Time>,
}

/// What the watchdog itself has seen of a run, whatever its timestamps say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub token: Token,
    pub seq: Seq,
    pub beat: Option<(Time, Option<i64>)>,
    /// See `HeartbeatSummary::change`.
    #[serde(rename = "beat_checksum")]
    pub beat_change: Option<u64>,
    /// Its beats changed while their times called it dead.
    #[serde(default, rename = "is_misdated")]
    pub has_clock_skew: bool,
    /// Since when all of those have stood still.
    pub since: Time,
    /// What was last said of it, so that nothing is said on every pass.
    #[serde(rename = "remark")]
    pub skip_reason: Option<SkipReason>,
    pub is_probed: bool,
    /// The database refused what the watchdog would do about it.
    pub is_refused: bool,
    pub repolls: u32,
    pub repolled_at: Option<Time>,
}

/// Why the watchdog only looks at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    Late,
    Grace,
    MassSilence,
    Capped,
    SwitchedOff,
    Disagreement,
    Acknowledged,
    #[serde(rename = "misdated")]
    ClockSkew,
    NoHeartbeats,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MassSilence {
    pub since: Time,
    pub workers: BTreeSet<WorkerId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalledProcess {
    pub pid: i32,
    pub start_ticks: Option<u64>,
    pub times: u32,
}

/// The sequence of every working run. Taken a few times per `stall_after` and not on every pass,
/// so healthy runs cost next to no writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgressSample {
    pub taken_at: Time,
    /// Token, sequence, and the epoch milliseconds since which both have stood.
    pub runs: BTreeMap<RunId, (Token, Seq, i64)>,
}

/// A watchdog's own record of itself in one database.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Tick {
    pub name: String,
    pub interval_s: Span,
    pub last_tick_at: Time,
    /// Since when it has watched without a gap.
    pub watching_since: Time,
    /// Set when it stopped cleanly.
    pub stopped_at: Option<Time>,
}

impl Tick {
    pub fn silent_after(&self) -> Span {
        silent_after(self.interval_s)
    }
}

/// Three missed ticks. A pass takes time of its own, which a very short interval would not allow for.
pub fn silent_after(interval: Span) -> Span {
    interval.times(3).max(Span::seconds(5))
}

/// A time for which a database was watched without a gap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchPeriod {
    pub since: Time,
    pub last_at: Time,
    /// The times between the last few passes of a `watch --once` that was given no interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_gaps: Vec<Span>,
}

/// What watchdogs have stored in one database.
#[derive(Clone, Default)]
pub struct SourceState {
    pub watch: Option<WatchPeriod>,
    pub observations: Observations,
    pub sample: Option<ProgressSample>,
}
