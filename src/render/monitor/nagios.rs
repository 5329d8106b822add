//! A Nagios plugin's output: one line with performance data, then the details.

use crate::model::*;

/// Nagios may read only 4 KiB of output, and the performance data comes after the headline.
const HEADLINE_CHARACTERS: usize = 800;

pub fn report(answer: &FleetAnswer, most: usize) -> String {
    let headline = excerpt(&plain(&headline(answer)), HEADLINE_CHARACTERS);
    let first = format!("RUNWATCH {} - {headline} | {}", answer.severity(), performance(answer));
    let problems = answer.read_status.problems().iter().map(|problem| problem.to_error().message);
    let findings = answer.findings.iter().map(|finding| finding.message.to_string());
    let runs = answer.runs.iter().take(most);
    let runs = runs.map(|run| format!("{} in {}: {}", run.name(), run.source, run.summary));
    let more = answer.runs.len().saturating_sub(most);
    let more = (more > 0).then(|| format!("... and {}", counted(more, "more run")));
    let notes = answer.read_status.notes.iter().cloned();
    let details = problems.chain(notes).chain(findings).chain(runs).chain(more);
    std::iter::once(first).chain(details.map(|line| plain(&line))).map(|line| line + "\n").collect()
}

pub fn failure(error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| plain(hint) + "\n").unwrap_or_default();
    format!("RUNWATCH {} - {}\n{hint}", Severity::Unknown, plain(&error.message))
}

/// Escapes text for Nagios, where a `|` anywhere in the output would start performance data.
fn plain(text: &str) -> String {
    escape(text).replace('|', "\\x7c")
}

/// An alert often shows only the headline, so it includes the whole of the worst finding.
fn headline(answer: &FleetAnswer) -> String {
    let fleet = &answer.fleet;
    if !answer.read_status.is_complete() {
        return fleet.summary.to_string();
    }
    let verdicts = breakdown(answer.runs.iter().map(|run| run.verdict));
    let mut parts = Vec::from_iter(answer.findings.first().map(|it| it.message.to_string()));
    if answer.findings.len() > 1 {
        parts.push(counted(answer.findings.len() - 1, "more finding"));
    }
    if !verdicts.is_empty() {
        parts.push(format!("runs: {verdicts}"));
    }
    if answer.findings.is_empty() {
        let counts = fleet.working.zip(fleet.claimable);
        parts.extend(counts.map(|(working, due)| format!("{working} working, {due} claimable")));
    }
    let hidden = fleet.needs_attention.unwrap_or(0).saturating_sub(answer.runs.len());
    if hidden > 0 {
        parts.push(format!("the filter hides {} needing attention", counted(hidden, "run")));
    }
    parts.extend(answer.read_status.as_of.map(|at| format!("NOT LIVE, as of {}", at.to_second())));
    parts.join("; ")
}

/// The performance data. `U` means unknown. A graph cannot show "at least", so a partial count is unknown too.
fn performance(answer: &FleetAnswer) -> String {
    let (fleet, read_status) = (&answer.fleet, &answer.read_status);
    let count = |count: Option<usize>| count.map(|count| count.to_string());
    let age = |age: Option<Span>| age.map(|age| format!("{}s", age.as_seconds()));
    let no_wait = fleet.claimable.filter(|count| *count == 0).map(|_| Span::ZERO);
    let values = [
        ("attention", count(Some(answer.runs.len()))),
        ("findings", count(Some(answer.findings.len()))),
        ("claimable", count(fleet.claimable)),
        ("scheduled", count(fleet.scheduled)),
        ("working", count(fleet.working)),
        ("idle_slots", count(fleet.idle_slots)),
        ("oldest_claimable", age(fleet.oldest_claimable_s.or(no_wait))),
        ("last_movement", age(fleet.last_movement_age_s)),
    ];
    let values = values.map(|(label, value)| match value.filter(|_| read_status.is_complete()) {
        Some(value) => format!("{label}={value};;;0"),
        None => format!("{label}=U"),
    });
    format!("{} problems={};;;0", values.join(" "), read_status.problems().len())
}
