//! Filters that choose the runs or events that a command lists. An empty list matches everything.

use std::collections::BTreeSet;

use strum::{Display, EnumIter, EnumMessage};

use super::{
    Actor, EntryBody, Facts, FinishedRun, Patterns, Queue, RunId, State, TimelineEntry, TypedTime,
    Verdict, WorkerId,
};

/// The types of timeline entry that `history` can be limited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage)]
pub enum EntryType {
    /// Events of the progress log
    Progress,
    /// Claims, steps, and acts of operators and the watchdog
    Audit,
    /// Changes of state that an engine made
    State,
    /// Prompts, calls, errors and waits, with --db agents:
    Transcript,
}

/// What a name in a filter stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum NameKind {
    Queue,
    Worker,
}

/// The filters of `history`, which choose the events to list.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    pub runs: Patterns,
    pub workers: Patterns,
    pub actors: Patterns,
    pub kinds: Patterns,
    pub only: Option<EntryType>,
    /// If set, only the events of these runs match.
    pub family: Option<BTreeSet<RunId>>,
}

/// The queue, worker, state and verdict flags that choose runs to list or to change in bulk. Totals ignore them.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub queues: Patterns,
    pub workers: Patterns,
    pub states: Vec<State>,
    pub verdicts: Vec<Verdict>,
}

/// Which finished runs to load for a listing, a bulk `retry` or an outage report: a filter, a start time and a limit.
#[derive(Clone, Debug)]
pub struct FinishedFilter {
    pub runs: RunFilter,
    pub since: Option<TypedTime>,
    pub most: usize,
}

impl EventFilter {
    pub fn is_empty(&self) -> bool {
        [&self.runs, &self.workers, &self.actors, &self.kinds].iter().all(|list| list.is_empty())
            && self.only.is_none()
            && self.family.is_none()
    }

    pub fn admits_run(&self, id: &RunId) -> bool {
        self.family.as_ref().is_none_or(|family| family.contains(id))
            && self.runs.admit(Some(id.as_str()))
    }

    pub fn admits(&self, entry: &TimelineEntry) -> bool {
        let (own, worker, actor) = match &entry.what {
            EntryBody::Progress { worker, .. } => (EntryType::Progress, worker, None),
            EntryBody::Audit(act) => (EntryType::Audit, &act.worker, act.actor.as_ref()),
            EntryBody::State(change) => (EntryType::State, &change.worker, None),
            EntryBody::Transcript(_) => (EntryType::Transcript, &None, None),
        };
        self.only.is_none_or(|only| only == own)
            && self.admits_run(&entry.run_id)
            && self.kinds.admit(Some(entry.name()))
            && self.workers.admit(worker.as_ref().map(WorkerId::as_str))
            && self.actors.admit(actor.map(Actor::as_str))
    }
}

impl RunFilter {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
            && self.workers.is_empty()
            && self.states.is_empty()
            && self.verdicts.is_empty()
    }

    /// Whether the filter asks for finished runs, which are otherwise left out.
    pub fn names_finished(&self) -> bool {
        self.states.iter().any(|state| state.is_final()) || self.verdicts.contains(&Verdict::Done)
    }

    /// A finished run has no worker, so it never matches a filter on workers.
    pub fn admits_ended(&self, run: &FinishedRun) -> bool {
        self.queues.admit(run.queue.as_ref().map(Queue::as_str))
            && self.workers.is_empty()
            && (self.states.is_empty() || self.states.contains(&run.state))
            && (self.verdicts.is_empty() || self.verdicts.contains(&Verdict::Done))
    }

    pub fn admits(&self, facts: &Facts, verdict: Verdict) -> bool {
        self.queues.admit(facts.row.queue.as_ref().map(Queue::as_str))
            && self.workers.admit(facts.lease_owner().map(WorkerId::as_str))
            && (self.states.is_empty()
                || facts.state().is_some_and(|state| self.states.contains(&state)))
            && (self.verdicts.is_empty() || self.verdicts.contains(&verdict))
    }
}
