//! The terminal output of a write to many runs: the preview, and the results.

use std::collections::BTreeMap;

use super::run;
use super::screen::{Screen, Tone};
use crate::model::*;

/// Prints the preview. It shows every run, since nobody should confirm what they could not see. Only a dry
/// run shows the statements.
pub fn proposal(screen: &mut Screen, runs: &[RunReport], previews: &BulkAnswer, is_dry_run: bool) {
    for (run, preview) in
        runs.iter().zip(&previews.results).filter(|(_, it)| !is_source_refusal(it))
    {
        screen.line(Tone::Strong, &name(preview, previews));
        screen.indented(run.verdict.into(), &run.summary);
        outcome(screen, preview);
        if is_dry_run {
            request(screen, preview);
        }
    }
    totals(screen, previews);
}

pub fn results(screen: &mut Screen, answer: &BulkAnswer) {
    for result in answer.results.iter().filter(|it| !is_source_refusal(it)) {
        screen.line(Tone::Strong, &name(result, answer));
        outcome(screen, result);
        request(screen, result);
    }
    totals(screen, answer);
    let runs = answer.results.iter().filter_map(|result| result.run.as_ref());
    let last: BTreeMap<_, _> = runs.map(|run| ((&run.source, &run.run_id), run.verdict)).collect();
    let unknown = last.values().filter(|verdict| **verdict == Verdict::NeedsReconcile).count();
    if unknown > 0 && !answer.dry_run {
        let runs = counted(unknown, "run");
        let text =
            format!("{runs} left to reconcile: see `runwatch reconcile`, on the same databases");
        screen.line(Tone::Warning, &text);
    }
}

/// Prints what a dry run would send to the run's engine.
fn request(screen: &mut Screen, result: &BulkResult) {
    if let (Some(sent), BulkOutcome::WouldChange) = (&result.sent, result.result) {
        run::engine_request(screen, sent);
    }
}

/// Whether the write was refused because of the run's source, and would be for any run of it.
fn is_source_refusal(result: &BulkResult) -> bool {
    result.error.as_ref().is_some_and(|error| error.code == Code::NotAdopted)
}

/// Prints each refusal that is about a whole source once, with the runs that it left unchanged.
fn source_refusals(screen: &mut Screen, answer: &BulkAnswer) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for result in answer.results.iter().filter(|it| is_source_refusal(it)) {
        groups.entry((&result.source, &result.message)).or_default().push(result);
    }
    for results in groups.into_values() {
        let ids: Vec<_> = results.iter().map(|result| result.run_id.as_str()).collect();
        screen.line(
            Tone::Strong,
            &(ids.join(", ") + &answer.read_status.in_source(&results[0].source)),
        );
        outcome(screen, results[0]);
        let hint =
            |index: usize| results.get(index).and_then(|it| it.error.as_ref()?.hint.as_ref());
        if hint(1).is_some_and(|second| Some(second) != hint(0)) {
            screen.indented(
                Tone::Quiet,
                &format!("that is for {}; --json has each run's own", ids[0]),
            );
        }
    }
}

fn name(result: &BulkResult, answer: &BulkAnswer) -> String {
    let name = result.run.as_ref().map_or_else(|| result.run_id.to_string(), RunReport::name);
    name + &answer.read_status.in_source(&result.source)
}

fn outcome(screen: &mut Screen, result: &BulkResult) {
    let (tone, lead) = match result.result {
        BulkOutcome::Changed => (Tone::Plain, ""),
        BulkOutcome::WouldChange => (Tone::Plain, "would be: "),
        BulkOutcome::Unchanged => (Tone::Quiet, "unchanged: "),
        BulkOutcome::Failed => (Tone::Bad, "FAILED: "),
    };
    screen.indented(tone, &format!("{lead}{}", result.message));
    if let Some(hint) = result.error.as_ref().and_then(|error| error.hint.as_ref()) {
        screen.indented(Tone::Quiet, hint);
    }
}

/// Prints the totals. They come last, so that they are still on the screen after a long list.
fn totals(screen: &mut Screen, answer: &BulkAnswer) {
    source_refusals(screen, answer);
    let counts = [
        (answer.count(BulkOutcome::Changed), "changed"),
        (answer.count(BulkOutcome::WouldChange), "would change"),
        (answer.count(BulkOutcome::Unchanged), "unchanged"),
        (answer.failed, if answer.dry_run { "would fail" } else { "failed" }),
        (answer.over_limit, "more left alone by --limit"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
    let text = if parts.is_empty() { "nothing matches".to_owned() } else { parts.join(", ") };
    screen.gap();
    let consequences =
        occurrences(answer.results.iter().filter_map(|result| result.consequence.as_ref()));
    for (consequence, count) in consequences {
        let runs = if count == 1 { "1 run".to_owned() } else { format!("each of {count} runs") };
        screen.line(Tone::Warning, &format!("For {runs}: {consequence}"));
    }
    screen.caveats(&answer.read_status);
    let runs = answer.results.iter().filter_map(|result| result.run.as_ref());
    let retried = |run: &RunReport| run.retried_as.as_ref().map(|_| "with a successor".to_owned());
    let states = breakdown(runs.filter_map(|run| retried(run).or_else(|| run.state.text())));
    if answer.results.len() > 1 && !states.is_empty() {
        screen.field("afterwards", Tone::Plain, &states);
    }
    let failed = answer.results.iter().filter(|result| result.result == BulkOutcome::Failed);
    let failed: Vec<_> = failed.map(|result| result.run_id.as_str()).collect();
    if !failed.is_empty() && failed.len() < answer.results.len() {
        screen.field("not done", Tone::Bad, &failed.join(", "));
    }
    match (answer.read_status.is_complete(), answer.failed) {
        (false, _) => screen.line(Tone::Incomplete, &format!("of what could be read: {text}")),
        (true, 0) => screen.line(Tone::Strong, &text),
        (true, _) => screen.line(Tone::Bad, &text),
    }
}
