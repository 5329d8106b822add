//! How an agent's session is doing, for the other runs that depend on it.

use super::{DeathProof, Liveness, RunId, Session, Span, Time, TurnFailure, Verdict};

/// The judged state of the newest run of an agent's session. A task that was claimed with `--session` takes its
/// verdict from this, and an earlier run of the same conversation points to it.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionStatus {
    pub run_id: RunId,
    pub session: Session,
    pub verdict: Verdict,
    pub summary: String,
    pub liveness: Liveness,
    pub progress_age: Option<Span>,
    pub waited: Option<Span>,
    pub deadline: Option<Time>,
    /// When the session last made progress.
    pub moved_at: Option<Time>,
    /// The usage limit or expired login that has stopped the session.
    pub limit: Option<TurnFailure>,
    /// Without a lease, the hook refuses the session's calls.
    pub is_leased: bool,
    pub holds_slot: bool,
    /// Set if the session is known to do no more work.
    pub end: Option<DeathProof>,
}
