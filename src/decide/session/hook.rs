//! What a hook event means for a run.

use serde_json::json;

use super::turns::{self, Done};
use crate::decide::run::{progress, session};
use crate::model::*;

/// What an event leads to.
#[derive(Debug, PartialEq)]
pub enum Course {
    Ignore,
    /// If the run `was_taken` from an earlier session, a refusal counts as a lost lease, or /clear
    /// would undo a pause.
    Claim {
        was_taken: bool,
    },
    Act(Token),
    /// The session's lease is lost.
    Refuse(Token, Error),
}

/// `lease` is the one that the session has or had. That of a wrapper `is_lent`.
pub fn course(
    event: &HookEvent,
    facts: &Facts,
    lease: Option<(Token, LeaseStatus)>,
    is_lent: bool,
) -> Course {
    let is_queued = facts.state() == Some(State::Queued);
    match lease {
        None if is_close(event) => Course::Ignore,
        None => Course::Claim { was_taken: was_revoked(facts) && !is_queued },
        Some((token, LeaseStatus::Held)) => Course::Act(token),
        Some(_) if is_queued && !is_lent && is_fresh_start(event) => {
            Course::Claim { was_taken: false }
        }
        // The agent ended the run itself, and may go on to say so.
        Some((_, LeaseStatus::GivenUp)) => Course::Ignore,
        Some((token, LeaseStatus::Lost(error))) => Course::Refuse(token, error),
    }
}

pub fn claim(worker: WorkerId) -> Command {
    // Hooks fire on events, so they are no heartbeat.
    let (promise, first_phase) = (Some(Promise::Never), Phase::Executing);
    Command::Claim(Claim {
        is_under_way: true,
        worker,
        incarnation: None,
        promise,
        first_phase,
        retry_safe: false,
    })
}

fn was_revoked(facts: &Facts) -> bool {
    facts.ended_lease().is_some_and(|ended| ended.revoked)
}

/// Whether the session itself brought the run to its end.
pub fn has_ended(facts: &Facts) -> bool {
    facts.pruned.is_some()
        || matches!(facts.state(), Some(State::Succeeded | State::Failed)) && !was_revoked(facts)
        || facts.is_final() && facts.ended_lease().is_some_and(|ended| !ended.revoked)
}

/// Whether a run is made for `event`. After an earlier run of the session, only new work makes one.
pub fn starts_run(event: &HookEvent, is_sequel: bool) -> bool {
    let is_new_work =
        is_fresh_start(event) || matches!(event.happening, Happening::CallBegan { .. });
    !is_close(event) && (is_new_work || !is_sequel)
}

/// Whether a person asked for more. Only that takes back a run that was revoked.
fn is_fresh_start(event: &HookEvent) -> bool {
    event.subagent.is_none()
        && matches!(
            event.happening,
            Happening::Opened | Happening::Prompted { by_person: true, .. }
        )
}

fn is_close(event: &HookEvent) -> bool {
    matches!(event.happening, Happening::Closed { .. })
}

/// Whose run the session writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// One that is named after the session.
    Own,
    /// One that its environment names, and that a later session may go on with.
    Named,
    /// A wrapper's, whose command decides how it ends.
    Lent,
}

/// The writes for `event` under a lease that holds.
pub fn acts(
    event: &HookEvent,
    facts: &Facts,
    tenure: Tenure,
    now: Time,
    policy: &Policy,
) -> Vec<WorkerAct> {
    let known = facts.session().filter(|known| known.id == event.session).cloned();
    let before = known.unwrap_or_else(|| Session {
        agent: event.agent,
        id: event.session.clone(),
        token: facts.token(),
        ..Session::default()
    });
    let (session, done) = turns::next(before, event, now, policy);
    let is_lent = tenure == Tenure::Lent;
    let (waited, wait) = (session::wait(facts), turns::wait(&session, is_lent));
    let was_blocked = facts.state() == Some(State::Blocked);
    // The agent blocked the run itself, and only it knows when that is over.
    let own = progress::blocker(facts).filter(|_| waited.is_none());
    let is_own_block = was_blocked && waited.is_none();
    let has_news = match is_own_block {
        true => own.is_some() && done.iter().any(|done| matches!(done, Done::Confirmed { .. })),
        false => !done.is_empty() || wait != waited,
    };
    let mut acts = Vec::from_iter((was_blocked && has_news).then_some(WorkerAct::Unblock));
    acts.extend(done.into_iter().filter(|_| has_news).map(|done| record(done, facts)));
    let ending = match &event.happening {
        Happening::Closed { .. } if is_lent => None,
        Happening::Closed { .. } if is_own_block => Some(release()),
        Happening::Closed { goes_on: true, .. } if tenure == Tenure::Named => Some(release()),
        Happening::Closed { reason, .. } => Some(ending(&session, reason.as_deref(), facts)),
        _ => None,
    };
    let block = match (own, wait) {
        (Some(own), _) if has_news => Some(block_again(own)),
        (_, Some(wait)) if has_news && !is_own_block => {
            let (reason, next_action) = wait.texts(session.agent);
            Some(WorkerAct::Block { reason, next_action, on: None, needs_answer: false })
        }
        _ => None,
    };
    let doing =
        doing(&session, event, facts, policy).filter(|_| block.is_none() && !session.is_closed);
    acts.push(WorkerAct::Hear { session: Box::new(session), doing });
    acts.extend(ending.or(block));
    acts
}

fn doing(session: &Session, event: &HookEvent, facts: &Facts, policy: &Policy) -> Option<Doing> {
    let Some(doing) = turns::doing(session) else {
        let tool = match event.happening {
            Happening::Opened => "session started",
            Happening::Prompted { .. } => "turn started",

            _ => return None,
        };
        return Some(Doing { tool: Tool::new(tool), deadline: None });
    };
    // Or a loop of calls with time limits would always be inside one.
    let is_repeating = progress::repeats(facts, policy).is_some();
    Some(Doing { deadline: doing.deadline.filter(|_| !is_repeating), ..doing })
}

fn block_again(Blocker { reason, next_action, on, needs_answer }: Blocker) -> WorkerAct {
    let note = |text: Option<String>| Note::new(text.unwrap_or_default());
    WorkerAct::Block { reason: note(reason), next_action: note(next_action), on, needs_answer }
}

fn release() -> WorkerAct {
    WorkerAct::Release { reason: Note::new("the session ended"), retry_in: None }
}

fn record(done: Done, facts: &Facts) -> WorkerAct {
    let step = |tool, retry| WorkerAct::Step { tool, retry, deadline: None, child: None };
    let phase = facts.state().and_then(State::phase).or(facts.record.left_phase);
    match done {
        Done::Failed { tool, fingerprint } => WorkerAct::FailCall { tool, fingerprint },
        Done::FailedTurn(cause) => step(Tool::new(format!("turn failed: {cause}")), true),
        // While a run plans or verifies, a tool's result confirms nothing.
        Done::Confirmed { tool, .. } if phase != Some(Phase::Executing) => step(tool, false),
        Done::Confirmed { tool, call, fingerprint } => {
            let detail =
                Detail::of(&json!({ "tool": tool, "call": call, "fingerprint": fingerprint }));
            WorkerAct::Progress {
                kind: Kind::ToolOutcomeConfirmed,
                detail: Some(detail),
                key: call.map(ProgressKey::new),
                to: None,
            }
        }
    }
}

fn ending(session: &Session, reason: Option<&str>, facts: &Facts) -> WorkerAct {
    let mut detail = json!({ "session_end": reason, "last_step": facts.row.current_tool });
    match turns::halt(session) {
        _ if facts.open_effects().next().is_some() => release(),
        None => WorkerAct::Finish { ending: Ending::Succeeded, detail: Some(Detail::of(&detail)) },
        Some((into, why)) => {
            detail["reason"] = why.into();
            WorkerAct::Halt {
                into,
                was_in_call: session::is_in_call(session),
                detail: Detail::of(&detail),
            }
        }
    }
}
