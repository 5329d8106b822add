//! What a hook event means for a run.

use serde_json::json;

use crate::decide::run::fingerprint::of_call;
use crate::decide::run::progress;
use crate::model::*;

const FIRST_PROMPT: Span = Span::hours(6);
/// Tools whose whole work is to ask a person.
const ASKING_TOOLS: [&str; 2] = ["AskUserQuestion", "ExitPlanMode"];
const ASKING_NOTICES: [&str; 3] = ["permission_prompt", "idle_prompt", "elicitation_dialog"];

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
        None if event.kind == HookKind::SessionEnd => Course::Ignore,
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
    Command::Claim(Claim { worker, incarnation: None, promise, first_phase, retry_safe: false })
}

fn was_revoked(facts: &Facts) -> bool {
    facts.ended_lease().is_some_and(|ended| ended.revoked)
}

/// Whether the session itself brought the run to its end.
pub fn has_ended(facts: &Facts) -> bool {
    matches!(facts.state(), Some(State::Succeeded | State::Failed)) && !was_revoked(facts)
}

/// Whether a run is made for `event`. After an earlier run of the session, only new work makes one.
pub fn starts_run(event: &HookEvent, is_sequel: bool) -> bool {
    let is_new_work = is_fresh_start(event) || event.kind == HookKind::PreToolUse;
    event.kind != HookKind::SessionEnd && (is_new_work || !is_sequel)
}

/// Whether the hook blocked the run.
pub fn waits_for_person(facts: &Facts) -> bool {
    matches!(wait(facts), Some(Wait::Question(_) | Wait::Prompt))
}

fn wait(facts: &Facts) -> Option<Wait> {
    progress::blocker(facts).and_then(Wait::read)
}

/// Whether a person asked for more. Only that takes back a run that was revoked.
pub fn is_fresh_start(event: &HookEvent) -> bool {
    match (event.kind, event.cause.as_deref()) {
        (HookKind::SessionStart, cause) => cause != Some("compact"),
        (HookKind::UserPromptSubmit, cause) => matches!(cause, None | Some("user" | "sdk")),
        _ => false,
    }
}

/// The writes for `event` under a lease that holds. `owns_lease` is false under a wrapper's.
pub fn acts(
    event: &HookEvent,
    fingerprint: &str,
    facts: &Facts,
    owns_lease: bool,
    is_named: bool,
) -> Vec<WorkerAct> {
    let tool = event.tool.as_deref().unwrap_or("a tool");
    let is_blocked = facts.state() == Some(State::Blocked);
    let current = facts.row.current_tool.as_ref().map(Tool::as_str);
    let asking = Wait::Question(tool.to_owned());
    let acts = match event.kind {
        HookKind::PreToolUse if ASKING_TOOLS.contains(&tool) => {
            vec![step(tool, false), block(asking.clone())]
        }
        // A new step would put the count of failures back to zero.
        HookKind::PreToolUse if current == Some(tool) && facts.row.retry_count > Some(0) => vec![],
        HookKind::PreToolUse => vec![step(tool, false)],
        HookKind::PostToolUse | HookKind::PostToolUseFailure => {
            vec![result(event, fingerprint, tool, facts)]
        }
        HookKind::PermissionRequest => vec![block(asking.clone())],
        HookKind::Notification => {
            let asks = event.cause.as_deref().is_some_and(|cause| ASKING_NOTICES.contains(&cause));
            return (asks && !is_blocked).then(|| block(Wait::Prompt)).into_iter().collect();
        }
        HookKind::Stop => vec![step("turn ended", false)],
        HookKind::StopFailure => {
            let cause = event.cause.as_deref().unwrap_or("unknown");
            vec![step(Tool::failed_turn(cause).as_str(), true)]
        }
        HookKind::SessionStart if is_blocked || !is_fresh_start(event) => return vec![],
        // No notice says that a new session waits for its first prompt. The next step ends this deadline.
        HookKind::SessionStart => {
            let (tool, deadline) =
                (Tool::new("session started"), owns_lease.then_some(FIRST_PROMPT));
            vec![WorkerAct::Step { tool, retry: false, deadline, child: None }]
        }
        HookKind::UserPromptSubmit => vec![step("turn started", false)],
        HookKind::SessionEnd if owns_lease => vec![ending(event, facts, is_named)],
        HookKind::SessionEnd => vec![],
    };
    if !is_blocked {
        return acts;
    }
    let is_result = matches!(event.kind, HookKind::PostToolUse | HookKind::PostToolUseFailure);
    let wait = wait(facts);
    let still_waits = match &wait {
        // The result of a call made side by side answers no question about another.
        Some(question @ Wait::Question(_)) => is_result && *question != asking,
        Some(Wait::Prompt) => false,
        _ if event.kind == HookKind::PostToolUse => true,
        _ if event.kind == HookKind::SessionEnd && owns_lease => return vec![release()],
        _ => return vec![],
    };
    let again = wait.filter(|_| still_waits).map(block);
    [WorkerAct::Unblock].into_iter().chain(acts).chain(again).collect()
}

fn step(tool: &str, retry: bool) -> WorkerAct {
    WorkerAct::Step { tool: Tool::new(tool), retry, deadline: None, child: None }
}

fn block(wait: Wait) -> WorkerAct {
    let (reason, next_action) = wait.texts();
    WorkerAct::Block { reason, next_action, on: None }
}

fn release() -> WorkerAct {
    WorkerAct::Release { reason: Note::new("the session ended"), retry_in: None }
}

fn result(event: &HookEvent, fingerprint: &str, tool: &str, facts: &Facts) -> WorkerAct {
    if event.kind == HookKind::PostToolUseFailure {
        return WorkerAct::FailCall { tool: Tool::new(tool), fingerprint: fingerprint.to_owned() };
    }
    // While a run plans or verifies, a tool's result confirms nothing.
    if facts.state().and_then(State::phase).or(facts.record.left_phase) != Some(Phase::Executing) {
        return step(tool, false);
    }
    let detail =
        Detail::of(&json!({ "tool": tool, "call": event.call, "fingerprint": fingerprint }));
    let key = event.call.as_ref().map(ProgressKey::new);
    WorkerAct::Progress { kind: Kind::ToolOutcomeConfirmed, detail: Some(detail), key, to: None }
}

/// Of the call whose end `event` tells of; empty for any other event.
pub fn fingerprint(event: &HookEvent, now: Time, policy: &Policy) -> String {
    let is_result = matches!(event.kind, HookKind::PostToolUse | HookKind::PostToolUseFailure);
    let tool = event.tool.as_deref().unwrap_or_default();
    if is_result { of_call(tool, &event.content, now, policy) } else { String::new() }
}

fn ending(event: &HookEvent, facts: &Facts, is_named: bool) -> WorkerAct {
    // After /clear or /resume, the same process goes on with the named run in another session.
    let goes_on = is_named && matches!(event.cause.as_deref(), Some("clear" | "resume"));
    if goes_on || facts.open_effects().next().is_some() {
        return release();
    }
    let last = facts.row.current_tool.as_ref();
    let failed = last.is_some_and(Tool::is_failed_turn);
    WorkerAct::Finish {
        ending: if failed { Ending::Failed } else { Ending::Succeeded },
        detail: Some(Detail::of(&json!({ "session_end": event.cause, "last_step": last }))),
    }
}

#[cfg(test)]
mod tests;
