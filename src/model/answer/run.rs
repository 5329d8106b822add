//! What runwatch says about one run. These types are the JSON contract.

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{
    Agent, Attempt, Blocker, CommandLine, Detail, EffectKey, EffectStatus, EngineRequest,
    FamilyLine, Fence, FoundBy, Incarnation, Label, LateResult, Liveness, Process, Queue,
    ReadStatus, RunId, Seq, SourceName, Span, State, Stored, Time, Token, Tool, Try, Verdict,
    WaitsOn, WorkerId,
};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunReport {
    pub source: SourceName,
    pub run_id: RunId,
    /// What a person calls it, where its source says.
    pub label: Option<Label>,
    pub queue: Option<Queue>,
    pub parent_run_id: Option<RunId>,
    pub waits_on: Option<WaitsOn>,
    /// The first run of the line that it retries.
    pub retry_of: Option<RunId>,
    pub retried_as: Option<RunId>,
    pub session: Option<SessionReport>,
    /// In upper case; as stored if it is not understood.
    #[serde(serialize_with = "Stored::as_text")]
    #[schemars(with = "Option<String>")]
    pub state: Stored<State>,
    pub verdict: Verdict,
    pub liveness: Liveness,
    pub summary: String,
    pub fence: Option<Fence>,
    pub lease_token: Option<Token>,
    pub lease_owner: Option<WorkerId>,
    pub lease: Option<LeaseReport>,
    pub progress_seq: Option<Seq>,
    /// The progress clock.
    pub progress_age_s: Option<Span>,
    pub stall_after_s: Span,
    pub heartbeat_at: Option<Time>,
    pub heartbeat_age_s: Option<Span>,
    pub heartbeat_state: Option<String>,
    pub current_tool: Option<Tool>,
    pub retry_count: Option<i64>,
    /// Claims since its last new progress.
    pub claims: u32,
    pub not_before: Option<Time>,
    pub child: Option<Process>,
    pub boundary: Option<Boundary>,
    /// The newest event that counts as progress. Null if there is none, or none within the look back.
    pub last_new: Option<LastNew>,
    /// Null unless its newest steps are three or more repeats.
    pub repeats: Option<RepeatsReport>,
    /// Null unless its state is final.
    pub ended_at: Option<Time>,
    /// Of a run that has not FAILED: the error of its newest attempt or step.
    pub last_error: Option<String>,
    /// Why it FAILED, where its log or its row says.
    pub failure: Option<String>,
    /// Why it last went back to the queue, if it has made no progress since.
    pub given_back: Option<String>,
    pub blocker: Option<Blocker>,
    /// When the watchdog marked the run STALLED, while that mark holds.
    pub marked_stalled_at: Option<Time>,
    pub open_effects: Vec<OpenEffect>,
    pub warnings: Vec<Warning>,
    pub next: Vec<CommandLine>,
    /// What to make sure of before running a command of `next`.
    pub caution: Option<String>,
}

impl RunReport {
    /// For a person.
    pub fn name(&self) -> String {
        self.run_id.labelled(self.label.as_ref())
    }
}

/// An agent's session, for a person to find and take up again.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SessionReport {
    pub agent: Agent,
    pub id: String,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    pub process: Option<Process>,
    /// In flight, or cut off when it ended. Oldest first.
    pub calls: Vec<CallInFlight>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallInFlight {
    pub tool: Tool,
    pub subagent: Option<String>,
    pub began_at: Time,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LeaseReport {
    pub granted_at: Option<Time>,
    pub incarnation: Option<Incarnation>,
    /// Null where the owner sends no beats.
    pub beat_every_s: Option<Span>,
    pub deadline: Option<Time>,
    pub retry_safe: bool,
}

/// The last confirmed boundary.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Boundary {
    pub seq: Seq,
    pub kind: Option<String>,
    pub at: Option<Time>,
    pub detail: Option<Detail>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LastNew {
    pub seq: Seq,
    pub kind: Option<String>,
    pub at: Option<Time>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RepeatsReport {
    pub count: u32,
    /// The different steps among them, each by its tool or else its kind.
    pub cycle: Vec<String>,
    /// The mean time between them.
    pub every_s: Option<Span>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OpenEffect {
    pub key: Option<EffectKey>,
    pub began_at: Option<Time>,
    /// The current lease began it and may yet end it.
    pub in_flight: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    NoLog,
    /// A write to its engine was cut short.
    Unconfirmed,
    LogBehindRow,
    LogAheadOfRow,
    LogGap,
    NoHeartbeats,
    NoOwner,
    FutureBeat,
    BadBeat,
    BadToken,
    NoTime,
    EffectConflict,
    /// Work that no key names was applied, so a worker that resumes the run may repeat it.
    AppliedUnnamed,
    /// The record cannot tell part of how things stood at a past moment.
    NotRecorded,
    /// Its parent is missing, is its own descendant, or is too far from the top.
    BadParent,
    /// It is blocked on a run that does not exist.
    AwaitedMissing,
}

/// An effect, with all that helps to find it in the outside world.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectReport {
    pub source: SourceName,
    pub run_id: RunId,
    pub label: Option<Label>,
    pub key: Option<EffectKey>,
    pub status: EffectStatus,
    pub conflict: bool,
    pub in_flight: bool,
    pub detail: Option<Detail>,
    pub began_at: Option<Time>,
    pub worker: Option<WorkerId>,
    pub process: Option<Process>,
    /// Every process on record for that worker has ended.
    #[serde(skip)]
    pub is_caller_gone: bool,
    /// How many times the effect has been begun, where that was recorded.
    #[serde(rename = "try")]
    pub last_try: Option<Try>,
    pub attempts: Vec<Attempt>,
    pub late_results: Vec<LateResult>,
    /// The run's last confirmed boundary: an unnamed effect is whatever came after it.
    pub boundary: Option<Boundary>,
    pub fence: Option<Fence>,
    pub next: Vec<CommandLine>,
    /// What to make sure of before running a command of `next`.
    pub caution: Option<String>,
}

/// The answer of `status RUN` and `lease show RUN`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub run: RunReport,
    /// Its live family. Empty if it has none.
    pub family: Vec<FamilyLine>,
}

/// The answer of `reconcile` when it lists.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectsAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub effects: Vec<EffectReport>,
}

/// The answer of a write to one run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WriteAnswer {
    /// False for a dry run.
    pub changed: bool,
    pub dry_run: bool,
    pub message: String,
    /// As it now stands, or would stand after a dry run.
    pub run: RunReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<bool>,
    /// With `skip`: what the effect gave when it was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Detail>,
    /// Without `skip`: which try this is, for `effect end`.
    #[serde(rename = "try", skip_serializing_if = "Option::is_none")]
    pub begun: Option<crate::model::Try>,
    /// What went to the engine, or would go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<EngineRequest>,
}

/// The answer of `worker claim`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClaimAnswer {
    #[serde(flatten)]
    pub write: WriteAnswer,
    pub token: Token,
    pub payload: Option<Detail>,
    /// The keys of the effects that the worker must not repeat.
    pub applied_effects: Vec<EffectKey>,
    pub last_known_state: Option<String>,
    /// From `resume --answer`.
    pub answer: Option<Detail>,
    /// Its own id, unless it is a retry.
    pub first_run_id: RunId,
}

/// The answer of `worker beat`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BeatAnswer {
    /// False where `seq` was not above the last.
    pub changed: bool,
    pub worker: WorkerId,
    pub seq: i64,
    /// Always null: a beat is about a worker.
    pub run: (),
}

impl EffectReport {
    /// For what a probe finds when it is given this report.
    pub fn found_by_probe(&self) -> FoundBy {
        FoundBy::Probe { was_caller_gone: self.is_caller_gone }
    }

    /// It is not just waiting for its worker to end it.
    pub fn needs_settling(&self) -> bool {
        self.conflict || !self.in_flight
    }
}
