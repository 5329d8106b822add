//! Which effects a run has, and whether a worker would repeat one.

use super::session;
use crate::model::*;

/// Adds loaded effects that the run does not have yet. One that could not be read marks it as
/// damaged.
pub fn attach(facts: &mut Facts, effects: Vec<Result<Effect, Damage>>) {
    for effect in effects {
        match effect {
            Ok(effect) if facts.effect(effect.key.as_ref()).is_some() => {}
            Ok(effect) => facts.effects.to_mut().push(effect),
            Err(damage) => facts.damage = Some(Box::new(damage)),
        }
    }
    // Most runs have none, and go on sharing one empty list.
    if !facts.effects.is_empty() {
        facts.effects.to_mut().sort_by(|a, b| (a.began_at, &a.key).cmp(&(b.began_at, &b.key)));
    }
}

/// Whether a read of the fleet includes the run: it is live, or has an unsettled effect.
pub fn is_open(facts: &Facts) -> bool {
    !facts.is_final() || facts.has_unsettled_effect()
}

/// A new, open effect with no key. It stands for whatever the current or last owner did without recording it.
pub fn unnamed(facts: &Facts, began_at: Option<Time>) -> Effect {
    let mut owner = facts.recorded_owner();
    // The end of an earlier step's process does not show that the worker has stopped.
    let is_in_step = facts.lease().is_some_and(|lease| lease.step.is_some());
    owner.child.take_if(|child| child.status.has_ended() && !is_in_step);
    Effect {
        began_at,
        token: Some(facts.token()),
        owner: Some(owner),
        last_try: Some(facts.record.settled_unnamed_try.map_or(Try::FIRST, Try::next)),
        ..Effect::default()
    }
}

/// Gives an unnamed effect to an UNKNOWN run that has no unsettled effect on record.
pub fn explain_unknown(facts: &mut Facts) {
    if facts.state() == Some(State::Unknown) && !facts.has_unsettled_effect() {
        // The row's own event may be the one that gave up on the call, and so came after it.
        let earlier =
            facts.log.newest.iter().chain(&facts.log.previous).find(|it| it.seq < facts.seq());
        let before = earlier.and_then(|header| header.at.valid());
        let began_at = before.or(facts.row.leased_at.valid()).or(facts.row.created_at.valid());
        facts.effects.to_mut().retain(|effect| effect.key.is_some());
        let effect = unnamed(facts, began_at);
        facts.effects.to_mut().push(effect);
    }
}

/// Whether the run was paused after an effect was applied that no worker can know to skip.
pub fn would_repeat(facts: &Facts) -> bool {
    let last_lease = facts.record.ended.as_ref().map(|ended| ended.token);
    let is_unnamed =
        |detail: &Detail| detail.value().get("key").is_some_and(serde_json::Value::is_null);
    // A write loads the settled effect itself. A read has only the log's event about it.
    let is_applied = match facts.effect(None) {
        Some(effect) if effect.recorded_step.is_some() => false,
        Some(effect) => effect.status == EffectStatus::Applied && effect.token >= last_lease,
        None => facts.log.boundary.as_ref().is_some_and(|event| {
            event.kind == Kind::EffectReconciled && event.detail.as_ref().is_some_and(is_unnamed)
        }),
    };
    // A session goes on from where it stopped, and not from the top.
    facts.state() == Some(State::Paused)
        && session::reserved_for(facts).is_none()
        && (is_applied || is_applied_in_ledger(facts))
}

/// Whether the ledger says that an engine's live run applied an effect. An engine's workers skip
/// only a recorded step, and its log has no event about the reconciliation.
pub fn is_applied_in_ledger(facts: &Facts) -> bool {
    facts.engine.is_some()
        && !facts.is_final()
        && facts.effect(None).is_some_and(|effect| {
            effect.status == EffectStatus::Applied && effect.recorded_step.is_none()
        })
}
