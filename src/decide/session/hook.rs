//! What a hook event means for a run.

use serde_json::json;

use super::refusal::RefusalContext;
use super::turns::{self, Completion};
use crate::decide::run::{progress, session};
use crate::model::*;

/// What `worker hook` does with a coding agent's event: ignore it, claim a run, record it, or refuse the agent.
#[derive(Debug, PartialEq)]
pub enum HookDecision {
    Ignore,
    /// Claim the run, and then record the event.
    Claim,
    /// Record the event under the lease that the session holds.
    Act(Token),
    /// Stop the agent, with this explanation.
    Refuse(Error),
}

/// Whether a coding agent's session gave up its last lease or lost it, which `worker hook` weighs before a new claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormerLease {
    GivenUp,
    Lost,
}

/// Decides what to do with an event whose session holds no lease.
pub fn decision(
    event: &HookEvent,
    run: &RefusalContext,
    former: Option<FormerLease>,
    mode: RunMode,
) -> HookDecision {
    let (facts, is_wrapped) = (run.facts, mode == RunMode::Wrapped);
    let can_take_back = has_person_asked(event, run) && !is_wrapped && !facts.is_final();
    let has_lost_lease = match former {
        None if is_close(event) => return HookDecision::Ignore,
        // The agent ended the run itself, and may go on to say so.
        Some(FormerLease::GivenUp) if !can_take_back => return HookDecision::Ignore,
        Some(former) => former == FormerLease::Lost,
        // Otherwise /clear, which gives the session a new id, would get round the fence.
        None => was_revoked(facts) && facts.state() != Some(State::Queued),
    };
    let is_shut_out = has_lost_lease && (!can_take_back || facts.is_leased());
    let refusal = run.by_operator().filter(|_| !is_wrapped);
    refusal
        .or_else(|| is_shut_out.then(|| run.lease_lost(is_wrapped)))
        .or_else(|| run.by_hold())
        .map_or(HookDecision::Claim, HookDecision::Refuse)
}

/// The id under which a session holds its run's lease.
pub fn worker(agent: Agent, session: &str) -> WorkerId {
    WorkerId::new(format!("{agent}:{session}"))
}

pub fn claim(worker: WorkerId) -> Command {
    Command::Claim(Claim {
        is_session: true,
        worker,
        // Hooks fire on events, so they are no heartbeat.
        promise: Some(HeartbeatPromise::Never),
        first_phase: Some(Phase::Executing),
        ..Claim::default()
    })
}

fn was_revoked(facts: &Facts) -> bool {
    facts.ended_lease().is_some_and(|ended| ended.revoked)
}

/// Whether `event` belongs to the conversation's next run, given its last, which is final.
///
/// An agent whose run someone else ended must be stopped, so only a person starts the next one. A
/// cancelled conversation goes on only once it has been retried.
pub fn moves_past(event: &HookEvent, ended: &RefusalContext) -> bool {
    ended.has_ended_by_itself() || (has_person_asked(event, ended) && ended.by_operator().is_none())
}

/// Whether a run is made for `event`. After an earlier run of the session, only new work makes one.
pub fn starts_run(event: &HookEvent, is_sequel: bool) -> bool {
    let is_new_work =
        is_fresh_start(event) || matches!(event.kind, HookEventKind::CallBegan { .. });
    !is_close(event) && (is_new_work || !is_sequel)
}

/// The session's missed events, with `event` added to them.
pub fn missed_with(event: &HookEvent, now: Time) -> MissedEvents {
    use HookEventKind::{BatchEnded, CallBegan, CallEnded};
    let is_call = matches!(event.kind, CallBegan { .. } | CallEnded { .. } | BatchEnded(_));
    MissedEvents {
        prompted_at: is_fresh_start(event).then_some(now).or(event.missed.prompted_at),
        has_called: is_call || event.missed.has_called,
    }
}

/// Whether a person has asked for more since the run was taken away. Only that takes it back.
fn has_person_asked(event: &HookEvent, run: &RefusalContext) -> bool {
    let changed_at = run.last_change.as_ref().map(|change| change.at);
    is_fresh_start(event) || event.missed.prompted_at.is_some_and(|at| Some(at) >= changed_at)
}

fn is_fresh_start(event: &HookEvent) -> bool {
    use HookEventKind::{Opened, Prompted};
    event.subagent.is_none() && matches!(event.kind, Opened | Prompted { by_person: true, .. })
}

fn is_close(event: &HookEvent) -> bool {
    matches!(event.kind, HookEventKind::Closed { .. })
}

/// Which run `worker hook` records a session in: its own, one named by `RUNWATCH_RUN`, or one that `worker exec` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    /// The run is named after the session.
    Own,
    /// `RUNWATCH_RUN` names the run, and a later session may continue it.
    Named,
    /// A wrapper such as `worker exec` holds the lease, and its command decides how the run ends.
    Wrapped,
}

/// The writes for `event` under a lease that holds.
pub fn acts(
    event: &HookEvent,
    facts: &Facts,
    mode: RunMode,
    now: Time,
    policy: &Policy,
) -> Vec<WorkerAct> {
    let known = facts.leased_session().filter(|known| known.id == event.session).cloned();
    let counted = facts.record.session.as_deref().filter(|it| it.id == event.session);
    let before = known.unwrap_or_else(|| Session {
        tokens: counted.map(|it| it.tokens.clone()).unwrap_or_default(),
        logged_tokens: counted.map_or(0, |it| it.logged_tokens),
        agent: event.agent,
        id: event.session.clone(),
        token: facts.token(),
        has_called: facts.leased_session().is_some_and(|earlier| earlier.has_called),
        ..Session::default()
    });
    let (mut session, completed) = turns::next(before, event, now, policy);
    let is_wrapped = mode == RunMode::Wrapped;
    let (waited, wait) = (session::wait(facts), turns::wait(&session, is_wrapped));
    let was_blocked = facts.state() == Some(State::Blocked);
    // The agent blocked the run itself, and only it knows when that is over.
    let own = progress::blocker(facts).filter(|_| waited.is_none());
    let is_own_block = was_blocked && waited.is_none();
    let has_changed = if is_own_block {
        own.is_some() && completed.iter().any(|it| matches!(it, Completion::Confirmed { .. }))
    } else {
        !completed.is_empty() || wait != waited
    };
    let mut acts = Vec::from_iter((was_blocked && has_changed).then_some(WorkerAct::Unblock));
    acts.extend(
        completed.into_iter().filter(|_| has_changed).map(|it| record(it, facts, &mut session)),
    );
    let ending = match &event.kind {
        HookEventKind::Closed { .. } if is_wrapped => None,
        HookEventKind::Closed { .. } if is_own_block => Some(release()),
        HookEventKind::Closed { goes_on: true, .. } if mode == RunMode::Named => Some(release()),
        HookEventKind::Closed { .. } if facts.has_open_effect() => Some(release()),
        HookEventKind::Closed { reason, .. } => {
            let detail = json!({ "session_end": reason, "last_step": facts.row.current_tool });
            Some(WorkerAct::EndSession(Detail::of(&detail)))
        }
        _ => None,
    };
    let block = match (own, wait) {
        (Some(own), _) if has_changed => Some(block_again(own)),
        (_, Some(wait)) if has_changed && !is_own_block => {
            Some(WorkerAct::WaitForPerson(session.agent, wait))
        }
        _ => None,
    };
    let current_step = current_step(&session, event, facts, policy)
        .filter(|_| block.is_none() && !session.is_closed);
    acts.push(WorkerAct::UpdateSession { session: Box::new(session), current_step });
    acts.extend(ending.or(block));
    acts
}

fn current_step(
    session: &Session,
    event: &HookEvent,
    facts: &Facts,
    policy: &Policy,
) -> Option<CurrentStep> {
    let Some(current_step) = turns::current_step(session) else {
        let tool = match event.kind {
            HookEventKind::Opened => "session started",
            HookEventKind::Prompted { .. } => "turn started",
            _ => return None,
        };
        return Some(CurrentStep { tool: Tool::new(tool), deadline: None });
    };
    // A repeating session gets no deadline, or a loop of calls with time limits would always be
    // inside one.
    let is_repeating = progress::repeats(facts, policy).is_some();
    Some(CurrentStep { deadline: current_step.deadline.filter(|_| !is_repeating), ..current_step })
}

fn block_again(Blocker { reason, next_action, on, needs_answer, .. }: Blocker) -> WorkerAct {
    let note = |text: Option<String>| Note::new(text.unwrap_or_default());
    WorkerAct::Block { reason: note(reason), next_action: note(next_action), on, needs_answer }
}

fn release() -> WorkerAct {
    WorkerAct::Release { reason: Note::new("the session ended"), retry_in: None }
}

/// The write for a finished call or turn. An event takes with it the session's tokens that are not yet in the log.
fn record(completed: Completion, facts: &Facts, session: &mut Session) -> WorkerAct {
    let step = |tool, retry| WorkerAct::Step { tool, retry, deadline: None, child: None };
    let phase = facts.state().and_then(State::phase).or(facts.record.left_phase);
    match completed {
        Completion::Failed { tool, fingerprint } => WorkerAct::FailCall { tool, fingerprint },
        Completion::FailedTurn(cause) => step(Tool::new(format!("turn failed: {cause}")), true),
        // While a run plans or verifies, a tool's result confirms nothing.
        Completion::Confirmed { tool, .. } if phase != Some(Phase::Executing) => step(tool, false),
        Completion::Confirmed { tool, call, fingerprint } => {
            let mut detail = json!({ "tool": tool, "call": call, "fingerprint": fingerprint });
            if session.tokens.total > session.logged_tokens {
                detail["tokens"] = (session.tokens.total - session.logged_tokens).into();
                session.logged_tokens = session.tokens.total;
            }
            let (detail, key) = (Some(Detail::of(&detail)), call.map(ProgressKey::new));
            WorkerAct::Progress { kind: Kind::ToolOutcomeConfirmed, detail, key, to: None }
        }
    }
}
