//! What other programs' names for states usually mean.

use super::names::squashed;
use crate::model::*;

const USUAL: [(State, &[&str]); 7] = [
    (
        State::Queued,
        &[
            "pending",
            "preparing",
            "ready",
            "todo",
            "new",
            "created",
            "available",
            "scheduled",
            "delayed",
            "deferred",
            "retry",
            "retrying",
            "retryable",
            "scheduled_retry",
            "submitted",
            "received",
            "not_started",
        ],
    ),
    (
        State::Executing,
        &[
            "active",
            "started",
            "starting",
            "working",
            "doing",
            "claimed",
            "picked",
            "dispatched",
            "launched",
            "assigned",
            "locked",
            "leased",
            "in_progress",
            "canceling",
            "cancelling",
        ],
    ),
    (
        State::Blocked,
        &[
            "waiting",
            "awaiting",
            "review",
            "in_review",
            "awaiting_approval",
            "waiting_for_approval",
            "needs_input",
            "awaiting_input",
            "waiting_for_input",
            "input_required",
            "requires_action",
            "suspended",
        ],
    ),
    (State::Paused, &["held", "on_hold", "backlog", "triage", "draft"]),
    (State::Succeeded, &["finished", "ok", "archived", "closed", "processed"]),
    (
        State::Failed,
        &["crashed", "discarded", "dead", "dead_letter", "timeout", "timed_out", "expired", "lost"],
    ),
    (
        State::Cancelled,
        &["aborted", "terminated", "killed", "stopped", "skipped", "revoked", "deleted"],
    ),
];

/// The state that a stored name certainly means, or else the one that it usually means.
pub fn likely_state(name: &str) -> Option<State> {
    let stored = squashed(name);
    let usual = || USUAL.iter().find(|(_, names)| names.iter().any(|it| squashed(it) == stored));
    State::read(name).or_else(|| Some(usual()?.0))
}

/// Whether any of `names` probably means a state that `fits`.
pub fn any_means<'a>(
    names: impl IntoIterator<Item = &'a String>,
    fits: impl Fn(State) -> bool,
) -> bool {
    names.into_iter().any(|name| likely_state(name).is_some_and(&fits))
}
