//! The record as a timeline: progress and audit events, and what they tell about one run.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Action, Actor, Attempt, Boundary, Detail, Effect, EffectKey, EffectStatus, Event, Kind,
    LateResult, Note, Policy, ReadStatus, RunId, RunReport, Seq, SourceName, Span, StateAndToken,
    Time, WorkerId,
};

/// One event of a timeline.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Entry {
    pub source: SourceName,
    pub run_id: RunId,
    /// Null where the stored time cannot be understood.
    pub at: Option<Time>,
    /// For an audit event, the progress that it followed.
    pub seq: Option<Seq>,
    #[serde(flatten)]
    pub what: What,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum What {
    Progress {
        kind: String,
        detail: Option<Detail>,
        /// Whose lease it fell in. Looked up only to filter by it.
        #[serde(skip)]
        worker: Option<WorkerId>,
    },
    Audit(Box<AuditRow>),
}

/// A row of the audit log.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Act")]
pub struct AuditRow {
    /// Its place in the database's audit log.
    pub id: i64,
    pub action: String,
    pub actor: Option<Actor>,
    pub reason: Option<Note>,
    /// The worker whose lease it concerns.
    pub worker: Option<WorkerId>,
    pub before: StateAndToken,
    pub after: StateAndToken,
    pub evidence: Option<Detail>,
    /// The effect as this act left it.
    pub effect: Option<EffectState>,
}

impl AuditRow {
    /// A person or the watchdog chose it.
    pub fn is_decision(&self) -> bool {
        use Action::*;
        matches!(
            self.known(),
            Some(
                Revoke
                    | Extend
                    | Pause
                    | Resume
                    | Cancel
                    | Retry
                    | Reconcile
                    | Amend
                    | Ack
                    | Recover
                    | MarkStalled
                    | ClearStalled
                    | Park
                    | Terminate
            )
        )
    }

    /// `None` for an action of a newer release.
    pub fn known(&self) -> Option<Action> {
        self.action.parse().ok()
    }
}

/// A side effect at one moment.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectState {
    pub key: Option<EffectKey>,
    pub status: EffectStatus,
    pub conflict: bool,
    pub detail: Option<Detail>,
    pub began_at: Option<Time>,
    pub worker: Option<WorkerId>,
    pub attempts: Vec<Attempt>,
    pub late_results: Vec<LateResult>,
}

impl From<Effect> for EffectState {
    fn from(effect: Effect) -> Self {
        Self {
            key: effect.key,
            status: effect.status,
            conflict: effect.conflict,
            detail: effect.detail,
            began_at: effect.began_at,
            worker: effect.owner.and_then(|owner| owner.worker),
            attempts: effect.attempts,
            late_results: effect.late_results,
        }
    }
}

/// Sorts a timeline.
pub type Rank = [i64; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortBy {
    /// Within one run the sequence outranks the clock.
    Sequence,
    /// Between runs there is only the clock.
    Time,
}

impl Entry {
    /// `None` for an audit event.
    pub fn event(&self) -> Option<Event> {
        let What::Progress { kind, detail, .. } = &self.what else { return None };
        Some(Event::new(self.seq?, Kind::named(kind), self.at.into(), detail.clone()))
    }

    pub fn act(&self) -> Option<&AuditRow> {
        match &self.what {
            What::Audit(act) => Some(act),
            What::Progress { .. } => None,
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        match &self.what {
            What::Progress { kind, .. } => Some(Kind::named(kind)),
            What::Audit(_) => None,
        }
    }

    /// Its kind or its action.
    pub fn name(&self) -> &str {
        match &self.what {
            What::Progress { kind, .. } => kind,
            What::Audit(act) => &act.action,
        }
    }

    pub fn is_boundary(&self, boundary: Option<&Boundary>) -> bool {
        self.act().is_none() && boundary.is_some_and(|boundary| Some(boundary.seq) == self.seq)
    }

    /// What has no place of its own goes last.
    pub fn rank(&self, order: SortBy) -> Rank {
        let at = match order {
            SortBy::Sequence => 0,
            SortBy::Time => self.at.unwrap_or(Time::MAX).as_millis(),
        };
        [at, self.seq.map_or(i64::MAX, |seq| seq.0), self.act().map_or(i64::MIN, |act| act.id)]
    }
}

/// The instants that a timeline lies between, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Window {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Window {
    /// `None` where that depends on a time that is not known.
    pub fn holds(&self, at: Option<Time>) -> Option<bool> {
        if *self == Self::default() {
            return Some(true);
        }
        at.map(|at| Some(at) >= self.since && self.until.is_none_or(|until| at <= until))
    }
}

/// A time for which one worker held the run.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Tenure")]
pub struct PastLease {
    pub worker: Option<WorkerId>,
    pub from: Time,
    /// Null while it lasts.
    pub to: Option<Time>,
    pub revoked: bool,
}

/// A time, longer than `stall_after`, for which a working run made no progress.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Silence {
    pub from: Time,
    /// Null while it lasts.
    pub to: Option<Time>,
    pub length_s: Span,
    /// The owner's beats meanwhile. Null where they are not on record.
    pub beats: Option<usize>,
    pub last_beat_at: Option<Time>,
}

/// From the last progress before trouble to the first confirmed work after it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Outage")]
pub struct PastIncident {
    pub began_at: Option<Time>,
    /// The first recorded act that answered it. Null where there is none.
    pub detected_at: Option<Time>,
    pub detected_by: Option<Actor>,
    pub recovered_at: Option<Time>,
    /// From `began_at` to `detected_at`.
    pub time_to_detect_s: Option<Span>,
    /// From `detected_at` to `recovered_at`.
    pub time_to_recover_s: Option<Span>,
}

/// What one run's whole record comes to. No filter changes it.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Story {
    pub leases: Vec<PastLease>,
    pub silences: Vec<Silence>,
    pub incidents: Vec<PastIncident>,
    /// Each as it last stood.
    pub effects: Vec<EffectState>,
    #[serde(skip)]
    pub lanes: Lanes,
}

impl Story {
    /// The silences that reach into `window`.
    pub fn silences_in(&self, window: Window) -> &[Silence] {
        let is_over = |it: &&Silence| it.to.is_some() && it.to <= window.since;
        let rest = &self.silences[self.silences.iter().take_while(is_over).count()..];
        let has_begun = |it: &&Silence| window.until.is_none_or(|until| it.from < until);
        &rest[..rest.iter().take_while(has_begun).count()]
    }
}

/// What the picture of a run is drawn from, beside its leases.
#[derive(Clone, Debug, Default)]
pub struct Lanes {
    /// In order. `None` where no beats are on record.
    pub beats: Option<Vec<Time>>,
    /// Before this, beats were thinned.
    pub thinned_before: Option<Time>,
    pub progress: Vec<Time>,
    /// Each change of an effect, and whether any was unsettled after it.
    pub effects: Vec<(Time, EffectStatus, bool)>,
}

/// All of `history`'s answer but its events. As JSON lines, it is the last line.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistorySummary {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub window: Window,
    /// Null across runs, and where the run's row is gone.
    pub run: Option<RunReport>,
    pub boundary: Option<Boundary>,
    /// How many events fit the window and the filters.
    pub event_count: usize,
}

/// The answer of `history`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistoryAnswer {
    /// By which its repeats are told.
    #[serde(skip)]
    pub policy: Policy,
    #[serde(flatten)]
    pub summary: HistorySummary,
    /// Null across runs.
    pub story: Option<Story>,
    pub events: Vec<Entry>,
}

/// A line of a timeline that is folded for people.
#[derive(Clone, Copy, Debug)]
pub enum TimelineLine<'a> {
    Entry(&'a Entry),
    /// The `lines` above came `times` more.
    Repeat {
        lines: usize,
        times: usize,
        until: Option<Time>,
    },
    Silence(&'a Silence),
}

impl TimelineLine<'_> {
    /// How many events it stands for.
    pub fn events(&self) -> usize {
        match self {
            Self::Entry(_) => 1,
            Self::Repeat { lines, times, .. } => lines * times,
            Self::Silence(_) => 0,
        }
    }
}
