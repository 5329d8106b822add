//! The watchdog: one pass over every source. The loop around it belongs to the caller.
//!
//! A pass keeps nothing that matters in this process. Ticks, observations, incidents and undelivered
//! notices are stored, and each recovery is one fenced transaction, so a watchdog that is killed,
//! restarted or run twice recovers each run once.

pub mod ack;
pub mod act;
mod alert;
mod deliver;
mod ledgers;
pub mod pass;
mod strays;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use self::ledgers::Ledgers;
use self::pass::{Pass, WatchdogOptions};
use super::board;
use super::read::sources::Sources;
use super::read::survey::ReadOptions;
use crate::decide::fleet::measure::measure;
use crate::decide::watchdog::observe;
use crate::decide::watchdog::strays::leased_processes;
use crate::model::*;
use crate::store::{Intent, Store};

pub struct Watchdog {
    options: WatchdogOptions,
    /// The sources that the last pass tended. `None` before the first pass.
    tended: Option<BTreeSet<SourceName>>,
    last_pass: Option<(Instant, Time)>,
    /// How long it took. That was watching too, and is no gap.
    last_length: Span,
    /// What a dry run would have stored.
    unsaved: BTreeMap<SourceName, Memory>,
    spare_folder: Option<tempfile::TempDir>,
}

impl Watchdog {
    pub fn new(options: WatchdogOptions) -> Self {
        let (tended, last_pass, last_length, unsaved, spare_folder) = Default::default();
        Self { options, tended, last_pass, last_length, unsaved, spare_folder }
    }

    pub fn pass(&mut self, sources: &Sources) -> PassAnswer {
        let started = (Instant::now(), (sources.clock)());
        let has_jumped = self.last_pass.replace(started).is_some_and(|(instant, time)| {
            observe::has_jumped(time, started.1, (started.0 - instant).into())
        });
        let options = &self.options;
        let mut pass = Pass {
            options,
            sources,
            hooks_until: None,
            period: options.interval.max(self.last_length),
            leases_taken: 0,
            actions: Vec::new(),
        };
        let (mut reading, mut surveys) = board::survey_all(sources, &ReadOptions::default());
        let (_, findings) = measure(&surveys, options.slots, &reading);
        let leased = leased_processes(&surveys);

        let mut ledgers = Ledgers::default();
        for survey in
            surveys.iter_mut().filter(|survey| survey.access.can_write() || survey.has_ledger())
        {
            let name = survey.source.name.clone();
            let is_continued = !has_jumped
                && self.tended.as_ref().map_or(options.is_once, |tended| tended.contains(&name));
            let unsaved = self.unsaved.remove(&name);
            match pass.tend(survey, &findings, &leased, unsaved, is_continued) {
                Ok((store, memory)) => {
                    self.unsaved.extend(options.dry_run.then(|| (name, memory.clone())));
                    match store.ledger() {
                        Some(_) => ledgers.probed.push((store.source().name.clone(), memory)),
                        None => ledgers.watched.push((store, memory)),
                    }
                }
                // With no state folder to write to, an engine is watched all the same.
                Err(_)
                    if survey
                        .source
                        .ledger
                        .as_ref()
                        .is_some_and(|place| survey.has_ledger() && !place.is_configured) => {}
                Err(error) => reading.miss(Problem::new(&name, error)),
            }
        }
        self.tended = Some(
            ledgers.tended().chain(ledgers.probed.iter().map(|(name, _)| name)).cloned().collect(),
        );

        ledgers.open_local(options, sources, &mut self.spare_folder);
        ledgers.miss_departed(options, &mut reading);
        let (fleet, findings) = measure(&surveys, options.slots, &reading);
        let problems = reading.problems().len();
        let notices = pass.alert(&ledgers, &surveys, &findings, &mut reading);
        if !options.dry_run {
            pass.deliver(&ledgers);
            pass.ping(&reading);
        }
        self.last_length = started.0.elapsed().into();
        PassAnswer {
            has_late_problems: reading.problems().len() > problems,
            reading,
            watchdog: options.name.clone(),
            dry_run: options.dry_run,
            summary: fleet.summary.to_string(),
            actions: pass.actions,
            notices,
        }
    }

    /// Records a clean stop, so that its silence is not taken for a fault.
    pub fn stop(&self, sources: &Sources) -> Reading {
        let name = self.options.name.clone();
        if self.options.dry_run {
            return sources.reading();
        }
        each_tended(sources, move |store| {
            store.remember(|tx| {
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
    let (reading, found) =
        each_tended(sources, move |store| store.remember(|tx| tx.forget_watchdog(&watchdog)));
    match reading.problems().first() {
        Some(problem) => Err(problem.to_error()),
        None => {
            Ok(RetireAnswer { changed: found.contains(&true), watchdog: name.to_owned(), run: () })
        }
    }
}

/// Opens each source that keeps ticks, itself or in its ledger, and passes over the rest.
fn each_tended<T: Send + 'static>(
    sources: &Sources,
    work: impl Fn(&Store) -> Result<T> + Send + Sync + 'static,
) -> (Reading, Vec<T>) {
    let clock = sources.clock.clone();
    let results = sources.each(move |source| {
        let store = Store::open(source, Intent::Read, &clock)?;
        match store.ledger() {
            Some(_) => store.recall(|_| Ok(()))?.map(|()| work(&store)).transpose(),
            None => work(&Store::open(source, Intent::Write, &clock)?).map(Some),
        }
    });
    let (mut reading, mut answers) = (sources.reading(), Vec::new());
    for (source, result) in sources.list.found.iter().zip(results) {
        match result {
            Ok(answer) => answers.extend(answer),
            Err(error) if error.code == Code::NotAdopted => {}
            Err(error) => reading.miss(Problem::new(&source.name, error)),
        }
    }
    (reading, answers)
}
