//! Enqueues the successor of a run that failed or was cancelled. The run itself stays final.

use uuid::{Builder, Uuid};

use super::draft::{Draft, unchanged};
use crate::decide::run::session;
use crate::model::*;

pub fn is_retriable(facts: &Facts) -> bool {
    matches!(facts.state(), Some(State::Failed | State::Cancelled))
}

pub fn retry(draft: &mut Draft, retry_safe: bool, lookups: &Lookups) -> Result<Answer> {
    let facts = draft.before;
    if !is_retriable(facts) {
        return Err(Error::refused(format!(
            "only a FAILED or CANCELLED run can be retried; this one is {}",
            draft.was()
        ))
        .hint("`runwatch status RUN` shows what fits"));
    }
    if let Some(successor) = &facts.record.retried_as {
        return unchanged(format!("already retried as {successor}"));
    }
    // Only its agent can go on with a conversation, and the hook makes that run at the next prompt.
    if let Some((session, part)) = session::conversation_part(facts) {
        let sequel = session::run_id(&session.id, part.saturating_add(1));
        draft.after.record.to_mut().retried_as = Some(sequel.clone());
        let message = format!("the session goes on as {sequel} with its next prompt");
        return draft.done(Action::Retry, message);
    }
    may_repeat(facts, lookups, retry_safe || draft.policy.retry_safe)?;
    let retry = facts.record.retry_of.as_ref().map_or(0, |origin| origin.retry).saturating_add(1);
    let origin = Origin { first: facts.first_run().clone(), retry };
    let id = lookups.unused_number.clone().map_or_else(|| successor_id(&origin), Ok)?;
    let inherits = Inheritance {
        origin,
        reason: draft.reason.clone(),
        answer: facts.record.answer.clone(),
        applied: lookups.applied.clone(),
    };
    let new = NewRun {
        queue: facts.row.queue.clone(),
        payload: lookups.existing.clone().flatten(),
        not_before: facts.row.not_before.valid().filter(|due| *due > draft.now).map(When::from),
        parent: facts.row.parent.clone(),
        actor: draft.actor.clone().unwrap_or_default(),
        inherits: Some(inherits),
    };
    draft.writes.successor = Some((id.clone(), new));
    draft.evidence =
        Some(Detail::of(&serde_json::json!({ "successor": id, "retry_safe": retry_safe })));
    draft.after.record.to_mut().retried_as = Some(id.clone());
    let skipped = match lookups.applied.len() {
        0 => String::new(),
        count => format!(", which skips {}", counted(count, "applied effect")),
    };
    draft.done(Action::Retry, format!("retried as {id}{skipped}"))
}

fn may_repeat(facts: &Facts, lookups: &Lookups, is_retry_safe: bool) -> Result<()> {
    // No word of an operator's makes a payment safe to repeat.
    if let Some(effect) =
        facts.effects.iter().find(|effect| effect.key.is_some() && effect.is_unsettled())
    {
        return Err(Error::refused(format!("the outcome of {} is unknown", effect.name()))
            .hint("settle it with `runwatch reconcile RUN` first"));
    }
    let hint = "if that is harmless to repeat, add --retry-safe";
    match facts.effect(None).map(|effect| effect.status).filter(|_| !is_retry_safe) {
        Some(EffectStatus::Open) => {
            let message =
                "the run was cut off in mid-call, and may have acted without recording it";
            let other = "find out, and record it with `runwatch reconcile RUN --outcome`";
            Err(Error::refused(message).hint(format!("{hint}; else {other}")))
        }
        Some(EffectStatus::Applied) => {
            let message =
                "the run applied an effect with no key, which a retry cannot know to skip";
            Err(Error::refused(message).hint(hint))
        }
        _ if !is_retry_safe && was_cancelled_at_work_in_sql(facts, lookups) => {
            let message =
                "plain SQL cancelled the run at work, so it may have acted without recording it";
            Err(Error::refused(message).hint(hint))
        }
        Some(EffectStatus::NotApplied) | None => Ok(()),
    }
}

/// A cancel through runwatch would have recorded an unnamed effect.
fn was_cancelled_at_work_in_sql(facts: &Facts, lookups: &Lookups) -> bool {
    let was_at_work = |state: State| state.is_working() && state != State::Planning;
    facts.state() == Some(State::Cancelled)
        && lookups.last_change.as_ref().is_some_and(|change| {
            change.action.is_plain_sql() && change.before.is_some_and(was_at_work)
        })
}

/// The same for every try at this retry. A UUID is followed by a UUID, which its column may demand.
fn successor_id(Origin { first, retry }: &Origin) -> Result<RunId> {
    let name = format!("{first}.retry-{retry}");
    if Uuid::try_parse(first.as_str()).is_err() {
        return name.parse().map_err(|why: String| Error::refused(why).hint("enqueue a new run"));
    }
    let bits = u128::from_str_radix(&digest(name)[..32], 16).unwrap_or_default();
    Ok(RunId::new(Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid().to_string()))
}
