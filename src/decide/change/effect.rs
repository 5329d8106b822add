//! A worker's writes about a side effect: its start, its outcome, and an outcome that arrives late.

use super::edit::{RunEdit, unchanged};
use crate::decide::run::chain;
use crate::model::*;

pub fn begin(
    edit: &mut RunEdit,
    key: &EffectKey,
    detail: Option<Detail>,
    child: Option<Process>,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let facts = edit.before;
    let earlier = facts.effect(Some(key));
    let shared = chain::deciding(&lookups.chain_effects, key);
    require_settled(shared.into_iter().filter(|it| it.run != facts.row.id))?;
    let deciding = shared.map(|it| &it.effect).or(earlier);
    match deciding.map(|effect| (effect.conflict, effect.status)) {
        Some((true, _)) => {
            let message = format!(
                "effect {key} is in conflict: a late result contradicts how it was settled"
            );
            return Err(Error::refused(message)
                .hint("do not act; a person settles it with `runwatch reconcile --amend`"));
        }
        Some((false, EffectStatus::Open)) => {
            let message = format!("effect {key} was already begun, and its outcome is unknown");
            return Err(Error::refused(message)
                .hint("do not act again; end it, or release the run so that it is reconciled"));
        }
        Some((false, EffectStatus::Applied)) => {
            let message = format!("skip: effect {key} is already applied");
            let result = deciding.and_then(|effect| effect.result.clone());
            return Ok(CommandReply { skip: Some(true), result, ..unchanged(message)? });
        }
        Some((false, EffectStatus::NotApplied)) | None => {}
    }
    let last_try = earlier.map(|effect| effect.last_try.unwrap_or(Try::FIRST));
    let begun = Some(last_try.map_or(Try::FIRST, Try::next));
    let mut owner = facts.recorded_owner();
    // A process that has already ended cannot be the one that makes this call.
    owner.child = child.or(owner.child.filter(|earlier| !earlier.status.has_ended()));
    edit.evidence =
        Some(Detail::of(&EffectEvidence { key, outcome: None, detail: detail.as_ref() }));
    edit.put_effect(Effect {
        key: Some(key.clone()),
        last_try: begun,
        detail,
        began_at: Some(edit.now),
        token: Some(facts.token()),
        owner: Some(owner),
        attempts: earlier.map(|effect| effect.attempts.clone()).unwrap_or_default(),
        late_results: earlier.map(|effect| effect.late_results.clone()).unwrap_or_default(),
        ..Effect::default()
    });
    let answer = edit.done(Action::EffectBegin, format!("go ahead: effect {key} is begun"))?;
    Ok(CommandReply { skip: Some(false), begun, ..answer })
}

/// Refuses to go on while one of `records` is open or in conflict.
pub fn require_settled<'a>(mut records: impl Iterator<Item = &'a ChainEffect>) -> Result<()> {
    let Some(ChainEffect { run, effect }) = records.find(|it| it.effect.is_unsettled()) else {
        return Ok(());
    };
    let reconcile = CommandLine::new("reconcile").argument(run.as_str());
    Err(Error::refused(format!("the outcome of {} of run {run} is unknown", effect.name()))
        .hint(format!("settle it with `{reconcile}` first")))
}

/// The JSON detail stored in the audit log and progress log when a worker reports a side effect: key, outcome, detail.
#[derive(serde::Serialize)]
struct EffectEvidence<'a> {
    key: &'a EffectKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a Detail>,
}

/// Whether a `not-applied` is about an earlier try, and so says nothing of the current one.
fn is_about_earlier_try(effect: &Effect, report: &EffectEnd) -> bool {
    report.outcome == Outcome::NotApplied
        && report.of_try.zip(effect.last_try).is_some_and(|(named, last)| named != last)
}

pub fn end(
    edit: &mut RunEdit,
    report: &EffectEnd,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let EffectEnd { key, outcome, detail, result, .. } = report;
    let (outcome, result) = (*outcome, result.clone());
    let facts = edit.before;
    let shared = chain::deciding(&lookups.chain_effects, key).map(|it| &it.effect);
    let skipped = shared.filter(|effect| effect.status == EffectStatus::Applied);
    let Some(effect) = facts.effect(Some(key)).or(skipped) else {
        return Err(Error::refused(format!("effect {key} was never begun"))
            .hint("call `runwatch worker effect begin` before acting"));
    };
    let tries = report.of_try.zip(effect.last_try);
    if let Some((Try(named), Try(last))) = tries.filter(|(named, last)| named > last) {
        return Err(Error::refused(format!("effect {key} has no try {named}; its last is {last}"))
            .hint("give --try what `effect begin` answered"));
    }
    let status = effect.status;
    if is_about_earlier_try(effect, report) {
        return unchanged(format!("that was an earlier try of effect {key}, which is {status}"));
    }
    if status == outcome.into() {
        return unchanged(format!("effect {key} is already {outcome}"));
    }
    if let Some(Try(last)) = effect.last_try.filter(|last| last.is_repeat())
        && outcome == Outcome::NotApplied
        && report.of_try.is_none()
    {
        let message = format!(
            "effect {key} is on try {last}, and this report may be a delayed one about an earlier try"
        );
        return Err(Error::refused(message).hint("add --try with what `effect begin` answered"));
    }
    // The worker may have taken a slow call for a failed one. Refusing its report that the call
    // succeeded would let the effect be begun again.
    let is_own_success = outcome == Outcome::Applied && effect.token == Some(facts.token());
    if !facts.is_in_flight(effect) && !is_own_success {
        let message =
            format!("effect {key} is {status}, and this lease has no call of it in flight");
        return Err(Error::refused(message)
            .hint("a person settles or corrects it with `runwatch reconcile`"));
    }
    let evidence =
        Detail::of(&EffectEvidence { key, outcome: Some(outcome), detail: detail.as_ref() });
    if outcome == Outcome::Applied && facts.state() != Some(State::Blocked) {
        edit.end_step();
        edit.log(Kind::DeliveryConfirmed, Some(evidence.clone()))?;
    }
    edit.evidence = Some(evidence);
    edit.put_effect(Effect { status: outcome.into(), result, ..effect.clone() });
    edit.done(Action::EffectEnd, format!("effect {key} is {outcome}"))
}

/// Records an outcome that a worker reports under a stale token. It settles nothing, but marks a
/// conflict if it contradicts how the effect was settled.
pub fn keep_late_result(edit: &mut RunEdit, token: Token, report: &EffectEnd) {
    let EffectEnd { key, outcome, detail, result, .. } = report.clone();
    let is_news = |it: &&Effect| it.token != Some(token) || !is_about_earlier_try(it, report);
    let Some(mut effect) = edit.before.effect(Some(&key)).filter(is_news).cloned() else { return };
    // A repeated report must not reopen a conflict that a person has settled.
    if effect.late_results.iter().any(|late| (late.token, late.outcome) == (token, outcome)) {
        return;
    }
    effect.conflict |= if effect.token == Some(token) {
        !effect.is_open() && effect.status != outcome.into()
    } else {
        // It was begun again since, which only a `not-applied` allows.
        outcome == Outcome::Applied
    };
    effect.result = effect.result.or(result);
    push_note(&mut effect.late_results, LateResult { at: edit.now, token, outcome, detail });
    edit.put_effect(effect);
}

/// Appends `note`, and keeps only the newest `EFFECT_NOTES`.
pub fn push_note<T>(notes: &mut Vec<T>, note: T) {
    notes.push(note);
    if notes.len() > EFFECT_NOTES {
        notes.remove(0);
    }
}

#[cfg(test)]
mod tests;
