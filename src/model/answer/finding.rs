//! Findings: the problems of a fleet that no single run shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::model::{
    CommandLine, EffectKey, JobType, Label, PartialSummary, Queue, RunId, SourceName, Span, Time,
    Undelivered, WorkerId,
};

/// Which fleet-wide problem `status`, `stalled` or the watchdog found, such as a starved queue. Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "snake_case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    EffectConflict,
    Deadlock,
    ServiceDown,
    LoginExpired,
    RateLimited,
    FleetStalled,
    MassSilence,
    RunsFailing,
    QueueStarved,
    PassedOver,
    QueueSilent,
    WorkAfterEnd,
    Orphaned,
    WatchdogSilent,
    AlertsUndelivered,
}

impl FindingCode {
    /// The words with which a finding's message begins, such as `queue starved`.
    pub fn title(self) -> String {
        self.to_string().replace('_', " ")
    }
}

/// A problem with the fleet that no single run's verdict shows, such as a starved queue.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: FindingCode,
    #[schemars(with = "String")]
    pub message: PartialSummary,
    /// Null for a finding about the whole fleet.
    pub source: Option<SourceName>,
    #[serde(flatten)]
    pub numbers: FindingNumbers,
    pub next: Vec<CommandLine>,
    /// Set if another finding explains this one, and pages in its place. That finding is the nearest one before this
    /// that has no `explained_by`.
    pub explained_by: Option<FindingCode>,
    /// The stuck runs that this finding explains.
    #[serde(skip)]
    pub explained_runs: Vec<(SourceName, RunId)>,
    /// The version of the application that the waiting work needs, and that no worker seems to run.
    #[serde(skip)]
    pub missing_version: Option<Label>,
    /// For a stalled fleet in which workers had skipped all the waiting work: the findings that this work gives
    /// whenever other work arrives and moves.
    #[serde(skip)]
    pub per_queue_findings: Vec<Finding>,
}

impl Finding {
    /// A finding about the whole fleet, which suggests no command.
    pub fn new(code: FindingCode, message: String, numbers: FindingNumbers) -> Self {
        Self {
            code,
            message: message.into(),
            source: None,
            numbers,
            next: Vec::new(),
            explained_by: None,
            explained_runs: Vec::new(),
            missing_version: None,
            per_queue_findings: Vec::new(),
        }
    }

    /// The same finding, about one source.
    #[must_use]
    pub fn in_source(self, source: &SourceName, next: Vec<CommandLine>) -> Self {
        Self { source: Some(source.clone()), next, ..self }
    }
}

/// Splits sorted findings into causes, each with the findings that it explains.
pub fn by_cause(findings: &[Finding]) -> impl Iterator<Item = (&Finding, &[Finding])> {
    findings.chunk_by(|_, next| next.explained_by.is_some()).filter_map(<[_]>::split_first)
}

/// The measurements behind a finding, so that a person can check it. Their shape depends on its `code`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum FindingNumbers {
    Backlog(BacklogNumbers),
    Failures {
        queue: Option<Queue>,
        /// Set if the finding is about one job type, in a queue that is not failing as a whole.
        job_type: Option<JobType>,
        /// The job types of the failed runs.
        job_types: Vec<JobType>,
        max_failures: u32,
        /// `failed` of the newest `ended` runs to end have failed.
        failed: usize,
        ended: usize,
        newest_failure_age_s: Span,
        /// The most common reason for failure. `reason_count` is how many of the runs gave it.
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
    PassedOver {
        #[serde(flatten)]
        backlog: Box<BacklogNumbers>,
        /// The run that has been passed over for longest.
        run_id: RunId,
        job_type: Option<JobType>,
        lock_key: Option<Label>,
        partition_key: Option<Label>,
        app_version: Option<Label>,
    },
    Schedule {
        queue: Option<Queue>,
        schedule: Label,
        due_at: Time,
        late_s: Span,
        /// Null if the engine does not say when the schedule last fired.
        last_fired_at: Option<Time>,
        stall_after_s: Span,
    },
    Service {
        service: Label,
        /// Null if the service has no heartbeat on record.
        heartbeat_age_s: Option<Span>,
        down_after_s: Span,
        /// How many runs wait for the service. `queued` of them have not started.
        waiting: usize,
        queued: usize,
    },
    Sessions {
        /// How many of the live `sessions` are stopped by a usage limit, or by an expired login.
        limited: usize,
        sessions: usize,
        /// When the last of their limits resets. Null if no agent gave a time.
        wakes_at: Option<Time>,
        /// How many claimable runs these sessions might work on.
        waiting: usize,
        /// At most twenty of the stopped sessions' runs.
        run_ids: Vec<RunId>,
    },
    WorkAfterEnd {
        count: usize,
        /// At most twenty of the runs, the most recently active first.
        run_ids: Vec<RunId>,
        /// How long ago the first of `run_ids` ended, and was last active.
        ended_age_s: Span,
        last_activity_age_s: Span,
    },
    Family {
        /// The parent of the orphaned runs. Null for a deadlock.
        parent_run_id: Option<RunId>,
        count: usize,
        /// At most twenty of the runs.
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

/// The measurements behind a finding about work that waits too long, in one queue or in the whole fleet.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BacklogNumbers {
    pub queue: Option<Queue>,
    pub claimable: usize,
    pub backing_off: usize,
    /// The longest wait of a run that is claimable or backing off.
    pub oldest_claimable_s: Span,
    pub slots: Option<usize>,
    pub idle_slots: Option<usize>,
    pub last_movement_age_s: Option<Span>,
    pub claims_since: Option<usize>,
    pub stall_after_s: Span,
}

impl FindingNumbers {
    /// How many runs a finding lists in `run_ids`, where there may be any number.
    pub const LISTED_RUNS: usize = 20;

    pub fn queue(&self) -> Option<&Queue> {
        match self {
            Self::PassedOver { backlog, .. } => backlog.queue.as_ref(),
            Self::Backlog(BacklogNumbers { queue, .. })
            | Self::Schedule { queue, .. }
            | Self::Failures { queue, .. }
            | Self::Arrivals { queue, .. } => queue.as_ref(),
            Self::Family { .. }
            | Self::Service { .. }
            | Self::Sessions { .. }
            | Self::WorkAfterEnd { .. }
            | Self::Silence { .. }
            | Self::Conflict { .. }
            | Self::Undelivered(_)
            | Self::Watchdog { .. } => None,
        }
    }
}
