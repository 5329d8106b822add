//! What counts as proof that a worker has died, or that a run is getting nowhere.
//!
//! A verdict may rest on a default time limit or on silence, since it only tells a person. An act of
//! the watchdog needs the proof that is found here: once to plan it, and again under the write lock.

use super::liveness::LivenessCheck;
use super::verdict::{Judgement, is_faster_than_polling, may_stand_still, stall_mark};
use super::{clock, progress, session, usual};
use crate::model::*;

/// Proof that the owner of a `dead` run has died. A worker that never sends heartbeats gives none.
///
/// `misdated_until` is when the watchdog last saw a heartbeat arrive that had a wrong time.
pub fn death(
    facts: &Facts,
    judged: &Judgement,
    misdated_until: Option<Time>,
    now: Time,
    policy: &Policy,
) -> Option<DeathProof> {
    if judged.verdict != Verdict::Dead {
        return None;
    }
    if let Some(gone) = session::lease_owner(facts).and_then(session::exited) {
        return Some(DeathProof::ProcessGone(gone));
    }
    if let Some(session) = facts.worked_on_by() {
        return session.end;
    }
    let promise = facts.lease().and_then(|lease| lease.owner.promise);
    // A worker that has sent no heartbeat since its claim, and stated no interval, may simply send
    // none. An open deadline or a running call is then taken to show that it is at work.
    let has_only_claimed =
        promise.is_none() && judged.heartbeats.since <= facts.granted_at().valid();
    if has_only_claimed && (judged.is_inside_deadline(now) || has_call_running(facts)) {
        return None;
    }
    let worked_at = clock::active_since(facts, now).ok().flatten();
    heartbeats_stopped(&facts.beat_summary, promise, &judged.heartbeats, worked_at, policy)
        .or(misdated_until.map(|since| DeathProof::MisdatedHeartbeatsStopped { since }))
}

fn has_call_running(facts: &Facts) -> bool {
    let in_flight = facts.effects.iter().filter(|effect| facts.is_in_flight(effect));
    let mut callers = in_flight.flat_map(|effect| &effect.owner).flat_map(Owner::processes);
    callers.any(|process| process.status == ProcessStatus::Running)
}

/// Proof from the heartbeats of a worker that was last seen at work at `worked_at`.
///
/// A worker that went on working while its heartbeats were already missing does not send them as
/// it works. Its silence proves nothing, unless it promised an interval.
pub fn heartbeats_stopped(
    beat_summary: &HeartbeatSummary,
    promise: Option<HeartbeatPromise>,
    heartbeats: &LivenessCheck,
    worked_at: Option<Time>,
    policy: &Policy,
) -> Option<DeathProof> {
    let since = heartbeats.since.filter(|_| heartbeats.liveness == Liveness::Down)?;
    let beat_as_it_worked =
        beat_summary.newest.is_some() && worked_at < Some(since + heartbeats.down_window(policy));
    (matches!(promise, Some(HeartbeatPromise::Every(_))) || beat_as_it_worked)
        .then_some(DeathProof::HeartbeatsStopped { since })
}

/// Whether every process on record for the worker that began `effect` has ended.
pub fn is_caller_gone(effect: &Effect) -> bool {
    let mut processes = effect.owner.iter().flat_map(Owner::processes).peekable();
    processes.peek().is_some() && processes.all(|process| process.status.has_ended())
}

/// Proof that a leased run may be parked, given the proof of its owner's `death` if there is one.
pub fn to_park(
    facts: &Facts,
    judged: &Judgement,
    death: Option<DeathProof>,
    now: Time,
    policy: &Policy,
) -> Option<ParkProof> {
    if let Some(last) = death {
        let recoveries = judged.tally.recoveries;
        return (recoveries >= policy.max_recoveries)
            .then_some(ParkProof::Deaths { recoveries, last });
    }
    let is_excused = may_stand_still(facts, judged, now);
    let is_at_work = facts.is_working() || judged.verdict == Verdict::Looping;
    let still = judged
        .progress_age
        .filter(|age| *age > usual::limit(facts, policy) && is_at_work && !is_excused)?;
    let retries = retries_at_one_sequence(facts, policy)
        .filter(|count| *count > policy.retry_budget.into())
        .map(|count| ParkProof::Retries { count });
    let limit = policy.park_after.filter(|limit| still > *limit);
    let limit = limit.map(|park_after_s| ParkProof::OperatorsLimit { park_after_s });
    retries.or_else(|| explicit_loop(facts, judged, now - still, policy)).or(limit)
}

/// How many retries the worker has reported since its last progress.
fn retries_at_one_sequence(facts: &Facts, policy: &Policy) -> Option<i64> {
    // The hook counts every failed call of an agent, and a failing test is no retry.
    if facts.leased_session().is_some() {
        return None;
    }
    let count = facts.row.retry_count?;
    if progress::current_step(facts).is_some() {
        return Some(count);
    }
    // A plain-SQL worker may count retries since the run began, so only the rise is used.
    Some(count.saturating_sub(stall_mark(facts, policy)?.retry_count?))
}

/// Proof of a loop from fingerprints that the worker itself gave. Equal details alone may be honest
/// work, such as polling.
fn explicit_loop(
    facts: &Facts,
    judged: &Judgement,
    progressed_at: Time,
    policy: &Policy,
) -> Option<ParkProof> {
    let repeats = progress::repeats(facts, policy).filter(|repeats| repeats.is_explicit)?;
    // A short burst of repeats that is followed by one long call is no such loop.
    let has_lasted = repeats.newest.at.valid()?.since(progressed_at) >= policy.stall_after;
    // An agent does not choose its fingerprints, and it may poll with the same call for an hour.
    let may_be_polling = facts.leased_session().is_some() && !is_faster_than_polling(repeats);
    (judged.verdict == Verdict::Looping && has_lasted && !may_be_polling)
        .then_some(ParkProof::Loop { repeats: repeats.count })
}

#[cfg(test)]
mod tests;
