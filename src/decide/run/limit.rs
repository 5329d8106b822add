//! Sessions that a usage limit or an expired login has stopped.

use crate::model::*;

/// The usage limit or expired login that has stopped the run's session, or the session that works on it.
pub fn stopped_by(facts: &Facts) -> Option<&TurnFailure> {
    if let Some(status) = facts.worked_on_by() {
        return status.limit.as_ref();
    }
    let session = facts.leased_session().filter(|it| it.turn == Turn::Failed && !it.is_closed)?;
    session.failure.as_ref().filter(|failure| failure.is_limit())
}

pub fn resets_at(facts: &Facts) -> Option<Time> {
    stopped_by(facts)?.resets_at()
}

/// When the run's session began to try again after a limit or another failure, if it has made no progress since.
pub fn resumed_at(facts: &Facts) -> Option<Time> {
    facts.leased_session().filter(|session| session.turn != Turn::Failed)?.resumed_at
}

/// A time in UTC to the minute, with its date unless that is today's.
pub fn clock_time(at: Time, now: Time) -> String {
    at.format(if at.format("%F") == now.format("%F") { "%R UTC" } else { "%F %R UTC" })
}

/// The summary of a session that `limit` has stopped. `quiet` is its time without progress.
pub fn summary(limit: &TurnFailure, quiet: &str, now: Time) -> String {
    match (limit, limit.resets_at()) {
        (_, Some(at)) if at > now => {
            format!("at its usage limit until {} (in {})", clock_time(at, now), at.since(now))
        }
        (_, Some(at)) => {
            format!("its usage limit reset {} ago, and it has not gone on", now.since(at))
        }
        (TurnFailure::LoginExpired, _) => {
            format!("its login has expired, so a person must log in; no progress for {quiet}")
        }
        _ => format!("rate limited, with no reset time; no progress for {quiet}"),
    }
}
