//! Findings about related runs, each of which may look healthy alone: deadlocks and orphans.

use std::collections::{BTreeMap, HashSet};

use super::view::{self, JudgedRun, SourceView};
use crate::model::*;

/// How many runs a finding names in its message.
const NAMED: usize = 5;

pub fn find(views: &[SourceView], fleet: &Fleet) -> Vec<Finding> {
    let own = views.iter().flat_map(|view| deadlock_cycle(view).into_iter().chain(orphans(view)));
    own.chain(full_slots(&view::pool(views), fleet)).collect()
}

fn finding(
    code: FindingCode,
    mut runs: Vec<&RunId>,
    what: impl FnOnce(String) -> String,
) -> Finding {
    runs.sort();
    let run_ids = runs.iter().take(FindingNumbers::LISTED_RUNS).copied().cloned().collect();
    let numbers = FindingNumbers::Family { parent_run_id: None, count: runs.len(), run_ids };
    Finding::new(code, format!("{code}: {}", what(first_few(&runs, NAMED))), numbers)
}

fn deadlock_cycle(view: &SourceView) -> Option<Finding> {
    let all = || view.runs.iter().map(|run| &run.facts);
    let those = |fits: fn(&Family) -> bool| {
        all().filter(move |run| run.family.as_deref().is_some_and(fits))
    };
    let caught = those(|family| family.is_in_cycle);
    let is_paused = |run: &Facts| run.state() == Some(State::Paused);
    let first = caught.clone().min_by_key(|run| (!is_paused(run), &run.row.id))?;
    let source = &view.source.name;
    let behind = match those(|family| family.is_deadlocked && !family.is_in_cycle).count() {
        0 => String::new(),
        count => format!(", and hold up {}", counted(count, "other")),
    };
    let remedy = if is_paused(first) {
        format!("{} is PAUSED, so resuming it may be enough", first.row.id)
    } else {
        "cancel one in the circle".to_owned()
    };
    let what = |runs| format!("in {source}, {runs} wait for each other{behind}; {remedy}");
    let found = finding(FindingCode::Deadlock, caught.map(|run| &run.row.id).collect(), what);
    let next = vec![view.run_source().command("status", first)];
    Some(found.in_source(source, next))
}

/// Finds a deadlock in which every slot is held by a run that waits, directly or not, for queued runs.
fn full_slots(pool: &[&SourceView], fleet: &Fleet) -> Option<Finding> {
    let slots = fleet.slots.filter(|_| fleet.idle_slots == Some(0))?;
    let (mut holders, mut longest) = (Vec::new(), None);
    for view in pool {
        let mut awaited = HashSet::new();
        for run in view.runs.iter().filter(|run| run.holds_slot()) {
            let idle_for = run.judgement.waited.or(run.judgement.progress_age);
            if run.facts.awaits().is_empty()
                || idle_for < Some(view.policies.of(&run.facts.row).stall_after)
            {
                return None;
            }
            awaited.extend(run.facts.awaits());
            holders.push(&run.facts.row.id);
        }
        let starved = view.long_waits().filter(|(id, _)| awaited.contains(id));
        longest = longest.max(starved.map(|(_, waited)| waited).max());
    }
    let (longest, slots) = (longest?, counted(slots, "slot"));
    Some(finding(FindingCode::Deadlock, holders, |runs| {
        format!(
            "every slot ({slots}) is held by a run that waits for others, and some of those are QUEUED (oldest {longest}): {runs}; add a worker, or free a slot"
        )
    }))
}

/// One finding for each failed or cancelled run that still has live subruns.
fn orphans(view: &SourceView) -> impl Iterator<Item = Finding> {
    let mut by_parent: BTreeMap<_, (State, Vec<_>)> = BTreeMap::new();
    for JudgedRun { facts, .. } in &view.runs {
        let fault = facts.family.as_ref().and_then(|family| family.parent_fault);
        if let Some(ParentFault::Ended(state @ (State::Cancelled | State::Failed))) = fault
            && let Some(parent) = &facts.row.parent
        {
            by_parent.entry(parent).or_insert((state, Vec::new())).1.push(&facts.row.id);
        }
    }
    by_parent.into_iter().map(|(parent, (state, runs))| {
        let (source, count) = (&view.source, counted(runs.len(), "live subrun"));
        let advice = "; if their work is not wanted, run this without --dry-run";
        let remedy = if view.capabilities.can_write() { advice } else { "" };
        let what = |runs| {
            format!("in {}, {parent} is {state}, and has {count}: {runs}{remedy}", source.name)
        };
        let mut found = finding(FindingCode::Orphaned, runs, what);
        if let FindingNumbers::Family { parent_run_id, .. } = &mut found.numbers {
            *parent_run_id = Some(parent.clone());
        }
        let on = |command| source.about(command, parent.as_str());
        let cancel = on("cancel")
            .flag("--tree")
            .option("--reason", format!("its parent is {state}"))
            .flag("--dry-run");
        let next = if view.capabilities.can_write() { cancel } else { on("status") };
        found.in_source(&source.name, vec![next])
    })
}
