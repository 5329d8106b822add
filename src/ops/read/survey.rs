//! Reads and judges one database: all of its live runs, or one run.

use super::facts::{Depth, Loader};
use super::{finished, movement, outbox};
use crate::decide::fleet::survey::Survey;
use crate::decide::fleet::{backlog, blind};
use crate::decide::history::replay;
use crate::model::*;
use crate::store::{Store, Tx};

/// How one read looks at the databases.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub overrides: Vec<Setting>,
    /// A past moment to look at, in place of now.
    pub at: Option<When>,
    /// The finished runs to list beside the live ones.
    pub finished: Option<FinishedFilter>,
}

pub fn whole(store: &Store, options: &ReadOptions) -> Result<Survey> {
    store.read(|tx| {
        let (mut survey, pulses) = judged(store, tx, options, |loader| {
            loader.live().map(|live| (live.runs, live.pulses))
        })?;
        survey.pulses = pulses;
        for tick in tx.ticks()? {
            match if survey.is_past {
                replay::tick_at(&tick, survey.now)
            } else {
                Some(tick.clone())
            } {
                Some(tick) => survey.ticks.push(tick),
                None => survey.notes.push(format!(
                    "the ticks of watchdog {} at that moment are not kept",
                    tick.name
                )),
            }
        }
        if tx.access().can_write() && !survey.is_past {
            survey.undelivered = outbox::backlog(tx, None)?;
        }
        survey.fault = survey.fault.take().or(tx.ledger_fault());
        survey.gap = pruned_note(tx, Some(survey.now)).filter(|_| survey.is_past);
        // Where successes are deleted, the runs that are left to see have all failed.
        if survey.deletes_finished {
            survey.notes.extend(backlog::untold(&survey));
        } else {
            survey.failing = finished::failing(tx, &survey)?;
        }
        finished::add_arrivals(tx, &mut survey)?;
        if let Some(filter) = &options.finished {
            finished::add_listed(tx, &mut survey, filter)?;
        }
        movement::add(tx, &mut survey)?;
        with_blind_spots(tx, survey)
    })
}

/// A survey that holds this run, or none.
pub fn one(store: &Store, id: &RunId, options: &ReadOptions) -> Result<Survey> {
    store.read(|tx| {
        let load = |loader: &Loader| {
            let run = loader
                .one(id, Depth::Thorough)?
                .map_or_else(|| loader.if_vanished(id), |run| Ok(Some(run)))?;
            Ok((Vec::from_iter(run.map(|run| run.facts)), ()))
        };
        let (survey, ()) = judged(store, tx, options, load)?;
        match pruned_note(tx, Some(survey.now)).filter(|_| survey.is_past && survey.runs.is_empty())
        {
            Some(note) => Err(Error::new(
                Code::Incomplete,
                format!("there is no record of run {id} then, and {note}"),
            )
            .hint("look in an older snapshot, or in the archive")),
            None if !survey.runs.is_empty() => with_blind_spots(tx, survey),
            None => match with_blind_spots(tx, Survey { fault: None, ..survey })? {
                Survey { fault: Some(fault), .. } => {
                    let message = format!("run {id} was not found, but {}", fault.message);
                    Err(Error { code: Code::Incomplete, message, ..fault })
                }
                survey => Ok(survey),
            },
        }
    })
}

/// A survey that holds no run: just the database and its moment.
pub fn bare(store: &Store, options: &ReadOptions) -> Result<Survey> {
    store.read(|tx| {
        let policies = tx.policies(&options.overrides, None).unwrap_or_default();
        let survey = Survey::new(
            store.source().clone(),
            store.access(),
            moment(tx, options)?,
            policies,
            Vec::new(),
        );
        tx.touch_record()?;
        with_blind_spots(tx, Survey { is_past: options.at.is_some(), notes: Vec::new(), ..survey })
    })
}

/// What to tell a reader who looks back to `since`, or without limit.
pub fn pruned_note(tx: &Tx, since: Option<Time>) -> Option<String> {
    let before = tx.runs_pruned_before().filter(|before| since < Some(*before))?;
    Some(format!("runs that finished before {} may have been pruned", before.to_second()))
}

fn judged<T>(
    store: &Store,
    tx: &Tx,
    options: &ReadOptions,
    load: impl FnOnce(&Loader) -> Result<(Vec<Box<Facts>>, T)>,
) -> Result<(Survey, T)> {
    let at = options.at.as_ref().map(|_| moment(tx, options)).transpose()?;
    // Before the clock, since on SQLite the first statement fixes what the read sees.
    let policies = tx.policies(&options.overrides, at)?;
    let (now, is_past) = (at.map_or_else(|| tx.now(), Ok)?, at.is_some());
    let (runs, rest) = load(&Loader { tx, policies: &policies, now, is_past })?;
    let mut survey = Survey::new(store.source().clone(), store.access(), now, policies, runs);
    survey.notes.extend(tx.notes().into_iter().chain(tx.ledger_note()));
    Ok((
        Survey {
            is_past,
            fault: tx.ledger_fault().or(tx.beats_fault()),
            deletes_finished: tx.deletes_finished(),
            ..survey
        },
        rest,
    ))
}

/// The instant that a read is about, by the database's own clock.
fn moment(tx: &Tx, options: &ReadOptions) -> Result<Time> {
    let now = tx.now()?;
    let at = options.at.as_ref().map_or(now, |when| when.resolve(now, Direction::Past));
    if tx.access().is_snapshot() && at > now {
        let (taken_at, at) = (now.to_second(), at.to_second());
        let message = format!("the snapshot was taken at {taken_at}, and cannot tell of {at}");
        return Err(Error::new(Code::Incomplete, message)
            .hint("give an earlier --at, or point --db at the live database"));
    }
    Ok(at.min(now))
}

/// Last, since it is about the tables that have been read.
fn with_blind_spots(tx: &Tx, mut survey: Survey) -> Result<Survey> {
    blind::note(&mut survey, tx.standby(), &tx.filtered_tables()?);
    Ok(survey)
}
