//! The answer of `history --report`: what went wrong in a fleet during a window of time.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Actor, ConditionCode, Label, Note, Queue, ReadStatus, RunId, SourceName, Time, Tool, Verdict,
    Window, WorkerId,
};

/// The answer of `history --report`: a postmortem of what went wrong across the fleet in a range of time.
#[derive(Serialize, JsonSchema)]
pub struct OutageAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub window: Window,
    #[serde(flatten)]
    pub outage: FleetOutage,
}

/// The body of `history --report`, a fleet's postmortem: which runs were affected, why, and what was done about it.
#[derive(Serialize, JsonSchema)]
pub struct FleetOutage {
    /// Null if nothing went wrong.
    pub began_at: Option<Time>,
    /// When the watchdog first opened an incident.
    pub first_page_at: Option<Time>,
    /// Null if the outage has not ended.
    pub ended_at: Option<Time>,
    /// The affected runs, in the order in which their problems began.
    pub hits: Vec<AffectedRun>,
    pub cause: Option<SharedCause>,
    /// The worker, tool or queue that at least half of the affected runs share.
    pub common: Vec<SharedAttribute>,
    /// The watchdog's incidents that concern the fleet instead of one run.
    pub findings: Vec<PastFinding>,
    pub responses: Vec<OutageAction>,
}

/// In `history --report`: a run that failed, got stuck or kept being given back in the outage, and what became of it.
#[derive(Serialize, JsonSchema)]
pub struct AffectedRun {
    pub source: SourceName,
    pub run_id: RunId,
    pub label: Option<Label>,
    pub queue: Option<Queue>,
    pub worker: Option<WorkerId>,
    pub tool: Option<Tool>,
    pub began_at: Time,
    /// The verdicts and events that show what went wrong, in order of first appearance.
    pub what: Vec<String>,
    pub reason: Option<String>,
    pub fate: RunOutcome,
}

/// In `history --report`: what became of an affected run. `detail` is the verdict for `still`, and otherwise a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "outcome", content = "detail")]
pub enum RunOutcome {
    Still(Verdict),
    NoWorkSince,
    Failed(Time),
    /// It was retried, and the retry was affected too or is outside the report.
    Retried(Time),
    /// It was retried, and the retry has done no work yet.
    RetryWaits,
    /// It was retried, and the retry has done work or succeeded.
    RetryRecovered(Time),
    Cancelled(Time),
    Recovered(Time),
    /// The watchdog found that the problem had cleared.
    Cleared(Time),
}

impl RunOutcome {
    /// When the run's problem ended. `None` if it has not.
    pub fn at(self) -> Option<Time> {
        match self {
            Self::Still(_) | Self::NoWorkSince | Self::RetryWaits => None,
            Self::Failed(at)
            | Self::Retried(at)
            | Self::RetryRecovered(at)
            | Self::Cancelled(at)
            | Self::Recovered(at)
            | Self::Cleared(at) => Some(at),
        }
    }
}

/// In `history --report`: a likely cause, the failure message of at least two and at least half of the affected runs.
#[derive(Serialize, JsonSchema)]
pub struct SharedCause {
    /// The message as the first run gave it. Ids and numbers are ignored when messages are compared.
    pub reason: String,
    pub runs: usize,
    pub first_at: Time,
    pub last_at: Time,
}

/// In `history --report`: a worker, tool or queue common to at least two and at least half of the affected runs.
#[derive(Serialize, JsonSchema)]
pub struct SharedAttribute {
    /// `worker`, `tool` or `queue`.
    pub what: &'static str,
    pub name: String,
    pub runs: usize,
}

/// In `history --report`: a fleet-wide problem for which the watchdog opened an incident, and when it ended.
#[derive(Serialize, JsonSchema)]
pub struct PastFinding {
    pub code: ConditionCode,
    /// The incident's latest message.
    pub message: String,
    pub opened_at: Time,
    pub ended_at: Option<Time>,
}

/// In `history --report`: a person's or the watchdog's response to the outage, as an action on runs or a policy change.
#[derive(Serialize, JsonSchema)]
pub struct OutageAction {
    pub actor: Option<Actor>,
    pub action: String,
    pub reason: Option<Note>,
    pub first_at: Time,
    pub last_at: Time,
    pub runs: Vec<RunId>,
}
