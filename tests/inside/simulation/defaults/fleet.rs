//! The database, the clock, the outside world and the watchdog.

use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fastrand::Rng;
use runwatch::inside::host::sources::SourceList;
use runwatch::inside::model::*;
use runwatch::inside::ops::init::init;
use runwatch::inside::ops::read::sources::Sources;
use runwatch::inside::ops::watchdog::Watchdog;
use runwatch::inside::ops::watchdog::pass::WatchdogOptions;
use runwatch::inside::ops::write;
use runwatch::inside::store::{InitOptions, Intent, Store};

use super::worker::{Habit, Worker};
use crate::simulation::sql::Sql;
use crate::simulation::world::{START, manual_clock};

const ROUND_SECONDS: i64 = 300;
const JOBS: usize = 14;
/// Longer than any default limit on a run that makes no progress.
const LONG_QUIET_SECONDS: i64 = 45 * 60;

/// The situations that a set of seeds must reach, so that no check passes because nothing happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Reached {
    SlowLeftAlone,
    QuietLeftAlone,
    BeatlessLeftAlone,
    PlainSqlLeftAlone,
    WaitingLeftAlone,
    PollingLeftAlone,
    Recovery,
    ProbeFoundPayment,
    ProbeRequeued,
    ProbeLeftToPerson,
    SecondTry,
    StaleFindingRefused,
    ResumeRefused,
    Retried,
    RetryRefused,
    Answered,
    AnswerRefused,
    ClaimHeld,
    Success,
}

/// The whole state of one seed: the database, the workers and the outside world.
pub struct Fleet {
    pub store: Store,
    pub sources: Sources,
    pub sql: Sql,
    pub rng: Rng,
    pub workers: Vec<Worker>,
    pub reached: BTreeSet<Reached>,
    /// Each effect that has really happened in the outside world, with its job.
    pub done: BTreeSet<(RunId, &'static str)>,
    /// The jobs whose mail a worker has confirmed, so that the next worker does not send it.
    pub confirmed_mails: BTreeSet<RunId>,
    pub asked: BTreeSet<RunId>,
    pub answered: BTreeSet<RunId>,
    pub is_on_hold: bool,
    /// What the operator found out some time ago, and has yet to record.
    pub findings: Vec<(RunId, Reconciliation)>,
    /// The file that the probe reads. It has a line for each payment.
    bank: PathBuf,
    now: Arc<AtomicI64>,
}

impl Fleet {
    pub fn new(folder: &Path, seed: u64) -> Self {
        let (file, (clock, now)) = (folder.join("runs.db"), manual_clock());
        let source = Source::at(file.to_str().unwrap());
        init(&source, InitOptions::default(), &clock).unwrap();
        let store = Store::open(&source, Intent::Write, &clock).unwrap();
        for job in 0..JOBS {
            let new = NewRun {
                inherits: None,
                queue: None,
                parent: None,
                payload: None,
                not_before: None,
                actor: Actor::new("scheduler"),
            };
            write::change(&store, &RunId::new(format!("job{job}")), &Command::Enqueue(new))
                .unwrap();
        }
        let bank = folder.join("bank");
        std::fs::write(&bank, "").unwrap();
        let list = SourceList { found: vec![source], problems: Vec::new() };
        Self {
            store,
            sources: Sources { list, clock, timeout: Span::hours(1) },
            sql: Sql::Own(rusqlite::Connection::open(&file).unwrap()),
            rng: Rng::with_seed(seed),
            workers: Worker::all(),
            reached: BTreeSet::new(),
            done: BTreeSet::new(),
            confirmed_mails: BTreeSet::new(),
            asked: BTreeSet::new(),
            answered: BTreeSet::new(),
            is_on_hold: false,
            findings: Vec::new(),
            bank,
            now,
        }
    }

    pub fn now(&self) -> i64 {
        self.now.load(Ordering::SeqCst)
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn reach(&mut self, path: Reached, is_reached: bool) {
        self.reached.extend(is_reached.then_some(path));
    }

    pub fn trace(&self, what: Arguments) {
        if std::env::var_os("SIM_TRACE").is_some() {
            eprintln!("{:>4}m {what}", (self.now() - START) / 60);
        }
    }

    /// Performs an effect in the outside world.
    pub fn carry_out(&mut self, job: &RunId, effect: &'static str) {
        self.trace(format_args!("{effect} of {job} happens"));
        assert!(
            self.done.insert((job.clone(), effect)),
            "no effect is repeated: {effect} of {job}"
        );
        let mut bank = std::fs::OpenOptions::new().append(true).open(&self.bank).unwrap();
        writeln!(bank, "{}", receipt(job, effect)).unwrap();
    }

    pub fn cell(&self, column: &str, run: &RunId) -> String {
        self.sql
            .column(&format!("SELECT {column} FROM agent_runs WHERE run_id = '{run}'"))
            .remove(0)
    }

    /// Five minutes pass, and the watchdog makes a pass.
    pub fn watch(&mut self) {
        self.now.fetch_add(ROUND_SECONDS, Ordering::SeqCst);
        self.send_heartbeats();
        let honest: Vec<_> = self.workers.iter().filter_map(|it| self.honest_lease(it)).collect();
        let answer = Watchdog::new(self.options()).pass(&self.sources, &Default::default());
        assert!(answer.read_status.is_complete(), "{}", answer.summary);
        for action in &answer.actions {
            self.trace(format_args!("watchdog: {:?} {}", action.run_id, action.message));
            self.note(action);
        }
        for (lease, habit, quiet_since) in honest {
            let token = self.cell("lease_token", &lease.run);
            assert_eq!(token, lease.token.to_string(), "honest work is not interrupted: {habit:?}");
            let is_long = self.now() - quiet_since > LONG_QUIET_SECONDS;
            self.reached.extend(habit.left_alone().filter(|_| is_long));
        }
    }

    fn honest_lease(&self, worker: &Worker) -> Option<(LeaseId, Habit, i64)> {
        let job = worker.job.as_ref().filter(|job| job.frozen_rounds == 0)?;
        let is_held = self.cell("lease_token", &job.lease.run) == job.lease.token.to_string();
        is_held.then(|| (job.lease.clone(), worker.habit, job.quiet_since))
    }

    fn note(&mut self, action: &ActionReport) {
        let says = |text| action.message.contains(text);
        match action.action {
            WatchdogAction::Recover => self.reach(Reached::Recovery, true),
            WatchdogAction::Reconcile => {
                self.reach(Reached::ProbeFoundPayment, says("recorded as applied"));
                self.reach(Reached::ProbeRequeued, says("recorded as not-applied"));
                self.reach(Reached::ProbeLeftToPerson, says("recorded as inconclusive"));
            }
            WatchdogAction::Terminate => self.reap_terminated(&action.message),
            _ => {}
        }
    }

    fn options(&self) -> WatchdogOptions {
        // The probe finds a payment by the receipt in the effect's detail. It cannot tell whether a mail was
        // sent.
        let probe = format!(
            "effect=$(cat); case $effect in *'\"key\":null'*) exit 1;; esac; \
             if echo \"$effect\" | grep -qFf {}; then echo applied; else echo not-applied; fi",
            self.bank.display()
        );
        WatchdogOptions {
            name: "cron".to_owned(),
            scope: WatchScope("fleet".to_owned()),
            interval: Span::seconds(30),
            slots: None,
            learns_interval: true,
            dry_run: false,
            forget: Vec::new(),
            config: toml::from_str(&format!("probe_effect = {probe:?}")).unwrap(),
        }
    }
}

pub fn receipt(job: &RunId, effect: &str) -> String {
    format!("<{effect} of {job}>")
}
