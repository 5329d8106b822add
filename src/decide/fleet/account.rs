//! Adds to a `ReadStatus` what its sources could not read, and the time that the answer describes.

use super::view::{JudgedRun, SourceView};
use crate::decide::history::replay;
use crate::model::*;

/// How many unreadable rows of one source are named as problems. All of them are in `runs`.
const NAMED_ROWS: usize = 5;

/// Completes the status of a read of the whole fleet.
pub fn for_fleet(read_status: &mut ReadStatus, views: &[SourceView]) {
    views.iter().for_each(|view| note_unreadable(read_status, view));
    note_moment(read_status, views);
}

/// Completes the status of a read of one run. If part of the run's past was not recorded, the answer has a warning and
/// stays complete, since there is no count that it could falsify.
pub fn for_run(read_status: &mut ReadStatus, view: &SourceView) {
    if !view.runs.iter().any(|run| replay::is_unrecorded(&run.facts)) {
        note_unreadable(read_status, view);
    }
    note_moment(read_status, std::slice::from_ref(view));
}

fn note_unreadable(read_status: &mut ReadStatus, view: &SourceView) {
    let name = &view.source.name;
    let unreadable = |run: &JudgedRun| {
        let why = run.judgement.unreadable.as_ref()?;
        Some(format!("run {} is unreadable: {why}", run.facts.row.id))
    };
    let mut rows: Vec<_> = view.runs.iter().filter_map(unreadable).collect();
    if rows.len() > NAMED_ROWS {
        let more = rows.split_off(NAMED_ROWS - 1).len();
        rows.push(format!("{more} more runs are unreadable"));
    }
    let hint = if view.capabilities.is_imported() {
        "look at the session itself; if its agent has changed how it writes, upgrade runwatch or set up `runwatch worker hook`"
    } else if view.is_past && view.capabilities.is_run_by_engine {
        "the source does not keep it; `runwatch history RUN` lists what it does"
    } else if view.is_past {
        "states are on record from `runwatch init` on; `runwatch history` lists what was kept"
    } else if view.capabilities.is_run_by_engine {
        "correct the row, or the source's mapping in the configuration"
    } else {
        "correct the row, or the worker that wrote it"
    };
    let fault = view.fault.clone().map(|fault| Error { code: Code::Unreadable, ..fault });
    let gap = view.gap.as_ref().map(|gap| Error::new(Code::Unreadable, gap));
    let gap = gap.map(|error| error.hint("look in an older snapshot"));
    let rows = rows.into_iter().map(|message| Error::new(Code::Unreadable, message).hint(hint));
    for error in fault.into_iter().chain(gap).chain(view.problems.iter().cloned()).chain(rows) {
        read_status.add_problem(Problem::new(name, error));
    }
}

fn note_moment(read_status: &mut ReadStatus, views: &[SourceView]) {
    let newest = views.iter().map(|view| view.now).max();
    for view in views {
        let (name, as_of) = (&view.source.name, format!("judged as of {}", view.now.to_second()));
        // A relative time counts back from each source's own clock, and a snapshot's stands still.
        if view.is_past && newest.is_some_and(|newest| newest.is_future(view.now)) {
            read_status.notes.push(format!("{name} is {as_of}"));
        }
        read_status
            .notes
            .extend(view.notes.iter().map(|note| format!("{}: {note}", name.before_colon())));
        if view.capabilities.is_snapshot() && !view.is_past {
            read_status.notes.push(format!("{name} is a snapshot, {as_of}, when it was taken"));
        }
    }
    if let Some(at) = newest.filter(|_| views.iter().any(|view| view.is_past)) {
        read_status.as_of = Some(at);
        read_status.notes.insert(0, format!("as of {}, rebuilt from the record", at.to_second()));
    } else if views.iter().all(|view| view.capabilities.is_snapshot() || view.is_behind) {
        read_status.as_of = newest;
    } else {
        // Prefer the database's clock to this host's.
        read_status.observed_at = newest.unwrap_or(read_status.observed_at);
    }
}
