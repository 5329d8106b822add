//! Judges an agent's session on behalf of the runs that depend on it.

use super::summary::summary;
use super::verdict::judge;
use super::{limit, progress, session};
use crate::model::*;

/// The id of the session whose status the run needs, if any. `is_alone` says that only this run will be shown.
pub fn wanted(facts: &Facts, is_alone: bool) -> Option<RunId> {
    if is_alone && facts.is_final() {
        return session::conversation_part(facts).map(|(session, _)| RunId::new(&session.id));
    }
    facts.lease()?.session.clone()
}

/// The status of the session whose run has these facts. `None` if the run is not a session's.
pub fn of(facts: &Facts, now: Time, policy: &Policy) -> Option<SessionStatus> {
    let session = facts.record.session.as_deref()?;
    let judged = judge(facts, now, policy);
    let exited = session::exited(session).map(DeathProof::ProcessGone);
    Some(SessionStatus {
        run_id: facts.row.id.clone(),
        session: session.clone(),
        verdict: judged.verdict,
        summary: summary(facts, &judged, now, policy),
        liveness: judged.heartbeats.liveness,
        progress_age: judged.progress_age,
        waited: judged.waited,
        deadline: judged.deadline,
        moved_at: progress::moved_at(facts, now, policy),
        limit: limit::stopped_by(facts).cloned(),
        is_leased: facts.is_leased(),
        holds_slot: session::holds_slot(facts),
        end: exited.or(session.is_closed.then_some(DeathProof::SessionClosed)),
    })
}

/// Refuses to give a task to a session that could not work on it. `status` is `None` if there is no session `id`.
pub fn require_able_to_work(id: &RunId, status: Option<&SessionStatus>) -> Result<()> {
    let Some(status) = status else {
        return Err(Error::refused(format!("no agent's session has the id {id}"))
            .hint("give the session_id of a hook event, and have `worker hook` record to the same database"));
    };
    let why = format!("session {id} cannot take a task: {}", status.summary);
    if status.end.is_some() || status.verdict == Verdict::Done {
        return Err(Error::refused(why).hint("claim it for a live session"));
    }
    if status.limit.is_some() || !status.is_leased {
        return Err(Error::new(Code::NothingToClaim, why).hint("try again once it has gone on"));
    }
    Ok(())
}
