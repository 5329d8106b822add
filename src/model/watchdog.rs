//! What watchdogs store between passes. Each has its own tick, and all watchdogs of a source share the rest.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RunId, Seq, Span, Time, Token, WorkerId};

/// What watchdogs have seen of one source's unhealthy runs, and what they have already done about them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    #[serde(rename = "sightings")]
    pub runs: BTreeMap<RunId, Observation>,
    pub silence: Option<MassSilence>,
    pub signalled: Vec<SignalledProcess>,
    /// When old heartbeats were last deleted.
    pub thinned_at: Option<Time>,
}

/// What the watchdog itself has seen of one unhealthy run across passes. Unlike the run's timestamps, it
/// does not depend on the worker's clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub token: Token,
    pub seq: Seq,
    /// The time and sequence of the newest heartbeat.
    pub beat: Option<(Time, Option<i64>)>,
    /// A checksum that changes with each new heartbeat.
    #[serde(rename = "beat_checksum")]
    pub beat_change: Option<u64>,
    /// Whether new heartbeats arrived while their timestamps made the run look dead.
    #[serde(default, rename = "is_misdated")]
    pub has_clock_skew: bool,
    /// Since when the token, sequence and heartbeat have not changed.
    pub since: Time,
    /// The reason that was last logged, so that it is not logged on every pass.
    #[serde(rename = "remark")]
    pub skip_reason: Option<SkipReason>,
    pub is_probed: bool,
    /// Whether the database refused the watchdog's last write to the run.
    pub is_refused: bool,
    pub repolls: u32,
    pub repolled_at: Option<Time>,
}

/// Why the watchdog does not act on an unhealthy run in this pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// The worker has missed only one heartbeat.
    Late,
    /// The watchdog has not yet seen the run stand still for long enough.
    Grace,
    MassSilence,
    /// The pass has reached `recoveries_per_pass`.
    Capped,
    SwitchedOff,
    /// The run's row and its log disagree.
    Disagreement,
    Acknowledged,
    #[serde(rename = "misdated")]
    ClockSkew,
    NoHeartbeats,
}

/// Many workers that stopped sending heartbeats together, which suggests an outage. Recoveries are delayed
/// meanwhile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MassSilence {
    pub since: Time,
    pub workers: BTreeSet<WorkerId>,
}

/// A worker process that outlived its lease, and how many signals the watchdog has sent it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalledProcess {
    pub pid: i32,
    pub start_ticks: Option<u64>,
    pub times: u32,
}

/// The progress sequence of every working run at one moment, from which the watchdog detects a stall without
/// trusting timestamps. It is taken four times per `stall_after`, so healthy runs cause few writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgressSample {
    pub taken_at: Time,
    /// Each run's token and sequence, and the time in epoch milliseconds since which both are unchanged.
    pub runs: BTreeMap<RunId, (Token, Seq, i64)>,
}

/// A watchdog's own heartbeat, stored for a source on every pass so that `status` can report a silent watchdog.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Tick {
    pub name: String,
    pub interval_s: Span,
    pub last_tick_at: Time,
    /// Since when the watchdog has run without a gap.
    pub watching_since: Time,
    /// When the watchdog stopped cleanly, if it did.
    pub stopped_at: Option<Time>,
}

impl Tick {
    pub fn silent_after(&self) -> Span {
        silent_after(self.interval_s)
    }
}

/// How long without a tick makes a watchdog silent: three intervals, and at least the time that a pass may
/// take.
pub fn silent_after(interval: Span) -> Span {
    interval.times(3).max(Span::seconds(5))
}

/// Since when watchdogs have checked a source without a gap, so that time in which nobody watched is not counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchPeriod {
    pub since: Time,
    pub last_at: Time,
    /// The times between the last few passes of a `watch --once` that was given no interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_gaps: Vec<Span>,
}

/// The watchdog's memory of one database between passes: how long it has watched, and what it saw of the runs.
#[derive(Clone, Default)]
pub struct SourceState {
    pub watch: Option<WatchPeriod>,
    pub observations: Observations,
    pub sample: Option<ProgressSample>,
}
