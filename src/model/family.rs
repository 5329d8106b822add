//! How a run stands to the runs that it waits for, and to those above it.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Label, RunId, Span, State, Time, Verdict};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Family {
    /// Its live subruns, and the live run that it is blocked on.
    pub awaits: Vec<RunId>,
    /// Set where it is held up by those, unless the chain has no end.
    pub waits_on: Option<WaitsOn>,
    /// It is held up, and every chain from it leads into a circle.
    pub is_deadlocked: bool,
    /// It is held up by runs that wait, in the end, for it.
    pub is_in_circle: bool,
    /// How many runs have it as their `waits_on`.
    pub waiters: u32,
    /// When the newest of its subruns that are known to have ended did.
    pub subrun_ended_at: Option<Time>,
    /// The same of the run that it is blocked on.
    pub awaited_ended_at: Option<Time>,
    pub is_awaited_missing: bool,
    pub parent_fault: Option<ParentFault>,
    /// Where its parent is not live: that parent, and its ancestors as far as a live one.
    pub above: Vec<RunId>,
    /// All descendants. Counted only where `max_subruns` is set.
    pub subruns: Option<u64>,
    /// Drawn only for a run that is read on its own.
    pub tree: Vec<FamilyLine>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParentFault {
    Ended(State),
    Missing,
    OwnAncestor,
    TooDeep,
}

/// The worst live run at the end of a chain of waits.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WaitsOn {
    pub run_id: RunId,
    pub verdict: Verdict,
}

/// One line of a family's tree, from the top down.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct FamilyLine {
    pub depth: usize,
    pub run_id: RunId,
    pub label: Option<Label>,
    pub verdict: Verdict,
    /// Its progress clock, or how long it has waited.
    pub age_s: Option<Span>,
    /// The live runs below it that have no line.
    pub folded: usize,
    /// The levels between it and the line that it hangs from.
    pub skipped: usize,
}
