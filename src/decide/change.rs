//! The single entry point for every change to a run.
//!
//! The fence is checked first, so a stale actor learns that it is stale before it learns of any
//! other rule. A stale write is audited; any other refusal writes nothing.

mod edit;
mod effect;
mod enqueue;
mod lease;
pub mod operator;
pub mod reconcile;
mod record_step;
pub mod restore;
mod retry;
pub mod row;
mod step;
pub mod watchdog;
pub mod worker;

use self::edit::RunEdit;
use super::engine;
use crate::decide::run::owner::held_by;
use crate::decide::run::progress;
use crate::decide::run::verdict::judge;
use crate::model::*;

pub fn decide(
    facts: &Facts,
    lookups: &CommandLookups,
    command: &Command,
    now: Time,
    policy: &Policy,
) -> Decision {
    let refuse = |error| RunEdit::new(facts, now, policy).into_decision(Err(error));
    let mut edit = RunEdit::new(facts, now, policy);
    let fence = match admit(facts, command, now) {
        Ok(fence) => fence,
        Err(error) => return refuse(error),
    };
    let is_stale = |seen: Fence| {
        seen != fence && !(stops_work(command) && has_only_looped(facts, seen, fence, now, policy))
    };
    let answer = match command {
        Command::Enqueue(new) => enqueue::enqueue(&mut edit, new, lookups),
        Command::Ack(ack) => watchdog::ack(&mut edit, ack),
        Command::Restore { actor, token_gap } => restore::fence_out(&mut edit, actor, *token_gap),
        Command::EarlierEffect(change) => retry::note_earlier_effect(&mut edit, change),
        Command::Claim(claim) => worker::claim(&mut edit, claim, lookups),
        Command::Worker { token, act } if *token != fence.token => {
            return stale_worker(edit, *token, act);
        }
        Command::Worker { act, .. } => worker::act(&mut edit, act, lookups),
        Command::Operator(operator, act) => {
            edit.actor = Some(operator.actor.clone());
            edit.reason = Some(operator.reason.clone());
            if let Some(expected) = operator.expect.filter(|seen| is_stale(*seen)) {
                let write: &str = act.into();
                let evidence =
                    serde_json::json!({ "write": write, "expected": expected, "fence": fence });
                edit.evidence = Some(Detail::of(&evidence));
                edit.audit(Action::Refused);
                return edit.into_decision(Err(moved(expected, fence)));
            }
            operator::act(&mut edit, act, operator, lookups)
        }
        Command::Watchdog { saw, .. } if is_stale(*saw) => Err(moved(*saw, fence)),
        Command::Watchdog { actor, act, .. } => {
            edit.actor = Some(actor.clone());
            watchdog::act(&mut edit, act, lookups)
        }
    };
    match answer {
        Ok(answer) => edit.into_decision(Ok(answer)),
        Err(error) => refuse(error),
    }
}

fn stops_work(command: &Command) -> bool {
    matches!(
        command,
        Command::Operator(
            _,
            OperatorAct::Pause { .. } | OperatorAct::Cancel | OperatorAct::Revoke { .. }
        ) | Command::Watchdog { act: WatchdogAct::Park(_), .. }
    )
}

/// Whether the run has only repeated itself since the fence `seen`. Such a view still counts as
/// current, or a fast loop could never be stopped.
fn has_only_looped(facts: &Facts, seen: Fence, fence: Fence, now: Time, policy: &Policy) -> bool {
    seen.token == fence.token
        && [0, seen.revision].contains(&fence.revision)
        && progress::new_seq(facts, policy) < seen.seq
        && seen.seq < fence.seq
        && judge(facts, now, policy).verdict == Verdict::Looping
}

/// The run's fence, if the run can take `command` at all. It cannot if it has no fence, or if a write
/// would replace its damaged record.
fn admit(facts: &Facts, command: &Command, now: Time) -> Result<Fence> {
    enqueue::refuse_if_pruned(facts, command)?;
    engine::admit(facts, command, now)?;
    // An enqueue writes nothing to a run that exists, so it needs no fence.
    if matches!(command, Command::Enqueue(_)) {
        return Ok(Fence::default());
    }
    if let Some(damage) = &facts.damage {
        return Err(Error::new(Code::Damaged, damage.to_string()).hint("run `runwatch doctor`"));
    }
    facts.fence().ok_or_else(|| {
        Error::refused("the run's lease_token or progress_seq is not a whole number, so no write to it can be fenced")
            .hint("correct the row in agent_runs")
    })
}

fn moved(expected: Fence, fence: Fence) -> Error {
    let message =
        format!("the run has moved: its fence is {fence}, not {expected}; nothing was changed");
    Error::new(Code::Fenced, message)
        .hint("look again with `runwatch status`, and decide on what it shows")
}

fn stale_worker(mut edit: RunEdit, token: Token, act: &WorkerAct) -> Decision {
    let facts = edit.before;
    let ended = facts.record.ended.as_ref().filter(|ended| ended.token == token);
    let sender = ended.and_then(|ended| ended.owner.worker.clone());
    edit.actor = sender.as_ref().map(|worker| Actor::new(worker.as_str()));
    let mut evidence = serde_json::json!({ "write": worker::name(act), "token": token });
    let mut action = Action::Refused;
    match act {
        WorkerAct::EndEffect(report @ EffectEnd { key, outcome, .. }) => {
            evidence["key"] = key.as_str().into();
            evidence["outcome"] = outcome.to_string().into();
            effect::keep_late_result(&mut edit, token, report);
            action = Action::LateResult;
        }
        WorkerAct::BeginEffect { key, .. } => evidence["key"] = key.as_str().into(),
        WorkerAct::Progress { kind, .. } => evidence["kind"] = kind.to_string().into(),
        _ => {}
    }
    edit.evidence = Some(match act {
        WorkerAct::Progress { detail, .. } => {
            Detail::with_member(&evidence, "detail", detail.as_ref())
        }
        _ => Detail::of(&evidence),
    });
    edit.audit(action);
    if let Some(audit) = &mut edit.writes.audit {
        audit.worker = sender;
    }
    let held = held_by(facts);
    let (state, own) = (edit.old_state(), facts.token());
    let message = format!("token {token} is stale: the run is {state} at token {own}{held}");
    edit.into_decision(Err(Error::new(Code::Fenced, message).hint(STOP_WORKING)))
}

#[cfg(test)]
mod tests;
