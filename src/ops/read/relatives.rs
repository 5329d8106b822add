//! Reads what live runs need to know of their relatives that have ended.

use std::collections::{HashMap, HashSet};

use super::facts::{LoadPurpose, Loader, RecentEndings};
use crate::decide::family;
use crate::decide::family::lineage::{self, ENDED_ANCESTORS, Relatives};
use crate::decide::fleet::view;
use crate::decide::run::chain;
use crate::model::*;
use crate::store::read::family::Subruns;
use crate::store::read::finished::RunSelection;
use crate::store::{LoadedRun, Tx};

/// Up to this many relatives of a run are loaded one by one.
const FEW_RELATIVES: usize = 64;

impl Loader<'_> {
    /// Gives each run its family.
    pub(super) fn relate(&self, runs: &mut [&mut Facts], recent: &mut RecentEndings) -> Result<()> {
        let Self { tx, policies, now, is_past } = *self;
        let load = |id: &RunId| {
            let run = if is_past { self.row(id)? } else { tx.row(id)? };
            Ok(run.map(|run| run.facts))
        };
        let ended =
            |id: &RunId| if is_past { load(id).map(|run| run?.ended()) } else { ended_now(tx, id) };
        let takeovers = take_over_subruns(runs, load)?;
        let current = |parent: RunId| takeovers.get(&parent).cloned().unwrap_or(parent);
        let mut known = Relatives::default();
        let named: HashSet<_> = runs
            .iter()
            .flat_map(|run| run.row.parent.clone().into_iter().chain(family::awaited(run)))
            .collect();
        let has_links = !named.is_empty();
        if has_links {
            let live: HashSet<_> =
                runs.iter().filter(|run| !run.is_final()).map(|run| &run.row.id).collect();
            let mut wanted = named;
            for _ in 0..ENDED_ANCESTORS {
                let mut found = Vec::new();
                wanted.retain(|id| !live.contains(id) && !known.ended.contains_key(id));
                for id in &wanted {
                    found.extend(ended(id)?);
                }
                for run in &mut found {
                    run.parent = run.parent.take().map(current);
                }
                wanted = found.iter().filter_map(|run| run.parent.clone()).collect();
                known.ended.extend(found.into_iter().map(|run| (run.id.clone(), run)));
            }
        }
        for (parent, at) in self.subrun_ends(&self.may_be_freed(runs)?, recent, ended)? {
            let newest = known.subrun_ends.entry(current(parent)).or_insert(at);
            *newest = at.max(*newest);
        }
        if has_links || !known.subrun_ends.is_empty() {
            family::relate(runs, &known, now, policies);
        }
        Ok(())
    }

    /// The runs whose verdict the end of a subrun could change, each with the earlier runs of its chain.
    fn may_be_freed(&self, runs: &[&mut Facts]) -> Result<Vec<RunId>> {
        if !self.tx.has_parents()? {
            return Ok(Vec::new());
        }
        let live = runs.iter().filter(|run| !run.is_final() && !self.is_past);
        let with_live_subrun: HashSet<_> = live.filter_map(|run| run.row.parent.as_ref()).collect();
        let waiting = runs.iter().filter(|run| {
            !with_live_subrun.contains(&run.row.id)
                && family::may_be_waiting(run, self.now, &self.policies.of(&run.row))
        });
        Ok(waiting.flat_map(|run| chain::ids(run)).collect())
    }

    /// When subruns ended, by parent. It has the last end below each of `parents`, at least if that is recent.
    fn subrun_ends(
        &self,
        parents: &[RunId],
        recent: &mut RecentEndings,
        ended: impl Fn(&RunId) -> Result<Option<FinishedRun>>,
    ) -> Result<Vec<(RunId, Time)>> {
        let Self { tx, now, is_past, .. } = *self;
        if parents.is_empty() {
            return Ok(Vec::new());
        }
        let many = FEW_RELATIVES * parents.len();
        let links = tx.subruns_of(parents, Some(many))?;
        if let Some(links) = links.filter(|links| links.len() < many && !is_past) {
            let (subruns, mut ends) =
                (Vec::from_iter(links.into_iter().map(|(id, _)| id)), Vec::new());
            tx.ended_among(&subruns, &mut |run| {
                ends.extend(run.parent.zip(run.at.filter(|at| *at <= view::latest(now, is_past))))
            })?;
            return Ok(ends);
        }
        // A parent may have had any number of subruns, so the recent endings of all runs are read instead.
        let endings = self.endings(recent)?;
        if parents.iter().any(|id| endings.by_parent.get(id) < Some(&endings.stall_horizon)) {
            self.add_all_recent(endings)?;
        }
        // The current rows do not show the end of a subrun that has been restarted since.
        if is_past {
            let changed = tx.maybe_live_at(now)?;
            for (id, _) in tx.parents(Subruns::All)?.iter().filter(|(id, _)| changed.contains(id)) {
                if let Some(run) = ended(id)? {
                    endings.add_to_parent(&run);
                }
            }
        }
        Ok(Vec::from_iter(endings.by_parent.clone()))
    }

    /// The live runs that `facts` waits for, however indirectly, and its live ancestors. `None` if it waits for many,
    /// or no index finds subruns, so that it is quicker to load all live runs.
    pub(super) fn close_relatives(&self, facts: &Facts) -> Result<Option<Vec<LoadedRun>>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::from([facts.row.id.clone()]));
        let Some(mut wanted) = self.may_await(facts)? else { return Ok(None) };
        while let Some(id) = wanted.pop() {
            if seen.len() + wanted.len() >= FEW_RELATIVES {
                return Ok(None);
            }
            if seen.insert(id.clone())
                && let Some(run) = self.relative(&id)?
            {
                let Some(further) = self.may_await(&run.facts)? else { return Ok(None) };
                wanted.extend(further);
                found.push(run);
            }
        }
        let mut parent = facts.row.parent.clone();
        while let Some(id) = parent.take().filter(|_| found.len() < 2 * FEW_RELATIVES) {
            let id = chain::newest_run(&id, |id| Ok(self.tx.row(id)?.map(|run| run.facts)))?;
            if seen.insert(id.clone())
                && let Some(run) = self.relative(&id)?
            {
                parent.clone_from(&run.facts.row.parent);
                found.push(run);
            }
        }
        Ok(Some(found))
    }

    /// The run that `facts` is blocked on, and its first [`FEW_RELATIVES`] subruns. `None` if no index finds them.
    fn may_await(&self, facts: &Facts) -> Result<Option<Vec<RunId>>> {
        let links = self.tx.subruns_of(&chain::ids(facts), Some(FEW_RELATIVES))?;
        let subruns = links.map(|links| links.into_iter().map(|(subrun, _)| subrun));
        Ok(subruns.map(|subruns| subruns.chain(family::awaited(facts)).collect()))
    }

    /// The run `id`, if it is live.
    fn relative(&self, id: &RunId) -> Result<Option<LoadedRun>> {
        if self.tx.row(id)?.is_none_or(|run| run.facts.is_final()) {
            return Ok(None);
        }
        let Some(mut run) = self.by_itself(id, LoadPurpose::Write)? else { return Ok(None) };
        self.add_session_status(&mut run.facts, false)?;
        self.add_tokens(&mut run).map(|()| Some(run))
    }

    /// Counts the descendants of each run that `max_subruns` applies to.
    pub fn count_subruns(&self, runs: &mut [&mut Facts]) -> Result<()> {
        let limited = runs.iter().filter(|run| self.policies.of(&run.row).max_subruns.is_some());
        let roots: Vec<_> = limited.flat_map(|run| chain::ids(run)).collect();
        if !roots.is_empty() {
            let takeovers = chain::takeovers(runs.iter().map(|run| &**run));
            let links = chain::relink(self.tx.links_below(roots)?, &takeovers);
            let counts = lineage::count_descendants(&links);
            for run in runs {
                if let Some(count) = counts.get(&run.row.id) {
                    run.family.get_or_insert_default().subruns = Some(*count);
                }
            }
        }
        Ok(())
    }
}

/// Makes the newest retry of each run's parent its parent. Returns those retries by predecessor.
fn take_over_subruns(
    runs: &mut [&mut Facts],
    load: impl Fn(&RunId) -> Result<Option<Box<Facts>>>,
) -> Result<HashMap<RunId, RunId>> {
    let mut takeovers = chain::takeovers(runs.iter().map(|run| &**run));
    let mut ended: HashSet<_> = runs.iter().filter_map(|run| run.row.parent.as_ref()).collect();
    for run in runs.iter().filter(|run| !run.is_final()) {
        ended.remove(&run.row.id);
    }
    for parent in ended {
        if !takeovers.contains_key(parent) {
            takeovers.insert(parent.clone(), chain::newest_run(parent, &load)?);
        }
    }
    for parent in runs.iter_mut().filter_map(|run| run.row.parent.as_mut()) {
        *parent = takeovers.get(parent).unwrap_or(parent).clone();
    }
    Ok(takeovers)
}

/// How a run ended, if it has. A pruned run has ended too, so a run that waits for it is not told
/// that it is missing.
fn ended_now(tx: &Tx, id: &RunId) -> Result<Option<FinishedRun>> {
    let mut ended = None;
    tx.ended(RunSelection::Run(id), None, |run| ended = Some(run))?;
    if ended.is_none() {
        ended = tx.pruned(id)?.and_then(|run| run.facts.ended());
    }
    Ok(ended)
}
