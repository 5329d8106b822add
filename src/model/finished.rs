//! The short form in which finished runs are read.

use super::{Dispatch, Queue, RunGroup, RunId, State, Time};

/// A finished run, with only the columns that listings and fleet checks need.
#[derive(Clone, Debug, PartialEq)]
pub struct FinishedRun {
    pub id: RunId,
    pub queue: Option<Queue>,
    pub state: State,
    pub at: Option<Time>,
    pub parent: Option<RunId>,
    pub dispatch: Dispatch,
    /// When it could first be claimed.
    pub due_at: Option<Time>,
    /// When its last attempt began.
    pub started_at: Option<Time>,
    /// Whether its engine cancelled it, and not a person: at a timeout, or for want of a slot.
    pub is_cancelled_by_engine: bool,
    /// The run's own newest heartbeat.
    pub heartbeat_at: Option<Time>,
}

impl FinishedRun {
    /// The run's queue, and its job type if it has one.
    pub fn groups(&self) -> impl Iterator<Item = RunGroup> + use<> {
        let job_type = self.dispatch.job_type.clone().map(RunGroup::Type);
        [RunGroup::Queue(self.queue.clone())].into_iter().chain(job_type)
    }
}
