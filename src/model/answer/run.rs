//! The answers about one run.

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{
    Agent, Blocker, CommandLine, Detail, EffectKey, EffectStatus, EngineRequest, FamilyLine, Fence,
    FindingCode, FoundBy, Incarnation, JobType, Label, LateResult, Liveness, Process, Queue,
    ReadStatus, ReconcileAttempt, RunId, Seq, SourceName, Span, State, Stored, Time, Token, Tool,
    Try, TurnFailure, Verdict, WaitsOn, WorkerId,
};

/// The status of one run: its verdict, the evidence for it, and the commands to run next.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunReport {
    pub source: SourceName,
    pub run_id: RunId,
    /// A readable name for the run, if its source has one.
    pub label: Option<Label>,
    pub queue: Option<Queue>,
    /// The run's task, workflow or DAG name, or else its queue.
    pub job_type: Option<JobType>,
    /// The lock, partition and version of the application that its engine needs in order to start it, if any.
    pub lock_key: Option<Label>,
    pub partition_key: Option<Label>,
    pub app_version: Option<Label>,
    pub parent_run_id: Option<RunId>,
    pub waits_on: Option<WaitsOn>,
    /// If the run is a retry, the original run of its chain of retries.
    pub retry_of: Option<RunId>,
    pub retried_as: Option<RunId>,
    pub session: Option<SessionReport>,
    /// The state in upper case, or the stored text if that is not a known state.
    #[serde(serialize_with = "Stored::as_text")]
    #[schemars(with = "Option<String>")]
    pub state: Stored<State>,
    pub verdict: Verdict,
    pub liveness: Liveness,
    pub summary: String,
    /// In a list of the fleet's runs: the finding that explains this verdict, and pages in its place.
    pub explained_by: Option<FindingCode>,
    pub fence: Option<Fence>,
    pub lease_token: Option<Token>,
    pub lease_owner: Option<WorkerId>,
    pub lease: Option<LeaseReport>,
    pub progress_seq: Option<Seq>,
    /// The time without progress, which is compared with `stall_after_s`.
    pub progress_age_s: Option<Span>,
    /// The limit for this run: `stall_after`, or more if its job type usually needs more.
    pub stall_after_s: Span,
    /// Null unless the job type's usual time raised the limit.
    pub usual: Option<UsualReport>,
    /// When the run's sleep ends, its wait times out, or its usage limit resets.
    pub wakes_at: Option<Time>,
    pub heartbeat_at: Option<Time>,
    pub heartbeat_age_s: Option<Span>,
    pub heartbeat_state: Option<String>,
    pub current_tool: Option<Tool>,
    pub retry_count: Option<i64>,
    /// How many times the run was claimed since its last new progress.
    pub claims: u32,
    pub not_before: Option<Time>,
    pub child: Option<Process>,
    pub boundary: Option<Boundary>,
    /// The newest event that counts as progress. Null if there is none in the part of the log that was read.
    pub last_new: Option<LastNew>,
    /// Null unless the run's newest steps are three or more repeats.
    pub repeats: Option<RepeatsReport>,
    /// Null unless the run has finished.
    pub ended_at: Option<Time>,
    /// The error of the newest attempt or step, for a run that has not FAILED.
    pub last_error: Option<String>,
    /// Why the run FAILED, if its log or its row gives a reason.
    pub failure: Option<String>,
    /// Why the run last went back to the queue, if it has made no progress since.
    pub given_back: Option<String>,
    pub blocker: Option<Blocker>,
    /// When the watchdog recorded that the run makes no progress. Null once the run has moved.
    pub marked_stalled_at: Option<Time>,
    pub open_effects: Vec<OpenEffect>,
    pub warnings: Vec<Warning>,
    pub next: Vec<CommandLine>,
    /// What to make sure of before running a command of `next`.
    pub caution: Option<String>,
    /// The `lease extend` to run in place of the last command of `next`, if a stalled step is only slower than usual.
    pub if_only_slow: Option<CommandLine>,
    /// Only `status RUN` and `lease show RUN` have these keys.
    #[serde(flatten)]
    pub work: Option<Box<WorkReport>>,
    /// The `reconcile` that records a step which did happen. A person must replace its NAME or JSON first.
    pub to_fill_in: Option<CommandLine>,
}

impl RunReport {
    /// The run's id and label, for display.
    pub fn name(&self) -> String {
        self.run_id.labelled(self.label.as_ref())
    }
}

/// What a run was doing, decoded for a person. Secrets are masked, and a value that is huge or cannot be decoded is
/// replaced by a text with its type and size, such as `<binary data, 52 bytes>`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct WorkReport {
    /// The run's payload, arguments or first message.
    pub input: Option<Detail>,
    /// The call in flight, or the one that was in flight when the run was interrupted.
    pub call: Option<RecordedCall>,
    /// The newest call that has ended, with a result or an error.
    pub last_call: Option<RecordedCall>,
    /// What the run asks, or waits for.
    pub question: Option<Detail>,
    /// For a coding agent's session: the error with which its model's service answered, in the agent's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_error: Option<String>,
    /// For a session that repeats several calls, or polls a command: the calls before `last_call`, newest first.
    #[serde(skip)]
    pub earlier_calls: Vec<RecordedCall>,
    /// Whether the calls were read from a session's transcript.
    #[serde(skip)]
    pub is_from_transcript: bool,
    /// The call that the run's boundary records.
    #[serde(skip)]
    pub boundary_call: Option<RecordedCall>,
    /// What to call the engine that runs it, if one does.
    #[serde(skip)]
    pub engine: Option<String>,
    /// Whether its source records steps at all.
    #[serde(skip)]
    pub has_log: bool,
}

/// One call of a step or tool that a run made. What its source does not record is null.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct RecordedCall {
    pub name: Option<String>,
    pub input: Option<Detail>,
    pub output: Option<Detail>,
    pub error: Option<String>,
    /// The sequence number of the event that records its end.
    pub seq: Option<Seq>,
}

/// In a run's status: how long recent successes of its job type went without progress, outliers aside.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct UsualReport {
    pub longest_s: Span,
    /// How many successes were measured.
    pub runs: usize,
}

/// In a run's status: the coding agent's session behind the run, with what a person needs to find and resume it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SessionReport {
    pub agent: Agent,
    pub id: String,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    pub process: Option<Process>,
    /// The tool calls that are running, or that were cut off when the session ended. Oldest first.
    pub calls: Vec<CallInFlight>,
    /// The input and output tokens that the session has spent, cached ones included. Null if none were counted,
    /// or if a list of sessions read only the end of its transcript.
    pub tokens: Option<u64>,
    /// What the session needs from a person, if anything.
    pub waits_for: Option<PersonWait>,
    pub waiting_since: Option<Time>,
    /// The terminal of its process, such as `pts/3`, and its tmux pane. Only `status RUN` looks them up.
    pub terminal: Option<String>,
    pub tmux_pane: Option<String>,
    /// In `status RUN`: the command that goes to its tmux pane, or that resumes it if no process is known to run it.
    pub command: Option<CommandLine>,
    /// False if the call that asked for permission may have been given it since.
    #[serde(skip)]
    pub is_question_certain: bool,
    /// Why its last turn failed, unless another has begun.
    #[serde(skip)]
    pub failure: Option<TurnFailure>,
    /// An imported session has no lease or fence that a person could use.
    #[serde(skip)]
    pub is_imported: bool,
}

/// What a coding agent's session needs from a person before it can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PersonWait {
    /// Permission for a call, or the answer to a question.
    Answer,
    /// Its next prompt. It is idle.
    Prompt,
}

/// In a run's status: a tool call that its coding agent began and has not finished.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallInFlight {
    pub tool: Tool,
    pub subagent: Option<String>,
    pub began_at: Time,
}

/// In a run's status: when its lease was granted, the promised heartbeat rate, the deadline, and if a retry is safe.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LeaseReport {
    pub granted_at: Option<Time>,
    pub incarnation: Option<Incarnation>,
    /// Null if the owner sends no heartbeats.
    pub beat_every_s: Option<Span>,
    pub deadline: Option<Time>,
    pub retry_safe: bool,
}

/// A run's newest event that confirms completed work. `status` and `history` show it as the point to resume from.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Boundary {
    pub seq: Seq,
    pub kind: Option<String>,
    pub at: Option<Time>,
    pub detail: Option<Detail>,
}

/// In a run's status: its newest event that counts as progress, which a repeat of an earlier step does not.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LastNew {
    pub seq: Seq,
    pub kind: Option<String>,
    pub at: Option<Time>,
}

/// In a run's status, the evidence of a loop: which steps it has repeated since it did anything new, and how often.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RepeatsReport {
    pub count: u32,
    /// The distinct steps that repeat, each named by its tool or else by its kind.
    pub cycle: Vec<String>,
    /// The mean time between repeats.
    pub every_s: Option<Span>,
}

/// In a run's status: a side effect that it began and that has no recorded outcome, so it may need reconciling.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OpenEffect {
    pub key: Option<EffectKey>,
    pub began_at: Option<Time>,
    /// True if the current lease began the effect, so its worker may still record the outcome.
    pub in_flight: bool,
    /// What the worker said of the call. Only `status RUN` and `lease show RUN` have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
}

/// In a run's status: something odd or missing in its data, which a reader of its verdict should know about.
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

/// The machine-readable kind of a warning in a run's status, such as a gap in its log or a future-dated heartbeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    NoLog,
    /// A write to the run's engine was interrupted, so it may or may not have been applied.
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
    /// An effect with no key was applied, so a worker that resumes the run may repeat it.
    AppliedUnnamed,
    /// Part of the run's state at the requested past time was not recorded.
    NotRecorded,
    /// The run's parent is missing, is also its descendant, or is nested too deeply.
    BadParent,
    /// The run is blocked on a run that does not exist.
    AwaitedMissing,
    /// Earlier runs of the same job type have times that cannot be true, and were left out of its usual time.
    AbsurdHistory,
}

/// A side effect that `reconcile` lists, with what a person needs to look it up in the outside system.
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
    /// Whether every process on record for the effect's worker has ended.
    #[serde(skip)]
    pub is_caller_gone: bool,
    /// How many times the effect has been begun, if that was recorded.
    #[serde(rename = "try")]
    pub last_try: Option<Try>,
    pub attempts: Vec<ReconcileAttempt>,
    pub late_results: Vec<LateResult>,
    /// The run's last confirmed boundary. An effect with no key stands for whatever the run did after it.
    pub boundary: Option<Boundary>,
    pub fence: Option<Fence>,
    pub next: Vec<CommandLine>,
    /// What to make sure of before running a command of `next`.
    pub caution: Option<String>,
    /// The run's newest error.
    pub last_error: Option<String>,
    /// What the run was doing. These keys are missing if that could not be read.
    #[serde(flatten)]
    pub work: Option<Box<WorkReport>>,
    /// The step that other runs of the same job type took at this point, if the run's engine can skip one.
    pub proposed_step: Option<Tool>,
    /// The `reconcile` that records a step which did happen, if none is proposed. A person must replace NAME and JSON.
    pub to_fill_in: Option<CommandLine>,
}

impl EffectReport {
    /// The origin to record for a conclusion that a probe drew from this report.
    pub fn found_by_probe(&self) -> FoundBy {
        FoundBy::Probe { was_caller_gone: self.is_caller_gone }
    }

    /// Whether a person or a probe must settle the effect, because no worker will or it is in conflict.
    pub fn needs_settling(&self) -> bool {
        self.conflict || !self.in_flight
    }
}

/// The answer of `status RUN` and `lease show RUN`: the run's status, and its tree of parents and subruns.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub run: RunReport,
    /// The run's unfinished relatives, as the lines of a tree. Empty if it has none.
    pub family: Vec<FamilyLine>,
}

/// The answer of `reconcile` when it only lists: the side effects whose outcome a person needs to check.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectsAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub effects: Vec<EffectReport>,
}

/// The answer of an operator's or worker's command on one run, such as `cancel`: what it did, and the run afterwards.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WriteAnswer {
    /// False for a dry run.
    pub changed: bool,
    pub dry_run: bool,
    pub message: String,
    /// The run after the write, or as a dry run would leave it.
    pub run: RunReport,
    /// For `effect begin`: true if the effect was applied before, so the worker must not repeat it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<bool>,
    /// If `skip` is true, the result that was recorded when the effect was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Detail>,
    /// If `skip` is false, the number of this try, to pass to `effect end`.
    #[serde(rename = "try", skip_serializing_if = "Option::is_none")]
    pub begun: Option<Try>,
    /// The statement or command that was sent to the engine, or that a dry run would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<EngineRequest>,
    /// In a preview: what the write will do in the run's engine, in words.
    #[serde(skip)]
    pub consequence: Option<String>,
}

/// The answer of `worker claim`: the run that the worker now holds, its token and payload, and what it needs to resume.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClaimAnswer {
    #[serde(flatten)]
    pub write: WriteAnswer,
    pub token: Token,
    pub payload: Option<Detail>,
    /// The keys of the effects that the worker must not repeat.
    pub applied_effects: Vec<EffectKey>,
    pub last_known_state: Option<String>,
    /// The answer that an operator gave with `resume --answer`.
    pub answer: Option<Detail>,
    /// The id of the original run if this one is a retry, and otherwise its own id.
    pub first_run_id: RunId,
}

/// The answer of `worker beat`, which confirms that a worker's heartbeat was recorded and gives its sequence number.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BeatAnswer {
    /// False if `seq` was not above that of the worker's last heartbeat.
    pub changed: bool,
    pub worker: WorkerId,
    pub seq: i64,
    /// Always null: a heartbeat belongs to a worker, not a run.
    pub run: (),
}
