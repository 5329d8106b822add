//! What went wrong in a fleet in a window of time.

use crate::model::{
    Actor, Incident, Label, Note, Queue, RunId, SourceName, Time, Tool, Verdict, WorkerId,
};

#[derive(Default)]
pub struct FleetOutage {
    /// In the order in which they were hit.
    pub hits: Vec<Hit>,
    pub cause: Option<SharedCause>,
    /// What else most of them have in common: what it is, its name, and how many have it.
    pub common: Vec<(&'static str, String, usize)>,
    /// The watchdog's incidents that are not about one run.
    pub findings: Vec<Incident>,
    pub first_page_at: Option<Time>,
    pub responses: Vec<Response>,
}

/// A run that went wrong.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Still(Verdict),
    NoWorkSince,
    Failed(Time),
    Retried(Time),
    Cancelled(Time),
    Recovered(Time),
    /// The watchdog found it well.
    Cleared(Time),
}

impl Fate {
    /// `None` while it goes on.
    pub fn at(self) -> Option<Time> {
        match self {
            Self::Still(_) | Self::NoWorkSince => None,
            Self::Failed(at)
            | Self::Retried(at)
            | Self::Cancelled(at)
            | Self::Recovered(at)
            | Self::Cleared(at) => Some(at),
        }
    }
}

pub struct SharedCause {
    /// As the first run gave it.
    pub reason: String,
    pub runs: usize,
    pub first_at: Time,
    pub last_at: Time,
}

/// One actor's same decision about one run or many.
pub struct Response {
    pub actor: Option<Actor>,
    pub action: String,
    pub reason: Option<Note>,
    pub first_at: Time,
    pub last_at: Time,
    pub runs: Vec<RunId>,
}
