//! The terminal output of `reconcile`: each effect, with what a person needs to look it up in the outside system.

use super::run::{self, boundary};
use super::screen::{Screen, Tone, moment};
use super::{value, work};
use crate::model::*;

/// This is more than a run's status shows, since the operator searches the outside system by the detail.
const DETAIL_CHARACTERS: usize = 2000;
/// How much is shown of the arguments and the result of a call that has ended.
const RESULT_CHARACTERS: usize = 500;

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
        screen.advice(run::FILL_IN, None, report.to_fill_in.as_slice());
    }
    screen.left_out(answer.effects.len(), most, "effect");
}

pub fn title(effect: &EffectReport) -> String {
    let run = effect.run_id.labelled(effect.label.as_ref());
    let name = match &effect.key {
        Some(key) => format!("effect {key} of run {run}"),
        None => work::unrecorded(&format!("run {run}"), effect.boundary.as_ref()),
    };
    format!("{name}, in {}", effect.source)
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
    }
    if let Some(Try(number)) = effect.last_try.filter(|last| last.is_repeat()) {
        let text = format!("{number}; what was found of an earlier try says nothing of this one");
        screen.field("try", Tone::Warning, &text);
    }
    let detail = effect
        .detail
        .as_ref()
        .map(|it| value::standalone(&readable(it.as_json()), DETAIL_CHARACTERS));
    screen.data("detail", Tone::Plain, detail);
    doing(screen, effect, now);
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

/// Prints what the effect's run was doing. An effect with a key has its own detail, so the steps around it are left out.
fn doing(screen: &mut Screen, effect: &EffectReport, now: Time) {
    let (unread, last) = (WorkReport::default(), effect.boundary.as_ref());
    let doing = effect.work.as_deref().unwrap_or(&unread);
    work::input(screen, doing, DETAIL_CHARACTERS);
    if effect.key.is_none() {
        if last.is_some() || doing.has_log {
            screen.field("boundary", Tone::Plain, &boundary(last, now));
        }
        work::ended_calls(screen, doing, last, RESULT_CHARACTERS);
        screen.data(
            "was doing",
            Tone::Plain,
            doing.call.as_ref().map(|call| value::call(call, DETAIL_CHARACTERS)),
        );
    }
    work::question(screen, doing, DETAIL_CHARACTERS);
    screen.data("last error", Tone::Warning, effect.last_error.as_ref());
}
