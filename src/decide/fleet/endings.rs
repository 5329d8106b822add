//! Sums up the runs that ended lately, for every rule that asks about them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{failures, movement};
use crate::model::*;

/// One source's recently finished runs, summed up to find failing queues, each queue's last success and subruns' ends.
pub struct Endings {
    now: Time,
    /// Runs that are dated later than this are left out.
    latest: Time,
    /// The longest `stall_after` and `wait_after` before now. Endings before these matter only as a group's newest.
    pub stall_horizon: Time,
    pub wait_horizon: Time,
    /// The newest runs to end in each queue and of each job type, newest first.
    by_group: BTreeMap<RunGroup, Vec<FinishedRun>>,
    /// The runs that ended within `stall_after`, and those that did not succeed and ended within `wait_after`.
    pub recent: HashMap<RunId, FinishedRun>,
    /// For each parent, when one of its subruns last ended.
    pub by_parent: HashMap<RunId, Time>,
    /// For each queue, when a run last succeeded.
    pub successes: Movements,
    /// Whether every finished run of the source was read.
    pub is_complete: bool,
    /// Whether every run that ended within `stall_after` was read.
    pub has_all_recent: bool,
    /// The groups of which the first, unbroken read of the newest runs showed enough to tell whether they fail.
    decided_groups: BTreeSet<RunGroup>,
}

impl Endings {
    pub fn up_to(now: Time, latest: Time, policies: &Policies) -> Self {
        Self {
            now,
            latest,
            stall_horizon: now - policies.largest(|policy| policy.stall_after),
            wait_horizon: now - policies.largest(|policy| policy.wait_after),
            by_group: BTreeMap::new(),
            recent: HashMap::new(),
            by_parent: HashMap::new(),
            successes: Movements::new(),
            is_complete: false,
            has_all_recent: false,
            decided_groups: BTreeSet::new(),
        }
    }

    /// Of two runs that ended at the same time, the one that is added first counts as the newer.
    pub fn add(&mut self, run: FinishedRun, policies: &Policies) {
        let Some(at) = run.at.filter(|at| *at <= self.latest) else { return };
        self.add_to_parent(&run);
        if run.state == State::Succeeded {
            movement::note(&mut self.successes, run.queue.clone(), at);
        }
        let most = failures::window(&policies.get(run.queue.as_ref(), None));
        for group in run.groups() {
            insert_by_end(self.by_group.entry(group).or_default(), &run, most);
        }
        if at >= self.stall_horizon || (run.state != State::Succeeded && at >= self.wait_horizon) {
            self.recent.insert(run.id.clone(), run);
        }
    }

    /// Takes the runs of `recent`, and the newest of each queue and job type.
    pub fn take_newest(&mut self) -> Vec<FinishedRun> {
        let mut runs = std::mem::take(&mut self.recent);
        runs.extend(
            std::mem::take(&mut self.by_group)
                .into_values()
                .flatten()
                .map(|run| (run.id.clone(), run)),
        );
        runs.into_values().collect()
    }

    /// Notes the end of a subrun without counting it for its queue.
    pub fn add_to_parent(&mut self, run: &FinishedRun) {
        if let (Some(parent), Some(at)) = (&run.parent, run.at.filter(|at| *at <= self.latest)) {
            let newest = self.by_parent.entry(parent.clone()).or_insert(at);
            *newest = at.max(*newest);
        }
    }

    /// Each group with its newest endings, and the policy of the queue of the newest.
    fn groups<'a>(
        &'a self,
        policies: &'a Policies,
    ) -> impl Iterator<Item = (&'a RunGroup, &'a [FinishedRun], std::borrow::Cow<'a, Policy>)> {
        self.by_group.iter().filter_map(|(group, runs)| {
            Some((group, &runs[..], policies.get(runs.first()?.queue.as_ref(), None)))
        })
    }

    /// Call it after the first read of the newest runs, which has no gaps, and before any other run is added.
    pub fn note_decided_groups(&mut self, policies: &Policies) {
        let is_decided = |(_, runs, policy): &(_, &[FinishedRun], std::borrow::Cow<Policy>)| {
            runs.len() >= failures::window(policy)
                || failures::since_recovery(runs, policy).is_some()
        };
        self.decided_groups =
            self.groups(policies).filter(is_decided).map(|(group, ..)| group.clone()).collect();
    }

    /// The groups with a recent failure whose other endings may have been crowded out, so that they must be looked up.
    pub fn undecided_groups(&self, policies: &Policies) -> BTreeSet<RunGroup> {
        let groups = self.groups(policies).filter(|(group, runs, policy)| {
            failures::has_recent_failure(runs, self.now, policy)
                && (!self.decided_groups.contains(group)
                    || failures::evidence(runs, self.now, policy).is_some())
        });
        groups.map(|(group, ..)| group.clone()).collect()
    }

    /// Whether `found`, some of a group's newest endings, already show that it is not failing, so that no more need be
    /// read. Rows are only roughly in the order of their ends, so they are judged together with the known endings.
    pub fn is_healthy_with(
        &self,
        group: &RunGroup,
        found: &[FinishedRun],
        policies: &Policies,
    ) -> bool {
        let policy = policies.get(found.first().and_then(|run| run.queue.as_ref()), None);
        if failures::since_recovery(found, &policy).is_none() {
            return false;
        }
        let mut newest = self.by_group.get(group).cloned().unwrap_or_default();
        for run in found.iter().filter(|run| run.at.is_some_and(|at| at <= self.latest)) {
            insert_by_end(&mut newest, run, failures::window(&policy));
        }
        failures::evidence(&newest, self.now, &policy).is_none()
    }

    /// The groups whose known endings show them to be failing, queues first, each with those endings.
    fn with_evidence<'a>(
        &'a self,
        policies: &'a Policies,
    ) -> impl Iterator<Item = (&'a RunGroup, &'a [FinishedRun])> {
        self.groups(policies).filter_map(|(group, runs, policy)| {
            Some((group, failures::evidence(runs, self.now, &policy)?))
        })
    }

    /// The failing groups. A job type is left out if its failures are in a failing queue.
    pub fn failing<'a>(&'a self, policies: &'a Policies) -> Vec<(&'a RunGroup, &'a [FinishedRun])> {
        let mut failing: Vec<(&RunGroup, &[FinishedRun])> = Vec::new();
        for (group, evidence) in self.with_evidence(policies) {
            let newest = evidence.iter().find(|run| failures::has_failed(run));
            let queue = newest.map(|run| RunGroup::Queue(run.queue.clone()));
            if failing.iter().all(|(other, _)| Some(*other) != queue.as_ref()) {
                failing.push((group, evidence));
            }
        }
        failing
    }
}

/// Adds `run` to `newest`, which keeps the `most` runs that ended last, newest first.
fn insert_by_end(newest: &mut Vec<FinishedRun>, run: &FinishedRun, most: usize) {
    let index = newest.partition_point(|other| other.at >= run.at);
    if index < most && newest.iter().all(|other| other.id != run.id) {
        newest.insert(index, run.clone());
        newest.truncate(most);
    }
}
