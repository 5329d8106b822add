//! What went wrong in a fleet in a window of time.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Actor, ConditionCode, Label, Note, Queue, ReadStatus, RunId, SourceName, Time, Tool, Verdict,
    Window, WorkerId,
};

/// The answer of `history --report`.
#[derive(Serialize, JsonSchema)]
pub struct OutageAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub window: Window,
    #[serde(flatten)]
    pub outage: FleetOutage,
}

#[derive(Serialize, JsonSchema)]
pub struct FleetOutage {
    /// Null if nothing went wrong.
    pub began_at: Option<Time>,
    /// When the watchdog first opened an incident.
    pub first_page_at: Option<Time>,
    /// Null while it goes on.
    pub ended_at: Option<Time>,
    /// In the order in which they were hit.
    pub hits: Vec<Hit>,
    pub cause: Option<SharedCause>,
    /// What else most of them have in common.
    pub common: Vec<InCommon>,
    /// The watchdog's incidents that are not about one run.
    pub findings: Vec<PastFinding>,
    pub responses: Vec<Response>,
}

/// A run that went wrong.
#[derive(Serialize, JsonSchema)]
pub struct Hit {
    pub source: SourceName,
    pub run_id: RunId,
    pub label: Option<Label>,
    pub queue: Option<Queue>,
    pub worker: Option<WorkerId>,
    pub tool: Option<Tool>,
    pub began_at: Time,
    /// Verdicts and events, in the order of their first times.
    pub what: Vec<String>,
    pub reason: Option<String>,
    pub fate: Fate,
}

/// `detail` is the verdict of `still`, and otherwise the time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "outcome", content = "detail")]
pub enum Fate {
    Still(Verdict),
    NoWorkSince,
    Failed(Time),
    /// Its successor was hit too, or was not looked at.
    Retried(Time),
    /// Its successor has done no work yet.
    RetryWaits,
    /// Its successor has done work, or succeeded.
    RetryRecovered(Time),
    Cancelled(Time),
    Recovered(Time),
    /// The watchdog found it well.
    Cleared(Time),
}

impl Fate {
    /// `None` while it goes on.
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

#[derive(Serialize, JsonSchema)]
pub struct SharedCause {
    /// As the first run gave it.
    pub reason: String,
    pub runs: usize,
    pub first_at: Time,
    pub last_at: Time,
}

#[derive(Serialize, JsonSchema)]
pub struct InCommon {
    /// `worker`, `tool` or `queue`.
    pub what: &'static str,
    pub name: String,
    pub runs: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct PastFinding {
    pub code: ConditionCode,
    /// As it last stood.
    pub message: String,
    pub opened_at: Time,
    pub ended_at: Option<Time>,
}

/// One actor's same decision about one run or many, or a change of the policy.
#[derive(Serialize, JsonSchema)]
pub struct Response {
    pub actor: Option<Actor>,
    pub action: String,
    pub reason: Option<Note>,
    pub first_at: Time,
    pub last_at: Time,
    pub runs: Vec<RunId>,
}
