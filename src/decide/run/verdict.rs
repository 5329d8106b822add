//! A run's verdict: the first rule that fits.

use super::liveness::LivenessCheck;
use super::progress::{self, usable};
use super::tally;
use crate::model::*;

/// A verdict, with the numbers that led to it.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    pub signal: LivenessCheck,
    pub progress_age: Option<Span>,
    /// For how long it has been BLOCKED, PAUSED, or QUEUED and due.
    pub waited: Option<Span>,
    /// The declared deadline that runs longest, open or not.
    pub deadline: Option<Time>,
    pub looping: bool,
    pub claims: u32,
    /// What could not be understood. It makes the read incomplete, whatever the verdict.
    pub unreadable: Option<String>,
}

impl Judgement {
    pub fn is_inside_deadline(&self, now: Time) -> bool {
        self.deadline.is_some_and(|deadline| now <= deadline)
    }
}

pub fn judge(facts: &Facts, now: Time, policy: &Policy) -> Judgement {
    let clock = clock(facts, now);
    let start = clock.clone().ok().flatten();
    let waited = waiting_since(facts, now);
    let mut judgement = Judgement {
        verdict: Verdict::Ok,
        signal: signal(facts, now, policy),
        progress_age: start.map(|start| now.since(start)),
        waited: waited.clone().ok().flatten().map(|since| now.since(since)),
        deadline: deadline(facts, start, policy),
        looping: progress::is_looping(facts, policy),
        claims: tally::claims(facts),
        unreadable: None,
    };
    judgement.unreadable = unreadable(facts, &judgement, clock, waited).err();
    if judgement.unreadable.is_some()
        && judgement.signal.liveness == Liveness::Down
        && facts.pulse.invalid.is_some()
    {
        judgement.signal = LivenessCheck::UNKNOWN;
    }
    judgement.verdict = verdict(facts, &judgement, now, policy);
    judgement
}

fn verdict(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> Verdict {
    let state = facts.state();
    let past = |age: Option<Span>, limit| age.is_some_and(|age| age > limit);
    let waits = matches!(state, Some(State::Blocked | State::Paused));
    let silent = judged.signal.liveness == Liveness::Down
        && judged.progress_age >= Some(judged.signal.down_window(policy));
    let still = past(judged.progress_age, policy.stall_after) && !judged.is_inside_deadline(now);
    let rules = [
        (state == Some(State::Unknown) || has_orphaned_effect(facts), Verdict::NeedsReconcile),
        (state.is_some_and(State::is_final) && facts.damage.is_none(), Verdict::Done),
        (judged.unreadable.is_some(), Verdict::Unreadable),
        (is_parked(facts), Verdict::Parked),
        (silent, Verdict::Dead),
        (waits && past(judged.waited, policy.wait_after), Verdict::Overdue),
        (waits, Verdict::Waiting),
        (judged.claims >= policy.max_claims, Verdict::Churning),
        (state == Some(State::Queued), Verdict::Queued),
        (judged.looping, Verdict::Looping),
        (still || state == Some(State::Stalled), Verdict::Stalled),
    ];
    rules.into_iter().find_map(|(fits, verdict)| fits.then_some(verdict)).unwrap_or(Verdict::Ok)
}

fn has_orphaned_effect(facts: &Facts) -> bool {
    facts.open_effects().any(|effect| !facts.is_in_flight(effect))
}

pub fn is_parked(facts: &Facts) -> bool {
    let pause = facts.record.pause.as_ref();
    facts.state() == Some(State::Paused)
        && pause.is_some_and(|pause| pause.by_watchdog && pause.token == facts.token())
}

/// The watchdog's mark, until the run moves.
pub fn stall_mark(facts: &Facts) -> Option<&StallMark> {
    facts.record.stall.as_ref().filter(|mark| {
        facts.is_working()
            && (mark.token, mark.seq) == (facts.token(), progress::counted_seq(facts))
            && facts.changes.unblocked_at <= Some(mark.at)
    })
}

type Since = Result<Option<Time>, String>;

/// A sequence that the watchdog saw stand still outranks a timestamp that was refreshed.
fn clock(facts: &Facts, now: Time) -> Since {
    let start = progress::clock_start(facts, now)?;
    Ok(start.map(|start| stall_mark(facts).map_or(start, |mark| mark.still_since.min(start))))
}

fn signal(facts: &Facts, now: Time, policy: &Policy) -> LivenessCheck {
    if facts.lease_owner().is_none() {
        return LivenessCheck::UNKNOWN;
    }
    let promise = facts.lease().and_then(|lease| lease.owner.promise);
    let granted = facts.granted_at().valid().or(facts.row.updated_at.valid());
    LivenessCheck::of(&facts.pulse, promise, granted.filter(|_| facts.keeps.beats), now, policy)
}

fn deadline(facts: &Facts, clock_start: Option<Time>, policy: &Policy) -> Option<Time> {
    let lease = facts.lease();
    let step = lease.and_then(|lease| lease.step.as_ref());
    let own = step
        .filter(|step| step.after >= progress::counted_seq(facts))
        .and_then(|step| step.deadline);
    let clamped = own.zip(clock_start).map(|(own, start)| own.min(start + policy.max_deadline));
    let mapped = facts.row.deadline.valid().filter(|_| facts.is_leased());
    clamped.max(mapped).max(lease.and_then(|lease| lease.extended_until))
}

fn waiting_since(facts: &Facts, now: Time) -> Since {
    let row = &facts.row;
    let progressed = || usable("its last progress", progress::progressed_at(facts), now);
    let updated = || usable("updated_at", &row.updated_at, now);
    let changed = || usable("its last change of state", &facts.changes.state_at.into(), now);
    let or = |first: Option<Time>, second: &dyn Fn() -> Since| {
        first.map_or_else(second, |at| Ok(Some(at)))
    };
    match facts.state() {
        Some(State::Queued) => {
            let due = match &row.not_before {
                Stored::Valid(due) if *due > now => return Ok(None),
                stamp => usable("not_before", stamp, now)?,
            };
            let created = or(usable("created_at", &row.created_at, now)?, &updated)?;
            Ok(created.max(due).max(progressed()?))
        }
        // Not `updated_at` first: a worker that keeps saying "still waiting" refreshes it.
        Some(State::Blocked) => or(or(changed()?, &progressed)?, &updated),
        Some(State::Paused) => or(or(changed()?, &updated)?, &progressed),
        _ => Ok(None),
    }
}

fn unreadable(
    facts: &Facts,
    judged: &Judgement,
    clock: Since,
    waited: Since,
) -> Result<(), String> {
    if let Some(damage) = &facts.damage {
        return Err(damage.to_string());
    }
    let state = match &facts.row.state {
        Stored::Valid(state) if state.is_final() || *state == State::Unknown => return Ok(()),
        Stored::Valid(state) => *state,
        Stored::Missing => return Err("its state is NULL".to_owned()),
        Stored::Invalid(text) => {
            return Err(format!("its state is \"{text}\", which is not a known state"));
        }
    };
    if let Some(text) = facts.row.seq.invalid() {
        return Err(format!("progress_seq is \"{text}\", which is not a whole number"));
    }
    let waited = waited?;
    let needed = if facts.is_leased() { clock? } else { waited };
    if needed.is_none() && state != State::Queued {
        return Err("it has no time at all: progress_at and updated_at are NULL".to_owned());
    }
    match (&facts.pulse.invalid, judged.signal.liveness) {
        (Some(text), Liveness::Down) => {
            Err(format!("its owner's newest beat is at \"{text}\", which is not a time"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
