//! A run's verdict: the first rule that fits.

use super::budget::{self, ExceededBudget};
use super::clock::{self, ClockStart};
use super::liveness::{LivenessCheck, has_only_replays, is_owner_gone};
use super::progress;
use super::session;
use super::tally::{self, Tally};
use super::{limit, task, usual, wait};
use crate::model::*;

/// Repeats this far apart count as polling, until the run has made no progress for `stall_after`.
const POLLING_PACE: Span = Span::seconds(15);

/// A run's verdict, with the measurements that led to it.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// What its worker's heartbeats show.
    pub heartbeats: LivenessCheck,
    pub progress_age: Option<Span>,
    /// The time since the last sign of work, whether or not that was progress.
    pub quiet: Option<Span>,
    /// How long the run has been BLOCKED, PAUSED, or QUEUED and due.
    pub waited: Option<Span>,
    /// The latest declared deadline, even if it has passed.
    pub deadline: Option<Time>,
    /// The sequence number of the newest event that counts as progress.
    pub new_seq: Seq,
    pub tally: Tally,
    pub excess: Option<ExceededBudget>,
    /// The run stands still, and has a live run to wait for.
    pub is_waiting_on_run: bool,
    /// The run is QUEUED, and the `hold` policy stops it from being claimed.
    pub is_on_hold: bool,
    /// What could not be understood. It makes the read incomplete, whatever the verdict.
    pub unreadable: Option<String>,
}

impl Judgement {
    /// Whether the run looks well or cannot be judged, so that revoking its lease needs `--force`.
    pub fn shows_nothing_stuck(&self) -> bool {
        self.is_waiting_on_run
            || matches!(self.verdict, Verdict::Ok | Verdict::OverBudget | Verdict::Unreadable)
    }

    pub fn is_inside_deadline(&self, now: Time) -> bool {
        self.deadline.is_some_and(|deadline| now <= deadline)
    }

    /// Whether the run has shown no sign of work for as long as it takes its worker to count as down.
    fn is_quiet(&self, policy: &Policy) -> bool {
        self.quiet >= Some(self.heartbeats.down_window(policy))
    }
}

pub fn judge(facts: &Facts, now: Time, policy: &Policy) -> Judgement {
    let clock = progress_clock(facts, now, policy);
    let start = clock.clone().ok().flatten();
    let waited = clock::waiting_since(facts, now, policy);
    let active = clock::active_since(facts, now).ok().flatten();
    let mut judgement = Judgement {
        verdict: Verdict::Ok,
        heartbeats: check_liveness(facts, now, policy),
        progress_age: start.map(|start| now.since(start)),
        quiet: active.map(|at| now.since(by_mark(facts, at, policy))),
        waited: waited.clone().ok().flatten().map(|since| now.since(since)),
        deadline: deadline(facts, start, policy),
        new_seq: progress::new_seq(facts, policy),
        tally: tally::of(facts, policy),
        excess: budget::excess(facts, now, policy),
        is_waiting_on_run: false,
        is_on_hold: policy.hold && facts.state() == Some(State::Queued) && facts.engine.is_none(),
        unreadable: None,
    };
    judgement.unreadable = unreadable(facts, &judgement, clock, waited, policy).err();
    if judgement.unreadable.is_some()
        && judgement.heartbeats.liveness == Liveness::Down
        && facts.beat_summary.invalid.is_some()
    {
        judgement.heartbeats = LivenessCheck::UNKNOWN;
    }
    let mut own = verdict(facts, &judgement, now, policy);
    if let Some(session) = facts.worked_on_by() {
        own = with_session(facts, session, own, &mut judgement, now, policy);
    }
    let is_blocked = facts.state() == Some(State::Blocked)
        && matches!(own, Verdict::Waiting | Verdict::OverBudget);
    judgement.is_waiting_on_run = !facts.awaits().is_empty()
        && (is_blocked || matches!(own, Verdict::Stalled | Verdict::Overdue));
    judgement.verdict = match (judgement.is_waiting_on_run, judgement.excess) {
        (false, _) => own,
        (true, Some(_)) => Verdict::OverBudget,
        (true, None) => Verdict::Waiting,
    };
    judgement
}

/// The verdict of a task that `session` works on, given the one that it would have alone.
fn with_session(
    facts: &Facts,
    session: &SessionStatus,
    own: Verdict,
    judged: &mut Judgement,
    now: Time,
    policy: &Policy,
) -> Verdict {
    let waited = task::waited(facts, session, now);
    let shared = task::verdict(session, waited, policy);
    let has_own_fault =
        matches!(own, Verdict::NeedsReconcile | Verdict::Unreadable | Verdict::Churning);
    if has_own_fault || (!facts.is_working() && shared != Verdict::Dead) {
        return own;
    }
    judged.heartbeats.liveness =
        if shared == Verdict::Dead { Liveness::Down } else { session.liveness };
    judged.progress_age = judged.progress_age.into_iter().chain(session.progress_age).min();
    (judged.waited, judged.deadline) = (waited, judged.deadline.max(session.deadline));
    match shared {
        // An operator has extended the task's own lease.
        Verdict::Stalled if judged.is_inside_deadline(now) => Verdict::Ok,
        Verdict::Ok | Verdict::Waiting if judged.excess.is_some() => Verdict::OverBudget,
        _ => shared,
    }
}

fn verdict(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> Verdict {
    let state = facts.state();
    let past = |age: Option<Span>, limit| age.is_some_and(|age| age > limit);
    let waits = matches!(state, Some(State::Blocked | State::Paused));
    let is_timed =
        progress::wakes_at(facts, policy).is_some_and(|at| now <= at + policy.stall_after);
    let is_at_prompt = session::is_at_prompt(facts);
    let is_freed = clock::freed_at(facts, now, policy).is_some() && session::wait(facts).is_none();
    let silent = judged.heartbeats.liveness == Liveness::Down && judged.is_quiet(policy);
    let limit = usual::limit(facts, policy);
    let still = past(judged.progress_age, limit) && !judged.is_inside_deadline(now);
    let is_looping = progress::repeats(facts, policy).is_some_and(|repeats| {
        progress::is_repeating(facts, repeats)
            && (is_faster_than_polling(repeats) || still)
            && !judged.is_inside_deadline(now)
    });
    let is_unknown = state == Some(State::Unknown) || facts.orphaned_effect().is_some();
    let is_retried_in_vain = judged.tally.attempts >= policy.max_claims;
    let has_wait_limit = waits && !is_freed && !is_timed && !is_at_prompt;
    let rules = [
        (is_unknown, Verdict::NeedsReconcile),
        (state.is_some_and(State::is_final) && facts.damage.is_none(), Verdict::Done),
        (judged.unreadable.is_some(), Verdict::Unreadable),
        (session::exited_while_idle(facts).is_some(), Verdict::Done),
        (facts.is_parked(), Verdict::Parked),
        (silent || is_gone(facts), Verdict::Dead),
        (session::loops_through_wait(facts, now, policy), Verdict::Looping),
        (is_freed && still, Verdict::Stalled),
        (wait::late(facts, now, policy).is_some(), Verdict::Stalled),
        (state == Some(State::Blocked) && is_retried_in_vain, Verdict::Churning),
        (has_wait_limit && past(judged.waited, policy.wait_after), Verdict::Overdue),
        (waits && judged.excess.is_some(), Verdict::OverBudget),
        (waits, Verdict::Waiting),
        (limit::stopped_by(facts).is_some() && !still && judged.excess.is_none(), Verdict::Waiting),
        (judged.tally.claims >= policy.max_claims, Verdict::Churning),
        (state == Some(State::Queued), Verdict::Queued),
        (is_looping, Verdict::Looping),
        (still || state == Some(State::Stalled), Verdict::Stalled),
        (judged.excess.is_some(), Verdict::OverBudget),
    ];
    rules.into_iter().find_map(|(fits, verdict)| fits.then_some(verdict)).unwrap_or(Verdict::Ok)
}

/// Whether a working run has gone without progress for longer than `stall_after`, with no deadline to excuse it.
/// Only such a run's usual time can change its verdict.
pub fn is_past_stall_after(facts: &Facts, now: Time, policy: &Policy) -> bool {
    let start = progress_clock(facts, now, policy).ok().flatten();
    facts.is_working()
        && start.is_some_and(|start| now.since(start) > policy.stall_after)
        && deadline(facts, start, policy).is_none_or(|deadline| now > deadline)
}

/// Whether the watchdog leaves a run alone however long it stands still: it is inside a deadline, it waits for other
/// runs, or it is a task whose session is judged in its place.
pub fn may_stand_still(facts: &Facts, judged: &Judgement, now: Time) -> bool {
    judged.is_inside_deadline(now) || !facts.awaits().is_empty() || facts.worked_on_by().is_some()
}

/// Whether the repeats come too quickly to be a worker that is polling.
pub fn is_faster_than_polling(repeats: &Repeats) -> bool {
    repeats.pace.is_some_and(|pace| pace < POLLING_PACE)
}

fn is_gone(facts: &Facts) -> bool {
    is_owner_gone(facts) || session::is_gone(facts)
}

/// The watchdog's record that the run makes no progress, unless the run has moved since.
pub fn stall_mark<'a>(facts: &'a Facts, policy: &Policy) -> Option<&'a StallMark> {
    facts.record.stall.as_ref().filter(|mark| {
        facts.is_working()
            && (mark.token, mark.seq) == (facts.token(), progress::new_seq(facts, policy))
            && clock::last_wait_end(facts) <= Some(mark.at)
    })
}

fn progress_clock(facts: &Facts, now: Time, policy: &Policy) -> ClockStart {
    let marked = stall_mark(facts, policy).map_or(Time::MAX, |mark| mark.still_since);
    Ok(clock::start(facts, now, policy)?.map(|start| start.min(marked)))
}

/// When the run was last active. A sequence that the watchdog saw stand still outranks a timestamp
/// that was refreshed.
fn by_mark(facts: &Facts, active_at: Time, policy: &Policy) -> Time {
    let mark = stall_mark(facts, policy).filter(|mark| mark.seq == progress::active_seq(facts));
    mark.map_or(active_at, |mark| mark.still_since.min(active_at))
}

fn check_liveness(facts: &Facts, now: Time, policy: &Policy) -> LivenessCheck {
    if is_gone(facts) {
        return LivenessCheck { liveness: Liveness::Down, ..LivenessCheck::UNKNOWN };
    }
    if !facts.is_leased() || (facts.owner.is_none() && facts.beat_summary.newest.is_none()) {
        return LivenessCheck::UNKNOWN;
    }
    let promise = facts.lease().and_then(|lease| lease.owner.promise);
    let granted = facts.granted_at().valid().or(facts.row.updated_at.valid());
    let expected_since = granted.filter(|_| facts.keeps.beats);
    LivenessCheck::of(&facts.beat_summary, promise, expected_since, now, policy)
}

fn deadline(facts: &Facts, clock_start: Option<Time>, policy: &Policy) -> Option<Time> {
    let own = progress::current_step(facts).and_then(|step| step.deadline);
    let clamped = own.zip(clock_start).map(|(own, start)| own.min(start + policy.max_deadline));
    let mapped = facts.row.deadline.valid().filter(|_| facts.is_leased());
    let extended = facts.lease().and_then(|lease| lease.extended_until);
    clamped.max(mapped).max(progress::wakes_at(facts, policy)).max(extended)
}

fn unreadable(
    facts: &Facts,
    judged: &Judgement,
    clock: ClockStart,
    waited: ClockStart,
    policy: &Policy,
) -> Result<(), String> {
    if let Some(damage) = &facts.damage {
        return Err(damage.to_string());
    }
    if let Some(why) = session::imported(facts).and_then(|it| it.unreadable.clone()) {
        return Err(why);
    }
    let state = match &facts.row.state {
        Stored::Valid(state) if state.is_final() || *state == State::Unknown => return Ok(()),
        Stored::Valid(state) => *state,
        Stored::Missing => return Err("its state is NULL".to_owned()),
        Stored::Invalid(text) => {
            let remedy = if facts.engine.is_some() {
                "; if you know what it means, add it to the mapping's `states`"
            } else {
                ""
            };
            return Err(format!("its state is \"{text}\", which is not a known state{remedy}"));
        }
    };
    if let Some(text) = facts.row.seq.invalid() {
        return Err(format!("progress_seq is \"{text}\", which is not a whole number"));
    }
    let waited = waited?;
    let needed = if facts.is_leased() { clock? } else { waited };
    // One that is not yet due has not begun to wait.
    if needed.is_none() && (state != State::Queued || facts.row.not_before.is_missing()) {
        return Err("it has no time at all: progress_at and updated_at are NULL".to_owned());
    }
    if facts.is_working() && facts.log.has_uncompared_steps {
        let limit = COMPARED_DETAIL_BYTES >> 20;
        return Err(format!(
            "its steps may repeat, but details over {limit} MiB cannot be compared"
        ));
    }

    match (&facts.beat_summary.invalid, judged.heartbeats.liveness) {
        (Some(text), Liveness::Down) => {
            Err(format!("its owner's newest heartbeat is at \"{text}\", which is not a time"))
        }
        (_, Liveness::Down | Liveness::Unknown) => Ok(()),
        _ if judged.is_quiet(policy) && has_only_replays(&facts.beat_summary) => Err(format!(
            "its owner's newest {BEATS_PER_WORKER} heartbeats all have one sequence number, so it may be down"
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
