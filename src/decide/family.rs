//! Works out which runs wait for which. No walk here recurses or revisits a run, so no long chain
//! or cycle can hang it.

pub mod lineage;
pub mod tree;

use std::cmp::Reverse;
use std::collections::HashMap;

use self::lineage::Relatives;
use super::run::progress;
use super::run::verdict::judge;
use crate::model::*;

/// The run that this one is blocked on.
pub fn awaited(facts: &Facts) -> Option<RunId> {
    let reported = || facts.reported.as_ref()?.waits_for.clone().filter(|_| !facts.is_final());
    let named = progress::blocker(facts).and_then(|blocker| blocker.on);
    named.or_else(reported).filter(|on| *on != facts.row.id)
}

/// Whether the end of a subrun could change the run's verdict.
pub fn may_be_waiting(facts: &Facts, now: Time, policy: &Policy) -> bool {
    let judged = judge(facts, now, policy);
    let is_long_blocked =
        facts.state() == Some(State::Blocked) && judged.waited > Some(policy.stall_after);
    is_long_blocked
        || matches!(judged.verdict, Verdict::Stalled | Verdict::Overdue | Verdict::Looping)
        || judged.tally.attempts >= policy.max_claims
}

fn family(facts: &mut Facts) -> &mut Family {
    facts.family.get_or_insert_default()
}

/// Sets `family` on each run that has relatives. `runs` are all the live runs of a source, or a
/// single run that has no live relative.
pub fn relate(runs: &mut [&mut Facts], known: &Relatives, now: Time, policies: &Policies) {
    let indexes: HashMap<RunId, usize> =
        runs.iter().map(|run| run.row.id.clone()).zip(0..).collect();
    let faults = lineage::faults(runs, &indexes);
    let (mut awaited_by, mut named) = (vec![Vec::new(); runs.len()], vec![None; runs.len()]);
    for index in 0..runs.len() {
        let (id, parent, is_live) =
            (runs[index].row.id.clone(), runs[index].row.parent.clone(), !runs[index].is_final());
        let live = |runs: &[&mut Facts], id: &RunId| {
            indexes.get(id).copied().filter(|index| !runs[*index].is_final())
        };
        if let Some(parent) = parent {
            let above = live(runs, &parent)
                .filter(|_| is_live && faults[index] != Some(ParentFault::OwnAncestor));
            let finished = known.ended.get(&parent).map(|run| ParentFault::Ended(run.state));
            let ended =
                live(runs, &parent).is_none().then_some(finished.unwrap_or(ParentFault::Missing));
            let own = family(runs[index]);
            own.parent_fault = faults[index].or(ended).filter(|_| is_live);
            own.above = ended.map(|_| known.above(parent)).unwrap_or_default();
            if let Some(above) = above {
                family(runs[above]).awaits.push(id.clone());
                awaited_by[index].push(above);
            }
        }
        if let Some(on) = awaited(runs[index]) {
            let (target, ended) = (live(runs, &on), known.ended.get(&on));
            let own = family(runs[index]);
            own.awaited_ended_at = ended.and_then(|run| run.at);
            own.is_awaited_missing = target.is_none() && ended.is_none();
            own.awaits.extend(target.map(|_| on));
            named[index] = target;
            if let Some(target) = target {
                awaited_by[target].push(index);
            }
        }
        if let Some(at) = known.subrun_ends.get(&id) {
            family(runs[index]).subrun_ended_at = Some(*at);
        }
    }
    let is_waiting_on_run = blame(runs, &awaited_by, now, policies);
    // A run that has named what it waits for is not freed by the end of a subrun.
    let by_name = |index: usize| Vec::from_iter(named[index].filter(|_| is_waiting_on_run[index]));
    let by_any = |index: usize| {
        let family = runs[index].family.as_ref().filter(|family| family.is_deadlocked);
        family.iter().flat_map(|family| &family.awaits).map(|id| indexes[id]).collect()
    };
    for index in [in_cycles(runs.len(), by_name), in_cycles(runs.len(), by_any)].concat() {
        family(runs[index]).is_in_cycle = true;
    }
}

/// The runs in a cycle of waits, found by repeatedly removing those that no run waits for.
fn in_cycles(count: usize, awaits: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    let mut waiters = vec![0; count];
    (0..count).flat_map(&awaits).for_each(|index| waiters[index] += 1);
    let mut free: Vec<_> = (0..count).filter(|index| waiters[*index] == 0).collect();
    while let Some(index) = free.pop() {
        for next in awaits(index) {
            waiters[next] -= 1;
            free.extend((waiters[next] == 0).then_some(next));
        }
    }
    (0..count).filter(|index| waiters[*index] > 0).collect()
}

/// Sets `waits_on` by walking back from each run at the end of a chain of waits, worst first.
/// Returns, for each run, whether it stands still because of another.
fn blame(
    runs: &mut [&mut Facts],
    awaited_by: &[Vec<usize>],
    now: Time,
    policies: &Policies,
) -> Vec<bool> {
    let (mut is_unblamed, mut ends) = (vec![false; runs.len()], Vec::new());
    for (index, run) in runs.iter().enumerate() {
        if run.awaits().is_empty() && awaited_by[index].is_empty() {
            continue;
        }
        let judged = judge(run, now, &policies.of(&run.row));
        is_unblamed[index] = judged.is_waiting_on_run;
        if !judged.is_waiting_on_run {
            ends.push((judged.verdict, Reverse(judged.progress_age), run.row.id.clone(), index));
        }
    }
    ends.sort();
    let is_waiting_on_run = is_unblamed.clone();
    for (verdict, _, run_id, end) in ends {
        let (mut rest, mut waiters) = (awaited_by[end].clone(), 0);
        while let Some(index) = rest.pop() {
            if std::mem::take(&mut is_unblamed[index]) {
                family(runs[index]).waits_on = Some(WaitsOn { run_id: run_id.clone(), verdict });
                waiters += 1;
                rest.extend(&awaited_by[index]);
            }
        }
        family(runs[end]).waiters = waiters;
    }
    for (run, _) in runs.iter_mut().zip(is_unblamed).filter(|(_, is_unblamed)| *is_unblamed) {
        family(run).is_deadlocked = true;
    }
    is_waiting_on_run
}
