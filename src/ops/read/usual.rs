//! Looks up how long the successes of a job type went without progress.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{LoadPurpose, Loader};
use crate::decide::run::usual::{self, RunRecord};
use crate::decide::run::{log, verdict};
use crate::model::*;
use crate::store::{LoadedRun, Store};

/// How many of a success's newest events are measured for a verdict.
const MOST_EVENTS: usize = 2000;
/// No further success of a job type is measured once this many of its steps have been.
const MOST_STEPS: usize = 10_000;

impl Loader<'_> {
    /// Gives a usual time to each of `runs` that would be stalled without one.
    pub fn add_usual_if_slow<'f>(&self, runs: impl Iterator<Item = &'f mut Facts>) -> Result<()> {
        let is_slow = |facts: &&mut Facts| {
            verdict::is_past_stall_after(facts, self.now, &self.policies.of(&facts.row))
        };
        self.add_usual(runs.filter(is_slow), usual::negligible)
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
        let floor_of = |runs: &[&mut Facts]| floor(&self.policies.of(&runs[0].row));
        let known = |group: &RunGroup, floor| self.tx.cache.usual(group, floor, self.now);
        let unknown =
            by_group.iter().filter(|(group, runs)| known(group, floor_of(runs)).is_none());
        let groups = BTreeSet::from_iter(unknown.map(|(group, _)| group.clone()));
        let until = self.is_past.then_some(self.now);
        let successes = self.tx.ended_in(
            &groups,
            |state| state == State::Succeeded,
            usual::MEASURED,
            until,
            &|_, _| false,
        )?;
        for (group, runs) in by_group {
            let floor = floor_of(&runs);
            if let Some(successes) = successes.get(&group) {
                let learned = self.learn(successes, floor)?;
                self.tx.cache.keep_usual(group.clone(), floor, self.now, learned);
            }
            for facts in runs {
                facts.usual = known(&group, floor);
            }
        }
        Ok(())
    }

    fn learn(&self, successes: &[FinishedRun], floor: Span) -> Result<UsualTime> {
        let mut steps = 0;
        usual::learn(successes, floor, self.now, |id| {
            let run = if steps < MOST_STEPS { self.tx.row(id)? } else { None };
            let Some(run) = run else { return Ok(None) };
            let record = self.record_of(&run, MOST_EVENTS)?;
            steps += record.steps.len();
            Ok(usual::longest_without_progress(&run.facts, &record, self.tx.capabilities()))
        })
    }

    /// Gives a run the usual time that `command` is decided by.
    pub fn add_usual_for(&self, command: &Command, facts: &mut Facts) -> Result<()> {
        // The watchdog's own samples may show a stall that the run's timestamps hide.
        if matches!(command, Command::Watchdog { act: WatchdogAct::MarkStalled { .. }, .. }) {
            self.add_usual([facts].into_iter(), usual::negligible)
        } else {
            self.add_usual_if_slow([facts].into_iter())
        }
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
                record.waits.extend(usual::begins_wait(&event.kind).then(|| event.header()));
            }
            !record.is_cut
        })?;
        if self.tx.capabilities().has_audit_log {
            record.transitions = self.transitions(&run.facts.row.id, Seq(0))?;
        }
        Ok(record)
    }
}

/// Looks up the usual time for `command` in a read, so that the write finds it known and holds its lock no longer.
pub fn prefetch(store: &Store, id: &RunId, command: &Command) -> Result<()> {
    store.read(|tx| {
        if !tx.row(id)?.is_some_and(|run| run.facts.is_working()) {
            return Ok(());
        }
        let policies = tx.policies_now()?;
        let loader = Loader::now(tx, &policies)?;
        let run = loader.one(id, LoadPurpose::Verdict)?;
        run.map_or(Ok(()), |mut run| loader.add_usual_for(command, &mut run.facts))
    })
}
