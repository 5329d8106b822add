//! Reads and judges one database: all of its live runs, or one run.

use std::collections::BTreeSet;

use super::past;
use crate::decide::fleet::survey::{Judged, Survey};
use crate::decide::history::replay;
use crate::host::inspect;
use crate::model::{Code, Error, Layout, Policies, Problem, Reading, Result, RunId, Setting, When};
use crate::store::{Depth, MovementQuery, Store};

/// How many unreadable rows of one source are named as problems. All of them are in `runs`.
const NAMED_ROWS: usize = 5;

/// How one read looks at the databases.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub overrides: Vec<Setting>,
    /// A past moment to look at, in place of now.
    pub at: Option<When>,
}

pub fn whole(store: &Store, options: &ReadOptions) -> Result<Survey> {
    store.read(|tx| {
        if let Some(when) = &options.at {
            return past::whole(store, tx, &options.overrides, past::moment(store, tx, when)?);
        }
        let policies = tx.policies(&options.overrides, None)?;
        let now = tx.now()?;
        let mut live = tx.live_runs(&policies, now)?;
        if !store.access().is_snapshot() {
            live.runs.iter_mut().for_each(inspect::processes);
        }
        let mut survey =
            Survey::new(store.source().clone(), store.access(), now, policies, live.runs);
        survey.pulses = live.pulses;
        survey.ticks = tx.ticks()?;
        let claimable = survey.runs.iter().filter(|run| run.is_claimable(now));
        let queues: BTreeSet<_> = claimable.map(|run| &run.facts.row.queue).collect();
        let query = MovementQuery {
            policies: &survey.policies,
            now,
            live: survey.runs.iter().map(|run| run.facts.row.id.as_str()).collect(),
            waiting: queues
                .into_iter()
                .map(|queue| (queue.clone(), now - survey.stall_after(queue.as_ref())))
                .collect(),
        };
        survey.claims = tx.read_movements(&query, &mut survey.movements)?;
        Ok(survey)
    })
}

/// A survey that holds this run, or none.
pub fn one(store: &Store, id: &RunId, options: &ReadOptions) -> Result<Survey> {
    store.read(|tx| {
        if let Some(when) = &options.at {
            return past::one(store, tx, id, &options.overrides, past::moment(store, tx, when)?);
        }
        let policies = tx.policies(&options.overrides, None)?;
        let now = tx.now()?;
        let mut found = tx.run(id, Depth::Thorough, &policies, now)?.map(|run| run.facts);
        if !store.access().is_snapshot() {
            found.iter_mut().for_each(inspect::processes);
        }
        Ok(Survey::new(
            store.source().clone(),
            store.access(),
            now,
            policies,
            found.into_iter().collect(),
        ))
    })
}

/// A survey that holds no run: just the database and its moment.
pub fn bare(store: &Store, options: &ReadOptions) -> Result<Survey> {
    let now = store.read(|tx| match &options.at {
        Some(when) => past::moment(store, tx, when),
        None => tx.now(),
    })?;
    let policies = Policies::new(Vec::new(), &options.overrides);
    let survey = Survey::new(store.source().clone(), store.access(), now, policies, Vec::new());
    Ok(Survey { is_past: options.at.is_some(), ..survey })
}

/// Adds to a reading what its surveys could not understand, and the moment that they are of.
pub fn account(reading: &mut Reading, surveys: &[Survey]) {
    surveys.iter().for_each(|survey| note_unreadable(reading, survey));
    note_moment(reading, surveys);
}

/// As `account`, for an answer about one run. What was never recorded of it is a warning in that
/// answer; only in a fleet would it falsify a count.
pub fn account_one(reading: &mut Reading, survey: &Survey) {
    if !survey.runs.iter().any(|run| replay::is_unrecorded(&run.facts)) {
        note_unreadable(reading, survey);
    }
    note_moment(reading, std::slice::from_ref(survey));
}

fn note_unreadable(reading: &mut Reading, survey: &Survey) {
    let name = &survey.source.name;
    let unreadable = |run: &Judged| {
        Some(format!(
            "run {} is unreadable: {}",
            run.facts.row.id,
            run.judgement.unreadable.as_ref()?
        ))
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
    match surveys.iter().all(|survey| survey.access.is_snapshot()) {
        true => reading.as_of = newest,
        // A server's clock, where there is one, outranks this host's.
        false => reading.observed_at = newest.unwrap_or(reading.observed_at),
    }
}
