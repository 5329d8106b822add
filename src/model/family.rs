//! A run's relations to its parent, its subruns and the runs that it waits for.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Label, RunId, Span, State, Time, Verdict};

/// A run's parent, subruns and the runs that it waits for, as loaded to find deadlocks and orphans and to draw a tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Family {
    /// Its live subruns, and the live run that it is blocked on.
    pub awaits: Vec<RunId>,
    /// The run to blame, if this one stands still because of `awaits`. `None` in a deadlock.
    pub waits_on: Option<WaitsOn>,
    /// The run stands still, and every chain of waits from it leads into a cycle.
    pub is_deadlocked: bool,
    /// The run is itself part of a cycle of waits.
    pub is_in_cycle: bool,
    /// How many runs have it as their `waits_on`.
    pub waiters: u32,
    /// The latest known time at which one of its subruns ended.
    pub subrun_ended_at: Option<Time>,
    /// When the run that it is blocked on ended.
    pub awaited_ended_at: Option<Time>,
    pub is_awaited_missing: bool,
    pub parent_fault: Option<ParentFault>,
    /// If its parent is not live: that parent, and its ancestors up to the first live one.
    pub above: Vec<RunId>,
    /// The number of its descendants. They are counted only if `max_subruns` is set.
    pub subruns: Option<u64>,
    /// The family tree to show. It is filled only when a single run is read.
    pub tree: Vec<FamilyLine>,
}

/// What is wrong with a live subrun's parent, for warnings: it ended or is missing, or the chain loops or is too deep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParentFault {
    Ended(State),
    Missing,
    OwnAncestor,
    TooDeep,
}

/// In a waiting run's status: the run that holds it up, which is the worst live run at the end of its chain of waits.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WaitsOn {
    pub run_id: RunId,
    pub verdict: Verdict,
}

/// One line of the tree of parents and subruns that `status RUN` shows.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct FamilyLine {
    pub depth: usize,
    pub run_id: RunId,
    pub label: Option<Label>,
    pub verdict: Verdict,
    /// The time since the run's last progress, or how long it has waited.
    pub age_s: Option<Span>,
    /// How many live descendants have no line of their own.
    pub folded: usize,
    /// How many generations are left out between this line and the one that it hangs from.
    pub skipped: usize,
}
