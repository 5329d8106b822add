//! A fleet's incident report, to paste in a ticket.

use super::page::{Page, code, or_none};
use super::words;
use crate::model::*;

/// The most rows in a table, unless `--all` is given.
const ROWS: usize = 50;
/// How many runs or sources a list names.
const NAMED: usize = 3;

pub fn report(
    OutageAnswer { read_status, window, outage }: &OutageAnswer,
    all: bool,
    is_filtered: bool,
) -> String {
    let (hits, most) = (&outage.hits, if all { usize::MAX } else { ROWS });
    let mut page = Page::titled("the fleet", read_status);
    page.block("## Summary");
    let mut facts = vec![format!("As of: {}", read_status.moment().to_second())];
    facts.extend(words::window(*window).map(|window| format!("Window: {window}")));
    facts.push(format!("Databases: {}", some(&read_status.sources)));
    facts.extend(is_filtered.then(|| "Filtered: only some runs and events are counted".to_owned()));
    match outage.began_at {
        Some(began) => facts.extend(course(outage, began)),
        None if read_status.is_complete() => {
            facts.push("No failure, stall or recovery is on record".to_owned())
        }
        None => facts.push("No failure, stall or recovery is in what could be read".to_owned()),
    }
    facts.extend(read_status.notes.iter().map(|note| format!("Note: {}", code(note))));
    page.list(facts);

    page.block("## What the watchdog found of the fleet");
    let row = |it: &PastFinding| {
        let end = it.ended_at.map_or("still open".to_owned(), Time::to_second);
        [it.opened_at.to_second(), code(it.code), code(&it.message), end]
    };
    page.table(
        ["Opened", "Finding", "Last said", "Ended"],
        outage.findings.iter().take(most).map(row).collect(),
    );
    left_out(&mut page, outage.findings.len(), most);

    page.block("## Who did what");
    let row = |it: &Response| {
        let (first, last) = (it.first_at.to_second(), it.last_at.to_second());
        let when = if first == last { first } else { format!("{first} to {last}") };
        [
            when,
            or_none(it.actor.as_ref()),
            code(&it.action),
            some(&it.runs),
            or_none(it.reason.as_ref()),
        ]
    };
    page.table(
        ["Time", "Actor", "Decision", "Runs", "Reason"],
        outage.responses.iter().take(most).map(row).collect(),
    );
    left_out(&mut page, outage.responses.len(), most);

    page.block("## What was hit");
    let row = |hit: &Hit| {
        let source = if read_status.sources.len() > 1 {
            format!(" in {}", code(&hit.source))
        } else {
            String::new()
        };
        let run = code(hit.run_id.labelled(hit.label.as_ref())) + &source;
        let fate = hit
            .fate
            .at()
            .map_or(fate(hit.fate), |at| format!("{} at {}", fate(hit.fate), at.to_second()));
        [
            hit.began_at.to_second(),
            run,
            or_none(hit.queue.as_ref()),
            code(hit.what.join(", ")),
            or_none(hit.reason.as_ref()),
            fate,
        ]
    };
    page.table(
        ["Began", "Run", "Queue", "Trouble", "Reason", "Outcome"],
        hits.iter().take(most).map(row).collect(),
    );
    left_out(&mut page, hits.len(), most);
    page.finish()
}

fn course(outage: &FleetOutage, began: Time) -> Vec<String> {
    let (hits, mut facts) = (&outage.hits, vec![format!("Began: {}", began.to_second())]);
    facts.extend(
        outage.first_page_at.map(|at| {
            format!("First incident opened: {}, after {}", at.to_second(), at.since(began))
        }),
    );
    if !hits.is_empty() {
        facts.push(format!(
            "Hit: {}. Of those, at some time: {}",
            counted(hits.len(), "run"),
            breakdown(hits.iter().flat_map(|hit| &hit.what).map(code))
        ));
        facts.push(match &outage.cause {
            Some(it) => format!(
                "Shared cause: {}, in {} of {} runs, from {} to {}",
                code(&it.reason),
                it.runs,
                hits.len(),
                it.first_at.to_second(),
                it.last_at.to_second()
            ),
            None if outage
                .findings
                .iter()
                .any(|it| it.code == ConditionCode::Fleet(FindingCode::MassSilence)) =>
            {
                "Shared cause: their workers went quiet together".to_owned()
            }
            None => "Shared cause: none on record".to_owned(),
        });
        facts.extend(outage.common.iter().map(|InCommon { what, name, runs: count }| {
            format!("In common: the {what} {}, in {count} of {} runs", code(name), hits.len())
        }));
        facts.push(format!("Outcome: {}", breakdown(hits.iter().map(|hit| fate(hit.fate)))));
    }
    facts.push(match outage.ended_at {
        Some(at) => format!("Ended: {}, after {}", at.to_second(), at.since(began)),
        None => "Ended: not yet".to_owned(),
    });
    facts
}

fn fate(fate: Fate) -> String {
    let words = match fate {
        Fate::Still(verdict) => return format!("still {}", code(verdict)),
        Fate::NoWorkSince => "with no work since",
        Fate::Failed(_) => "left failed",
        Fate::Retried(_) => "retried",
        Fate::RetryWaits => "retried with no work since",
        Fate::RetryRecovered(_) => "retried and recovered",
        Fate::Cancelled(_) => "cancelled",
        Fate::Recovered(_) => "recovered",
        Fate::Cleared(_) => "cleared",
    };
    words.to_owned()
}

fn some(names: &[impl ToString]) -> String {
    let named: Vec<_> = names.iter().take(NAMED).map(|name| code(name.to_string())).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} in all: {} and {more} more", names.len(), named.join(", ")),
    }
}

fn left_out(page: &mut Page, count: usize, most: usize) {
    if count > most {
        page.block(format!("And {} more; `--all` lists them.", count - most));
    }
}
