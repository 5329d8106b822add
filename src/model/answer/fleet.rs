//! The answers about a whole fleet of runs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{
    Finding, Liveness, PartialSummary, Queue, ReadStatus, RunId, RunReport, SourceName, Span, Tick,
    Undelivered, Verdict, WorkerId,
};

/// The overview in the answer of `status`: totals of runs over all sources, with the queues, workers and watchdogs.
/// A count is null if nothing could be read, and a lower bound if `complete` is false.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fleet {
    /// QUEUED runs that are due, and not on hold.
    pub claimable: Option<usize>,
    /// QUEUED runs that are not due yet.
    pub scheduled: Option<usize>,
    /// Runs in a working state, and BLOCKED runs that still hold a lease.
    pub working: Option<usize>,
    pub needs_attention: Option<usize>,
    pub oldest_claimable_s: Option<Span>,
    pub slots: Option<usize>,
    pub idle_slots: Option<usize>,
    pub last_movement_age_s: Option<Span>,
    pub complete: bool,
    #[schemars(with = "String")]
    pub summary: PartialSummary,
    /// How many unfinished runs have each verdict. Filters do not apply.
    pub verdicts: BTreeMap<Verdict, usize>,
    pub queues: Vec<QueueReport>,
    pub workers: Vec<WorkerReport>,
    pub watchdogs: Vec<WatchdogReport>,
    /// Notifications that watchdogs have not delivered, by receiver.
    pub undelivered: Vec<Undelivered>,
}

/// One queue in the answer of `status`: how many of its runs are waiting or working, and the longest waits.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct QueueReport {
    pub source: SourceName,
    pub queue: Option<Queue>,
    pub claimable: usize,
    pub scheduled: usize,
    /// How many of the scheduled runs were given back at least twice with no new progress.
    pub backing_off: usize,
    /// Runs that are due, but that workers cannot claim because the policy `hold` is set.
    pub held: usize,
    pub working: usize,
    pub oldest_claimable_s: Option<Span>,
    /// The longest wait of a run that is claimable or backing off.
    pub oldest_waiting_s: Option<Span>,
    pub last_movement_age_s: Option<Span>,
    pub verdicts: BTreeMap<Verdict, usize>,
    /// An imported source has no queue, and this only holds its counts.
    #[serde(skip)]
    pub is_imported: bool,
}

/// One worker in the answer of `status`: whether its heartbeats show it alive, and which runs it holds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkerReport {
    pub worker: WorkerId,
    pub liveness: Liveness,
    pub heartbeat_age_s: Option<Span>,
    /// The runs whose leases it holds.
    pub holds: Vec<RunId>,
    /// Whether it is a coding agent's session.
    #[serde(skip)]
    pub is_session: bool,
}

/// One watchdog in the answer of `status`: when it last checked a source, which shows whether it still runs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WatchdogReport {
    pub source: SourceName,
    #[serde(flatten)]
    pub tick: Tick,
    pub last_tick_age_s: Span,
}

/// The answer of `status`, `stalled` and `lease show` with no run named: totals, fleet-wide problems and runs.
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

/// The fleet's health as a Nagios plugin reports it to a monitoring system. Each value is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Severity {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}
