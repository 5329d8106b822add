//! Adds to a view what only finished runs show: failing queues, the last arrivals, and the list of
//! finished runs.

use std::collections::BTreeSet;

use super::facts::{LoadPurpose, Loader};
use crate::decide::fleet::endings::Endings;
use crate::decide::fleet::view::{FailingGroup, JudgedRun, SourceView};
use crate::decide::fleet::{arrivals, failures};
use crate::decide::run::progress;
use crate::decide::run::verdict::judge;
use crate::model::*;
use crate::store::read::finished::RunSelection;
use crate::store::read::groups::keep_newest;
use crate::store::{LoadedRun, Tx};

/// How many of a failing queue's runs are loaded to find why they failed.
const REASONS: usize = 20;

pub(super) fn loader<'a>(tx: &'a Tx, view: &'a SourceView) -> Loader<'a> {
    Loader { tx, policies: &view.policies, now: view.now, is_past: view.is_past }
}

/// Finds the failing queues and job types. Successes elsewhere cannot hide one, since every recent failure is read.
pub fn failing(loader: &Loader, endings: &mut Endings) -> Result<Vec<FailingGroup>> {
    let policies = loader.policies;
    if !endings.is_complete {
        add_crowded_out(loader, endings)?;
    }
    let with_reason = |(index, run): (usize, &FinishedRun)| {
        let loaded =
            if index < REASONS { loader.one(&run.id, LoadPurpose::Verdict)? } else { None };
        let reason = loaded.and_then(|LoadedRun { facts, .. }| {
            progress::failure(&facts, &policies.of(&facts.row))
                .or_else(|| facts.reported?.last_error)
        });
        Ok((run.clone(), reason))
    };
    let failing = endings.failing(policies).into_iter().map(|(group, ended)| {
        let failed = ended.iter().filter(|run| failures::has_failed(run));
        let runs: Vec<_> = failed.enumerate().map(with_reason).collect::<Result<_>>()?;
        let job_type = match group {
            RunGroup::Type(job_type) => Some(job_type.clone()),
            RunGroup::Queue(_) => None,
        };
        let queue = runs.first().and_then(|(run, _)| run.queue.clone());
        Ok(FailingGroup { job_type, queue, runs, ended: ended.len() })
    });
    failing.collect()
}

/// Adds every recent failure, and the newest endings of each group that has one.
fn add_crowded_out(loader: &Loader, endings: &mut Endings) -> Result<()> {
    let Loader { tx, policies, .. } = *loader;
    tx.unsuccessful_since(endings.wait_horizon, |run| endings.add(run, policies))?;
    let (groups, most) = (endings.undecided_groups(policies), policies.largest(failures::window));
    let is_enough =
        |group: &RunGroup, runs: &[FinishedRun]| endings.is_healthy_with(group, runs, policies);
    let found = tx.ended_in(&groups, State::is_final, most, None, &is_enough)?;
    found.into_values().flatten().for_each(|run| endings.add(run, policies));
    Ok(())
}

/// Finds when a run last arrived in each queue that expects runs. The search stops at the first
/// recent arrival, so only a silent queue is read whole.
pub fn add_arrivals(tx: &Tx, view: &mut SourceView) -> Result<()> {
    let (mut expected, latest) = (arrivals::expected(&view.policies), view.latest());
    for seen in &mut expected {
        let queue = seen.queue.clone();
        let among = queue.as_ref().map_or(RunSelection::All, |it| RunSelection::Queue(Some(it)));
        tx.arrivals(among, |at| {
            seen.last = seen.last.max(Some(at).filter(|at| *at <= latest));
            arrivals::is_silent(seen, view.now)
        })?;
    }
    view.arrivals = expected;
    Ok(())
}

/// Adds the finished runs that `filter` asks for. It scans the rows of all finished runs, and loads
/// only those that it lists.
pub fn add_listed(tx: &Tx, view: &mut SourceView, filter: &FinishedFilter) -> Result<()> {
    let since = filter.since.as_ref().map(|when| when.resolve(view.now, Direction::Past));
    let (mut newest, mut count) = (Vec::new(), 0_usize);
    let mut keep = |run: FinishedRun| {
        if run.at >= since && filter.runs.admits_ended(&run) {
            count += 1;
            newest.push(run);
        }
        if newest.len() > filter.most.saturating_mul(2) {
            keep_newest(&mut newest, filter.most);
        }
    };
    let mut changed_since =
        if view.is_past { tx.maybe_live_at(view.now)? } else { BTreeSet::new() };
    tx.ended(RunSelection::All, None, |run| {
        if !view.is_past || run.at <= Some(view.now) {
            changed_since.remove(&run.id);
            keep(run);
        }
    })?;
    // A run that had ended by then may have been started again since.
    for id in changed_since {
        loader(tx, view)
            .row(&id)?
            .and_then(|run| run.facts.ended())
            .into_iter()
            .for_each(&mut keep);
    }
    keep_newest(&mut newest, filter.most);
    let mut finished = Vec::new();
    for run in newest {
        let facts = loader(tx, view).one(&run.id, LoadPurpose::Verdict)?.map(|run| run.facts);
        finished.extend(facts.map(|facts| {
            let judgement = judge(&facts, view.now, &view.policies.of(&facts.row));
            JudgedRun { facts, judgement: Box::new(judgement) }
        }));
    }
    // A finished run with an unknown effect is already listed among the live runs.
    finished.retain(|run| run.judgement.verdict == Verdict::Done);
    if count > filter.most {
        let (most, all) = (filter.most, counted(count, "finished run"));
        view.notes
            .push(format!("only the newest {most} of {all} are listed; raise --limit for more"));
    }
    view.finished = finished;
    Ok(())
}
