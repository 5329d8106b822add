//! The commands that let an engine's run go on: recording a step, correcting that record, retrying, and moving to a newer version.

use super::parts::{Advice, CHECKED, RunSource, stop_first};
use super::preview::DryRun;
use crate::decide::engine::steps;
use crate::model::*;

/// How much of another run's result is shown as an example.
const EXAMPLE_CHARACTERS: usize = 120;

const SIDE_BY_SIDE: &str = "They run side by side: if several happened, record each, with --then pause on all but the last.";

/// The advice for a run whose next command is one of this file's; `None` for any other.
pub fn for_run(target: RunSource, run: DryRun) -> Option<Advice> {
    let facts = run.facts;
    facts
        .engine
        .as_ref()
        .filter(|_| target.takes_writes(facts) && facts.orphaned_effect().is_none())?;
    match facts.state()? {
        State::Queued => move_to_newer_version(target, run),
        State::Failed => correction(target, run).or_else(|| retry(target, run)),
        State::Succeeded => correction_after_success(target, facts),
        State::Paused if steps::needs_recording(facts) => {
            let Advice { next, caution, to_fill_in } = for_effect(target, run);
            let advice = Advice { to_fill_in, ..target.writes(facts, next, CHECKED) };
            Some(advice.warning(caution).warning(Some("To give the run up instead, cancel it.")))
        }
        _ => None,
    }
}

/// The `reconcile` that records a step, without its fence and reason.
fn record(target: RunSource, facts: &Facts, name: &str, result: &str) -> CommandLine {
    let command = target.command("reconcile", facts).option("--outcome", Conclusion::Applied);
    let command = command.option("--step", name).option("--result", result);
    command.flag_if(needs_owner_stopped(facts), "--owner-stopped")
}

fn needs_owner_stopped(facts: &Facts) -> bool {
    facts.engine.as_ref().is_some_and(|engine| !engine.actions.fences_old_worker())
}

fn fenced(target: RunSource, facts: &Facts, command: CommandLine) -> Option<CommandLine> {
    target.writes(facts, vec![command], CHECKED).next.pop().filter(|_| facts.fence().is_some())
}

/// The command that records the run's unknown step, with JSON for its result, and NAME unless one is proposed.
pub fn to_fill_in(target: RunSource, facts: &Facts) -> Option<CommandLine> {
    if !steps::needs_recording(facts) || !target.takes_writes(facts) {
        return None;
    }
    let name = steps::proposed(facts).map_or("NAME", |step| step.name.as_str());
    fenced(target, facts, record(target, facts, name, "JSON"))
}

/// The proposed step, if recording it would be accepted.
fn acceptable_step<'a>(run: DryRun<'a>, result: &Detail, amend: bool) -> Option<&'a CandidateStep> {
    steps::proposed(run.facts).filter(|step| {
        let (name, result) = (step.name.clone(), result.clone());
        let given =
            AppliedStep { name, number: None, result, evidence: None, amend, pauses: false };
        run.accepts(&OperatorAct::RecordStep(given), true)
    })
}

/// How to record the run's unknown step if it did happen. The command in `next` has no fence or reason yet.
pub fn for_effect(target: RunSource, run: DryRun) -> Advice {
    let facts = run.facts;
    let Some(next) = steps::next_step(facts).filter(|_| steps::needs_recording(facts)) else {
        return Advice::default();
    };
    let null = Detail::of(&());
    let stop = (needs_owner_stopped(facts) && facts.orphaned_effect().is_none())
        .then(|| stop_first(facts));
    let Some(step) = acceptable_step(run, &null, false) else {
        let advice = Advice { to_fill_in: to_fill_in(target, facts), ..Advice::default() };
        let how = "To let the run go on after a step that happened, record the step's name and what it would have returned.";
        let is_unconfirmed =
            steps::numbered_next_step(facts).is_some_and(|it| it.candidates.is_empty());
        let check = is_unconfirmed.then_some(steps::CHECK_NAME);
        return advice.warning(stop).warning(Some(how)).warning(check).warning(next.note.as_ref());
    };
    let example = step.result.as_ref().filter(|result| **result != null).map(|result| {
        let result = excerpt(readable(result.as_json()).as_json(), EXAMPLE_CHARACTERS);
        format!("If it happened, replace null with what it would have returned, as JSON. In another run that was --result {}.", shell_word(&result))
    });
    Advice::of(record(target, facts, step.name.as_str(), null.as_json()))
        .warning(stop)
        .warning(Some(format!(
            "At this point other runs took the step {}.",
            steps::candidate_names(next)
        )))
        .warning(
            next.candidates.iter().any(|other| other.number != step.number).then_some(SIDE_BY_SIDE),
        )
        .warning(example)
}

/// The way back for a run that failed before it completed any step after one that was recorded for it.
fn correction(target: RunSource, run: DryRun) -> Option<Advice> {
    let facts = run.facts;
    let step = steps::replaceable(facts).filter(|_| steps::can_record(facts))?;
    let amend = |name, result| record(target, facts, name, result).flag("--amend");
    let stop = needs_owner_stopped(facts).then(|| stop_first(facts));
    let name = &step.name;
    // The engine accepted the name, since it has begun a later step.
    if facts.head() > step.seq {
        let retry = target.command("retry", facts);
        let retry = Vec::from_iter(
            run.accepts(&OperatorAct::Retry { retry_safe: false }, false).then_some(retry),
        );
        let to_fill_in = fenced(target, facts, amend(name.as_str(), "JSON"));
        let advice = Advice { to_fill_in, ..target.writes(facts, retry, "cause mended") };
        return Some(advice.warning(stop).warning(Some(format!(
            "It failed in the step after {name}, whose result was recorded by hand. Correct that result, or mend the cause and retry."
        ))));
    }
    let result = step.result.as_json();
    let other = acceptable_step(run, &step.result, true).filter(|other| other.name != *name);
    let advice = match other {
        Some(other) => target.writes(facts, vec![amend(other.name.as_str(), result)], CHECKED),
        None => Advice {
            to_fill_in: fenced(target, facts, amend("NAME", result)),
            ..target.history(facts)
        },
    };
    Some(advice.warning(stop).warning(Some(format!(
        "It failed at the step that was recorded by hand as {name}. If its error names another step, or the result was wrong, \
         correct the record, and it goes on."
    ))))
}

/// The way back for a run that succeeded straight after a step whose recorded name no other run confirms.
fn correction_after_success(target: RunSource, facts: &Facts) -> Option<Advice> {
    let step =
        steps::replaceable(facts).filter(|it| steps::is_name_unconfirmed(facts, &it.name))?;
    let amend = record(target, facts, "NAME", step.result.as_json()).flag("--amend");
    let advice = Advice { to_fill_in: fenced(target, facts, amend), ..Advice::default() };
    let stop = needs_owner_stopped(facts).then(|| stop_first(facts));
    Some(advice.warning(stop).warning(Some(format!(
        "It took no step after the one that was recorded by hand as {}. If it had more to do, that name may be wrong, \
         and the workflow may have caught the error. Correct the name, and it goes on. {}",
        step.name,
        steps::RUNS_AGAIN
    ))))
}

fn retry(target: RunSource, run: DryRun) -> Option<Advice> {
    let (facts, command) = (run.facts, target.command("retry", run.facts));
    let caution = "Mend the cause first, and make sure that the call which failed had no effect, since it runs again.";
    run.accepts(&OperatorAct::Retry { retry_safe: false }, false)
        .then(|| target.writes(facts, vec![command], "cause mended").warning(Some(caution)))
}

fn move_to_newer_version(target: RunSource, run: DryRun) -> Option<Advice> {
    let facts = run.facts;
    let (own, newer) =
        (facts.dispatch().version.as_ref()?, facts.engine.as_ref()?.newer_version()?);
    let can_move = run.accepts(&OperatorAct::SetVersion(newer.clone()), false);
    let command = can_move.then(|| target.command("resume", facts).option("--app-version", newer));
    Some(target.writes(facts, Vec::from_iter(command), "its version no longer runs").warning(Some(format!(
        "Only a worker of version {own} takes this run, and the newest version is {newer}. If none of {own} runs any more, \
         start one. Or move the run, if {newer} takes the same steps up to where it stands."
    ))))
}
