//! The evidence on which the watchdog may take a lease.
//!
//! Every act that takes a lease carries one of these values. None of them stands for "the run has
//! been quiet", so the watchdog cannot plan such an act on a default time limit.

use serde::Serialize;

use super::{Span, Time};

/// Evidence that the owner of a lease has died.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeathProof {
    ProcessGone(ProcessGone),
    /// The owner promised or sent heartbeats, and has sent none since this time.
    HeartbeatsStopped {
        since: Time,
    },
    /// The owner's clock is wrong, so its heartbeats say nothing by their times. The watchdog saw
    /// them arrive, and has seen none since this time.
    MisdatedHeartbeatsStopped {
        since: Time,
    },
}

/// Evidence that a recorded process has ended: it was looked for on its own host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ProcessGone {
    pub pid: i32,
}

/// Evidence that a run will not get anywhere without a person, so that it may be paused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ParkProof {
    /// The worker reported more retries at one sequence number than `retry_budget` allows.
    Retries { count: i64 },
    /// The worker's own fingerprints went on repeating for `stall_after`.
    Loop { repeats: u32 },
    /// The owner died again, after `max_recoveries` recoveries with no progress.
    Deaths { recoveries: u32, last: DeathProof },
    /// An operator set `park_after`, and the run has made no progress for longer.
    OperatorsLimit { park_after_s: Span },
}
