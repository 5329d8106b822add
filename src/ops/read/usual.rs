//! Looks up how long the successes of a job type went without progress.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::facts::Loader;
use crate::decide::run::usual::{self, RunRecord};
use crate::decide::run::{log, verdict};
use crate::model::*;
use crate::store::LoadedRun;

/// How many of a success's newest events are measured for a verdict. Leaving out older ones can only lower a limit.
const MOST_EVENTS: usize = 2000;

impl Loader<'_> {
    /// Gives a usual time to each of `runs` that would be stalled without one.
    pub fn add_usual_if_slow<'f>(&self, runs: impl Iterator<Item = &'f mut Facts>) -> Result<()> {
        let is_slow = |facts: &&mut Facts| {
            verdict::is_past_stall_after(facts, self.now, &self.policies.of(&facts.row))
        };
        self.add_usual(runs.filter(is_slow), usual::harmless)
    }

    /// Gives each of `runs` its usual time. One of `floor` or less is of no use to the caller.
    pub fn add_usual<'f>(
        &self,
        runs: impl Iterator<Item = &'f mut Facts>,
        floor: fn(&Policy) -> Span,
    ) -> Result<()> {
        let mut by_group: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for facts in runs {
            if usual::can_be_learned(facts, self.tx.capabilities(), &self.policies.of(&facts.row)) {
                by_group.entry(facts.alike()).or_default().push(facts);
            }
        }
        let (groups, until) =
            (BTreeSet::from_iter(by_group.keys().cloned()), self.is_past.then_some(self.now));
        let successes =
            self.tx.ended_in(&groups, |state| state == State::Succeeded, usual::MEASURED, until)?;
        for (runs, successes) in by_group.into_values().zip(successes.values()) {
            let floor = floor(&self.policies.of(&runs[0].row));
            let learned = Arc::new(usual::learn(successes, floor, self.now, |id| {
                self.longest_without_progress(id)
            })?);
            for facts in runs {
                facts.usual = Some(Arc::clone(&learned));
            }
        }
        Ok(())
    }

    fn longest_without_progress(&self, id: &RunId) -> Result<Option<Span>> {
        let Some(run) = self.tx.row(id)? else { return Ok(None) };
        let record = self.record_of(&run, MOST_EVENTS)?;
        Ok(usual::longest_without_progress(&run.facts, &record, self.tx.capabilities()))
    }

    /// Reads a finished run's changes of state, and up to `most` of its newest events.
    pub fn record_of(&self, run: &LoadedRun, most: usize) -> Result<RunRecord> {
        let (policy, mut record, mut count) =
            (self.policies.of(&run.facts.row), RunRecord::default(), 0);
        self.tx.events(run, None, |event| {
            count += 1;
            record.is_cut = count > most;
            if let Some(event) = event.filter(|_| !record.is_cut) {
                record.steps.extend(log::step(&event, &policy));
                record.waits.extend(usual::begins_wait(&event.kind).then(|| event.mark()));
            }
            !record.is_cut
        })?;
        if self.tx.capabilities().has_audit_log {
            record.transitions = self.transitions(&run.facts.row.id, Seq(0))?;
        }
        Ok(record)
    }
}
