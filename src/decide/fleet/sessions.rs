//! Coding agents' sessions in a fleet: each is one run, however many sources know of it.

use std::collections::HashSet;

use super::view::{JudgedRun, SourceView};
use crate::decide::run::{limit, session};
use crate::model::*;

/// Leaves one run of a session that was both imported and recorded by `worker hook`. The hook's run stays, since only
/// that can be paused, unless it has ended and the session has gone on without the hook.
pub fn keep_one_run_each<'a>(views: impl IntoIterator<Item = &'a mut SourceView>) {
    let (mut imported, mut hooked): (Vec<_>, Vec<_>) =
        views.into_iter().partition(|view| view.capabilities.is_imported());
    if imported.is_empty() {
        return;
    }
    let is_live = |run: &JudgedRun| !run.facts.is_final() || session::sequel(&run.facts).is_some();
    let (live, all) = (ids(&hooked, is_live), ids(&hooked, |_| true));
    for view in &mut imported {
        retain(view, |run, id| !(if is_live(run) { &live } else { &all }).contains(id));
    }
    let gone_on = ids(&imported, is_live);
    for view in &mut hooked {
        retain(view, |_, id| !gone_on.contains(id));
    }
}

fn ids(views: &[&mut SourceView], fits: impl Fn(&JudgedRun) -> bool) -> HashSet<String> {
    let runs = views.iter().flat_map(|view| view.runs.iter().chain(&view.finished));
    runs.filter(|run| fits(run))
        .filter_map(|run| Some(run.facts.record.session.as_ref()?.id.clone()))
        .collect()
}

/// Keeps the runs that are not a session's, and those for which `keeps` holds, given the session's id.
fn retain(view: &mut SourceView, keeps: impl Fn(&JudgedRun, &str) -> bool) {
    for runs in [&mut view.runs, &mut view.finished] {
        runs.retain(|run| run.facts.record.session.as_ref().is_none_or(|it| keeps(run, &it.id)));
    }
}

/// Whether the run is a session that waits for an answer, or at a limit. That is no fault yet, but its owner wants to know.
pub fn is_held_up(JudgedRun { facts, judgement }: &JudgedRun) -> bool {
    let asks = session::person_wait(facts, judgement.verdict) == Some(PersonWait::Answer);
    session::conversation_part(facts).is_some()
        && judgement.verdict == Verdict::Waiting
        && (asks || limit::stopped_by(facts).is_some())
}

/// The parts of a fleet's summary that count its sessions. There are none if it has no session.
pub fn counts(views: &[SourceView], at_least: &str) -> Vec<String> {
    let runs = views.iter().flat_map(|view| &view.runs);
    let sessions = runs.filter(|run| {
        run.facts.leased_session().is_some() && run.judgement.verdict != Verdict::Done
    });
    let waits: Vec<_> =
        sessions.map(|run| session::person_wait(&run.facts, run.judgement.verdict)).collect();
    let count = |wait, words: &str| {
        let count = waits.iter().filter(|it| **it == Some(wait)).count();
        (count > 0).then(|| format!("{at_least}{count} {words}"))
    };
    let parts = [
        (!waits.is_empty()).then(|| format!("{at_least}{}", counted(waits.len(), "session"))),
        count(PersonWait::Answer, "asking a person"),
        count(PersonWait::Prompt, "idle"),
    ];
    parts.into_iter().flatten().collect()
}
