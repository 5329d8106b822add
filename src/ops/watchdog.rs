//! The watchdog: one pass over every source. The loop around it belongs to the caller.
//!
//! A pass keeps nothing that matters in this process. Ticks, sightings, incidents and undelivered
//! notices are stored, and each recovery is one fenced transaction, so a watchdog that is killed,
//! restarted or run twice recovers each run once.

pub mod ack;
pub mod act;
mod alert;
mod deliver;
mod ledgers;
mod strays;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use self::act::Memory;
use self::ledgers::{Ledger, Ledgers};
use super::board;
use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use crate::decide::fleet::measure::measure;
use crate::decide::watchdog::observe;
use crate::host::config::{Config, WatchConfig};
use crate::host::sources::DEFAULT_FILE;
use crate::host::{notify, process};
use crate::model::{
    ActionReport, Code, Location, Notice, PassAnswer, Problem, Reading, Result, RetireAnswer,
    RunId, SourceName, Span, Tick, Time, WatchdogAction, digest,
};
use crate::store::{Intent, Store};

const HOOK_TIMEOUT: Span = Span::seconds(10);

pub struct WatchdogOptions {
    pub name: String,
    /// See [`scope`].
    pub scope: String,
    pub interval: Span,
    pub slots: Option<usize>,
    /// It runs for one pass, and takes up the watch where the last such run left it.
    pub is_once: bool,
    /// No next tick is to be expected after this run.
    pub is_last: bool,
    pub dry_run: bool,
    /// Sources that were removed on purpose.
    pub forget: Vec<SourceName>,
    pub config: WatchConfig,
    /// The body of a webhook's request.
    pub webhook_body: fn(&Notice) -> String,
}

/// A short name for a set of sources as it was asked for. Watchdogs that share it judge the same
/// fleet, so one may resolve what the other opened.
pub fn scope(wanted: &[String], config: &Config) -> String {
    let usual = config
        .file
        .as_ref()
        .filter(|_| !config.sources.is_empty())
        .map_or(DEFAULT_FILE.into(), |file| file.display().to_string());
    // The same from any directory, and wherever the password is kept.
    let place = |text: &String| match Location::parse(text) {
        Location::File(path) if !config.sources.contains_key(text) => {
            std::path::absolute(&path).unwrap_or(path).display().to_string()
        }
        other => other.to_string(),
    };
    let places: BTreeSet<_> =
        if wanted.is_empty() { [place(&usual)].into() } else { wanted.iter().map(place).collect() };
    digest(Vec::from_iter(places).join("\0"))[..6].to_owned()
}

pub fn default_name(scope: &str) -> String {
    format!("{}-{scope}", process::host_name())
}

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

/// One pass in the making.
struct Pass<'a> {
    options: &'a WatchdogOptions,
    sources: &'a Sources,
    /// After this no more commands are started, so that slow ones cannot stretch a pass into a gap.
    hooks_until: Option<Instant>,
    /// The time from one tick to the next, if all goes well.
    period: Span,
    leases_taken: u32,
    actions: Vec<ActionReport>,
}

impl Pass<'_> {
    fn report(
        &mut self,
        action: WatchdogAction,
        place: Option<(&SourceName, Option<&RunId>)>,
        outcome: Result<String, String>,
    ) {
        self.actions.push(ActionReport {
            at: (self.sources.clock)(),
            action,
            source: place.map(|(source, _)| source.clone()),
            run_id: place.and_then(|(_, run)| run.cloned()),
            failed: outcome.is_err(),
            message: outcome.unwrap_or_else(|why| why),
        });
    }

    fn timeout(&self) -> Span {
        self.options.config.timeout.unwrap_or(HOOK_TIMEOUT)
    }

    /// The first command of a stage always may.
    fn may_call_out(&mut self) -> bool {
        let allowed = self.options.interval.max(Span::seconds(3)).as_duration() / 3;
        Instant::now() <= *self.hooks_until.get_or_insert_with(|| Instant::now() + allowed)
    }
}

impl Watchdog {
    pub fn new(options: WatchdogOptions) -> Self {
        Self {
            options,
            tended: None,
            last_pass: None,
            last_length: Span::ZERO,
            unsaved: BTreeMap::new(),
            spare_folder: None,
        }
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
        let leased = strays::leased_processes(&surveys);

        let mut ledgers = Ledgers::default();
        for survey in surveys.iter_mut().filter(|survey| survey.access.can_write()) {
            let name = survey.source.name.clone();
            let is_continued = !has_jumped
                && self.tended.as_ref().map_or(options.is_once, |tended| tended.contains(&name));
            let outcome =
                Store::open(&survey.source, intent(options), &sources.clock).and_then(|store| {
                    let known = self
                        .unsaved
                        .remove(&name)
                        .map_or_else(|| Memory::load(&store, &options.name), Ok)?;
                    let (known, has_changed) =
                        pass.tend(&store, survey, &findings, &leased, known, is_continued)?;
                    if has_changed {
                        // Alerts are about what the recoveries left. Two surveys at once would double the memory.
                        survey.runs = Vec::new();
                        *survey = survey::whole(&store, &ReadOptions::default())?;
                    }
                    Ok((store, known))
                });
            match outcome {
                Ok((store, known)) => {
                    let silent = known
                        .observations
                        .silence
                        .iter()
                        .flat_map(|silence| silence.workers.clone())
                        .collect();
                    let refused =
                        known.observations.runs.iter().filter(|(_, seen)| seen.is_refused);
                    let refused = refused.map(|(id, _)| id.clone()).collect();
                    ledgers.watched.push(Ledger { store, silent, refused });
                    self.unsaved.extend(options.dry_run.then_some((name, known)));
                }
                Err(error) => reading.miss(Problem::new(&name, error)),
            }
        }
        self.tended =
            Some(ledgers.watched.iter().map(|ledger| ledger.store.source().name.clone()).collect());

        ledgers.open_local(options, &sources.clock, &mut self.spare_folder);
        ledgers.miss_departed(options, &mut reading);
        let (fleet, findings) = measure(&surveys, options.slots, &reading);
        let problems = reading.problems().len();
        let notices = alert::alert(options, &ledgers, &surveys, &findings, &mut reading);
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
        each_adopted(sources, move |store| {
            store.write(|tx| {
                let stopped_at = Some(tx.now()?);
                let own = tx.ticks()?.into_iter().find(|tick| tick.name == name);
                own.map_or(Ok(()), |tick| tx.put_tick(&Tick { stopped_at, ..tick }))
            })
        })
        .0
    }
}

impl Pass<'_> {
    /// Silence at the ping's address must mean that the fleet is not being watched.
    fn ping(&mut self, reading: &Reading) {
        let address = self.options.config.ping.as_ref().filter(|_| reading.is_complete());
        if let Some(Err(why)) = address.map(|address| notify::get(address, self.timeout())) {
            self.report(WatchdogAction::Ping, None, Err(format!("the ping {why}")));
        }
    }
}

fn intent(options: &WatchdogOptions) -> Intent {
    if options.dry_run { Intent::Read } else { Intent::Write }
}

/// Forgets a watchdog that will not come back.
pub fn retire(sources: &Sources, name: &str) -> Result<RetireAnswer> {
    let watchdog = name.to_owned();
    let (reading, found) =
        each_adopted(sources, move |store| store.write(|tx| tx.forget_watchdog(&watchdog)));
    match reading.problems().first() {
        Some(problem) => Err(problem.to_error()),
        None => {
            Ok(RetireAnswer { changed: found.contains(&true), watchdog: name.to_owned(), run: () })
        }
    }
}

/// Opens for writing each source that can be written, and passes over the read-only kinds.
fn each_adopted<T: Send + 'static>(
    sources: &Sources,
    work: impl Fn(&Store) -> Result<T> + Send + Sync + 'static,
) -> (Reading, Vec<T>) {
    let clock = sources.clock.clone();
    let results = sources.each(move |source| work(&Store::open(source, Intent::Write, &clock)?));
    let (mut reading, mut answers) = (sources.reading(), Vec::new());
    for (source, result) in sources.list.found.iter().zip(results) {
        match result {
            Ok(answer) => answers.push(answer),
            Err(error) if error.code == Code::NotAdopted => {}
            Err(error) => reading.miss(Problem::new(&source.name, error)),
        }
    }
    (reading, answers)
}
