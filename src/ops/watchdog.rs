//! The watchdog: one pass over every source. The loop around it belongs to the caller.
//!
//! Ticks, observations, incidents and undelivered notices are all stored, and each recovery is one fenced
//! transaction. So a watchdog that is killed, restarted or run twice still recovers each run once.

pub mod ack;
mod act;
mod alert;
pub mod channels;
mod deliver;
mod input;
mod missing_sources;
pub mod pass;
mod receivers;
mod stale_processes;
pub mod state_db;
mod tick;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use tempfile::TempDir;

use self::input::PassInput;
use self::pass::{Pass, WatchdogOptions};
use super::read::sources::Sources;
use crate::decide::watchdog::observe;
use crate::host::service::LastActivity;
use crate::model::*;
use crate::store::{Intent, Store, Tx};

/// A running watchdog: its options, and the little that it carries from one pass to the next.
pub struct Watchdog {
    options: WatchdogOptions,
    last_pass: Option<LastPass>,
    /// The state that a dry run would have stored.
    unsaved: BTreeMap<SourceName, SourceState>,
    /// Holds the state database while the state folder cannot be written.
    temp_folder: Option<TempDir>,
}

/// What a watchdog needs to know of its previous pass to detect a gap in its watch.
struct LastPass {
    started: Instant,
    /// The wall clock's time at `started`.
    started_at: Time,
    duration: Span,
    ticked_in: BTreeSet<SourceName>,
}

impl Watchdog {
    pub fn new(options: WatchdogOptions) -> Self {
        Self { options, last_pass: None, unsaved: BTreeMap::new(), temp_folder: None }
    }

    pub fn pass(&mut self, sources: &Sources, activity: &LastActivity) -> PassAnswer {
        let (options, started, started_at) = (&self.options, Instant::now(), (sources.clock)());
        let (mut interrupted, mut period) = (BTreeSet::new(), options.interval);
        if let Some(last) = &self.last_pass {
            let has_jumped =
                observe::has_jumped(last.started_at, started_at, (started - last.started).into());
            let names = sources.list.found.iter().map(|source| source.name.clone());
            interrupted.extend(names.filter(|name| has_jumped || !last.ticked_in.contains(name)));
            // The time that a slow pass took is not a gap.
            period = period.max(last.duration);
        }
        let watched = state_db::watched(sources, options.scope.clone());
        let temp_folder = self.temp_folder.as_ref().map(TempDir::path);
        let mut input = PassInput::read(options, sources, temp_folder);
        let mut pass = Pass {
            options,
            sources,
            activity,
            watched: &watched,
            acknowledged: &watched.acknowledged(&input.homes),
            commands_deadline: Default::default(),
            period,
            leases_taken: &Default::default(),
            engine_actions: Vec::new(),
            actions: Vec::new(),
        };
        input.process_sources(&mut pass, std::mem::take(&mut self.unsaved), &interrupted);
        input.ensure_state_db(&mut pass, &mut self.temp_folder);
        pass.report_missing_sources(&mut input);
        if let Some(first) = input.views.first_mut() {
            let temp_folder = self.temp_folder.as_ref().map(TempDir::path);
            first.undelivered.extend(state_db::undelivered(sources, temp_folder).0);
        }
        let (summary, updates) = pass.decide_incidents(&input);
        let problems = input.read_status.problems().len();
        let notices = pass.store_incidents(&mut input, updates);
        let ticked_in = input.states.keys().cloned().collect();
        if options.dry_run {
            self.unsaved = input.states;
        } else {
            pass.deliver(&input.homes);
            pass.ping(&input.homes, &input.read_status);
        }
        let duration = started.elapsed().into();
        self.last_pass = Some(LastPass { started, started_at, duration, ticked_in });
        PassAnswer {
            has_late_problems: input.read_status.problems().len() > problems,
            read_status: input.read_status,
            watchdog: options.name.clone(),
            dry_run: options.dry_run,
            summary,
            actions: pass.actions,
            notices,
        }
    }

    /// Records a clean stop, so that the missing ticks are not reported as `watchdog_silent`.
    pub fn stop(&self, sources: &Sources) -> ReadStatus {
        let name = self.options.name.clone();
        if self.options.dry_run {
            return sources.read_status();
        }
        let mark_stopped = move |tx: &Tx| {
            let stopped_at = Some(tx.now()?);
            let own = tx.ticks()?.into_iter().find(|tick| tick.name == name);
            own.map_or(Ok(()), |tick| tx.put_tick(&Tick { stopped_at, ..tick }))
        };
        write_each_state(sources, mark_stopped).0
    }
}

/// Forgets a watchdog that will not come back.
pub fn retire(sources: &Sources, name: &str) -> Result<RetireAnswer> {
    let watchdog = name.to_owned();
    let (read_status, found) = write_each_state(sources, move |tx| tx.forget_watchdog(&watchdog));
    if let Some(problem) = read_status.problems().first() {
        return Err(problem.to_error());
    }
    Ok(RetireAnswer { changed: found.contains(&Some(true)), watchdog: name.to_owned(), run: () })
}

/// Runs `write` on the watchdog's state for each source. It gives `None` for a source that has no such state.
fn write_each_state<T: Send + 'static>(
    sources: &Sources,
    write: impl Fn(&Tx) -> Result<T> + Send + Sync + 'static,
) -> (ReadStatus, Vec<Option<T>>) {
    let clock = sources.clock.clone();
    sources.gather(move |store| {
        if store.capabilities().can_write() {
            return Store::open(store.source(), Intent::Write, &clock)?.write(&write).map(Some);
        }
        let exists = store.ledger().is_some() && store.read_watchdog_state(|_| Ok(()))?.is_some();
        exists.then(|| store.write_watchdog_state(&write)).transpose()
    })
}
