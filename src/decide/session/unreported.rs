//! Adds to a hooked session what its agent's own files show, and no event told the hook: a usage limit in Codex or
//! Gemini CLI, Esc, a permission that was given, or a turn that another hook forced. A read does this, and nothing of it is stored.

use super::hook::{self, RunMode};
use crate::decide::change;
use crate::decide::run::session;
use crate::model::*;

/// The longest that `worker hook` takes to record an event.
const HOOK_DELAY: Span = Span::seconds(2);

/// The run's session, if it may have had an event that its hook was not sent.
pub fn doubtful(facts: &Facts) -> Option<&Session> {
    let session = facts.leased_session()?;
    let is_doubtful = match session.turn {
        Turn::Running | Turn::Asking | Turn::Ended { .. } => true,
        Turn::Failed => session.failure.as_ref().and_then(TurnFailure::resets_at).is_none(),
        _ => false,
    };
    // The watchdog acts on a process that has ended, so that verdict must follow from the stored facts alone.
    let is_live = !session.is_closed && session::exited(session).is_none();
    (is_doubtful && is_live && session.imported.is_none()).then_some(session)
}

/// `events` are the last of the session's transcript, and `status` is what its process says of itself.
pub fn add(
    facts: &mut Facts,
    events: &[TranscriptEvent],
    status: Option<(AgentStatus, Time)>,
    policy: &Policy,
) {
    use HookEventKind::{
        CallEnded, Idle, Interrupted, PermissionGiven, Prompted, TurnEnded, TurnFailed,
    };
    let own = events.iter().rev().filter(|event| event.subagent.is_none());
    // After Esc, Gemini CLI may still write the cancelled call, or that it has gone back to its prompt.
    let is_news =
        |event: &&TranscriptEvent| !matches!(event.kind, CallEnded { has_failed: true, .. } | Idle);
    let has_succeeded =
        |event: &&TranscriptEvent| matches!(event.kind, CallEnded { .. } | TurnEnded { .. });
    let since_progress: Vec<_> =
        own.filter(is_news).take_while(|event| !has_succeeded(event)).collect();
    let asked_at = facts.changes.state_at.filter(|_| {
        matches!(session::wait(facts), Some(Wait::Question(_, QuestionKind::Permission)))
    });
    let idle_since = facts.changes.state_at.filter(|_| session::is_at_prompt(facts));
    match (since_progress.first(), status) {
        // The hooks for the end of a turn run side by side, so the next prompt may be the earlier.
        (Some(TranscriptEvent { at, kind: kind @ Prompted { .. }, .. }), _)
            if idle_since.is_some_and(|since| *at + HOOK_DELAY >= since) =>
        {
            suppose(facts, kind.clone(), idle_since.unwrap_or(*at).max(*at), policy)
        }
        _ if idle_since.is_some() => {}
        (Some(TranscriptEvent { at, kind: kind @ (TurnFailed { .. } | Interrupted), .. }), _) => {
            suppose(facts, kind.clone(), *at, policy)
        }
        (_, Some((AgentStatus::Busy, since))) if asked_at.is_some_and(|at| since > at) => {
            suppose(facts, PermissionGiven, since, policy)
        }
        _ => {}
    }
    // The hook saw the prompt that followed a limit, but not that the time before it was a wait.
    let is_limit = |event: &&TranscriptEvent| matches!(&event.kind, TurnFailed { cause } if cause.resets_at().is_some());
    let after_limit = &since_progress[..since_progress.iter().position(is_limit).unwrap_or(0)];
    if let Some(prompt) = after_limit.iter().rfind(|event| matches!(event.kind, Prompted { .. }))
        && let Some(session) = &mut facts.record.to_mut().session
    {
        session.resumed_at = session.resumed_at.max(Some(prompt.at));
    }
}

/// Changes `facts` as the hook would have for an event of `kind`, except for the fence, which a write will check.
fn suppose(facts: &mut Facts, kind: HookEventKind, at: Time, policy: &Policy) {
    let Some(Session { agent, id, .. }) = facts.leased_session() else { return };
    let (event, token) = (HookEvent::bare(*agent, id.clone(), kind), facts.token());
    let (seq, head, revision) = (facts.row.seq.clone(), facts.log.head, facts.changes.revision);
    for act in hook::acts(&event, facts, RunMode::Own, at, policy) {
        let command = Command::Worker { token, act };
        *facts = change::decide(facts, &CommandLookups::default(), &command, at, policy).after;
    }
    (facts.row.seq, facts.log.to_mut().head, facts.changes.revision) = (seq, head, revision);
    if let Some(session) = &mut facts.record.to_mut().session {
        session.has_unreported_event = true;
    }
}
