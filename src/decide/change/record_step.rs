//! Records a step that happened in a run's engine, so that the run goes on without repeating it.

use super::edit::{LeaseEnd, RunEdit, unchanged};
use super::effect::push_note;
use super::{lease, retry};
use crate::decide::engine::steps;
use crate::decide::run::effects;
use crate::model::*;

pub fn record(edit: &mut RunEdit, given: &AppliedStep) -> Result<CommandReply> {
    let facts = edit.before;
    if !steps::can_record(facts) {
        return Err(Error::refused("this source has no way to make a worker skip a step")
            .hint("leave out --step and --result; `runwatch reconcile RUN` shows what fits. A mapping offers it with actions.record_step"));
    }
    let is_same = |step: &RecordedStep| {
        (&step.name, &step.result) == (&given.name, &given.result)
            && given.number.is_none_or(|it| step.number == Some(it))
    };
    // A run that has ended since needs a new look, so repeating the command must not pass for success.
    if !facts.is_unsuccessful() && steps::recorded(facts).is_some_and(is_same) {
        return unchanged(format!(
            "step {} is already recorded, and the run is {}",
            given.name,
            edit.old_state()
        ));
    }
    let mut effect = effect_of_step(edit, given)?;
    let number = steps::number_for(facts, given)?;
    let AppliedStep { name, result, evidence, .. } = given.clone();
    let noted = serde_json::json!({ "key": null, "outcome": Conclusion::Applied, "evidence": evidence, "step": name, "step_number": number });
    edit.evidence = Some(Detail::with_member(&noted, "result", Some(&result)));
    let message = format!("step {name} recorded as done, so a worker will skip it");
    let (at, actor) = (edit.now, edit.actor.clone().unwrap_or_default());
    let attempt =
        ReconcileAttempt { at, actor, outcome: Conclusion::Applied, evidence, token: effect.token };
    push_note(&mut effect.attempts, attempt);
    let seq = facts.head().next().unwrap_or_default();
    let recorded_step = Some(Box::new(RecordedStep { name, number, result, seq }));
    edit.put_effect(Effect {
        status: EffectStatus::Applied,
        is_dormant: false,
        recorded_step,
        ..effect
    });
    if given.pauses {
        lease::pause(edit, false)?;
    } else {
        edit.leave(State::Queued, LeaseEnd::Revoked)?;
    }
    edit.done(
        if given.amend { Action::Amend } else { Action::Reconcile },
        lease::outcome(edit, &message),
    )
}

/// The unnamed effect that the step stands for. A run that ended by itself has none on record.
fn effect_of_step(edit: &RunEdit, given: &AppliedStep) -> Result<Effect> {
    let (facts, amend) = (edit.before, given.amend);
    let refuse = |message: String, hint: &str| Err(Error::refused(message).hint(hint));
    let state = edit.old_state();
    if facts.is_leased() {
        return refuse(
            format!("the run is {state}, and a worker may still record the step"),
            "take it with `runwatch lease revoke` first",
        );
    }
    let is_stopped = matches!(
        facts.state(),
        Some(State::Unknown | State::Paused | State::Failed | State::Cancelled)
    );
    // The worker may have skipped the recorded step and begun the next, which a requeue would run again.
    if let Some(how) = retry::cut_off_in_engine(facts).filter(|_| amend) {
        let hint = "check the step after the recorded one; if that may run again, use `runwatch retry --retry-safe`";
        return refuse(how.to_owned(), hint);
    }
    let replaceable = steps::replaceable(facts);
    match (facts.effect(None), steps::recorded(facts)) {
        (_, Some(step))
            if amend && facts.state() == Some(State::Succeeded) && step.name == given.name =>
        {
            refuse(
                format!(
                    "the run has succeeded with the result that was recorded for {}",
                    step.name
                ),
                "after a success, --amend corrects only a wrong name",
            )
        }
        (Some(effect), Some(_)) if amend && replaceable.is_some() => Ok(effect.clone()),
        (_, Some(step)) if amend => refuse(
            format!(
                "the run has gone on since {} was recorded, so that cannot be changed",
                step.name
            ),
            "to record a later step, leave out --amend",
        ),
        // A second step behind a wrong one would leave the wrong one in place.
        (_, Some(step))
            if replaceable.is_some()
                && facts.head() <= step.seq
                && facts.state() != Some(State::Paused) =>
        {
            refuse(
                format!(
                    "{} was recorded as its last step, and the run has not got past it",
                    step.name
                ),
                "to replace that record, add --amend",
            )
        }
        (Some(effect), _) if effect.is_open() && facts.state() != Some(State::Succeeded) => {
            Ok(effect.clone())
        }
        _ if !is_stopped => refuse(
            format!("the run is {state}, and has no step with an unknown outcome"),
            "`runwatch status RUN` shows what fits",
        ),
        (Some(effect), None) if effect.status != EffectStatus::NotApplied || amend => {
            Ok(effect.clone())
        }
        _ => Ok(effects::unnamed(facts, None)),
    }
}
