//! Finds a run's last progress, and its time. The progress log outranks the run's row.

use serde::Deserialize;

use super::repeats::FEWEST_REPEATS;
use super::{limit, log};
use crate::model::*;

/// Whether the log has not reached the row's sequence, so that the row's own time has to be
/// trusted.
pub fn row_leads(facts: &Facts) -> bool {
    match facts.log.head {
        Some(head) => facts.seq() > head,
        None => facts.seq() > Seq(0) || !facts.keeps.log,
    }
}

/// The sequence of the newest event that is not ignored, whether or not it is progress.
pub fn active_seq(facts: &Facts) -> Seq {
    if row_leads(facts) {
        facts.seq()
    } else {
        facts.log.newest.as_ref().map_or(Seq(0), |header| header.seq)
    }
}

/// The step that the lease's worker declared, unless an event has followed it.
pub fn current_step(facts: &Facts) -> Option<&Step> {
    facts.lease()?.step.as_ref().filter(|step| step.after >= active_seq(facts))
}

/// The time of the event at `active_seq`.
pub fn active_at(facts: &Facts) -> &StoredTime {
    if row_leads(facts) && !facts.row.progress_at.is_missing() {
        return &facts.row.progress_at;
    }
    facts.log.newest.as_ref().map_or(&Stored::Missing, |header| &header.at)
}

/// Whether the row's own progress has to be trusted, and is of a kind that counts.
fn row_counts(facts: &Facts, policy: &Policy) -> bool {
    let counts = |kind| log::class(kind, policy) >= EventClass::Reconciled;
    // A worker that writes its row first is one event ahead for much of a loop.
    let is_repeating =
        facts.log.repeats.as_ref().is_some_and(|repeats| repeats.count >= FEWEST_REPEATS);
    let is_in_flight = is_repeating && facts.log.head.and_then(Seq::next) == Some(facts.seq());
    row_leads(facts) && !is_in_flight && facts.row.kind.as_ref().is_none_or(counts)
}

/// The newest event that counts as progress. If the log's scan was cut short, the oldest step that
/// it reached.
pub fn last_new(facts: &Facts, policy: &Policy) -> Option<EventHeader> {
    let row = &facts.row;
    let saved =
        facts.record.row_boundary.as_ref().filter(|event| log::is_work(Some(&event.kind), policy));
    let logged = facts.log.last_new.clone().into_iter().chain(saved.map(Event::header));
    let logged = logged.max_by_key(|header| header.seq);
    if !row_counts(facts, policy) {
        return logged;
    }
    let at = match &row.progress_at {
        Stored::Missing => logged.map(|header| header.at).unwrap_or_default(),
        at => at.clone(),
    };
    Some(EventHeader { seq: facts.seq(), kind: row.kind.clone().unwrap_or(Kind::UNNAMED), at })
}

/// The sequence number of the last progress, or 0 if there is none.
pub fn new_seq(facts: &Facts, policy: &Policy) -> Seq {
    last_new(facts, policy).map(|header| header.seq).unwrap_or_default()
}

/// The time of the last progress.
pub fn new_at(facts: &Facts, policy: &Policy) -> StoredTime {
    last_new(facts, policy).map(|header| header.at).unwrap_or_default()
}

/// The run's newest steps, if enough of them are repeats that they do not count as progress.
pub fn repeats<'a>(facts: &'a Facts, policy: &Policy) -> Option<&'a Repeats> {
    let repeats = facts.log.repeats.as_deref().filter(|_| !row_counts(facts, policy));
    repeats.filter(|repeats| repeats.count >= FEWEST_REPEATS || repeats.fills_window)
}

/// When the run's usage limit resets, or its sleep or timed wait ends. A sleep after a failure, or among
/// repeats, is only a back-off and is left out.
pub fn wakes_at(facts: &Facts, policy: &Policy) -> Option<Time> {
    if let Some(at) = limit::resets_at(facts) {
        return Some(at);
    }
    let is_backing_off = || step_error(facts, policy).is_some() || repeats(facts, policy).is_some();
    facts.reported.as_ref()?.wakes_at.filter(|_| facts.is_leased() && !is_backing_off())
}

/// Why a step failed since the run's last progress.
fn step_error<'a>(facts: &'a Facts, policy: &Policy) -> Option<&'a String> {
    let LoggedFailure { seq, reason, .. } = facts.log.last_failure.as_deref()?;
    (*seq > new_seq(facts, policy)).then_some(reason)
}

/// The newest error of a run that has not finished.
pub fn last_error(facts: &Facts, policy: &Policy) -> Option<String> {
    facts.reported_error().or(step_error(facts, policy)).filter(|_| !facts.is_final()).cloned()
}

/// Checks a stored time that a verdict needs. `Err` says why it cannot be used.
pub fn usable(name: &str, stamp: &StoredTime, now: Time) -> Result<Option<Time>, String> {
    match stamp {
        Stored::Valid(at) if at.is_future(now) => {
            Err(format!("{name} lies {} in the future ({})", at.since(now), at.to_second()))
        }
        Stored::Valid(at) => Ok(Some(*at)),
        Stored::Missing => Ok(None),
        Stored::Invalid(text) => Err(format!("{name} is \"{text}\", which is not a time")),
    }
}

/// The last event that confirmed real work, from which the run could safely go on.
pub fn boundary(facts: &Facts) -> Option<Boundary> {
    if row_stands(facts) {
        let kind = facts.row.kind.as_ref().map(Kind::to_string);
        let (seq, at) = (facts.seq(), facts.row.progress_at.valid());
        return Some(Boundary { seq, kind, at, detail: None });
    }
    let event = boundary_event(facts)?;
    let kind = event.kind.name();
    Some(Boundary { seq: event.seq, kind, at: event.at.valid(), detail: event.detail.clone() })
}

fn boundary_event(facts: &Facts) -> Option<&Event> {
    facts.log.boundary.iter().chain(&facts.record.row_boundary).max_by_key(|event| event.seq)
}

/// Whether the run's row is its only record of progress, because the owner keeps no log.
pub fn row_stands(facts: &Facts) -> bool {
    !facts.keeps.log && row_leads(facts) && facts.seq() > Seq(0)
}

/// When a worker last moved the run. A time from the future proves no movement.
pub fn moved_at(facts: &Facts, now: Time, policy: &Policy) -> Option<Time> {
    let is_work = log::is_work(facts.row.kind.as_ref(), policy);
    let has_moved = row_leads(facts) && facts.seq() > Seq(0) && is_work;
    let by_row = facts.row.progress_at.valid().filter(|_| has_moved);
    let by_log = facts.log.worked_at.as_ref().and_then(Stored::valid);
    by_row.into_iter().chain(by_log).filter(|at| !at.is_future(now)).max()
}

/// Whether the current lease is among those that filled the loop window with repeats.
pub fn is_repeating(facts: &Facts, repeats: &Repeats) -> bool {
    let newest = &repeats.newest;
    let in_lease = match (facts.changes.token_seq, facts.granted_at().valid(), newest.at.valid()) {
        // A failed call may have the sequence of the event before it.
        (Some(granted_after), granted_at, at) => {
            newest.seq > granted_after || (newest.kind == Kind::CallFailed && at >= granted_at)
        }
        (None, Some(granted_at), Some(at)) => at >= granted_at,
        (None, ..) => true,
    };
    facts.is_leased() && in_lease && repeats.fills_window
}

/// Why a FAILED run failed, if its log or its row says.
pub fn failure(facts: &Facts, policy: &Policy) -> Option<String> {
    let newest = facts.log.last_failure.as_deref();
    let logged = newest.filter(|it| it.seq >= new_seq(facts, policy)).map(|it| &it.reason);
    facts.reported_error().or(logged).filter(|_| facts.state() == Some(State::Failed)).cloned()
}

/// Whether the run has asked a question that is still open. A pause does not withdraw it.
pub fn needs_answer(facts: &Facts) -> bool {
    facts.record.needs_answer || blocker(facts).is_some_and(|blocker| blocker.needs_answer)
}

pub fn blocker(facts: &Facts) -> Option<Blocker> {
    let event = facts.log.blocker.as_ref().filter(|_| facts.state() == Some(State::Blocked))?;
    let detail = event.detail.as_ref()?;
    let (reason, next_action) = (detail.text_of("reason"), detail.text_of("next_action"));
    let members = detail.value();
    let wait = Wait::deserialize(&members["wait"]).ok();
    Some(Blocker {
        wait: wait.or_else(|| Wait::from_version_0_1(reason.as_ref()?, next_action.as_ref()?)),
        reason,
        next_action,
        on: detail.text_of("on").map(RunId::new),
        needs_answer: members["needs_answer"] == true,
    })
}

#[cfg(test)]
mod tests;
