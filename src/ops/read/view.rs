//! Reads and judges one database: all of its live runs, or one run.

use super::facts::{LiveRuns, LoadPurpose, Loader, RecentEndings};
use super::{after_end, finished, movement, outbox};
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::{arrivals, backlog, blind_spots};
use crate::decide::history::{engine_replay, replay};
use crate::model::*;
use crate::store::{Store, Tx};

/// The options of a read command: policy overrides, a past moment, and which finished runs to list.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub overrides: Vec<Setting>,
    /// A past moment to look at, in place of now.
    pub at: Option<TypedTime>,
    /// The finished runs to list beside the live ones.
    pub finished: Option<FinishedFilter>,
}

impl ReadOptions {
    /// What an importer must load for a read of the run `id`, or of the fleet.
    pub fn import_scope(&self, id: Option<&RunId>) -> ImportScope {
        ImportScope {
            run: id.cloned(),
            since: self.finished.as_ref().and_then(|filter| filter.since.clone()),
            at: self.at.clone(),
            overrides: self.overrides.clone(),
            is_whole: false,
        }
    }
}

pub fn whole(store: &Store, options: &ReadOptions) -> Result<SourceView> {
    store.read(|tx| {
        let (mut view, mut endings) = judged(store, tx, options, |loader| loader.live())?;
        for tick in tx.ticks()? {
            let then =
                if view.is_past { replay::tick_at(&tick, view.now) } else { Some(tick.clone()) };
            match then {
                Some(tick) => view.ticks.push(tick),
                None => view.notes.push(format!(
                    "the ticks of watchdog {} at that moment are not kept",
                    tick.name
                )),
            }
        }
        if tx.capabilities().can_write() && !view.is_past {
            view.undelivered = outbox::backlog(tx, None)?;
        }
        if view.is_past {
            view.gap = missing_runs(tx, view.now)?;
        }
        view.fault = view.fault.take().or(tx.ledger_fault());
        if let Some(filter) = &options.finished {
            finished::add_listed(tx, &mut view, filter)?;
            view.notes.extend(filter.since.is_none().then(|| only_recent_note(&view)).flatten());
        }
        add_for_findings(tx, &mut view, &mut endings)?;
        blind_spots::note_unread_queues(&mut view, &tx.unread_queues()?);
        with_blind_spots(tx, view)
    })
}

/// Adds what the findings need beyond the live runs.
fn add_for_findings(tx: &Tx, view: &mut SourceView, recent: &mut RecentEndings) -> Result<()> {
    let policies = view.policies.clone();
    let loader = Loader { tx, policies: &policies, now: view.now, is_past: view.is_past };
    let endings = loader.endings(recent)?;
    // Where successes are deleted, the runs that are left to see have all failed.
    if !view.deletes_finished {
        view.failing = finished::failing(&loader, endings)?;
    }
    finished::add_arrivals(tx, view)?;
    (view.schedules, view.service_beats) = (tx.schedules()?, tx.service_beats()?);
    view.problems.extend(arrivals::unreadable(&view.schedules));
    if view.is_past && (view.service_beats.is_some() || !view.schedules.is_empty()) {
        view.notes.push("the engine keeps no history of its schedules and services, so only one that has stayed down is seen".to_owned());
    }
    let last_work = movement::add(tx, view, endings)?;
    after_end::add(tx, view, endings, &last_work)?;
    if view.has_late_work() {
        loader.add_all_recent(endings)?;
        // A slow job type may explain why its queue stands still.
        let moved_since =
            |facts: &Facts| view.movements.get(&facts.row.queue) > Some(&endings.stall_horizon);
        let healthy = view.runs.iter_mut().filter(|run| run.judgement.verdict == Verdict::Ok);
        let unexplained = healthy
            .map(|run| &mut *run.facts)
            .filter(|facts| facts.usual.is_none() && !moved_since(facts));
        loader.add_usual(unexplained, backlog::negligible_for_waits)?;
        view.recently_ended = endings.take_newest();
    }
    Ok(())
}

/// A view of the source that contains only the run `id`, or no run if it is not there.
pub fn one(store: &Store, id: &RunId, options: &ReadOptions) -> Result<SourceView> {
    store.read(|tx| {
        let (view, _) = judged(store, tx, options, |loader| {
            let run = match loader.one(id, LoadPurpose::Thorough)? {
                None => loader.if_vanished(id)?,
                run => run,
            };
            let runs = Vec::from_iter(run.map(|run| run.facts));
            Ok(LiveRuns { runs, ..LiveRuns::default() })
        })?;
        let pruned = pruned_note(tx, Some(view.now));
        if !view.runs.is_empty() {
            return with_blind_spots(tx, view);
        }
        if let Some(note) = pruned.filter(|_| view.is_past) {
            let message = format!("there is no record of run {id} then, and {note}");
            let hint = "look in an older snapshot, or in the archive";
            return Err(Error::new(Code::Incomplete, message).hint(hint));
        }
        let view = with_blind_spots(tx, SourceView { fault: None, ..view })?;
        let unread = tx.import_problems().first().cloned();
        let Some(fault) = view.fault.clone().or(unread) else { return Ok(view) };
        let message = format!("run {id} was not found, but {}", fault.message);
        Err(Error { code: Code::Incomplete, message, ..fault })
    })
}

/// A view of the source that contains no runs, only its policy and its time.
pub fn bare(store: &Store, options: &ReadOptions) -> Result<SourceView> {
    store.read(|tx| {
        let policies = tx.policies(&options.overrides, None).unwrap_or_default();
        let (source, now) = (store.source().clone(), moment(tx, options)?);
        let view = SourceView::new(source, store.capabilities(), now, policies, Vec::new());
        tx.touch_history()?;
        let is_past = options.at.is_some();
        let notes =
            Vec::from_iter(only_recent_note(&view).filter(|_| view.source.scope.since.is_none()));
        with_blind_spots(tx, SourceView { is_past, notes, ..view })
    })
}

/// For an imported source, a note that its older finished runs were not loaded.
fn only_recent_note(view: &SourceView) -> Option<String> {
    let age = view.policies.base().wait_after.exact();
    view.capabilities
        .is_imported()
        .then(|| format!("sessions that ended over {age} ago are listed only with --since"))
}

/// Why runs that were live at the past moment `at` may be missing from a view of it.
fn missing_runs(tx: &Tx, at: Time) -> Result<Option<String>> {
    let is_deleted = tx.deletes_finished() && at < tx.now()? - Span::seconds(1);
    let by_source = if is_deleted {
        Some(engine_replay::DELETED)
    } else {
        tx.has_undated_end(at)?.then_some(engine_replay::UNDATED_ENDS)
    };
    Ok(pruned_note(tx, Some(at)).or(by_source.map(str::to_owned)))
}

/// A warning if runs may have been pruned from the period that starts at `since`, or from all time.
pub fn pruned_note(tx: &Tx, since: Option<Time>) -> Option<String> {
    let before = tx.runs_pruned_before().filter(|before| since < Some(*before))?;
    Some(format!("runs that finished before {} may have been pruned", before.to_second()))
}

/// Judges the runs that `load` gives, at the moment and under the policy that `options` ask for.
fn judged(
    store: &Store,
    tx: &Tx,
    options: &ReadOptions,
    load: impl FnOnce(&Loader) -> Result<LiveRuns>,
) -> Result<(SourceView, RecentEndings)> {
    let at = options.at.as_ref().map(|_| moment(tx, options)).transpose()?;
    // Before the clock, since on SQLite the first statement fixes what the read sees.
    let policies = tx.policies(&options.overrides, at)?;
    let (now, is_past) = (at.map_or_else(|| tx.now(), Ok)?, at.is_some());
    let LiveRuns { mut runs, beat_summaries, endings } =
        load(&Loader { tx, policies: &policies, now, is_past })?;
    if let Some(zone) = tx.zone() {
        blind_spots::mark_unknown_zone(&mut runs, zone, now, &policies);
    }
    let mut view =
        SourceView::new(store.source().clone(), store.capabilities(), now, policies, runs);
    view.notes.extend(tx.notes().into_iter().chain(tx.ledger_note()));
    view.problems.extend(tx.zone().and_then(ZoneChoice::ambiguity_error));
    let fault = tx.ledger_fault().or(tx.beats_fault());
    view.can_retry |=
        tx.capabilities().writes_through_engine() && tx.actions().can(Operation::Retry);
    let deletes_finished = tx.deletes_finished();
    Ok((SourceView { is_past, fault, beat_summaries, deletes_finished, ..view }, endings))
}

/// The instant that a read is about, by the database's own clock.
fn moment(tx: &Tx, options: &ReadOptions) -> Result<Time> {
    let now = tx.now()?;
    let at = options.at.as_ref().map_or(now, |when| when.resolve(now, Direction::Past));
    if tx.capabilities().is_snapshot() && at > now {
        let (taken_at, at) = (now.to_second(), at.to_second());
        let message = format!("the snapshot was taken at {taken_at}, and cannot tell of {at}");
        return Err(Error::new(Code::Incomplete, message)
            .hint("give an earlier --at, or point --db at the live database"));
    }
    Ok(at.min(now))
}

/// Notes a standby's lag, row security, an unfinished mapping and what an importer could not read. Call it last, since
/// it checks the tables that have been read.
fn with_blind_spots(tx: &Tx, mut view: SourceView) -> Result<SourceView> {
    blind_spots::note(&mut view, tx.standby(), &tx.filtered_tables()?);
    blind_spots::note_unresolved(&mut view, tx.unresolved());
    view.problems.extend_from_slice(tx.import_problems());
    Ok(view)
}
