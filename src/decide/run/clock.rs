//! How long a run has gone without progress, and how long it has waited.

use super::progress::{self, usable};
use super::{limit, tally};
use crate::model::*;

/// The time from which a verdict measures a run's wait or lack of progress, if any, or why that time is unusable.
pub type ClockStart = Result<Option<Time>, String>;

fn or(first: ClockStart, second: impl FnOnce() -> ClockStart) -> ClockStart {
    first?.map_or_else(second, |at| Ok(Some(at)))
}

fn updated(facts: &Facts, now: Time) -> ClockStart {
    usable("updated_at", &facts.row.updated_at, now)
}

fn acted(facts: &Facts, now: Time) -> ClockStart {
    usable("its last progress", progress::active_at(facts), now)
}

fn progressed(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    usable("its last progress", &progress::new_at(facts, policy), now)
}

fn granted(facts: &Facts, now: Time) -> ClockStart {
    if facts.is_leased() { usable("the lease's grant", &facts.granted_at(), now) } else { Ok(None) }
}

/// When someone last worked on the run, even without progress. A worker that repeats itself is not
/// dead.
pub fn active_since(facts: &Facts, now: Time) -> ClockStart {
    let unblocked_at = facts.changes.unblocked_at.filter(|_| facts.is_leased());
    let newest = acted(facts, now)?.max(granted(facts, now)?);
    let unblocked = usable("its last unblock", &unblocked_at.into(), now)?;
    or(Ok(newest.max(unblocked)), || updated(facts, now))
}

/// When the progress clock started, moved forward by the time that the run has spent BLOCKED.
pub fn start(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    let active = active_since(facts, now)?;
    if let Some(freed_at) = freed_at(facts, now, policy) {
        return Ok(Some(freed_at));
    }
    let woke_at =
        progress::wakes_at(facts, policy).max(limit::resumed_at(facts)).filter(|at| *at <= now);
    let known =
        progressed(facts, now, policy)?.max(granted(facts, now)?).max(last_end(facts)).max(woke_at);
    // A row that only reports activity may be touched for ever, so its clock starts at its
    // creation.
    let is_touched = progress::row_leads(facts)
        && facts.seq() > Seq(0)
        && !facts.row.kind.as_ref().is_some_and(Kind::is_claim);
    let created_at = facts.row.created_at.valid().filter(|_| is_touched);
    let oldest_step = facts.log.repeats.as_ref().and_then(|repeats| repeats.first_at);
    let Some(start) = known.or(created_at).or(oldest_step) else { return Ok(active) };
    let blocked = match facts.state() {
        Some(State::Blocked) => {
            blocked_since(facts, now, policy)?.map(|since| now.since(since.max(start)))
        }
        _ => None,
    };
    Ok(Some(start + earlier_waits(facts, start, now) + blocked.unwrap_or_default()))
}

/// When the last of the runs that this one waited for ended. `None` while any is still live.
fn last_end(facts: &Facts) -> Option<Time> {
    let family = facts.family.as_ref().filter(|family| family.awaits.is_empty())?;
    family.subrun_ended_at.max(family.awaited_ended_at)
}

/// Since when a BLOCKED run has had no run left to wait for. One that blocked after its subruns
/// had ended waits for something else.
pub fn freed_at(facts: &Facts, now: Time, policy: &Policy) -> Option<Time> {
    let ended_at = last_end(facts).filter(|_| facts.state() == Some(State::Blocked))?;
    let blocked_at = blocked_since(facts, now, policy).ok()??;
    let is_named = facts.family.as_ref()?.awaited_ended_at.is_some();
    (is_named || ended_at >= blocked_at).then(|| ended_at.max(blocked_at))
}

/// How long the run was BLOCKED after `start`, in waits that are over.
fn earlier_waits(facts: &Facts, start: Time, now: Time) -> Span {
    let (mut total, mut since) = (0, start);
    for change in facts.transitions.iter().rev().filter(|change| change.before != change.after) {
        if change.before == Some(State::Blocked) {
            total += change.at.min(now).since(since.max(start)).as_millis();
        }
        since = change.at;
    }
    Span::millis(total)
}

/// When the run became BLOCKED. `updated_at` is the last resort, since a worker that keeps saying
/// "still waiting" refreshes it.
fn blocked_since(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    let new_seq = progress::new_seq(facts, policy);
    let first_blocker =
        facts.log.blocked.iter().rfind(|(seq, _)| *seq > new_seq).map(|(_, at)| *at);
    let known =
        usable("its last change of state", &facts.changes.state_at.or(first_blocker).into(), now);
    or(or(known, || acted(facts, now)), || updated(facts, now))
}

/// Since when the run has been QUEUED and due, PAUSED or BLOCKED. A BLOCKED run's earlier waits
/// since its last progress count too.
pub fn waiting_since(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    match facts.state() {
        Some(State::Queued) => queued_since(facts, now, policy),
        Some(State::Blocked) => {
            let moved_at = progress::new_at(facts, policy).valid().unwrap_or(Time::MIN);
            // A person may leave a session at its prompt for as long as they like.
            let left_prompt_at = facts.leased_session().and_then(|session| session.left_prompt_at);
            let earlier =
                earlier_waits(facts, moved_at.max(left_prompt_at.unwrap_or(Time::MIN)), now);
            Ok(blocked_since(facts, now, policy)?.map(|since| since - earlier))
        }
        Some(State::Paused) => {
            let changed = usable("its last change of state", &facts.changes.state_at.into(), now);
            or(or(changed, || updated(facts, now)), || acted(facts, now))
        }
        _ => Ok(None),
    }
}

fn queued_since(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    let (row, tally) = (&facts.row, tally::of(facts, policy));
    let due = match &row.not_before {
        Stored::Valid(_) if tally.keeps_coming_back() => None,
        Stored::Valid(due) if *due > now => return Ok(None),
        stamp => usable("not_before", stamp, now)?,
    };
    let created = or(usable("created_at", &row.created_at, now), || updated(facts, now))?;
    let since = created.max(due).max(progressed(facts, now, policy)?).max(tally.requeued_at);
    or(Ok(since), || acted(facts, now))
}

/// When the run was last unblocked, the last run that it waited for ended, or its wait at a usage limit ends.
pub fn last_wait_end(facts: &Facts) -> Option<Time> {
    let limit_end = limit::resets_at(facts).max(limit::resumed_at(facts));
    facts.changes.unblocked_at.max(last_end(facts)).max(limit_end)
}

#[cfg(test)]
mod tests;
