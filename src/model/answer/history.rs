//! The answer of `history`: a timeline of progress and audit events, and a summary of one run's past.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Action, Actor, Boundary, Detail, Effect, EffectKey, EffectStatus, Event, Fingerprint, Kind,
    LateResult, Note, Policy, ReadStatus, ReconcileAttempt, RecordedCall, RunId, RunReport, Seq,
    SourceName, Span, StateAndToken, Time, WorkerId, readable,
};

/// One event in the timeline of `history`: a progress event, a row of the audit log, or an engine's change of state.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TimelineEntry {
    pub source: SourceName,
    pub run_id: RunId,
    /// Null where the stored time cannot be understood.
    pub at: Option<Time>,
    /// The event's sequence number. For an audit or state event, that of the last progress before it.
    pub seq: Option<Seq>,
    #[serde(flatten)]
    pub what: EntryBody,
}

/// What an entry in the timeline of `history` says: a progress event's kind and detail, an audit row, a change
/// of state, or a part of a session's transcript.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EntryBody {
    Progress {
        kind: String,
        detail: Option<Detail>,
        /// The worker that held the lease at the time. It is looked up only when `--worker` filters by it.
        #[serde(skip)]
        worker: Option<WorkerId>,
        /// The call that an engine's step records. It is worked out only for a person to read.
        #[serde(skip)]
        call: Option<Box<RecordedCall>>,
        /// The fingerprint of an engine's step, from before its detail was masked and shortened.
        #[serde(skip)]
        fingerprint: Option<Fingerprint>,
    },
    Audit(Box<AuditRow>),
    State(Box<StateEvent>),
    Transcript(Box<TranscriptEntry>),
}

/// A prompt, call, error or wait of a coding agent's session, as `history` reads it from the session's transcript.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TranscriptEntry {
    pub kind: TranscriptEntryKind,
    /// Null for the main agent.
    pub subagent: Option<String>,
    /// The start of the prompt, the answer or the error.
    pub text: Option<String>,
    pub call: Option<RecordedCall>,
    /// How long the call or the wait took.
    pub took_s: Option<Span>,
    /// Equal for two calls if one repeats the other.
    #[serde(skip)]
    pub fingerprint: Option<String>,
}

impl TranscriptEntry {
    pub fn new(kind: TranscriptEntryKind) -> Self {
        Self { kind, subagent: None, text: None, call: None, took_s: None, fingerprint: None }
    }
}

/// What happened in a coding agent's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum TranscriptEntryKind {
    Prompt,
    /// A turn began that no person asked for: a hook forced it, background work ended, or a limit reset.
    Continued,
    /// A call began, and its transcript has no end for it.
    Began,
    /// A call ended well.
    Call,
    /// A call failed, or was refused.
    Failed,
    Answer,
    /// The turn failed.
    Error,
    /// A request to the model failed, and was to be sent again.
    Retry,
    Interrupted,
    /// The agent shortened its own history.
    Compacted,
    /// The session had stood still since its last turn, until now.
    Wait,
}

/// A change of state that a mapped source's own engine made, as `history` shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StateEvent {
    pub kind: ChangeKind,
    /// The engine's own name for the change.
    pub event: Option<String>,
    pub before: StateAndToken,
    pub after: StateAndToken,
    /// The worker whose attempt began or ended.
    pub worker: Option<WorkerId>,
    /// The number of the attempt that began.
    pub attempt: Option<u32>,
    pub reason: Option<String>,
    /// When a queued run is due, or a wait ends.
    pub wakes_at: Option<Time>,
    /// The engine has no record of the change itself. It follows from the row's times and the run's steps.
    pub inferred: bool,
    /// The id of the ledger's last audit row before the change, after which it is sorted.
    #[serde(skip)]
    pub last_audit_id: Option<i64>,
}

impl StateEvent {
    /// The audit row id by which the change is sorted. With no audit row before it, it comes just after progress.
    pub fn sort_id(&self) -> i64 {
        self.last_audit_id.unwrap_or(i64::MIN + 1)
    }
}

/// What happened to a run at a change of its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Queued,
    Started,
    Blocked,
    Paused,
    Resumed,
    Succeeded,
    Failed,
    Cancelled,
    /// Any other change, such as one between two of the engine's states that are one state to runwatch.
    Changed,
    /// The run's states from here until its next event are not on record.
    NotRecorded,
}

/// A row read back from the audit log, as `history` shows it: who did what to a run, and why.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AuditRow {
    /// The row's id in the database's audit log.
    pub id: i64,
    pub action: String,
    pub actor: Option<Actor>,
    pub reason: Option<Note>,
    /// The worker whose lease the action concerns.
    pub worker: Option<WorkerId>,
    pub before: StateAndToken,
    pub after: StateAndToken,
    pub evidence: Option<Detail>,
    /// The side effect that the action changed, as it was afterwards.
    pub effect: Option<EffectState>,
}

impl AuditRow {
    /// Whether a person or the watchdog chose this action, as opposed to a worker reporting its work.
    pub fn is_decision(&self) -> bool {
        use Action::*;
        const BY_OPERATOR: [Action; 9] =
            [Revoke, Extend, Pause, Resume, Cancel, Retry, Reconcile, Amend, Ack];
        const BY_WATCHDOG: [Action; 5] = [Recover, MarkStalled, ClearStalled, Park, Terminate];
        self.known().is_some_and(|it| BY_OPERATOR.contains(&it) || BY_WATCHDOG.contains(&it))
    }

    /// An age that the row's evidence gives, such as `progress_age_s`.
    pub fn age_in_evidence(&self, member: &str) -> Option<Span> {
        self.evidence.as_ref()?.value()[member].as_f64().map(Span::from_seconds)
    }

    /// The parsed action. `None` if this version does not know its name.
    pub fn known(&self) -> Option<Action> {
        self.action.parse().ok()
    }
}

/// A side effect as `history` shows it, after one audited action or at the end: its status and who checked on it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectState {
    pub key: Option<EffectKey>,
    pub status: EffectStatus,
    pub conflict: bool,
    pub detail: Option<Detail>,
    pub began_at: Option<Time>,
    pub worker: Option<WorkerId>,
    pub attempts: Vec<ReconcileAttempt>,
    pub late_results: Vec<LateResult>,
}

impl From<Effect> for EffectState {
    fn from(effect: Effect) -> Self {
        Self {
            key: effect.key,
            status: effect.status,
            conflict: effect.conflict,
            detail: effect.detail.map(|detail| readable(detail.as_json())),
            began_at: effect.began_at,
            worker: effect.owner.and_then(|owner| owner.worker),
            attempts: effect.attempts,
            late_results: effect.late_results,
        }
    }
}

/// The key by which `history` sorts its timeline's entries, made of their time, sequence number and audit row id.
pub type Rank = [i64; 3];

/// Whether `history` sorts its timeline by sequence number (for one run) or by time (for several).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortBy {
    /// For one run, whose sequence numbers are more reliable than its timestamps.
    Sequence,
    /// For several runs, whose sequence numbers cannot be compared.
    Time,
}

impl TimelineEntry {
    /// The entry as a progress event. `None` for any other entry.
    pub fn event(&self) -> Option<Event> {
        let EntryBody::Progress { kind, detail, .. } = &self.what else { return None };
        Some(Event::new(self.seq?, Kind::named(kind), self.at.into(), detail.clone()))
    }

    pub fn act(&self) -> Option<&AuditRow> {
        match &self.what {
            EntryBody::Audit(act) => Some(act),
            EntryBody::Progress { .. } | EntryBody::State(_) | EntryBody::Transcript(_) => None,
        }
    }

    pub fn is_progress(&self) -> bool {
        matches!(self.what, EntryBody::Progress { .. })
    }

    pub fn kind(&self) -> Option<Kind> {
        self.is_progress().then(|| Kind::named(self.name()))
    }

    /// The kind of a progress or state event, or the action of an audit event.
    pub fn name(&self) -> &str {
        match &self.what {
            EntryBody::Progress { kind, .. } => kind,
            EntryBody::Audit(act) => &act.action,
            EntryBody::State(change) => change.kind.into(),
            EntryBody::Transcript(transcript) => transcript.kind.into(),
        }
    }

    pub fn is_boundary(&self, boundary: Option<&Boundary>) -> bool {
        self.is_progress() && boundary.is_some_and(|boundary| Some(boundary.seq) == self.seq)
    }

    /// The entry's sort key. An entry with no time or no sequence number sorts last.
    ///
    /// A change of state has the key of the audit row before it, so the sort must be stable and be given audit rows first.
    pub fn rank(&self, order: SortBy) -> Rank {
        let at = match order {
            SortBy::Sequence => 0,
            SortBy::Time => self.at.unwrap_or(Time::MAX).as_millis(),
        };
        let id = match &self.what {
            // What was done about a call comes after it.
            EntryBody::Transcript(_) => return [at, i64::MIN, i64::MIN],
            EntryBody::Progress { .. } => i64::MIN,
            EntryBody::Audit(act) => act.id,
            EntryBody::State(change) => change.sort_id(),
        };
        [at, self.seq.map_or(i64::MAX, |seq| seq.0), id]
    }
}

/// The time range that `history` or its report covers. Both ends are included, and null means no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Window {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Window {
    /// Whether `at` is inside the window. `None` if the window has a limit and `at` is unknown.
    pub fn holds(&self, at: Option<Time>) -> Option<bool> {
        if *self == Self::default() {
            return Some(true);
        }
        at.map(|at| Some(at) >= self.since && self.until.is_none_or(|until| at <= until))
    }
}

/// In the summary of a run's `history`: a period in which one worker held the lease, and whether it was revoked.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LeasePeriod {
    pub worker: Option<WorkerId>,
    pub from: Time,
    /// Null if the worker still holds the lease.
    pub to: Option<Time>,
    pub revoked: bool,
}

/// In a run's `history`: a gap in progress longer than `stall_after` while working, and the heartbeats sent during it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Silence {
    pub from: Time,
    /// Null if the silence has not ended.
    pub to: Option<Time>,
    pub length_s: Span,
    /// How many heartbeats the owner sent during the silence. Null if they are not on record.
    pub beats: Option<usize>,
    pub last_beat_at: Option<Time>,
}

/// In a run's `history`: one period of being stuck, from last progress to new work, with times to detect and recover.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PastIncident {
    pub began_at: Option<Time>,
    /// When a person or the watchdog first acted on the problem. Null if no action is on record.
    pub detected_at: Option<Time>,
    pub detected_by: Option<Actor>,
    pub recovered_at: Option<Time>,
    /// From `began_at` to `detected_at`.
    pub time_to_detect_s: Option<Span>,
    /// From `detected_at` to `recovered_at`.
    pub time_to_recover_s: Option<Span>,
}

/// The summary that `history RUN` prints of a run's whole life: leases, silences, incidents and effects, unfiltered.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Story {
    pub leases: Vec<LeasePeriod>,
    pub silences: Vec<Silence>,
    pub incidents: Vec<PastIncident>,
    /// Each side effect in its latest state.
    pub effects: Vec<EffectState>,
    #[serde(skip)]
    pub chart: ChartData,
}

impl Story {
    /// The silences that overlap `window`.
    pub fn silences_in(&self, window: Window) -> &[Silence] {
        let is_over = |it: &&Silence| it.to.is_some() && it.to <= window.since;
        let rest = &self.silences[self.silences.iter().take_while(is_over).count()..];
        let has_begun = |it: &&Silence| window.until.is_none_or(|until| it.from < until);
        &rest[..rest.iter().take_while(has_begun).count()]
    }
}

/// The heartbeats, progress and effects that `history` plots in its chart of one run.
#[derive(Clone, Debug, Default)]
pub struct ChartData {
    /// The times of the heartbeats, oldest first. `None` if no heartbeats are on record.
    pub beats: Option<Vec<Time>>,
    /// Heartbeats before this time were thinned by `prune`.
    pub thinned_before: Option<Time>,
    pub progress: Vec<Time>,
    /// Each change of an effect: its time, the new status, and whether any effect was unsettled afterwards.
    pub effects: Vec<(Time, EffectStatus, bool)>,
}

/// The answer of `history` without its events. With `-o jsonl`, it is the last line.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistorySummary {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub window: Window,
    /// Null for a history of several runs, and for a run whose row is gone.
    pub run: Option<RunReport>,
    pub boundary: Option<Boundary>,
    /// How many events match the window and the filters.
    pub event_count: usize,
}

/// The answer of `history`: a timeline of progress and audit events, and for a single run a summary of its past.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistoryAnswer {
    /// The policy that decides which events are repeats.
    #[serde(skip)]
    pub policy: Policy,
    #[serde(flatten)]
    pub summary: HistorySummary,
    /// Null for a history of several runs.
    pub story: Option<Story>,
    pub events: Vec<TimelineEntry>,
}

/// One printed line of a timeline: an event, or a line that stands for repeated events or a silence.
#[derive(Clone, Copy, Debug)]
pub enum TimelineLine<'a> {
    Entry(&'a TimelineEntry),
    /// The previous `lines` lines were repeated `times` more times.
    Repeat {
        lines: usize,
        times: usize,
        until: Option<Time>,
    },
    Silence(&'a Silence),
}

impl TimelineLine<'_> {
    /// How many events the line stands for.
    pub fn events(&self) -> usize {
        match self {
            Self::Entry(_) => 1,
            Self::Repeat { lines, times, .. } => lines * times,
            Self::Silence(_) => 0,
        }
    }
}
