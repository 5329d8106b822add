//! Reads what a run was doing. No verdict depends on it, so it has a transaction of its own, and a failure to read it
//! leaves the rest of the answer standing.

use super::transcript::{SessionFiles, TranscriptQuery};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::run::{session_work, work};
use crate::decide::session::look_back::Extent;
use crate::host::terminal;
use crate::model::*;
use crate::store::{Store, Tx};

pub fn read(store: &Store, view: &SourceView, run: &JudgedRun) -> Result<WorkReport> {
    let (facts, policy) = (&*run.facts, view.policies.of(&run.facts.row));
    let stored = store.read(|tx| {
        Ok(StoredWork { last_call: last_call(tx, facts, &policy)?, ..tx.work(&facts.row.id)? })
    })?;
    let mut report = work::report(facts, stored, &policy);
    add_transcript(&mut report, view, facts, Extent::LastPrompt);
    Ok(report)
}

/// The last calls of a run that is a session, for a list of many. `None` if its transcript is not on this host.
pub fn in_brief(view: &SourceView, run: &JudgedRun) -> Option<Box<WorkReport>> {
    run.facts.record.session.as_ref()?;
    let mut report = WorkReport::default();
    add_transcript(&mut report, view, &run.facts, Extent::LastCall);
    report.is_from_transcript.then(|| Box::new(report))
}

fn add_transcript(report: &mut WorkReport, view: &SourceView, facts: &Facts, extent: Extent) {
    let Some(session) = facts.record.session.as_deref() else { return };
    let Some(files) = SessionFiles::of(session) else { return };
    // The conversation may have gone on in another run.
    let ended_at = facts.ended_at().filter(|_| session.imported.is_none());
    let (is_past, now) = (view.is_past || ended_at.is_some(), ended_at.unwrap_or(view.now));
    let policy = &view.policies.of(&facts.row);
    let query = TranscriptQuery { is_past, ..TranscriptQuery::new(extent, now, policy) };
    let events = files.read(query).events;
    if !events.is_empty() {
        session_work::add(report, facts, session, &events);
    }
}

/// Adds to a session's report where it runs, and the command that brings a person to it.
pub fn add_way_to_reach(session: &mut SessionReport) {
    let tmux = session.process.as_ref().and_then(terminal::tmux_pane);
    session.terminal = session.process.as_ref().and_then(terminal::of);
    session.command = session_work::command_to_reach(session, tmux.as_ref());
    session.tmux_pane = tmux.map(|tmux| tmux.pane);
}

/// The warning for a person, if [`read`] fails.
pub fn unreadable_note(id: &RunId, error: &Error) -> String {
    format!("what run {id} was doing could not be read: {}", error.message)
}

fn last_call(tx: &Tx, facts: &Facts, policy: &Policy) -> Result<Option<Event>> {
    let Some(head) = facts.log.head else { return Ok(None) };
    let boundary = facts.log.boundary.as_ref().filter(|event| work::is_call(event, policy));
    let (mut found, mut searched) = (None, 0);
    if boundary.is_none_or(|event| event.seq < head) {
        tx.events(&tx.without_row(&facts.row.id), Some(head), |event| {
            found = event.filter(|event| work::is_call(event, policy));
            searched += 1;
            found.is_none() && searched < work::SEARCHED_EVENTS
        })?;
    }
    Ok(found.or_else(|| boundary.cloned()))
}
