//! Which notice is sent next, and when one is tried again.

use std::collections::BTreeSet;

use super::backoff;
use crate::model::*;

const LONGEST_WAIT: Span = Span::minutes(10);

/// For how long a notice that is being sent is kept from other watchdogs.
pub fn sending_time(timeout: Span) -> Span {
    timeout.times(2)
}

/// `pending` is oldest first.
pub fn next(pending: Vec<PendingNotice>, now: Time, timeout: Span) -> Option<PendingNotice> {
    // A time further off than any wait was written before the clock went back.
    let is_waiting = |due| now < due && due <= now + LONGEST_WAIT + sending_time(timeout);
    // An end never overtakes its start, and a notice that is always rejected holds up no other.
    let mut incidents = BTreeSet::new();
    let firsts = pending.into_iter().filter(|pending| incidents.insert(pending.notice.incident));
    firsts
        .filter(|pending| !pending.due_at.is_some_and(is_waiting))
        .min_by_key(|pending| pending.attempts)
}

/// After a failure that `earlier` ones preceded. The first retry is on the next pass.
pub fn wait(earlier: u32, interval: Span) -> Span {
    earlier.checked_sub(1).map_or(Span::ZERO, |tries| backoff(interval, tries)).min(LONGEST_WAIT)
}

#[cfg(test)]
mod tests;
