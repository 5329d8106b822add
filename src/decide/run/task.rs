//! A task that was claimed with `--session`: the session's progress, waits and liveness are the task's.

use crate::model::*;

/// How long the task has waited with its session. The session may have been idle before the claim.
pub fn waited(facts: &Facts, session: &SessionStatus, now: Time) -> Option<Span> {
    let held = facts.granted_at().valid().map(|at| now.since(at));
    session.waited.map(|waited| held.map_or(waited, |held| waited.min(held)))
}

/// The verdict that a working task takes from its session. `waited` is the task's own wait.
pub fn verdict(session: &SessionStatus, waited: Option<Span>, policy: &Policy) -> Verdict {
    match session.verdict {
        _ if session.end.is_some() => Verdict::Dead,
        Verdict::Dead | Verdict::Done => Verdict::Dead,
        Verdict::Looping => Verdict::Looping,
        Verdict::Stalled | Verdict::Churning => Verdict::Stalled,
        Verdict::Unreadable => Verdict::Unreadable,
        // A session's budget covers all of its tasks, and is no fault of this one.
        Verdict::Ok | Verdict::OverBudget => Verdict::Ok,
        _ if waited.is_some_and(|waited| waited > policy.wait_after) => Verdict::Overdue,
        Verdict::NeedsReconcile
        | Verdict::Parked
        | Verdict::Overdue
        | Verdict::Waiting
        | Verdict::Queued => Verdict::Waiting,
    }
}

/// Whether the task is stuck only because its session is, so that the session's incident stands for both.
pub fn is_paged_with_session(facts: &Facts, verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Dead | Verdict::Looping | Verdict::Stalled | Verdict::Overdue)
        && facts.worked_on_by().is_some_and(|session| session.verdict.needs_attention())
}
