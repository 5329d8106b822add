//! What the end of a wrapped command means.

use serde_json::json;

use super::hook;
use crate::model::*;

/// `EX_TEMPFAIL` of sysexits.h.
const TRY_LATER: i32 = 75;

/// What ends a lease that the command left held. It `may_retry` if it is retry-safe, and its
/// worker was told to stop; `retry_in` holds it back after it asked for a later try.
pub fn last_acts(
    facts: &Facts,
    end: CommandEnd,
    may_retry: bool,
    retry_in: Option<Span>,
) -> Vec<WorkerAct> {
    let release = |why: &str, retry_in| WorkerAct::Release {
        reason: Note::new(format!("the command {end} {why}")),
        retry_in,
    };
    let finish = |ending| {
        let detail = match end {
            CommandEnd::Exited(code) => json!({ "exit_code": code }),
            CommandEnd::Signalled(signal) => json!({ "signal": signal }),
            CommandEnd::Vanished => json!({}),
        };
        WorkerAct::Finish { ending, detail: Some(Detail::of(&detail)) }
    };
    // An agent that has exited no longer waits at its prompt.
    let was_prompting = hook::waits_for_person(facts);
    let last = match end {
        _ if facts.state() == Some(State::Blocked) && !was_prompting => {
            release("while the run was blocked", None)
        }
        CommandEnd::Exited(TRY_LATER) => release("to ask for a later try", retry_in),
        CommandEnd::Exited(0) if facts.open_effects().next().is_some() => {
            release("with an effect still open", None)
        }
        CommandEnd::Exited(0) => finish(Ending::Succeeded),
        _ if may_retry => release("as its worker shut down", None),
        _ => finish(Ending::Failed),
    };
    was_prompting.then_some(WorkerAct::Unblock).into_iter().chain([last]).collect()
}

/// Whether the wrapper reports success, given the state in which the run was left.
pub fn has_succeeded(end: CommandEnd, state: Option<State>) -> bool {
    end == CommandEnd::Exited(0) && !matches!(state, Some(State::Failed | State::Unknown))
}

/// What a command that makes an effect has proved. One that `left_work` running has proved nothing.
pub fn outcome(end: CommandEnd, left_work: bool, not_applied_exit: &[u8]) -> Option<Outcome> {
    match end {
        CommandEnd::Exited(0) => (!left_work).then_some(Outcome::Applied),
        CommandEnd::Exited(code) => not_applied_exit
            .iter()
            .any(|safe| code == i32::from(*safe))
            .then_some(Outcome::NotApplied),
        CommandEnd::Signalled(_) | CommandEnd::Vanished => None,
    }
}

#[cfg(test)]
mod tests;
