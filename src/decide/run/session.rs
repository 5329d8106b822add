//! What an agent's session adds to the judging of its run.

use super::progress;
use crate::model::*;

/// A loop with waits in it is still going while its newest step is at most this many intervals old.
const INTERVALS: u32 = 3;
const SHORTEST_GAP: Span = Span::minutes(1);

/// The session under the current lease, if the hook claimed that lease. Its events then show all
/// that the run does, whereas a wrapper's command may do more than its agent reports.
pub fn lease_owner(facts: &Facts) -> Option<&Session> {
    facts.leased_session().filter(|_| facts.lease().is_some_and(|lease| is_hook(&lease.owner)))
}

/// The session for which the run is reserved, so that no worker may claim it: the one that owns its
/// lease, or owned the last. A run that `RUNWATCH_RUN` named is a job like any other once its
/// session has closed.
pub fn reserved_for(facts: &Facts) -> Option<&Session> {
    let last_owner = || {
        let (session, ended) = facts.record.session.as_deref().zip(facts.ended_lease())?;
        (session.token == ended.token && is_hook(&ended.owner)).then_some(session)
    };
    let session = lease_owner(facts).or_else(last_owner)?;
    (!session.is_closed || conversation_part(facts).is_some()).then_some(session)
}

fn is_hook(owner: &Owner) -> bool {
    owner.promise == Some(HeartbeatPromise::Never) && owner.command.is_none()
}

/// What the run's session needs from a person, if that is why the run is waiting.
pub fn wait(facts: &Facts) -> Option<Wait> {
    if awaits_prompt(facts) { Some(Wait::Prompt) } else { progress::blocker(facts)?.wait }
}

/// Whether the run has no lease, and waits for its session's next prompt to claim it.
pub fn awaits_prompt(facts: &Facts) -> bool {
    match facts.state() {
        Some(State::Blocked) => facts.ended_lease().is_some_and(|ended| ended.awaits_prompt),
        // Version 0.1 stored such a run as QUEUED.
        Some(State::Queued) => reserved_for(facts).is_some(),
        _ => false,
    }
}

/// Whether a person's prompt may claim the run though it is not QUEUED.
pub fn is_left_for_prompt(facts: &Facts) -> bool {
    reserved_for(facts).is_some()
        && match facts.state() {
            Some(State::Paused) => facts.is_parked(),
            Some(State::Blocked) => !facts.is_leased() && wait(facts).is_some(),
            state => state == Some(State::Unknown),
        }
}

/// The id of the run for one part of a conversation: `SESSION`, then `SESSION.2` and so on.
pub fn run_id(session: &str, part: u32) -> RunId {
    if part > 1 { RunId::new(format!("{session}.{part}")) } else { RunId::new(session) }
}

/// The session that the run is named after, and which part of that conversation it is.
pub fn conversation_part(facts: &Facts) -> Option<(&Session, u32)> {
    let session = facts.record.session.as_deref()?;
    let part = match facts.row.id.as_str().strip_prefix(&session.id)? {
        "" => 1,
        suffix => suffix.strip_prefix('.')?.parse().ok()?,
    };
    Some((session, part))
}

/// The later run in which a finished run's conversation went on, if that was loaded.
pub fn sequel(facts: &Facts) -> Option<&SessionStatus> {
    let (own, _) = conversation_part(facts).filter(|_| facts.is_final())?;
    facts.session_status.as_deref().filter(|later| later.session.id == own.id)
}

/// Whether the session is idle at its prompt, where a person may leave it for as long as they like.
pub fn is_at_prompt(facts: &Facts) -> bool {
    wait(facts) == Some(Wait::Prompt)
}

/// Whether the run keeps a worker busy. A session at its prompt does not, and a session and its task share one slot.
pub fn holds_slot(facts: &Facts) -> bool {
    let is_idle = || lease_owner(facts).is_some() && is_at_prompt(facts);
    facts.is_held_by_worker()
        && !is_idle()
        && !facts.worked_on_by().is_some_and(|session| session.holds_slot)
}

/// Whether the session waits for a person while one of its calls may be running.
pub fn is_blocked_in_call(facts: &Facts) -> bool {
    wait(facts).is_some() && facts.leased_session().is_some_and(is_in_call)
}

pub fn is_in_call(session: &Session) -> bool {
    session.has_lost_call
        || session
            .calls
            .iter()
            .any(|call| matches!(call.asks, None | Some(QuestionKind::Permission)))
}

/// Proof that the agent's process has ended.
pub fn exited(session: &Session) -> Option<ProcessGone> {
    let process = session.process.as_ref().filter(|process| process.status.has_ended())?;
    Some(ProcessGone { pid: process.pid })
}

pub fn is_gone(facts: &Facts) -> bool {
    let is_known_gone = imported(facts).is_some_and(|it| it.is_process_gone);
    is_known_gone || lease_owner(facts).and_then(exited).is_some()
}

/// What the importer found out about the run's session, while that has not ended.
pub fn imported(facts: &Facts) -> Option<&ImportedSession> {
    facts.leased_session()?.imported.as_deref()
}

/// Whether the session has no work under way.
pub fn is_between_turns(session: &Session) -> bool {
    match session.turn {
        // Its subagents are at work, even while none is in a call.
        Turn::Running | Turn::Asking | Turn::Awaiting { until: None } => false,
        Turn::Interrupted => true,
        Turn::Unbegun | Turn::Awaiting { .. } | Turn::Ended { .. } | Turn::Failed => {
            session.calls.is_empty()
        }
    }
}

/// What the run's session needs from a person, unless its `verdict` says that no answer would reach it.
pub fn person_wait(facts: &Facts, verdict: Verdict) -> Option<PersonWait> {
    let is_open = !matches!(verdict, Verdict::Done | Verdict::Dead | Verdict::Unreadable);
    Some(match wait(facts).filter(|_| is_open)? {
        Wait::Question(..) => PersonWait::Answer,
        Wait::Prompt => PersonWait::Prompt,
    })
}

/// A session whose process exited with no work under way, as when its terminal is closed. It has
/// ended as its last turn did, though no event said so.
pub fn exited_while_idle(facts: &Facts) -> Option<(&Session, ProcessGone)> {
    let session = reserved_for(facts)?;
    let gone = exited(session)?;
    let is_idle = awaits_prompt(facts)
        || (is_between_turns(session) && (facts.is_working() || is_at_prompt(facts)));
    (is_idle && !facts.has_open_effect()).then_some((session, gone))
}

/// Whether the session's wait is only a moment in a loop of denied calls, or of turns that a hook
/// forces.
pub fn loops_through_wait(facts: &Facts, now: Time, policy: &Policy) -> bool {
    let is_unattended = match wait(facts) {
        Some(Wait::Question(..)) => true,
        Some(Wait::Prompt) => {
            facts.leased_session().is_some_and(|it| it.turn == Turn::Ended { was_forced: true })
        }
        None => false,
    };
    is_unattended
        && progress::repeats(facts, policy).is_some_and(|repeats| {
            let gap = repeats.pace.unwrap_or_default().times(INTERVALS).max(SHORTEST_GAP);
            progress::is_repeating(facts, repeats)
                && repeats.newest.at.valid().is_some_and(|at| now.since(at) <= gap)
        })
}

/// Why the session's last turn failed, unless the run has finished or has another lease.
pub fn failure(facts: &Facts) -> Option<&TurnFailure> {
    let session =
        if facts.is_leased() { facts.leased_session() } else { facts.record.session.as_deref() };
    session?.failure.as_ref().filter(|_| !facts.is_final())
}

/// The session that the run is, or that works on it.
pub fn report(facts: &Facts, verdict: Verdict) -> Option<SessionReport> {
    let session = facts.worked_on_by().map(|it| &it.session).or(facts.record.session.as_deref())?;
    let Session { agent, id, folder, transcript, process, calls, imported, .. } = session.clone();
    let in_flight =
        |Call { tool, subagent, began_at, .. }| CallInFlight { tool, subagent, began_at };
    let has_all_tokens = imported.as_ref().is_none_or(|it| !it.lacks_early_tokens);
    let waits_for = person_wait(facts, verdict);
    Some(SessionReport {
        agent,
        id,
        folder,
        transcript,
        process,
        calls: calls.into_iter().map(in_flight).collect(),
        tokens: Some(session.tokens.total).filter(|total| *total > 0 && has_all_tokens),
        waits_for,
        waiting_since: waits_for.and(facts.changes.state_at),
        terminal: None,
        tmux_pane: None,
        command: None,
        is_question_certain: !matches!(
            wait(facts),
            Some(Wait::Question(_, QuestionKind::Permission))
        ),
        failure: session.failure.clone().filter(|_| session.turn == Turn::Failed),
        is_imported: imported.is_some(),
    })
}
