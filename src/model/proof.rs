//! The evidence on which the watchdog may take a lease.
//!
//! Every act that takes a lease carries one of these values. None of them stands for "the run has
//! been quiet", so the watchdog cannot plan such an act on a default time limit.

use serde::Serialize;

use super::{Span, Time};

/// The evidence that a run's worker has died, which the watchdog must have before it revokes the lease.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeathProof {
    ProcessGone(ProcessGone),
    /// The agent's session that worked on the run said that it was closing.
    SessionClosed,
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

/// Proof that a worker's or agent's process has ended, checked on its own host. It lets the watchdog act on the run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ProcessGone {
    pub pid: i32,
}

/// The evidence that a run is getting nowhere, which the watchdog must have to park it (pause it for a person).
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
