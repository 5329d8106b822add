//! The part of a run's log that a verdict needs.

use serde::{Deserialize, Serialize};

use super::shared::one_blank;
use super::{Event, EventClass, EventHeader, Seq, Shared, Span, Stamp, Time};

/// Tells whether two events say the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fingerprint {
    /// The worker's own `detail.fingerprint`.
    Explicit(u64),
    /// Kind and detail, less noise.
    Derived(u64),
    /// An empty detail proves no repeat.
    Distinct(Seq),
}

/// A call that was answered with an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorAnswer {
    /// Of the tool and its answer.
    pub answer: u64,
    /// Of the call, less the numbers and ids that tell one item of a batch from the next.
    pub wording: u64,
}

/// A step, which is a boundary or a failed call, as the search for repeats sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct StepSignature {
    pub mark: EventHeader,
    pub class: EventClass,
    pub fingerprint: Fingerprint,
    pub error: Option<ErrorAnswer>,
    /// Its tool, where the detail names one.
    pub name: Option<String>,
}

/// The repeats since the newest step that was new.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeats {
    pub count: u32,
    /// The newest of them fill the loop window.
    pub fills_window: bool,
    /// The mean time between them.
    pub pace: Option<Span>,
    /// The different steps among them, in order.
    pub cycle: Vec<String>,
    /// By the worker's own fingerprints.
    pub is_explicit: bool,
    pub newest: EventHeader,
    /// When its first call failed, if no step has ever been new.
    pub first_at: Option<Time>,
}

/// What a writer found of a run's repeats, so that readers need not look as far back. They find the
/// same without it, unless the repeats reach beyond their look back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepeatNote {
    /// The newest step then.
    pub through: Seq,
    /// A hash of the policy keys that fingerprints depend on.
    pub rules: u32,
    pub count: u32,
    pub is_fresh: bool,
    /// The newest step that was new, where `through` was not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<EventHeader>,
}

/// A call of an agent's that failed. It is kept beside the run, since an event would move the fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCall {
    /// The event that it followed.
    pub after: Seq,
    pub at: Time,
    pub tool: String,
    pub fingerprint: String,
}

/// A summary of a run's log, built from its newest event back, and no further than needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogTail {
    /// The highest sequence, ignored or not.
    pub head: Option<Seq>,
    /// The newest event that is not ignored.
    pub newest: Option<EventHeader>,
    /// The one before it.
    pub previous: Option<EventHeader>,
    pub boundary: Option<Event>,
    /// The newest event that is no reconciliation, where that is a saved blocker.
    pub blocker: Option<Box<Event>>,
    /// The newest boundary that counts as progress.
    pub last_new: Option<EventHeader>,
    /// The newest boundary that is no repeat. A third repeat takes `last_new` back to it.
    /// Kept only where it has repeats, or is about to be written.
    pub last_fresh: Option<Box<EventHeader>>,
    /// The look back ended among repeats, so those two are only where it ended.
    pub is_cut: bool,
    pub repeats: Option<Box<Repeats>>,
    /// When a worker last made progress.
    pub worked_at: Option<Stamp>,
    /// `claimed` events, newest first.
    pub claims: Shared<Vec<Seq>>,
    /// Saved blockers, newest first.
    pub blocked: Shared<Vec<(Seq, Time)>>,
    /// The newest event that tells of a failure or a release, and its reason.
    pub last_failure: Option<Box<(Seq, String)>>,
    pub has_gap: bool,
    /// Newest first. Kept only where the run is about to be written.
    pub steps: Vec<StepSignature>,
}

one_blank!(LogTail, Vec<Seq>, Vec<(Seq, Time)>);
