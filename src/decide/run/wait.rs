//! Waits that should have ended: the wake time has passed, or the answer has arrived.

use super::progress;
use crate::model::*;

/// Why a run should have gone on at least `stall_after` ago, with the time since which it should have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LateWait {
    WakeTimePassed(Time),
    AnswerUnread(Time),
}

/// A working run that sleeps needs no rule here, since its progress clock starts again at its wake time.
pub fn late(facts: &Facts, now: Time, policy: &Policy) -> Option<LateWait> {
    let reported = facts.reported.as_ref().filter(|_| facts.is_leased())?;
    // A time from before the last progress belongs to an earlier wait.
    let is_late = |at: &Time| {
        now.since(*at) > policy.stall_after && Some(*at) >= progress::new_at(facts, policy).valid()
    };
    let wakes_at = reported.wakes_at.filter(|_| facts.state() == Some(State::Blocked));
    let unread = reported.answered_at.filter(is_late).map(LateWait::AnswerUnread);
    unread.or(wakes_at.filter(is_late).map(LateWait::WakeTimePassed))
}
