//! The part of a run's log that a verdict needs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shared::shared_default;
use super::{Event, EventClass, EventHeader, Seq, Shared, Span, StoredTime, Time};

/// A hash of what a run's step did, used to detect loops: a step with an earlier step's fingerprint is a repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fingerprint {
    /// The hash of the `detail.fingerprint` that the worker gave.
    Explicit(u64),
    /// The hash of the event's kind and detail, with noise such as timestamps removed.
    Derived(u64),
    /// The event has no detail to compare, so it equals no other.
    Distinct(Seq),
}

/// An event of a run's log that reports a failure or a release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedFailure {
    pub seq: Seq,
    pub reason: String,
    /// The step that failed, if the event names one.
    pub step: Option<String>,
}

/// For loop detection: hashes of a failed tool call and of its error, used to spot an agent that rewords a call
/// and gets the same error again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ErrorAnswer {
    /// The hash of the tool and its error.
    pub answer: u64,
    /// The hash of the call, without the numbers and ids that differ between the items of a batch.
    pub wording: u64,
}

/// What loop detection keeps of one step of a run (a progress event or a failed call), to compare it with the
/// run's other steps and find repeats.
#[derive(Clone, Debug, PartialEq)]
pub struct StepSignature {
    pub header: EventHeader,
    pub class: EventClass,
    pub fingerprint: Fingerprint,
    /// Whether an equal fingerprint shows that the step did the same thing again. It does not if nothing is known
    /// of the step but its name and a result such as `true`.
    pub is_comparable: bool,
    pub error: Option<ErrorAnswer>,
    pub lists: Option<Arc<StepLists>>,
    /// Whether the step repeats an earlier round of a cycle that is too long for the usual comparison.
    pub is_in_long_cycle: bool,
    /// The step's tool, if its detail names one. It is as stored, so it may be long or hold a secret.
    pub name: Option<String>,
}

/// Hashes of the lists in a step's detail. Any of them may be a history, such as a conversation, that each step
/// writes out again with a few more items.
#[derive(Debug, PartialEq)]
pub struct StepLists {
    /// The hash of all of the step but these lists.
    pub rest: u64,
    pub lists: Vec<ListEnd>,
}

/// The end of one list in a step's detail.
#[derive(Debug, PartialEq)]
pub struct ListEnd {
    /// The number of items in the whole list.
    pub length: usize,
    /// The last items, oldest first.
    pub items: Vec<ListItem>,
    /// How many items at the very end are mere acknowledgements, such as `"ok"`.
    pub acknowledgements: usize,
}

/// Hashes of one item of a list in a step's detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListItem {
    pub own: u64,
    /// The hash of the list up to and including this item.
    pub prefix: u64,
}

/// A few fingerprints of a run's recent steps, kept in its record so that a write can notice a long cycle without
/// reading hundreds of events. They decide only how far back the log is read, and are never proof of a repeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CycleSamples {
    /// The sequence number of the newest sampled step.
    pub through: Seq,
    /// Shortened fingerprints, oldest first.
    pub hashes: Vec<u16>,
    /// A step has matched a sample, and no step since then has been new.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_suspected: bool,
}

/// What loop detection found in a run's log: the steps repeated since its last new one, for the verdict `looping`.
#[derive(Clone, Debug, PartialEq)]
pub struct Repeats {
    pub count: u32,
    /// Whether there are enough repeats in a row to reach the policy's `loop_window`.
    pub fills_window: bool,
    /// The mean time between repeats.
    pub pace: Option<Span>,
    /// The names of the distinct steps that repeat, in order.
    pub cycle: Vec<String>,
    /// Whether all repeats were recognised by fingerprints that the worker gave.
    pub is_explicit: bool,
    pub newest: EventHeader,
    /// When the run's first call failed, if no step has ever been new.
    pub first_at: Option<Time>,
}

impl Repeats {
    /// How many times the cycle has been gone through. Its first round was no repeat, and so is not in `count`.
    pub fn rounds(&self) -> usize {
        self.count as usize / self.cycle.len().max(1) + 1
    }
}

/// A cache for loop detection: a run's count of repeated steps, which each write updates so that reads scan fewer
/// events. A read reaches the same result without it, unless the repeats outlast the scan's limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepeatNote {
    /// The sequence number of the newest step when the note was written.
    pub through: Seq,
    /// A hash of the rules and policy keys that fingerprints depend on.
    pub rules: u32,
    pub count: u32,
    /// Whether that step was progress and no repeat.
    pub is_fresh: bool,
    /// The last new step, if the step at `through` was not new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<EventHeader>,
}

/// An agent's failed tool call, kept to detect a loop of failures. It is stored in the run's record, because a log
/// event would move the run's fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCall {
    /// The sequence number of the run's newest event when the call failed.
    pub after: Seq,
    pub at: Time,
    pub tool: String,
    pub fingerprint: String,
}

/// A summary of the newest part of a run's progress log: all that a verdict needs from the log.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogTail {
    /// The highest sequence number, even if its event is ignored.
    pub head: Option<Seq>,
    /// The newest event that is not ignored.
    pub newest: Option<EventHeader>,
    /// The second newest event that is not ignored.
    pub previous: Option<EventHeader>,
    /// The newest event that confirms work, even if it is a repeat.
    pub boundary: Option<Event>,
    /// The saved blocker, if no event other than a reconciliation or an ignored one follows it.
    pub blocker: Option<Box<Event>>,
    /// The newest boundary that counts as progress.
    pub last_new: Option<EventHeader>,
    /// The newest boundary that is no repeat. From the third repeat on, `last_new` is this event.
    /// It is kept only if the run has repeats or is about to be written.
    pub last_fresh: Option<Box<EventHeader>>,
    /// Whether the scan reached its limits among repeats. `last_new` and `last_fresh` then show
    /// only where it stopped.
    pub is_cut: bool,
    pub repeats: Option<Box<Repeats>>,
    /// When a worker last made progress.
    pub worked_at: Option<StoredTime>,
    /// The sequence numbers of `claimed` events, newest first.
    pub claims: Shared<Vec<Seq>>,
    /// The sequence number and time of each saved blocker, newest first.
    pub blocked: Shared<Vec<(Seq, Time)>>,
    /// The newest event that reports a failure or a release.
    pub last_failure: Option<Box<LoggedFailure>>,
    /// Whether the newest steps may be repeats, but are too large to compare.
    pub has_uncompared_steps: bool,
    /// Whether a sequence number is missing from the part of the log that was read.
    pub has_gap: bool,
    /// The recent steps, newest first. They are kept only if the run is about to be written.
    pub steps: Vec<StepSignature>,
}

impl LogTail {
    pub fn boundary_seq(&self) -> Option<Seq> {
        Some(self.boundary.as_ref()?.seq)
    }
}

shared_default!(LogTail, Vec<Seq>, Vec<(Seq, Time)>);
