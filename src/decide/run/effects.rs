//! Which effects a run has.

use crate::model::*;

/// Adds those that it does not have yet, as they were read.
pub fn attach(facts: &mut Facts, effects: Vec<Result<Effect, Damage>>) {
    for effect in effects {
        match effect {
            Ok(effect) if facts.effect(effect.key.as_ref()).is_some() => {}
            Ok(effect) => facts.effects.push(effect),
            Err(damage) => facts.damage = Some(Box::new(damage)),
        }
    }
    // Most runs have none, and go on sharing one empty list.
    if !facts.effects.is_empty() {
        facts.effects.sort_by(|a, b| (a.began_at, &a.key).cmp(&(b.began_at, &b.key)));
    }
}

/// Whether the run is of interest to a reader of the fleet.
pub fn is_open(facts: &Facts) -> bool {
    !facts.is_final() || facts.effects.iter().any(Effect::is_unsettled)
}

/// An unnamed effect for whatever the current or last holder did.
pub fn unnamed(facts: &Facts, began_at: Option<Time>) -> Effect {
    let mut owner = facts.recorded_owner();
    // The end of an earlier step's process does not show that the worker has stopped.
    let is_in_step = facts.lease().is_some_and(|lease| lease.step.is_some());
    owner.child.take_if(|child| child.status.has_ended() && !is_in_step);
    Effect {
        key: None,
        status: EffectStatus::Open,
        conflict: false,
        detail: None,
        began_at,
        token: Some(facts.token()),
        owner: Some(owner),
        attempts: Vec::new(),
        late_results: Vec::new(),
        result: None,
        is_dormant: false,
        last_try: Some(facts.record.settled_unnamed_try.map_or(Try::FIRST, Try::next)),
    }
}

/// Gives an UNKNOWN run that nobody explained its unnamed effect.
pub fn explain_unknown(facts: &mut Facts) {
    if facts.state() == Some(State::Unknown) && !facts.effects.iter().any(Effect::is_unsettled) {
        // The row's own event may be the one that gave up on the call, and so came after it.
        let earlier =
            facts.log.newest.iter().chain(&facts.log.previous).find(|mark| mark.seq < facts.seq());
        let before = earlier.and_then(|mark| mark.at.valid());
        let began_at = before.or(facts.row.leased_at.valid()).or(facts.row.created_at.valid());
        facts.effects.retain(|effect| effect.key.is_some());
        let effect = unnamed(facts, began_at);
        facts.effects.push(effect);
    }
}
