//! What the watchdog remembers between passes, and what it says of one.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Notice, Reading, RunId, Seq, SourceName, Time, Token, WorkerId};

/// About the few runs that are in trouble. Written on every pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    #[serde(rename = "sightings")]
    pub runs: BTreeMap<RunId, Observation>,
    pub silence: Option<MassSilence>,
    /// Processes that were told to end, and how often.
    pub signalled: Vec<Signalled>,
    pub thinned_at: Option<Time>,
}

/// What the watchdog itself has seen of a run, whatever its timestamps say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub token: Token,
    pub seq: Seq,
    pub beat: Option<(Time, Option<i64>)>,
    /// Since when all three have stood still.
    pub since: Time,
    /// What was last said of it, so that nothing is said on every pass.
    pub remark: Option<Remark>,
    pub is_probed: bool,
    /// The database refused what the watchdog would do about it.
    pub is_refused: bool,
    pub repolls: u32,
    pub repolled_at: Option<Time>,
}

/// Why the watchdog only looks at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    Late,
    Grace,
    MassSilence,
    Capped,
    SwitchedOff,
    Disagreement,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MassSilence {
    pub since: Time,
    pub workers: BTreeSet<WorkerId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signalled {
    pub pid: i32,
    pub start_ticks: Option<u64>,
    pub times: u32,
}

/// The sequence of every working run. Taken a few times per `stall_after` and not on every pass,
/// so healthy runs cost next to no writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Census {
    pub taken_at: Time,
    /// Token, sequence, and the epoch milliseconds since which both have stood.
    pub runs: BTreeMap<RunId, (Token, Seq, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Deed")]
pub enum WatchdogAction {
    Note,
    Probe,
    Recover,
    MarkStalled,
    ClearStalled,
    Repoll,
    Park,
    Terminate,
    Reconcile,
    Deliver,
    Ping,
    ThinBeats,
}

/// One thing that a pass did, or in a dry run would do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActionReport {
    pub at: Time,
    pub action: WatchdogAction,
    pub source: Option<SourceName>,
    pub run_id: Option<RunId>,
    pub failed: bool,
    pub message: String,
}

/// The answer of one pass of `watch`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PassAnswer {
    #[serde(flatten)]
    pub reading: Reading,
    pub watchdog: String,
    pub dry_run: bool,
    pub summary: String,
    pub actions: Vec<ActionReport>,
    pub notices: Vec<Notice>,
}

/// The answer of `watch --retire`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RetireAnswer {
    pub changed: bool,
    pub watchdog: String,
    /// Always null.
    pub run: (),
}
