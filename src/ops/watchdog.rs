//! The watchdog: one pass over every source. The loop around it belongs to the caller.
//!
//! A pass keeps nothing that matters in this process. Ticks, observations, incidents and undelivered
//! notices are stored, and each recovery is one fenced transaction, so a watchdog that is killed,
//! restarted or run twice recovers each run once.

pub mod ack;
pub mod act;
mod alert;
pub mod channels;
mod deliver;
mod input;
mod missing_sources;
pub mod pass;
mod stale_processes;
pub mod state_db;
mod tick;
mod transport;

use self::input::{PassInput, create_state_db, note_elsewhere, process_sources, read_input};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use tempfile::TempDir;

use self::pass::{Pass, WatchdogOptions};

use super::read::sources::Sources;

use crate::decide::fleet::measure::measure;

use crate::decide::watchdog::coverage::Coverage;

use crate::decide::watchdog::{conditions, observe};
use crate::host::service::LastActivity;

use crate::model::*;
use crate::store::{Intent, Store};

pub struct Watchdog {
    options: WatchdogOptions,
    /// The sources that the last pass tended. `None` before the first pass.
    processed: Option<BTreeSet<SourceName>>,
    last_pass: Option<(Instant, Time)>,
    /// How long it took. That was watching too, and is no gap.
    last_length: Span,
    /// What a dry run would have stored.
    unsaved: BTreeMap<SourceName, SourceState>,
    /// Stands in for a state folder that cannot be written.
    temp_folder: Option<TempDir>,
}

impl Watchdog {
    pub fn new(options: WatchdogOptions) -> Self {
        let (processed, last_pass, last_length, unsaved, temp_folder) = Default::default();
        Self { options, processed, last_pass, last_length, unsaved, temp_folder }
    }

    pub fn pass(&mut self, sources: &Sources, activity: &LastActivity) -> PassAnswer {
        let started = (Instant::now(), (sources.clock)());
        let has_jumped = self.last_pass.replace(started).is_some_and(|(instant, time)| {
            observe::has_jumped(time, started.1, (started.0 - instant).into())
        });
        let (options, mut temp_folder) = (&self.options, self.temp_folder.take());
        let watched = state_db::watched(sources, options.scope.clone());
        let mut input = read_input(options, sources, temp_folder.as_ref());
        let mut pass = Pass {
            options,
            sources,
            activity,
            watched: &watched,
            acknowledged: &watched.acknowledged(&input.homes),
            commands_deadline: Default::default(),
            period: options.interval.max(self.last_length),
            leases_taken: &Default::default(),
            pending_actions: Vec::new(),
            actions: Vec::new(),
        };
        let is_continued = |name: &SourceName| {
            !has_jumped && self.processed.as_ref().is_none_or(|processed| processed.contains(name))
        };
        process_sources(&mut pass, &mut input, std::mem::take(&mut self.unsaved), &is_continued);
        self.processed = Some(input.states.keys().cloned().collect());

        let PassInput { mut read_status, mut views, mut homes, states } = input;
        if !homes.iter().any(|home| home.is_writable) {
            homes.extend(create_state_db(&mut pass, &mut temp_folder));
        }
        pass.report_missing_sources(&homes, &mut read_status);
        if let Some(first) = views.first_mut() {
            first
                .undelivered
                .extend(state_db::undelivered(sources, temp_folder.as_ref().map(TempDir::path)).0);
        }
        let (fleet, findings) = measure(&views, options.slots, &read_status);
        let unwatched = SourceState::default();
        let inputs: Vec<_> = views
            .iter()
            .map(|it| pass.input(it, states.get(&it.source.name).unwrap_or(&unwatched)))
            .collect();
        let processed: Vec<_> = homes
            .iter()
            .filter(|it| it.is_source && it.is_writable)
            .map(|it| &it.source.name)
            .collect();
        let conditions =
            conditions::all(&inputs, &findings, &read_status, &options.name, &processed);
        let is_silence_remembered = inputs.iter().any(|input| input.observations.silence.is_some());
        let (settled, elsewhere) = pass.alert(
            &homes,
            &conditions,
            &Coverage::new(&views, &read_status, is_silence_remembered),
        );

        let (problems, mut notices) = (read_status.problems().len(), Vec::new());
        for (home, settled) in homes.iter_mut().zip(settled) {
            notices.extend(settled.notices);
            home.has_notices |= settled.has_posted;
            settled
                .outcome
                .unwrap_or_else(|error| read_status.miss(Problem::new(&home.source.name, error)));
        }
        if options.dry_run {
            self.unsaved = states;
        } else {
            note_elsewhere(&pass, &homes, &elsewhere);
            pass.deliver(&homes);
            pass.ping(&homes, &read_status);
        }
        (self.last_length, self.temp_folder) = (started.0.elapsed().into(), temp_folder);
        PassAnswer {
            has_late_problems: read_status.problems().len() > problems,
            read_status,
            watchdog: options.name.clone(),
            dry_run: options.dry_run,
            summary: fleet.summary.to_string(),
            actions: pass.actions,
            notices,
        }
    }

    /// Records a clean stop, so that its silence is not taken for a fault.
    pub fn stop(&self, sources: &Sources) -> ReadStatus {
        let name = self.options.name.clone();
        if self.options.dry_run {
            return sources.read_status();
        }
        each_state_store(sources, move |store| {
            store.write_watchdog_state(|tx| {
                let stopped_at = Some(tx.now()?);
                let own = tx.ticks()?.into_iter().find(|tick| tick.name == name);
                own.map_or(Ok(()), |tick| tx.put_tick(&Tick { stopped_at, ..tick }))
            })
        })
        .0
    }
}

/// Forgets a watchdog that will not come back.
pub fn retire(sources: &Sources, name: &str) -> Result<RetireAnswer> {
    let watchdog = name.to_owned();
    let (read_status, found) = each_state_store(sources, move |store| {
        store.write_watchdog_state(|tx| tx.forget_watchdog(&watchdog))
    });
    match read_status.problems().first() {
        Some(problem) => Err(problem.to_error()),
        None => {
            Ok(RetireAnswer { changed: found.contains(&true), watchdog: name.to_owned(), run: () })
        }
    }
}

/// Opens each source that keeps ticks, itself or in its ledger, and passes over the rest.
fn each_state_store<T: Send + 'static>(
    sources: &Sources,
    work: impl Fn(&Store) -> Result<T> + Send + Sync + 'static,
) -> (ReadStatus, Vec<T>) {
    let clock = sources.clock.clone();
    let results = sources.each(move |source| {
        let store = Store::open(source, Intent::Read, &clock)?;
        match store.ledger() {
            Some(_) => store.read_watchdog_state(|_| Ok(()))?.map(|()| work(&store)).transpose(),
            None => work(&Store::open(source, Intent::Write, &clock)?).map(Some),
        }
    });
    let (mut read_status, mut answers) = (sources.read_status(), Vec::new());
    for (source, result) in sources.list.found.iter().zip(results) {
        match result {
            Ok(answer) => answers.extend(answer),
            Err(error) if error.code == Code::NotAdopted => {}
            Err(error) => read_status.miss(Problem::new(&source.name, error)),
        }
    }
    (read_status, answers)
}
