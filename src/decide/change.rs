//! The single entry point for every change to a run.
//!
//! The fence is checked first, so a stale actor learns that it is stale before it learns of any
//! other rule. A stale write is audited; any other refusal writes nothing.

mod draft;
mod effect;
mod enqueue;
mod lease;
pub mod operator;
mod reconcile;
pub mod restore;
mod retry;
pub mod row;
mod step;
pub mod watchdog;
pub mod worker;

use self::draft::Draft;
use super::engine;
use crate::decide::run::owner::held_by;
use crate::decide::run::progress;
use crate::decide::run::verdict::judge;
use crate::model::*;

pub fn decide(
    facts: &Facts,
    lookups: &Lookups,
    command: &Command,
    now: Time,
    policy: &Policy,
) -> Decision {
    let refuse = |error| Draft::new(facts, now, policy).into_decision(Err(error));
    let mut draft = Draft::new(facts, now, policy);
    if let Err(error) = enqueue::refuse_if_pruned(facts, command) {
        return refuse(error);
    }
    if let Err(error) = engine::admit(facts, command, now) {
        return refuse(error);
    }
    let fence = match (command, writable(facts)) {
        (_, Ok(fence)) => fence,
        // An enqueue writes nothing to a run that exists, so it needs no fence.
        (Command::Enqueue(_), Err(_)) => Fence::default(),
        (_, Err(error)) => return refuse(error),
    };
    let is_stale = |seen: Fence| {
        seen != fence && !(stops_work(command) && has_only_looped(facts, seen, fence, now, policy))
    };
    let answer = match command {
        Command::Enqueue(new) => enqueue::enqueue(&mut draft, new, lookups),
        Command::Ack(ack) => watchdog::ack(&mut draft, ack),
        Command::Restore { actor, token_gap } => restore::fence_out(&mut draft, actor, *token_gap),
        Command::EarlierEffect(change) => retry::note_earlier_effect(&mut draft, change),
        Command::Claim(claim) => worker::claim(&mut draft, claim, lookups),
        Command::Worker { token, act } if *token != fence.token => {
            return stale_worker(draft, *token, act);
        }
        Command::Worker { act, .. } => worker::act(&mut draft, act, lookups),
        Command::Operator(operator, act) => {
            draft.actor = Some(operator.actor.clone());
            draft.reason = Some(operator.reason.clone());
            if let Some(expected) = operator.expect.filter(|seen| is_stale(*seen)) {
                let evidence = serde_json::json!({ "write": operator::name(act), "expected": expected, "fence": fence });
                draft.evidence = Some(Detail::of(&evidence));
                draft.audit(Action::Refused);
                return draft.into_decision(Err(moved(expected, fence)));
            }
            operator::act(&mut draft, act, operator, lookups)
        }
        Command::Watchdog { saw, .. } if is_stale(*saw) => Err(moved(*saw, fence)),
        Command::Watchdog { actor, act, .. } => {
            draft.actor = Some(actor.clone());
            watchdog::act(&mut draft, act, lookups)
        }
    };
    match answer {
        Ok(answer) => draft.into_decision(Ok(answer)),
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

/// The run's fence. Refuses a run that has none, or whose damaged record a write would replace.
fn writable(facts: &Facts) -> Result<Fence> {
    if let Some(damage) = &facts.damage {
        return Err(Error::new(Code::Damaged, damage.to_string()).hint("run `runwatch doctor`"));
    }
    facts.fence().ok_or_else(|| {
        Error::refused("the run's lease_token or progress_seq is not a whole number, so no write to it can be fenced")
            .hint("correct the row in agent_runs")
    })
}

fn moved(expected: Fence, fence: Fence) -> Error {
    Error::new(
        Code::Fenced,
        format!("the run has moved: its fence is {fence}, not {expected}; nothing was changed"),
    )
    .hint("look again with `runwatch status`, and decide on what it shows")
}

fn stale_worker(mut draft: Draft, token: Token, act: &WorkerAct) -> Decision {
    let facts = draft.before;
    let ended = facts.record.ended.as_ref().filter(|ended| ended.token == token);
    let sender = ended.and_then(|ended| ended.owner.worker.clone());
    draft.actor = sender.as_ref().map(|worker| Actor::new(worker.as_str()));
    let mut evidence = serde_json::json!({ "write": worker::name(act), "token": token });
    let mut action = Action::Refused;
    match act {
        WorkerAct::EndEffect(said @ EffectEnd { key, outcome, .. }) => {
            evidence["key"] = key.as_str().into();
            evidence["outcome"] = outcome.to_string().into();
            effect::keep_late_result(&mut draft, token, said);
            action = Action::LateResult;
        }
        WorkerAct::BeginEffect { key, .. } => evidence["key"] = key.as_str().into(),
        WorkerAct::Progress { kind, .. } => evidence["kind"] = kind.to_string().into(),
        _ => {}
    }
    draft.evidence = Some(match act {
        WorkerAct::Progress { detail, .. } => {
            Detail::with_member(&evidence, "detail", detail.as_ref())
        }
        _ => Detail::of(&evidence),
    });
    draft.audit(action);
    if let Some(audit) = &mut draft.writes.audit {
        audit.worker = sender;
    }
    let held = held_by(facts);
    let (state, own) = (draft.was(), facts.token());
    let message = format!("token {token} is stale: the run is {state} at token {own}{held}");
    draft.into_decision(Err(Error::new(Code::Fenced, message).hint("stop working on this run")))
}

#[cfg(test)]
mod tests;
