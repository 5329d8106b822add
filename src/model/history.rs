//! What is read from the progress and audit logs to follow a history, or to rebuild a past moment.

use serde::{Deserialize, Serialize};

use super::{
    AuditRow, Damage, Effect, Event, Facts, Kind, RecordedTables, RunId, RunImage, Seq, State,
    Stored, Time, WorkerId,
};

/// How far `history --follow` has read one run's progress log and audit log, so that it prints only what is new.
/// Both grow under the lock on the run's row, so within one run their order is the order of commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HistoryCursor {
    pub seq: Option<Seq>,
    pub audit: Option<i64>,
}

/// A past write to a run, as read from the audit log for `--at` to replay.
#[derive(Clone, Debug)]
pub struct PastWrite {
    pub at: Time,
    pub seq: Seq,
    pub act: AuditRow,
    /// The run after the write. `None` if a trigger wrote the audit row.
    pub image: Option<RunImage>,
    /// Whether plain SQL left the token and the sequence alone. `None` if its trigger did not record that.
    pub is_same_fence: Option<bool>,
    pub effect: Option<Effect>,
}

/// What an engine's row said of the run's last attempt before a write, which may erase it. The audit row keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastAttempt {
    pub number: Option<u32>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub error: Option<String>,
    /// The step in which it failed.
    pub step: Option<String>,
}

impl LastAttempt {
    /// The member of an audit row's evidence that holds it.
    pub const KEY: &str = "last_attempt";

    pub fn of(facts: &Facts) -> Self {
        let confirmed = facts.log.boundary_seq();
        let failure = facts.log.last_failure.as_deref().filter(|it| Some(it.seq) > confirmed);
        let has_failed = facts.state() == Some(State::Failed);
        Self {
            step: failure.and_then(|it| it.step.clone()).filter(|_| has_failed),
            number: facts.reported_attempts(),
            started_at: facts.row.leased_at.valid(),
            ended_at: facts.ended_at(),
            error: facts.reported_error().filter(|_| facts.is_final()).cloned(),
        }
    }

    /// Why the attempt ended, as `in step charge: Timeout`.
    pub fn reason(self) -> Option<String> {
        let step = self.step.map(|step| format!("in step {step}"));
        step.into_iter().chain(self.error).reduce(|step, error| format!("{step}: {error}"))
    }

    /// Nothing is known if the write sent nothing to the engine, or was made by an earlier release.
    pub fn before(write: &PastWrite) -> Self {
        let evidence = write.act.evidence.as_ref().map(|it| it.value()).unwrap_or_default();
        Self::deserialize(&evidence[Self::KEY]).unwrap_or_default()
    }
}

/// One run's records before and just after a past moment, from which `--at` rebuilds the run.
#[derive(Clone, Debug, Default)]
pub struct RunHistory {
    pub id: RunId,
    pub keeps: RecordedTables,
    /// The run as it is now, without its log, heartbeats or effects.
    pub today: Option<Facts>,
    /// Whether the audit log was already kept at that moment.
    pub is_audited: bool,
    /// The writes up to that moment, oldest first.
    pub writes: Vec<PastWrite>,
    pub next_write: Option<PastWrite>,
    pub last_event: Option<Event>,
    pub next_event: Option<Seq>,
    pub damage: Option<Damage>,
}

/// What a mapped source and its ledger hold about one run's past, beside the run's row.
#[derive(Clone, Debug, Default)]
pub struct EngineRecord {
    /// The rows of the mapping's `changes` query, oldest first.
    pub changes: Vec<StateChange>,
    /// How many rows of `changes` were left out, because their time cannot be read.
    pub undated_changes: usize,
    /// The events that have a time, in sequence order.
    pub steps: Vec<StepTime>,
    /// The ledger's audit rows, oldest first.
    pub writes: Vec<PastWrite>,
    /// When the run's first attempt began.
    pub first_started_at: Option<Time>,
    pub times: YieldedTimes,
    pub damage: Option<Damage>,
}

/// Which optional times a mapping's queries yield. A NULL says something only in a column that is there.
#[derive(Clone, Copy, Debug, Default)]
pub struct YieldedTimes {
    /// `runs` dates a row's last change, with `updated_at` or `progress_at`.
    pub last_change: bool,
    pub leased_at: bool,
    /// `runs` yields `wakes_at` and `progress` does not, so the end of a wait is lost once the wait is over.
    pub only_present_wait: bool,
}

/// An event of a mapped source's log without its detail, as evidence that a worker had the run at that time.
#[derive(Clone, Debug)]
pub struct StepTime {
    pub seq: Seq,
    pub kind: Kind,
    pub at: Time,
    /// The end of the sleep or timed wait that the event begins.
    pub wakes_at: Option<Time>,
}

/// The moment at which a mapped source's run entered a state.
#[derive(Clone, Debug, PartialEq)]
pub struct StateChange {
    pub at: Time,
    /// Missing if the state from `at` until the next change is not on record.
    pub state: Stored<State>,
    pub origin: ChangeOrigin,
    /// The engine's own name for the change.
    pub event: Option<String>,
    pub reason: Option<String>,
    pub worker: Option<WorkerId>,
    /// When a queued run is due, or a wait ends.
    pub wakes_at: Option<Time>,
    /// Whether an attempt begins here.
    pub is_start: bool,
    /// The number of the attempt that begins here, if the source counts attempts and it is known.
    pub attempt: Option<u32>,
}

impl StateChange {
    pub fn new(at: Time, state: Stored<State>, origin: ChangeOrigin) -> Self {
        let (event, reason, worker, wakes_at) = (None, None, None, None);
        Self { at, state, origin, event, reason, worker, wakes_at, is_start: false, attempt: None }
    }

    pub fn is_working(&self) -> bool {
        self.state.is_working()
    }
}

/// How runwatch knows of a change of state in a mapped source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeOrigin {
    /// The mapping's `changes` query yields it.
    Engine,
    /// It follows from the row's times and the run's steps.
    Inferred,
    /// runwatch made it.
    Ledger,
}
