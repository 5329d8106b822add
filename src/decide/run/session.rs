//! What an agent's session adds to the judging of its run.

use super::progress;
use crate::model::*;

/// A loop that waits is still going if its newest step is within so many of its own intervals.
const INTERVALS: u32 = 3;
const SHORTEST_LULL: Span = Span::minutes(1);

/// What the hook blocked the run for.
pub fn wait(facts: &Facts) -> Option<Wait> {
    Wait::read(&progress::blocker(facts)?)
}

/// A person may leave a session at its prompt for as long as they like.
pub fn is_at_prompt(facts: &Facts) -> bool {
    wait(facts) == Some(Wait::Prompt)
}

/// BLOCKED, with a call that may be running all the same.
pub fn may_be_acting(facts: &Facts) -> bool {
    wait(facts).is_some() && facts.session().is_some_and(is_in_call)
}

pub fn is_in_call(session: &Session) -> bool {
    session.has_lost_call || session.calls.iter().any(|call| call.asks != Some(Asks::Answer))
}

/// The session, if it holds the lease itself. A wrapper's command may do more than its agent tells.
pub fn holder(facts: &Facts) -> Option<&Session> {
    facts.session().filter(|_| {
        facts.lease().is_some_and(|lease| {
            lease.owner.promise == Some(Promise::Never) && lease.owner.command.is_none()
        })
    })
}

pub fn is_gone(facts: &Facts) -> bool {
    holder(facts)
        .and_then(|session| session.process.as_ref())
        .is_some_and(|process| process.status.has_ended())
}

/// Whether its wait is only a moment in a loop: of refusals, or of turns that a hook forces.
pub fn loops_through_wait(facts: &Facts, now: Time, policy: &Policy) -> bool {
    let is_unattended = match wait(facts) {
        Some(Wait::Question(..)) => true,
        Some(Wait::Prompt) => {
            facts.session().is_some_and(|it| it.turn == Turn::Ended { was_forced: true })
        }
        None => false,
    };
    is_unattended
        && progress::repeats(facts, policy).is_some_and(|repeats| {
            let lull = repeats.pace.unwrap_or_default().times(INTERVALS).max(SHORTEST_LULL);
            progress::is_repeating(facts, repeats)
                && repeats.newest.at.valid().is_some_and(|at| now.since(at) <= lull)
        })
}

/// Why its last turn failed, while that still tells something of the run.
pub fn failure(facts: &Facts) -> Option<&str> {
    let session = if facts.is_leased() { facts.session() } else { facts.record.session.as_deref() };
    session?.failure.as_deref().filter(|_| !facts.is_final())
}

pub fn report(session: &Session) -> SessionReport {
    let Session { agent, id, folder, transcript, process, calls, .. } = session.clone();
    let in_flight =
        |Call { tool, subagent, began_at, .. }| CallInFlight { tool, subagent, began_at };
    SessionReport {
        agent,
        id,
        folder,
        transcript,
        process,
        calls: calls.into_iter().map(in_flight).collect(),
    }
}
