//! What a reading has to say of its surveys: what was not understood, and the moment that it is of.

use super::survey::{Judged, Survey};
use crate::decide::history::replay;
use crate::model::*;

/// How many unreadable rows of one source are named as problems. All of them are in `runs`.
const NAMED_ROWS: usize = 5;

/// Adds to a reading what its surveys could not understand, and the moment that they are of.
pub fn for_fleet(reading: &mut Reading, surveys: &[Survey]) {
    surveys.iter().for_each(|survey| note_unreadable(reading, survey));
    note_moment(reading, surveys);
}

/// As `for_fleet`, for an answer about one run. What was never recorded of it is a warning in that
/// answer; only in a fleet would it falsify a count.
pub fn for_run(reading: &mut Reading, survey: &Survey) {
    if !survey.runs.iter().any(|run| replay::is_unrecorded(&run.facts)) {
        note_unreadable(reading, survey);
    }
    note_moment(reading, std::slice::from_ref(survey));
}

fn note_unreadable(reading: &mut Reading, survey: &Survey) {
    let name = &survey.source.name;
    let unreadable = |run: &Judged| {
        let why = run.judgement.unreadable.as_ref()?;
        Some(format!("run {} is unreadable: {why}", run.facts.row.id))
    };
    let mut rows: Vec<_> = survey.runs.iter().filter_map(unreadable).collect();
    if rows.len() > NAMED_ROWS {
        let more = rows.split_off(NAMED_ROWS - 1).len();
        rows.push(format!("{more} more runs are unreadable"));
    }
    let hint = match survey.access.layout {
        _ if survey.is_past => {
            "states are on record from `runwatch init` on; `runwatch history` lists what was kept"
        }
        Layout::Mapped => "correct the row, or the source's mapping in the configuration",
        _ => "correct the row, or the worker that wrote it",
    };
    survey.fault.iter().for_each(|fault| {
        reading.miss(Problem::new(name, Error { code: Code::Unreadable, ..fault.clone() }))
    });
    for gap in survey.gap.iter() {
        reading.miss(Problem::new(
            name,
            Error::new(Code::Unreadable, gap).hint("look in an older snapshot"),
        ));
    }
    for message in rows {
        reading.miss(Problem::new(name, Error::new(Code::Unreadable, message).hint(hint)));
    }
}

fn note_moment(reading: &mut Reading, surveys: &[Survey]) {
    let newest = surveys.iter().map(|survey| survey.now).max();
    for survey in surveys {
        let name = &survey.source.name;
        // A relative time counts back from each source's own clock, and a snapshot's stands still.
        if survey.is_past && newest.is_some_and(|newest| newest.is_future(survey.now)) {
            reading.notes.push(format!("{name} is judged as of {}", survey.now.to_second()));
        }
        reading.notes.extend(survey.notes.iter().map(|note| format!("{name}: {note}")));
        if survey.access.is_snapshot() && !survey.is_past {
            reading.notes.push(format!(
                "{name} is a snapshot, judged as of {}, when it was taken",
                survey.now.to_second()
            ));
        }
    }
    if let Some(at) = newest.filter(|_| surveys.iter().any(|survey| survey.is_past)) {
        reading.as_of = Some(at);
        reading.notes.insert(0, format!("as of {}, rebuilt from the record", at.to_second()));
        return;
    }
    match surveys.iter().all(|survey| survey.access.is_snapshot() || survey.is_behind) {
        true => reading.as_of = newest,
        // A server's clock, where there is one, outranks this host's.
        false => reading.observed_at = newest.unwrap_or(reading.observed_at),
    }
}
