//! Fetches the events from which a scan builds each run's `LogTail`.

use crate::decide::run::scan::{self, NextRead, ReverseScan};
use crate::decide::run::{log, repeats};
use crate::model::*;
use crate::store::{LoadedRun, Tx};

/// How many events to fetch for each run, if its record notes that its newest step is no repeat.
const SHORT_WINDOW: usize = 3;
/// How many events to fetch for each run otherwise, in order to check for repeats.
const LONG_WINDOW: usize = repeats::COMPARED_STEPS + 4;
/// A separate statement for one run costs about as much as fetching the long window for this many runs.
const RUNS_PER_STATEMENT: usize = 8;

/// Loads the newest events of all runs in bulk. Returns, for each run, whether those were enough.
pub fn add_newest(tx: &Tx, runs: &mut [LoadedRun], policies: &Policies) -> Result<Vec<bool>> {
    let is_noted = |facts: &Facts| {
        let note = facts.record.repeats.as_ref();
        note.is_some_and(|note| note.is_fresh && note.through == facts.seq())
    };
    let is_short = |facts: &Facts, window: usize| facts.seq().0 < window as i64;
    let unsure =
        runs.iter().filter(|run| !is_short(&run.facts, SHORT_WINDOW) && !is_noted(&run.facts));
    let are_many_unsure = unsure.count() * RUNS_PER_STATEMENT > runs.len();
    let window = if are_many_unsure { LONG_WINDOW } else { SHORT_WINDOW };
    let is_bare = |facts: &Facts| is_short(facts, window) && facts.record.failed_calls.is_empty();
    let mut settled: Vec<_> = runs.iter().map(|run| is_bare(&run.facts)).collect();
    tx.newest_events(runs, window, |index, facts, events| {
        settled[index] = events.is_some_and(|events| {
            let policy = policies.of(&facts.row);
            let mut scan = ReverseScan::new(&facts.record, &policy, false);
            let is_settled = events.drain(..).any(|event| scan.push(Some(event)) == NextRead::Done);
            facts.log = scan.finish().into();
            is_settled || is_short(facts, window)
        });
    })?;
    Ok(settled)
}

/// Reads one run's log backwards from its newest event, until older events could change nothing.
pub fn read(tx: &Tx, run: &LoadedRun, policy: &Policy, is_for_write: bool) -> Result<LogTail> {
    let new_scan = || ReverseScan::new(&run.facts.record, policy, is_for_write);
    let cached = tx.cache.take_tail(&run.facts.row.id).filter(|_| is_for_write);
    let mut scan = new_scan().with_cached(cached);
    feed(tx, run, &mut scan, |_| false)?;
    let (events_to_measure, tail) = (scan.events_to_measure(), scan.finish());
    let Some(count) = events_to_measure else { return Ok(tail) };
    let sizes = tx.detail_sizes(run, tail.head, count)?;
    let has_uncompared_steps =
        tail.boundary.as_ref().is_some_and(|step| scan::cannot_compare(step, &sizes));
    if !scan::may_hide_repeats(&sizes) {
        return Ok(LogTail { has_uncompared_steps, ..tail });
    }
    let mut scan = new_scan().with_large_details();
    feed(tx, run, &mut scan, |event| {
        event.detail.as_ref().is_some_and(Detail::is_omitted) && log::is_step(&event.kind, policy)
    })?;
    // A large detail is compared, but never shown.
    Ok(LogTail { boundary: tail.boundary, has_uncompared_steps, ..scan.finish() })
}

/// Gives `scan` the events that it asks for. One that `needs_detail` is fetched again by itself, so
/// that only one large detail is in memory at a time.
fn feed(
    tx: &Tx,
    run: &LoadedRun,
    scan: &mut ReverseScan,
    needs_detail: impl Fn(&Event) -> bool,
) -> Result<()> {
    let last = run.facts.past.as_ref().map(|past| past.head);
    // At a past moment the log may not have begun.
    let mut from = (last != Some(None)).then_some(last.flatten());
    while let Some(last) = from.take() {
        let (mut next, mut large) = (NextRead::Done, None);
        tx.events(run, last, |event| {
            large = event.as_ref().filter(|event| needs_detail(event)).map(|event| event.seq);
            if large.is_none() {
                next = scan.push(event);
            }
            large.is_none() && next == NextRead::Older
        })?;
        if let Some(seq) = large {
            next = scan.push(tx.large_event(run, seq)?);
            from = seq.0.checked_sub(1).filter(|_| next == NextRead::Older).map(|it| Some(Seq(it)));
        }
        if let NextRead::Skip { last, kinds } = next {
            let (found, has_gap) = tx.newest_of_other_kind(run, last, &kinds)?;
            scan.resume_at(found, has_gap);
            from = found.map(Some);
        }
    }
    Ok(())
}
