//! Enqueues the successor of a run that failed or was cancelled. The run itself stays final.
//!
//! An engine starts its run again instead, under the same id.

use super::edit::{LeaseEnd, RunEdit, unchanged};
use super::{effect, lease};
use crate::decide::engine;
use crate::decide::run::{chain, owner, session};
use crate::model::*;

pub fn retry(
    edit: &mut RunEdit,
    retry_safe: bool,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let facts = edit.before;
    if engine::is_retried(facts) {
        return unchanged(format!("already retried; the run is {}", edit.old_state()));
    }
    if !facts.is_unsuccessful() {
        let state = edit.old_state();
        let message = format!("only a FAILED or CANCELLED run can be retried; this one is {state}");
        return Err(Error::refused(message).hint("`runwatch status RUN` shows what fits"));
    }
    if let Some(engine) = &facts.engine {
        return retry_on_engine(edit, engine, retry_safe, lookups);
    }
    if let Some(successor) = &facts.record.retried_as {
        return unchanged(format!("already retried as {successor}"));
    }
    // Only the agent can continue a conversation. The hook creates that run at the next prompt.
    if let Some((session, part)) = session::conversation_part(facts) {
        let sequel = session::run_id(&session.id, part.saturating_add(1));
        edit.after.record.to_mut().retried_as = Some(sequel.clone());
        let message = format!("the session goes on as {sequel} with its next prompt");
        return edit.done(Action::Retry, message);
    }
    require_repeatable(edit, lookups, retry_safe)?;
    let mut origin = facts.record.retry_of.as_deref().cloned().unwrap_or_else(|| RetryOrigin {
        first: facts.row.id.clone(),
        retry: 0,
        predecessors: Vec::new(),
    });
    origin.retry = origin.retry.saturating_add(1);
    origin.predecessors.push(facts.row.id.clone());
    let named = || chain::retry_id(&origin.first, origin.retry).as_str().parse();
    let id = lookups.unused_number.clone().map_or_else(named, Ok);
    let id = id.map_err(|why| Error::refused(why).hint("enqueue a new run"))?;
    let inherits =
        Inheritance { origin, reason: edit.reason.clone(), answer: facts.record.answer.clone() };
    let new = NewRun {
        queue: facts.row.queue.clone(),
        payload: lookups.existing.clone().flatten(),
        not_before: facts.row.not_before.valid().filter(|due| *due > edit.now).map(TypedTime::from),
        parent: facts.row.parent.clone(),
        actor: edit.actor.clone().unwrap_or_default(),
        inherits: Some(inherits),
    };
    edit.writes.successor = Some((id.clone(), Command::Enqueue(new)));
    edit.evidence =
        Some(Detail::of(&serde_json::json!({ "successor": id, "retry_safe": retry_safe })));
    edit.after.record.to_mut().retried_as = Some(id.clone());
    let skipped = match chain::applied_keys(&lookups.chain_effects).len() {
        0 => String::new(),
        count => format!(", which skips {}", counted(count, "applied effect")),
    };
    edit.done(Action::Retry, format!("retried as {id}{skipped}"))
}

fn retry_on_engine(
    edit: &mut RunEdit,
    engine: &EngineFacts,
    retry_safe: bool,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let facts = edit.before;
    if engine.is_dismissed {
        return Err(Error::refused("the run was only dismissed, and has not ended in its engine")
            .hint("`runwatch resume` takes that back"));
    }
    let Some(action) = &engine.actions.retry else {
        return Err(engine::unsupported(facts, Operation::Retry));
    };
    // A statement is checked by its result, whereas a command for a failed run might do anything to another.
    if facts.state() == Some(State::Cancelled) && action.sql.is_none() {
        return Err(Error::new(Code::NotAdopted, "its engine's command retries only a FAILED run")
            .hint("start the work again with the engine's own tools"));
    }
    require_repeatable(edit, lookups, retry_safe)?;
    // The run keeps its id, so an effect that was vouched for would otherwise hold up the new attempt.
    edit.after.effects.to_mut().retain(|effect| effect.status != EffectStatus::Open);
    edit.evidence = Some(Detail::of(&serde_json::json!({ "retry_safe": retry_safe })));
    edit.leave(State::Queued, LeaseEnd::Revoked)?;
    edit.done(Action::Retry, lease::outcome(edit, "retried under the same id"))
}

/// How an engine's run was ended in mid-call without runwatch, which therefore has no effect on record for that call.
pub fn cut_off_in_engine(facts: &Facts) -> Option<&'static str> {
    // The ledger dates the run's state only if runwatch set it.
    let ended_outside = facts.engine.is_some() && facts.changes.state_at.is_none();
    match facts.state().filter(|_| ended_outside)? {
        State::Cancelled => Some(
            "the run was cancelled through its engine, perhaps in mid-call, so it may have acted without recording it",
        ),
        State::Failed if facts.reported.as_ref().is_some_and(|it| it.is_owner_gone) => Some(
            "the run failed because its worker died, so it may have acted without recording it",
        ),
        _ => None,
    }
}

/// Refuses a retry that could make an effect happen twice. `retry_safe` is the operator's flag.
fn require_repeatable(edit: &RunEdit, lookups: &CommandLookups, retry_safe: bool) -> Result<()> {
    let facts = edit.before;
    // Not even --retry-safe allows a retry while an effect with a key is unsettled.
    let records = &lookups.chain_effects;
    let is_own_unnamed = |it: &ChainEffect| it.run == facts.row.id && it.effect.key.is_none();
    effect::require_settled(records.iter().filter(|it| !is_own_unnamed(it)))?;
    if retry_safe || edit.policy.retry_safe {
        return Ok(());
    }
    let is_applied = |it: &&Effect| it.key.is_none() && it.status == EffectStatus::Applied;
    let unnamed = records.iter().map(|it| &it.effect).find(is_applied).or(facts.effect(None));
    // An engine skips a step that was recorded for it.
    let unnamed = unnamed.filter(|effect| effect.recorded_step.is_none());
    let mut hint = "if that is harmless to repeat, add --retry-safe".to_owned();
    let message = match unnamed.map(|effect| effect.status) {
        Some(EffectStatus::Open) => {
            hint += "; else find out, and record it with `runwatch reconcile RUN --outcome`";
            "the run was cut off in mid-call, and may have acted without recording it"
        }
        Some(EffectStatus::Applied) => {
            if engine::steps::can_record(facts) {
                hint += "; else record it, with `runwatch reconcile RUN --outcome applied --step NAME --result JSON`";
            }
            "the run applied an effect with no key, which a retry cannot know to skip"
        }
        _ if was_cancelled_at_work_in_sql(facts, lookups) => {
            "plain SQL cancelled the run at work, so it may have acted without recording it"
        }
        Some(EffectStatus::NotApplied) | None => match cut_off_in_engine(facts) {
            Some(how) => how,
            None => return Ok(()),
        },
    };
    Err(Error::refused(message).hint(hint))
}

/// A cancel through runwatch would have recorded an unnamed effect.
fn was_cancelled_at_work_in_sql(facts: &Facts, lookups: &CommandLookups) -> bool {
    let was_at_work = |state: State| state.is_working() && state != State::Planning;
    facts.state() == Some(State::Cancelled)
        && lookups.last_change.as_ref().is_some_and(|change| {
            change.action.is_plain_sql() && change.before.is_some_and(was_at_work)
        })
}

/// Moves a retry's fence, and notes in its history, that an effect of an earlier run has changed.
pub fn note_earlier_effect(edit: &mut RunEdit, change: &EffectChange) -> Result<CommandReply> {
    let (facts, ChainEffect { run, effect }) = (edit.before, &change.record);
    let earlier = chain::earlier_runs(facts);
    if !earlier.contains(run) {
        return unchanged("no retry of that run");
    }
    let status = if effect.conflict { "in conflict" } else { effect.status.into() };
    let message = format!("{} of run {run} is {status}", effect.name());
    edit.actor = change.actor.clone();
    edit.reason = Some(Note::new(&message));
    // The retry was allowed because nothing had happened, and no worker can skip an unnamed effect.
    let is_overturned = change.was_not_applied && effect.status != EffectStatus::NotApplied;
    let has_begun = facts.is_leased() && owner::may_have_acted(facts);
    let is_waiting = !has_begun && !facts.is_final() && facts.effects.is_empty();
    if effect.key.is_none() && is_overturned && is_waiting && !edit.policy.retry_safe {
        edit.put_effect(Effect { token: Some(facts.token()), is_dormant: false, ..effect.clone() });
        if effect.status == EffectStatus::Applied {
            let detail = serde_json::json!({ "key": null, "outcome": Outcome::Applied });
            edit.log(Kind::EffectReconciled, Some(Detail::of(&detail)))?;
        }
        lease::pause(edit, false)?;
    }
    edit.revise();
    // Only a damaged record leads back, and following it would never end.
    let leads_on = |id: &RunId| *id != facts.row.id && !earlier.contains(id);
    if facts.record.retried_as.as_ref().is_some_and(leads_on) {
        edit.notify_successor(|_| change.clone());
    }
    edit.done(Action::EarlierEffect, message)
}
