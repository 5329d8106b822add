//! Gives each run a summary of its owner's heartbeats.

use std::collections::{HashMap, HashSet};

use super::facts::{LoadPurpose, LoadScope, Loader};
use crate::decide::history::beats::{self, BeatsByIncarnation};
use crate::decide::run::{liveness, owner};
use crate::model::*;
use crate::store::LoadedRun;

impl Loader<'_> {
    /// Gives each run its owner and that owner's heartbeat summary.
    pub(super) fn add_beats(&self, runs: &mut [LoadedRun], scope: LoadScope) -> Result<KnownBeats> {
        let has_searched = match (scope, &mut *runs) {
            (LoadScope::OneRun(LoadPurpose::Write | LoadPurpose::Verdict), [run]) => {
                self.search_for_owner(&mut run.facts)?
            }
            _ => false,
        };
        let any_lacks_owner = |runs: &[LoadedRun]| {
            !has_searched && runs.iter().any(|run| owner::lacks_owner(&run.facts))
        };
        let needs_all_workers = scope == LoadScope::AllLiveRuns || any_lacks_owner(runs);
        let policy = self.policies.base();
        // Whether it is cheap to ask for one worker's beats.
        let can_look_up = !self.is_past && (!needs_all_workers || self.tx.beats_are_indexed()?);
        let owners: HashSet<_> = runs.iter().filter_map(|run| run.facts.lease_owner()).collect();
        let mut known = KnownBeats::default();
        if self.is_past && (needs_all_workers || !owners.is_empty()) {
            known = self.beats_then(owners.into_iter().next().filter(|_| !needs_all_workers))?;
        } else if needs_all_workers {
            let owners = owners.into_iter().map(WorkerId::as_str).collect();
            let seeks_all = !can_look_up && any_lacks_owner(runs);
            known.by_worker =
                self.tx.recent_beats(&owners, can_look_up, seeks_all, self.horizon())?;
            known.by_incarnation =
                self.tx.has_separate_incarnation_table().then(BeatsByWorker::new);
        } else if let [LoadedRun { facts, .. }] = runs
            && let Some(owner) =
                facts.lease_owner().filter(|_| self.tx.capabilities().has_audit_log)
        {
            // As in a fleet, older rows are read only if the newest do not show the owner alive.
            let rows = self.tx.newest_beat_rows(
                owner.as_str(),
                owner::incarnation(facts),
                BEATS_AT_FIRST,
            )?;
            known.by_worker.insert(owner.to_string(), rows);
        }
        owner::infer(runs.iter_mut().map(|run| &mut *run.facts), &known.by_worker, self.now);
        if can_look_up && any_lacks_owner(runs) {
            self.tx.load_latest_beats(&mut known.by_worker)?;
            owner::infer(runs.iter_mut().map(|run| &mut *run.facts), &known.by_worker, self.now);
        }
        let mut summaries = HashMap::new();
        let mut silent = HashMap::<_, Vec<_>>::new();
        for LoadedRun { facts, .. } in runs {
            let Some(owner) = facts.lease_owner() else { continue };
            if let Some(lack) = beats::lack(&known, facts, owner) {
                let owner = owner.clone();
                beats::mark_liveness_unknown(facts, &owner, lack);
                continue;
            }
            let incarnation = owner::incarnation(facts);
            let key = (owner.clone(), incarnation.cloned());
            let beat_summary = summaries.entry(key.clone()).or_insert_with(|| {
                let rows = known.rows(owner, incarnation);
                Shared::from(liveness::beat_summary(rows, incarnation, self.now))
            });
            if (can_look_up || (incarnation.is_some() && !self.is_past))
                && !liveness::is_fresh(beat_summary, self.now, policy)
            {
                silent.entry(key).or_default().push(&mut facts.beat_summary);
            } else {
                facts.beat_summary = beat_summary.clone();
            }
        }
        let (owners, mut beat_summaries): (Vec<_>, Vec<_>) = silent.into_iter().unzip();
        self.tx.beats_of_owners(&owners, |index, rows| {
            let found = liveness::beat_summary(&rows, owners[index].1.as_ref(), self.now);
            let found = Shared::from(found);
            beat_summaries[index].iter_mut().for_each(|summary| summary.clone_from(&found));
        })?;
        Ok(known)
    }

    /// A worker with no heartbeat since this time is down.
    fn horizon(&self) -> Time {
        self.now - self.policies.base().down_window(None)
    }

    /// Infers the owner of a run with no `lease_owner` from the heartbeats. Returns whether it searched, whatever it found.
    ///
    /// A search through all workers is slow, so its result is cached. To bring that up to date, this reads the heartbeats
    /// that have come since, and those of the workers that named the run.
    fn search_for_owner(&self, facts: &mut Facts) -> Result<bool> {
        let Self { tx, now, is_past, .. } = *self;
        if !owner::lacks_owner(facts) || is_past || !tx.beats_are_indexed()? {
            return Ok(false);
        }
        let beats_since = |time| tx.recent_beats(&HashSet::new(), true, false, time);
        let search = || {
            let mut beats = beats_since(self.horizon())?;
            tx.load_latest_beats(&mut beats)?;
            Ok(owner::naming_workers(&beats, now))
        };
        let (workers, searched_at) = tx.cache.workers_naming(&facts.row.id, now, search)?;
        let mut beats = beats_since(searched_at)?;
        for worker in workers {
            beats.insert(worker.to_string(), tx.beat_rows(worker.as_str(), None)?);
        }
        owner::infer(std::iter::once(facts), &beats, now);
        Ok(true)
    }

    /// The heartbeats as they stood at the past moment: those of the worker `only`, or else of all
    /// workers.
    fn beats_then(&self, only: Option<&WorkerId>) -> Result<KnownBeats> {
        let (mut public, mut by_incarnation) = (BeatsByIncarnation::default(), None);
        let undated = self.tx.each_beat(only, |beat| public.add(beat, self.now))?;
        if self.tx.has_separate_incarnation_table() {
            let beats = by_incarnation.insert(BeatsByIncarnation::default());
            self.tx.each_incarnation_beat(|beat| beats.add(beat, self.now))?;
        }
        Ok(beats::known(public, by_incarnation, &undated, self.tx.beats_thinned_before(), self.now))
    }
}
