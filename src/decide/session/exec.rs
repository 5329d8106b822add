//! Decides what becomes of a run when the command under `worker exec` ends.

use serde_json::json;

use super::turns;
use crate::decide::run::owner::is_retry_safe;
use crate::decide::run::{session, tally};
use crate::model::*;

/// `EX_TEMPFAIL` of sysexits.h.
const TRY_LATER: i32 = 75;
/// The errors of the model's service that are temporary.
const TRANSIENT_ERRORS: [&str; 2] = ["overloaded", "server_error"];
const LONGEST_BACK_OFF: Span = Span::hours(1);

/// How the command under `worker exec` ended and whether it was told to stop, which decide what becomes of its run.
#[derive(Clone, Copy, Debug)]
pub struct WrappedExit {
    pub end: CommandEnd,
    /// Its wrapper passed on a signal to stop, so exit 0 proves nothing.
    pub was_stopped: bool,
}

impl WrappedExit {
    /// The command exited 0 of its own accord.
    pub fn is_clean(self) -> bool {
        self.end == CommandEnd::Exited(0) && !self.was_stopped
    }
}

/// The writes that end a lease which the command left held. `retry_in` delays a later try.
pub fn last_acts(
    facts: &Facts,
    WrappedExit { end, was_stopped }: WrappedExit,
    retry_in: Option<Span>,
    now: Time,
    policy: &Policy,
) -> Vec<WorkerAct> {
    let reason_for = |why: &str| format!("the command {end} {why}");
    let release =
        |why: &str, retry_in| WorkerAct::Release { reason: Note::new(reason_for(why)), retry_in };
    let detail = match end {
        CommandEnd::Exited(code) => json!({ "exit_code": code }),
        CommandEnd::Signalled(signal) => json!({ "signal": signal }),
        CommandEnd::Vanished => json!({}),
    };
    let halt = |into, was_in_call, why: Option<&str>| {
        let mut detail = detail.clone();
        if let Some(why) = why {
            detail["reason"] = reason_for(why).into();
        }
        WorkerAct::Halt { into, was_in_call, detail: Detail::of(&detail) }
    };
    let agent = facts.leased_session();
    let transient =
        agent.filter(|agent| agent.turn == Turn::Failed).and_then(|agent| agent.failure.as_ref());
    let was_in_call = was_stopped || agent.is_some_and(session::is_in_call);
    let transient = transient.filter(|cause| is_transient(cause) && !was_in_call);
    let has_called = agent.is_some_and(|agent| agent.has_called);
    // An agent may exit 0 after a signal, and a script may pass over its agent's exit code.
    let is_over = |agent: &&Session| {
        agent.turn == Turn::Failed || (agent.is_closed && agent.turn != Turn::Unbegun)
    };
    let broken = agent.filter(is_over).and_then(turns::halt);
    // An agent that has exited no longer waits for a person.
    let was_prompting = session::wait(facts).is_some();
    let last = match (end, transient.map(|cause| format!("after its turn failed: {cause}"))) {
        _ if facts.state() == Some(State::Blocked) && !was_prompting => {
            release("while the run was blocked", None)
        }
        // Another try starts the command from the top, and so would make its calls again.
        (_, Some(why)) if has_called && !is_retry_safe(facts, policy) => {
            halt(Halt::Unfinished, true, Some(&why))
        }
        (CommandEnd::Exited(TRY_LATER), _) => release("to ask for a later try", retry_in),
        (_, Some(why)) => {
            let until_reset = transient.and_then(TurnFailure::resets_at).map(|at| at.since(now));
            release(&why, retry_in.or(until_reset.max(Some(back_off(facts, policy)))))
        }
        _ if was_stopped && (end == CommandEnd::Exited(0) || is_retry_safe(facts, policy)) => {
            halt(Halt::Unfinished, true, Some("as its worker shut down"))
        }
        (CommandEnd::Exited(0), _) if facts.has_open_effect() => {
            release("with an effect still open", None)
        }
        (CommandEnd::Exited(0), _) if broken.is_none() => {
            WorkerAct::Finish { ending: Ending::Succeeded, detail: Some(Detail::of(&detail)) }
        }
        _ => {
            let why = agent.and_then(turns::halt).map(|(_, why)| format!("({why})"));
            let was_in_call = was_in_call || !matches!(end, CommandEnd::Exited(_));
            halt(broken.map_or(Halt::Failed, |(into, _)| into), was_in_call, why.as_deref())
        }
    };
    was_prompting.then_some(WorkerAct::Unblock).into_iter().chain([last]).collect()
}

/// Whether a later try may succeed with nobody's help.
fn is_transient(cause: &TurnFailure) -> bool {
    match cause {
        TurnFailure::UsageLimit { .. } => true,
        TurnFailure::LoginExpired => false,
        TurnFailure::Other(word) => TRANSIENT_ERRORS.contains(&word.as_str()),
    }
}

/// The delay before the next try. It doubles with each release since the run's last progress.
fn back_off(facts: &Facts, policy: &Policy) -> Span {
    let doubled =
        policy.recovery_backoff.times(2_u32.saturating_pow(tally::of(facts, policy).releases));
    doubled.min(LONGEST_BACK_OFF.max(policy.recovery_backoff))
}

/// Whether the wrapper reports success, given the state in which the run was left.
pub fn has_succeeded(WrappedExit { end, was_stopped }: WrappedExit, state: Option<State>) -> bool {
    let is_left_badly = matches!(state, Some(State::Failed | State::Unknown | State::Cancelled));
    let is_fine = if was_stopped { state == Some(State::Succeeded) } else { !is_left_badly };
    end == CommandEnd::Exited(0) && is_fine
}

/// Whether the processes that the command left in sessions of their own are daemons, which stay.
/// `facts` are the run's once the command has ended.
///
/// An agent also runs each shell call in a session of its own. If it left a call or a background
/// task unfinished, those processes are unfinished work.
pub fn may_leave_daemons(facts: &Facts, token: Token, exited: WrappedExit) -> bool {
    let is_at_rest = |agent: &Session| {
        matches!(agent.turn, Turn::Unbegun | Turn::Ended { .. }) && !session::is_in_call(agent)
    };
    let agent = facts.record.session.as_deref().filter(|agent| agent.token == token);
    exited.is_clean()
        && has_succeeded(exited, facts.state())
        && !facts.has_open_effect()
        && agent.is_none_or(is_at_rest)
}

/// The outcome that the exit of `worker effect run`'s command proves, if any. Exit 0 proves nothing
/// if the command `was_cut_short`.
pub fn outcome(end: CommandEnd, was_cut_short: bool, not_applied_exit: &[u8]) -> Option<Outcome> {
    let is_named = |code| not_applied_exit.iter().any(|safe| code == i32::from(*safe));
    match end {
        CommandEnd::Exited(0) => (!was_cut_short).then_some(Outcome::Applied),
        CommandEnd::Exited(code) if is_named(code) => Some(Outcome::NotApplied),
        CommandEnd::Exited(_) | CommandEnd::Signalled(_) | CommandEnd::Vanished => None,
    }
}

#[cfg(test)]
mod tests;
