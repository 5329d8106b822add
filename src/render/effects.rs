//! The terminal output of `reconcile`: each effect, with what a person needs to look it up in the outside system.

use super::run::{self, boundary};
use super::screen::{Screen, Tone, moment};
use crate::model::*;

/// This is more than a run's status shows, since the operator searches the outside system by the detail.
const DETAIL_CHARACTERS: usize = 2000;

pub fn list(screen: &mut Screen, answer: &EffectsAnswer, most: usize) {
    let count = answer.effects.iter().filter(|effect| effect.needs_settling()).count();
    let to_settle = format!("{} to settle", counted(count, "effect"));
    match (count, answer.read_status.is_complete()) {
        (0, true) => screen.line(Tone::Good, "OK: no effect has an unknown outcome"),
        (_, true) => screen.line(Tone::Bad, &format!("NEEDS RECONCILE: {to_settle}")),
        (_, false) => screen.line(Tone::Incomplete, &format!("INCOMPLETE: at least {to_settle}")),
    }
    screen.caveats(&answer.read_status);
    for report in answer.effects.iter().take(most) {
        description(screen, report, answer.read_status.moment());
        let heading = "Look for it in the outside system, then record what you found";
        screen.advice(heading, report.caution.as_deref(), &report.next);
    }
    screen.left_out(answer.effects.len(), most, "effect");
}

pub fn title(effect: &EffectReport) -> String {
    let run = effect.run_id.labelled(effect.label.as_ref());
    format!("{} of run {run}, in {}", effect_name(effect.key.as_ref()), effect.source)
}

/// Prints an effect for an interactive prompt, so with no commands to paste.
pub fn effect(screen: &mut Screen, effect: &EffectReport, now: Time) {
    description(screen, effect, now);
    screen.field_if("caution", Tone::Warning, effect.caution.as_ref());
}

fn description(screen: &mut Screen, effect: &EffectReport, now: Time) {
    screen.heading(&title(effect));
    if effect.conflict {
        let text = format!("{}, in conflict with a late result", effect.status);
        screen.field("status", Tone::Bad, &text);
    } else if effect.in_flight {
        screen.field("status", Tone::Warning, "open, and in flight under the current lease");
    } else {
        screen.field("status", Tone::Bad, "open: it may or may not have happened");
    }
    let by = prefixed(" by ", effect.worker.as_ref());
    let at = effect.began_at.map_or_else(|| "at an unknown time".to_owned(), |at| moment(at, now));
    if effect.key.is_some() {
        screen.field("began", Tone::Plain, &format!("{at}{by}"));
    } else {
        screen.field("covers", Tone::Plain, &format!("whatever was done{by} after {at}"));
        screen.field("boundary", Tone::Plain, &boundary(effect.boundary.as_ref(), now));
    }
    if let Some(Try(number)) = effect.last_try.filter(|last| last.is_repeat()) {
        let text = format!("{number}; what was found of an earlier try says nothing of this one");
        screen.field("try", Tone::Warning, &text);
    }
    let detail = effect.detail.as_ref().map(|it| excerpt(it.as_json(), DETAIL_CHARACTERS));
    screen.field_if("detail", Tone::Plain, detail);
    screen.field_if("process", Tone::Plain, effect.process.as_ref().map(run::process));
    for attempt in &effect.attempts {
        let evidence = attempt.evidence.as_ref().map(|it| excerpt(it.as_str(), DETAIL_CHARACTERS));
        let (at, evidence) = (moment(attempt.at, now), prefixed(": ", evidence));
        let text = format!("{} by {} at {at}{evidence}", attempt.outcome, attempt.actor);
        screen.field("attempt", Tone::Plain, &text);
    }
    for late in &effect.late_results {
        let detail = prefixed(": ", late.detail.as_ref().map(run::detail));
        let (outcome, at, token) = (late.outcome, moment(late.at, now), late.token);
        let text =
            format!("its worker reported {outcome} at {at}, under stale token {token}{detail}");
        screen.field("late", Tone::Warning, &text);
    }
}
