//! Which notices are sent, in what order and in what batches, and when a failed one is retried.

use std::collections::BTreeMap;

use super::backoff;
use crate::model::*;

/// More notices than this at once become one digest in a chat, or one storm at a pager.
pub const DIGEST_THRESHOLD: usize = 10;
/// How long a notice may wait before `alerts_undelivered` is raised.
pub const UNDELIVERED_AFTER: Span = Span::minutes(10);
const LONGEST_WAIT: Span = Span::minutes(10);
const LONGEST_HOLD: Span = Span::hours(1);
/// A notice is given up after this many refusals. A proxy or a deployment may refuse a few by mistake.
const MOST_REFUSALS: u32 = 3;
/// How many more times a notice that was given up is tried, at doubling gaps.
const LATE_TRIES: u32 = 5;
const FIRST_LATE_TRY: Span = Span::minutes(30);

/// How long a claim keeps other watchdogs from a notice that is being sent.
pub fn claim_duration(timeout: Span) -> Span {
    timeout.times(2)
}

/// How many of the watchdog's notices a kind of receiver gets in one request: one, a digest, or up to a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    Single,
    /// One at a time, or all in one digest if more than [`DIGEST_THRESHOLD`] are due.
    Digest,
    UpTo(usize),
}

impl Batching {
    pub fn size(self, due: usize) -> usize {
        match self {
            Self::Digest if due > DIGEST_THRESHOLD => due,
            Self::Single | Self::Digest => 1,
            Self::UpTo(most) => most,
        }
    }
}

/// Whether `at` is in the future. A time more than `most` ahead was written before the clock was set back,
/// and is ignored.
fn is_ahead(at: Option<Time>, now: Time, most: Span) -> bool {
    at.is_some_and(|at| now < at && at <= now + most)
}

/// Whether the notice carries a `Retry-After` that still lasts. That delays all of its receiver's notices.
pub fn is_held(pending: &PendingNotice, now: Time) -> bool {
    is_ahead(pending.delivery.hold_until, now, LONGEST_HOLD)
}

/// The watchdog's undelivered notices for one receiver, sorted for sending: those now due, and those given up on.
#[derive(Default)]
pub struct SortedNotices {
    /// Each notice, with the attempts made on the oldest notice of its incident. The fewest go first, so
    /// that a notice which always fails delays no other incident.
    pub due: Vec<(u32, PendingNotice)>,
    /// The notices that were refused too often. They are tried only if the receiver accepts another.
    pub given_up: Vec<PendingNotice>,
}

/// Sorts `pending`, which is oldest first. `settings` is a digest of the receiver's settings.
pub fn sort(
    pending: Vec<PendingNotice>,
    settings: &str,
    now: Time,
    timeout: Span,
) -> SortedNotices {
    let (mut sorted, mut firsts) = (SortedNotices::default(), BTreeMap::new());
    for pending in pending {
        let Some(notice) = &pending.notice else { continue };
        let is_waiting = is_ahead(pending.due_at, now, LONGEST_WAIT.max(claim_duration(timeout)));
        let is_late_try = pending.delivery.refusals < MOST_REFUSALS + LATE_TRIES
            && !is_ahead(pending.due_at, now, backoff(FIRST_LATE_TRY, LATE_TRIES));
        if is_given_up(&pending.delivery)
            && !is_late_try
            && pending.delivery.refused_with.as_deref() == Some(settings)
        {
            sorted.given_up.push(pending);
            continue;
        }
        // While one notice of an incident waits, its later notices wait too.
        let first = firsts.entry(notice.key.clone()).or_insert(Some(pending.attempts));
        *first = first.filter(|_| !is_waiting);
        sorted.due.extend(first.map(|attempts| (attempts, pending)));
    }
    sorted
}

fn is_given_up(delivery: &DeliveryState) -> bool {
    delivery.refusals >= MOST_REFUSALS
}

pub fn hold_until(failure: &SendFailure, now: Time) -> Option<Time> {
    failure.retry_after.map(|wait| now + wait.min(LONGEST_HOLD))
}

/// A notice's delivery state after a failure, and when it is due again. The first retry is on the next pass.
pub fn after_failure(
    pending: &PendingNotice,
    failure: &SendFailure,
    settings: &str,
    interval: Span,
    now: Time,
) -> (DeliveryState, Time) {
    let old = &pending.delivery;
    let earlier = if old.refused_with.as_deref() == Some(settings) { old.refusals } else { 0 };
    let delivery = DeliveryState {
        scope: old.scope.clone(),
        error: Some(failure.why.clone()),
        refusals: if failure.is_refusal { earlier + 1 } else { 0 },
        refused_with: failure.is_refusal.then(|| settings.to_owned()),
        hold_until: hold_until(failure, now),
    };
    if let Some(late) = delivery.refusals.checked_sub(MOST_REFUSALS) {
        return (delivery, now + backoff(FIRST_LATE_TRY, late));
    }
    let wait = pending.attempts.checked_sub(1).filter(|_| failure.retry_after.is_none());
    (delivery, now + wait.map_or(Span::ZERO, |tries| backoff(interval, tries)).min(LONGEST_WAIT))
}

pub fn what_follows(delivery: &DeliveryState) -> String {
    match delivery.hold_until {
        _ if is_given_up(delivery) => "it is kept, and rarely tried again unless the receiver's settings change or it takes another".to_owned(),
        Some(until) => format!("as it asks, nothing is sent to it before {}", until.to_second()),
        None => "the notification is kept, and will be tried again".to_owned(),
    }
}

pub fn undelivered(pending: &PendingNotice, now: Time) -> Undelivered {
    let at = pending.notice.as_ref().map(|notice| notice.at).or(pending.due_at);
    let unreadable = || {
        pending
            .notice
            .is_none()
            .then(|| "has a notification that this release cannot read".to_owned())
    };
    Undelivered {
        receiver: pending.channel.clone(),
        undelivered: 1,
        given_up: is_given_up(&pending.delivery).into(),
        oldest_age_s: at.map_or(UNDELIVERED_AFTER, |at| now.since(at).whole_seconds()),
        last_error: pending.delivery.error.clone().or_else(unreadable),
    }
}

/// Adds `more` to the entry for its channel.
pub fn add(backlog: &mut Vec<Undelivered>, more: Undelivered) {
    let Some(sum) = backlog.iter_mut().find(|sum| sum.receiver == more.receiver) else {
        return backlog.push(more);
    };
    sum.undelivered += more.undelivered;
    sum.given_up += more.given_up;
    sum.oldest_age_s = sum.oldest_age_s.max(more.oldest_age_s);
    sum.last_error = more.last_error.or(sum.last_error.take());
}

pub fn total(parts: impl IntoIterator<Item = Undelivered>) -> Vec<Undelivered> {
    let mut backlog = Vec::new();
    parts.into_iter().for_each(|more| add(&mut backlog, more));
    backlog
}

pub fn is_overdue(backlog: &Undelivered) -> bool {
    backlog.oldest_age_s >= UNDELIVERED_AFTER
}

#[cfg(test)]
mod tests;
