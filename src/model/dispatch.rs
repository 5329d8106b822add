//! What decides when a run is started, and which other runs it is compared with.

use super::{JobType, Label, Queue, RunId, Span};

/// The columns by which an engine chooses the next run to start. A source may have none of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dispatch {
    pub job_type: Option<JobType>,
    /// In a mapping, a higher number starts first. In an owner's `agent_runs` the direction is unknown.
    pub priority: i64,
    /// Runs with the same lock run one at a time.
    pub lock: Option<Label>,
    /// Runs of one partition share a limit on how many run at once.
    pub partition: Option<Label>,
    /// Only workers of this version of the application can take the run.
    pub version: Option<Label>,
}

impl Dispatch {
    pub const NONE: &Self =
        &Self { job_type: None, priority: 0, lock: None, partition: None, version: None };
}

/// A set of runs whose history is read together: those of one queue, or those of one job type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunGroup {
    /// `None` for the runs that have no queue.
    Queue(Option<Queue>),
    Type(JobType),
}

impl RunGroup {
    /// The runs that do the same kind of work as a given run: those of its job type, or else of its queue.
    pub fn alike(queue: &Option<Queue>, dispatch: &Dispatch) -> Self {
        dispatch.job_type.clone().map_or_else(|| Self::Queue(queue.clone()), Self::Type)
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Queue(queue) => queue.as_ref().map(Queue::as_str),
            Self::Type(job_type) => Some(job_type.as_str()),
        }
    }
}

/// How long the recent successes of one job type went without progress. It raises the default `stall_after`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UsualTime {
    /// The longest time without progress, outliers aside. `None` if too few runs have succeeded.
    pub longest: Option<Span>,
    /// `longest` with a margin, which is wider where the times vary.
    pub limit: Option<Span>,
    /// How many successes were measured.
    pub runs: usize,
    /// The successes that were left out, because their times cannot be true.
    pub absurd: Vec<RunId>,
}
