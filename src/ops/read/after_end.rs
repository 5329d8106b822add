//! Looks for finished runs that are still being worked on.

use std::collections::BTreeMap;

use crate::decide::fleet::after_end::{self, FEWEST_STEPS};
use crate::decide::fleet::endings::Endings;
use crate::decide::fleet::view::SourceView;
use crate::decide::run::log;
use crate::model::*;
use crate::store::Tx;

/// `last_work` has the newest work of the finished runs that a search of the log's end came across. The logs of the
/// runs that lately failed or were cancelled are checked as well.
pub fn add(
    tx: &Tx,
    view: &mut SourceView,
    endings: &Endings,
    last_work: &BTreeMap<RunId, Time>,
) -> Result<()> {
    let may_go_on = |(id, run): &(&RunId, &FinishedRun)| {
        run.state != State::Succeeded || last_work.contains_key(*id)
    };
    let recent = endings.recent.iter().filter(may_go_on);
    let mut runs: BTreeMap<_, _> = recent.map(|(id, run)| (id.clone(), run.clone())).collect();
    let is_unknown =
        |(id, at): &(&RunId, &Time)| **at >= endings.stall_horizon && !runs.contains_key(*id);
    let unknown: Vec<_> = last_work.iter().filter(is_unknown).map(|(id, _)| id.clone()).collect();
    tx.ended_among(&unknown, &mut |run| drop(runs.insert(run.id.clone(), run)))?;

    let unsuccessful = runs.values().filter(|run| run.state != State::Succeeded);
    let ends = unsuccessful.filter_map(|run| Some((run.id.clone(), after_end::grace_ends(run)?)));
    let logged_after = tx.logged_after(&ends.filter(|(_, end)| *end < view.now).collect())?;
    for run in runs.values() {
        let has_events = logged_after.contains(&run.id)
            || last_work.get(&run.id).copied() > after_end::grace_ends(run);
        let steps = if has_events { steps_after_end(tx, view, run)? } else { Vec::new() };
        view.work_after_end.extend(after_end::evidence(run, &steps, view));
    }
    Ok(())
}

/// The times of the newest work that `run` logged after its end, as many as the rule needs.
fn steps_after_end(tx: &Tx, view: &SourceView, run: &FinishedRun) -> Result<Vec<Time>> {
    let (policy, mut steps) = (view.policies.get(run.queue.as_ref(), None), Vec::new());
    let Some(loaded) = tx.row(&run.id)? else { return Ok(steps) };
    tx.events(&loaded, None, |event| {
        let Some((at, kind)) = event.and_then(|event| Some((event.at.valid()?, event.kind))) else {
            return true;
        };
        let is_after = Some(at) > after_end::grace_ends(run);
        if is_after && at <= view.latest() && log::is_work(Some(&kind), &policy) {
            steps.push(at);
        }
        is_after && steps.len() < FEWEST_STEPS
    })?;
    Ok(steps)
}
