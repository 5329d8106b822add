//! Reads what live runs need to know of their relatives that have ended.

use std::collections::{HashMap, HashSet};

use super::facts::{Loader, RecentEndings};
use crate::decide::family;
use crate::decide::family::lineage::{self, ENDED_ANCESTORS, Relatives};
use crate::decide::run::chain;
use crate::model::*;
use crate::store::Tx;
use crate::store::read::family::Subruns;
use crate::store::read::finished::RunSelection;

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
        let waiting =
            runs.iter().filter(|run| family::may_be_waiting(run, now, &policies.of(&run.row)));
        let waiting: Vec<_> = waiting.map(|run| &run.row.id).collect();
        if !waiting.is_empty() && tx.has_parents()? {
            let endings = self.endings(recent)?;
            if waiting.iter().any(|id| endings.by_parent.get(*id) < Some(&endings.stall_horizon)) {
                self.add_all_recent(endings)?;
            }
            // The current rows do not show the end of a subrun that has been restarted since.
            if is_past {
                let changed = tx.maybe_live_at(now)?;
                for (id, _) in
                    tx.parents(Subruns::All)?.iter().filter(|(id, _)| changed.contains(id))
                {
                    if let Some(run) = ended(id)? {
                        endings.add_to_parent(&run);
                    }
                }
            }
            for (parent, at) in &endings.by_parent {
                let newest = known.subrun_ends.entry(current(parent.clone())).or_insert(*at);
                *newest = (*at).max(*newest);
            }
        }
        if has_links || !known.subrun_ends.is_empty() {
            family::relate(runs, &known, now, policies);
        }
        Ok(())
    }

    /// Counts each run's descendants, if `max_subruns` applies to any of them. This walks every run.
    pub fn count_subruns(&self, runs: &mut [&mut Facts]) -> Result<()> {
        if runs.iter().any(|run| self.policies.of(&run.row).max_subruns.is_some()) {
            let takeovers = chain::takeovers(runs.iter().map(|run| &**run));
            let links = chain::relink(self.tx.parents(Subruns::All)?, &takeovers);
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
