//! Sums up the runs that ended lately, for every rule that asks about them.

use std::collections::{BTreeMap, HashMap};

use super::movement;
use crate::model::*;

/// One source's recently finished runs, summed up to find failing queues, each queue's last success and subruns' ends.
pub struct Endings {
    /// Runs that are dated later than this are left out.
    latest: Time,
    /// Each queue's last `max_failures` runs to end, newest first.
    by_queue: BTreeMap<Option<Queue>, Vec<FinishedRun>>,
    /// For each parent, when one of its subruns last ended.
    pub by_parent: HashMap<RunId, Time>,
    /// For each queue, when a run last succeeded.
    pub successes: Movements,
    /// Whether every finished run of the source was read.
    pub is_complete: bool,
}

impl Endings {
    pub fn up_to(latest: Time) -> Self {
        Self {
            latest,
            by_queue: BTreeMap::new(),
            by_parent: HashMap::new(),
            successes: Movements::new(),
            is_complete: false,
        }
    }

    /// Of two runs that ended at the same time, the one that is added first counts as the newer.
    pub fn add(&mut self, run: FinishedRun, policies: &Policies) {
        let Some(at) = run.at.filter(|at| *at <= self.latest) else { return };
        self.add_to_parent(&run);
        if run.state == State::Succeeded {
            movement::note(&mut self.successes, run.queue.clone(), at);
        }
        let most = policies.get(run.queue.as_ref(), None).max_failures as usize;
        let newest = self.by_queue.entry(run.queue.clone()).or_default();
        let index = newest.partition_point(|other| other.at >= run.at);
        if index < most && newest.iter().all(|other| other.id != run.id) {
            newest.insert(index, run);
            newest.truncate(most);
        }
    }

    /// Notes the end of a subrun without counting it for its queue.
    pub fn add_to_parent(&mut self, run: &FinishedRun) {
        if let (Some(parent), Some(at)) = (&run.parent, run.at.filter(|at| *at <= self.latest)) {
            let newest = self.by_parent.entry(parent.clone()).or_insert(at);
            *newest = at.max(*newest);
        }
    }

    /// The queues whose newest known runs all failed, the last of them within `wait_after`.
    pub fn with_only_failures(
        &self,
        now: Time,
        policies: &Policies,
    ) -> impl Iterator<Item = (&Option<Queue>, &Vec<FinishedRun>)> {
        self.by_queue.iter().filter(move |(queue, runs)| {
            let newest = runs.first().and_then(|run| run.at);
            let is_recent = |at| now.since(at) <= policies.get(queue.as_ref(), None).wait_after;
            runs.iter().all(|run| run.state == State::Failed) && newest.is_some_and(is_recent)
        })
    }

    /// The queues whose last `max_failures` runs all failed, the last of them within `wait_after`.
    pub fn failing(
        &self,
        now: Time,
        policies: &Policies,
    ) -> impl Iterator<Item = (&Option<Queue>, &Vec<FinishedRun>)> {
        self.with_only_failures(now, policies).filter(move |(queue, runs)| {
            runs.len() == policies.get(queue.as_ref(), None).max_failures as usize
        })
    }
}
