//! What runwatch says about a fleet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::model::{
    CommandLine, EffectKey, Liveness, PartialSummary, Queue, ReadStatus, RunId, RunReport,
    SourceName, Span, Tick, Undelivered, Verdict, WorkerId,
};

/// Counts are null where nothing could be read, and lower bounds where `complete` is false.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fleet {
    pub claimable: Option<usize>,
    pub scheduled: Option<usize>,
    /// Working, or BLOCKED under a lease.
    pub working: Option<usize>,
    pub needs_attention: Option<usize>,
    pub oldest_claimable_s: Option<Span>,
    pub slots: Option<usize>,
    pub idle_slots: Option<usize>,
    pub last_movement_age_s: Option<Span>,
    pub complete: bool,
    #[schemars(with = "String")]
    pub summary: PartialSummary,
    /// Every run that is not done, whatever the filters.
    pub verdicts: BTreeMap<Verdict, usize>,
    pub queues: Vec<QueueReport>,
    pub workers: Vec<WorkerReport>,
    pub watchdogs: Vec<WatchdogReport>,
    /// Notices that watchdogs have not delivered, by receiver.
    pub undelivered: Vec<Undelivered>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QueueReport {
    pub source: SourceName,
    pub queue: Option<Queue>,
    pub claimable: usize,
    pub scheduled: usize,
    /// Of the scheduled, those that were given back twice or more with nothing new.
    pub backing_off: usize,
    /// Runs that are due, and kept from workers by the policy `hold`.
    pub held: usize,
    pub working: usize,
    pub oldest_claimable_s: Option<Span>,
    /// The longest wait of a run that is claimable or backing off.
    pub oldest_waiting_s: Option<Span>,
    pub last_movement_age_s: Option<Span>,
    pub verdicts: BTreeMap<Verdict, usize>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkerReport {
    pub worker: WorkerId,
    pub liveness: Liveness,
    pub heartbeat_age_s: Option<Span>,
    pub holds: Vec<RunId>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WatchdogReport {
    pub source: SourceName,
    #[serde(flatten)]
    pub tick: Tick,
    pub last_tick_age_s: Span,
}

/// Ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "snake_case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    EffectConflict,
    Deadlock,
    FleetStalled,
    MassSilence,
    RunsFailing,
    QueueStarved,
    PassedOver,
    QueueSilent,
    Orphaned,
    WatchdogSilent,
    AlertsUndelivered,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: FindingCode,
    #[schemars(with = "String")]
    pub message: PartialSummary,
    /// Null for a finding about the whole fleet.
    pub source: Option<SourceName>,
    #[serde(flatten)]
    pub numbers: Numbers,
    pub next: Vec<CommandLine>,
}

/// What lets a person check a finding.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Numbers {
    Backlog {
        queue: Option<Queue>,
        claimable: usize,
        backing_off: usize,
        /// The longest wait of any of those.
        oldest_claimable_s: Span,
        slots: Option<usize>,
        idle_slots: Option<usize>,
        last_movement_age_s: Option<Span>,
        claims_since: Option<usize>,
        stall_after_s: Span,
    },
    Failures {
        queue: Option<Queue>,
        max_failures: u32,
        newest_failure_age_s: Span,
        /// The commonest, and how many of the runs gave it.
        reason: Option<String>,
        reason_count: usize,
        /// Newest first.
        run_ids: Vec<RunId>,
    },
    Arrivals {
        queue: Option<Queue>,
        /// Null if no run is on record.
        last_arrival_age_s: Option<Span>,
        expect_every_s: Span,
    },
    Family {
        /// Of the orphans. Null for a deadlock.
        parent_run_id: Option<RunId>,
        count: usize,
        /// The first twenty.
        run_ids: Vec<RunId>,
    },
    Silence {
        down: usize,
        owners: usize,
        within_s: Span,
        down_for_s: Span,
        workers: Vec<WorkerId>,
    },
    Conflict {
        run_id: RunId,
        key: Option<EffectKey>,
    },
    Watchdog {
        watchdog: String,
        last_tick_age_s: Span,
        interval_s: Span,
        silent_after_s: Span,
    },
    Undelivered(Undelivered),
}

impl Numbers {
    pub fn queue(&self) -> Option<&Queue> {
        match self {
            Self::Backlog { queue, .. }
            | Self::Failures { queue, .. }
            | Self::Arrivals { queue, .. } => queue.as_ref(),
            Self::Family { .. }
            | Self::Silence { .. }
            | Self::Conflict { .. }
            | Self::Undelivered(_)
            | Self::Watchdog { .. } => None,
        }
    }
}

/// The answer of `status`, `stalled` and `lease show` over whole databases.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FleetAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub fleet: Fleet,
    pub findings: Vec<Finding>,
    pub runs: Vec<RunReport>,
}

impl FleetAnswer {
    pub fn needs_attention(&self) -> bool {
        !self.findings.is_empty() || self.runs.iter().any(|run| run.verdict.needs_attention())
    }

    pub fn severity(&self) -> Severity {
        let is_critical = |run: &RunReport| run.verdict.is_critical();
        if !self.read_status.is_complete() {
            Severity::Unknown
        } else if !self.findings.is_empty() || self.runs.iter().any(is_critical) {
            Severity::Critical
        } else if self.needs_attention() {
            Severity::Warning
        } else {
            Severity::Ok
        }
    }
}

/// A Nagios plugin's states, numbered by their exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Severity {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}
