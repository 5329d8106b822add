//! Adds to a view what only finished runs show: failing queues, the last arrivals, and the list of
//! finished runs.

use std::cmp::Reverse;

use super::endings::NEWEST;
use super::facts::{LoadPurpose, Loader, RecentEndings};
use crate::decide::fleet::flow;
use crate::decide::fleet::view::{FailingQueue, JudgedRun, SourceView};
use crate::decide::run::progress;
use crate::decide::run::verdict::judge;
use crate::model::*;
use crate::store::Tx;
use crate::store::read::finished::RunSelection;

/// How many of a failing queue's runs are loaded to find why they failed.
const REASONS: usize = 20;

pub(super) fn loader<'a>(tx: &'a Tx, view: &'a SourceView) -> Loader<'a> {
    Loader { tx, policies: &view.policies, now: view.now, is_past: view.is_past }
}

pub fn failing(loader: &Loader, recent: &mut RecentEndings) -> Result<Vec<FailingQueue>> {
    let Loader { tx, policies, now, .. } = *loader;
    let endings = loader.endings(recent)?;
    if !endings.is_complete {
        // Other queues may have crowded out a queue's successes, or the rest of its failures.
        let suspects: Vec<_> =
            endings.with_only_failures(now, policies).map(|(queue, _)| queue.clone()).collect();
        for queue in &suspects {
            let most = NEWEST.max(policies.get(queue.as_ref(), None).max_failures as usize);
            tx.ended(RunSelection::Queue(queue.as_ref()), Some(most), |run| {
                endings.add(run, policies)
            })?;
        }
    }
    let with_reason = |(index, run): (usize, &FinishedRun)| {
        let loaded =
            if index < REASONS { loader.one(&run.id, LoadPurpose::Verdict)? } else { None };
        let reason =
            loaded.and_then(|it| progress::failure(&it.facts, &policies.of(&it.facts.row)));
        Ok((run.clone(), reason))
    };
    let failing = endings.failing(now, policies).map(|(queue, runs)| {
        let runs = runs.iter().enumerate().map(with_reason).collect::<Result<_>>()?;
        Ok(FailingQueue { queue: queue.clone(), runs })
    });
    failing.collect()
}

/// Finds when a run last arrived in each queue that expects runs. The search stops at the first
/// recent arrival, so only a silent queue is read whole.
pub fn add_arrivals(tx: &Tx, view: &mut SourceView) -> Result<()> {
    let (mut expected, latest) = (flow::expected(&view.policies), view.latest());
    for arrivals in &mut expected {
        let queue = arrivals.queue.clone();
        let among = queue.as_ref().map_or(RunSelection::All, |it| RunSelection::Queue(Some(it)));
        tx.arrivals(among, |at| {
            arrivals.last = arrivals.last.max(Some(at).filter(|at| *at <= latest));
            flow::is_silent(arrivals, view.now)
        })?;
    }
    view.arrivals = expected;
    Ok(())
}

/// Keeps the `most` runs that ended last, newest first.
pub fn keep_newest(runs: &mut Vec<FinishedRun>, most: usize) {
    runs.sort_by_key(|run| Reverse(run.at));
    runs.truncate(most);
}

/// Adds the finished runs that `filter` asks for. It scans the rows of all finished runs, and loads
/// only those that it lists.
pub fn add_listed(tx: &Tx, view: &mut SourceView, filter: &FinishedFilter) -> Result<()> {
    let since = filter.since.as_ref().map(|when| when.resolve(view.now, Direction::Past));
    let (mut newest, mut count) = (Vec::new(), 0_usize);
    tx.ended(RunSelection::All, None, |run| {
        let had_ended = !view.is_past || run.at <= Some(view.now);
        if had_ended && run.at >= since && filter.runs.admits_ended(&run) {
            count += 1;
            newest.push(run);
        }
        if newest.len() > filter.most.saturating_mul(2) {
            keep_newest(&mut newest, filter.most);
        }
    })?;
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
