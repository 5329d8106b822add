//! A fleet's incident report, to paste in a ticket.

use super::page::{Page, code, or_none};
use super::words;
use crate::model::*;

/// The most rows in a table, unless `--all` is given.
const ROWS: usize = 50;
/// How many runs or sources a list names.
const NAMED: usize = 3;

pub fn report(answer: &OutageAnswer, all: bool, is_filtered: bool) -> String {
    let OutageAnswer { read_status, window, outage } = answer;
    let (hits, most) = (&outage.hits, if all { usize::MAX } else { ROWS });
    let mut page = Page::titled("the fleet", read_status);
    page.block("## Summary");
    let mut facts = vec![format!("As of: {}", read_status.moment().to_second())];
    facts.extend(words::window(*window).map(|window| format!("Window: {window}")));
    facts.push(format!("Databases: {}", short_list(&read_status.sources)));
    facts.extend(is_filtered.then(|| "Filtered: only some runs and events are counted".to_owned()));
    let place = if read_status.is_complete() { "on record" } else { "in what could be read" };
    match outage.began_at {
        Some(began) => facts.extend(outage_summary(outage, began)),
        None => facts.push(format!("No failure, stall or recovery is {place}")),
    }
    facts.extend(read_status.notes.iter().map(|note| format!("Note: {}", code(note))));
    page.list(facts);

    page.block("## What the watchdog found of the fleet");
    let row = |it: &PastFinding| {
        let end = it.ended_at.map_or("still open".to_owned(), Time::to_second);
        [it.opened_at.to_second(), code(it.code), code(&it.message), end]
    };
    let headers = ["Opened", "Finding", "Last said", "Ended"];
    short_table(&mut page, headers, outage.findings.iter().map(row), most);

    page.block("## Who did what");
    let row = |it: &OutageAction| {
        let (first, last) = (it.first_at.to_second(), it.last_at.to_second());
        let when = if first == last { first } else { format!("{first} to {last}") };
        let (actor, reason) = (or_none(it.actor.as_ref()), or_none(it.reason.as_ref()));
        [when, actor, code(&it.action), short_list(&it.runs), reason]
    };
    let headers = ["Time", "Actor", "Decision", "Runs", "Reason"];
    short_table(&mut page, headers, outage.responses.iter().map(row), most);

    page.block("## What was hit");
    let row = |hit: &AffectedRun| {
        let run = code(hit.run_id.labelled(hit.label.as_ref()));
        [
            hit.began_at.to_second(),
            run + &read_status.in_source(code(&hit.source)),
            or_none(hit.queue.as_ref()),
            code(hit.what.join(", ")),
            or_none(hit.reason.as_ref()),
            fate(hit.fate) + &prefixed(" at ", hit.fate.at().map(Time::to_second)),
        ]
    };
    let headers = ["Began", "Run", "Queue", "Trouble", "Reason", "Outcome"];
    short_table(&mut page, headers, hits.iter().map(row), most);
    page.finish()
}

fn outage_summary(outage: &FleetOutage, began: Time) -> Vec<String> {
    let (hits, mut facts) = (&outage.hits, vec![format!("Began: {}", began.to_second())]);
    if let Some(at) = outage.first_page_at {
        facts.push(format!("First incident opened: {}, after {}", at.to_second(), at.since(began)));
    }
    let is_mass_silence =
        |it: &PastFinding| it.code == ConditionCode::Fleet(FindingCode::MassSilence);
    if !hits.is_empty() {
        let (runs, total) = (counted(hits.len(), "run"), hits.len());
        let troubles = breakdown(hits.iter().flat_map(|hit| &hit.what).map(code));
        facts.push(format!("Hit: {runs}. Of those, at some time: {troubles}"));
        facts.push(match &outage.cause {
            Some(SharedCause { reason, runs, first_at, last_at }) => {
                let (reason, from, to) = (code(reason), first_at.to_second(), last_at.to_second());
                format!("Shared cause: {reason}, in {runs} of {total} runs, from {from} to {to}")
            }
            None if outage.findings.iter().any(is_mass_silence) => {
                "Shared cause: their workers went quiet together".to_owned()
            }
            None => "Shared cause: none on record".to_owned(),
        });
        for SharedAttribute { what, name, runs } in &outage.common {
            facts.push(format!("In common: the {what} {}, in {runs} of {total} runs", code(name)));
        }
        facts.push(format!("Outcome: {}", breakdown(hits.iter().map(|hit| fate(hit.fate)))));
    }
    facts.push(match outage.ended_at {
        Some(at) => format!("Ended: {}, after {}", at.to_second(), at.since(began)),
        None => "Ended: not yet".to_owned(),
    });
    facts
}

fn fate(fate: RunOutcome) -> String {
    let words = match fate {
        RunOutcome::Still(verdict) => return format!("still {}", code(verdict)),
        RunOutcome::NoWorkSince => "with no work since",
        RunOutcome::Failed(_) => "left failed",
        RunOutcome::Retried(_) => "retried",
        RunOutcome::RetryWaits => "retried with no work since",
        RunOutcome::RetryRecovered(_) => "retried and recovered",
        RunOutcome::Cancelled(_) => "cancelled",
        RunOutcome::Recovered(_) => "recovered",
        RunOutcome::Cleared(_) => "cleared",
    };
    words.to_owned()
}

fn short_list(names: &[impl ToString]) -> String {
    let names: Vec<_> = names.iter().map(|name| code(name.to_string())).collect();
    let listed = first_few(&names, NAMED);
    if names.len() > NAMED { format!("{} in all: {listed}", names.len()) } else { listed }
}

/// A table of the first `most` rows, with a note of how many are left out.
fn short_table<const N: usize>(
    page: &mut Page,
    headers: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    most: usize,
) {
    let count = rows.len();
    page.table(headers, rows.take(most).collect());
    if count > most {
        page.block(format!("And {} more; `--all` lists them.", count - most));
    }
}
