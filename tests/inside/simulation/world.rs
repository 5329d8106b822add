//! The database, the clock, and a network that delays, repeats and reorders calls.

use super::notices::{Notices, STALL_AFTER};
use super::sql::{ADOPTED, Sql};
use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use runwatch::inside::host::sources::SourceList;
use runwatch::inside::model::{NewRun, *};
use runwatch::inside::ops::init::init;
use runwatch::inside::ops::read::sources::Sources;
use runwatch::inside::ops::worker::beat::{NewBeat, beat};
use runwatch::inside::ops::worker::claim;
use runwatch::inside::ops::write;
use runwatch::inside::store::{InitOptions, Intent, Store};

use super::faults::{self, Fault, FaultPlan};
use super::model::{BEAT_EVERY, Call, Lease, Model, Run, Writer};
use super::worker::Worker;

const FILE: &str = "runs.db";
/// The clock's start, in epoch seconds. It is in 2001, so that a time from the real clock stands out.
pub const START: i64 = 1_000_000_000;
const RUNS: [&str; 3] = ["a", "b", "c"];

/// The world behind a lock. Others move in the middle of a watchdog's pass, so the pass cannot borrow it.
pub type Shared = Arc<Mutex<World>>;

/// The situations that a set of seeds must reach, so that no check passes because nothing happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Reached {
    StaleWorker,
    StalePlainWorker,
    StaleOperator,
    StaleOnlyBySequence,
    Unknown,
    LateResult,
    Conflict,
    Reconciled,
    SkippedEffect,
    RepeatOnFalseWord,
    Recovery,
    Parking,
    MoveDuringPass,
    FailedWrite,
    LostAnswer,
    FailedRead,
    FailedPass,
    Paged,
    Resolved,
    DelayedCall,
    Crash,
    ClockBack,
    ClockForward,
    Success,
}

/// A call from a worker or an operator to runwatch.
#[derive(Clone, Debug)]
pub enum Request {
    Enqueue(&'static str),
    Claim(Claim),
    Beat { worker: WorkerId, incarnation: Incarnation, seq: i64 },
    Work(Lease, WorkerAct),
    Order { run: String, command: Command, saw: Run, denies: Vec<Call> },
}

/// A clock that stands at `START`, and its time in epoch seconds, for the simulation to set.
pub fn manual_clock() -> (Clock, Arc<AtomicI64>) {
    let now = Arc::new(AtomicI64::new(START));
    let read = Arc::clone(&now);
    (Arc::new(move || Time::from_millis(read.load(Ordering::SeqCst) * 1000)), now)
}

/// The database and the clock, which all seeds share.
pub struct Setup {
    pub sources: Sources,
    /// The connection of the model and the plain workers.
    pub sql: Sql,
    now: Arc<AtomicI64>,
}

impl Setup {
    /// `store` is `own`, `adopted`, or the URL of an empty database.
    pub fn new(folder: &Path, store: &str) -> Self {
        let (file, (clock, now)) = (folder.join(FILE), manual_clock());
        let source = Source::at(file.to_str().unwrap());
        let (server, open) = (store.contains("://").then(|| Source::at(store)), || {
            rusqlite::Connection::open(&file).unwrap()
        });
        if store == "adopted" {
            open().execute_batch(ADOPTED).unwrap();
        }
        init(server.as_ref().unwrap_or(&source), InitOptions::default(), &clock).unwrap();
        faults::take_over(&file, server.map(|server| server.location));
        let sql = match store {
            "own" => Sql::Own(open()),
            "adopted" => Sql::Adopted(open()),
            url => Sql::Postgres(Box::new(
                postgres::Client::connect(url, postgres::NoTls).unwrap().into(),
            )),
        };
        sql.run(&format!( "INSERT INTO runwatch_policy (at, name, value) SELECT '2001-01-01T00:00:00.000Z', * FROM (VALUES \
             ('beat_every', '{BEAT_EVERY}s'), ('stall_after', '{STALL_AFTER}s'), ('park_after', '{}s'), ('silence_hold', '3m')) AS settings", 2 * STALL_AFTER));
        let sources = SourceList { found: vec![source], problems: Vec::new() };
        Self { sources: Sources { list: sources, clock, timeout: Span::hours(1) }, sql, now }
    }

    fn open(&self) -> Store {
        Store::open(&self.sources.list.found[0], Intent::Write, &self.sources.clock).unwrap()
    }
}

/// The whole state of one seed: the database, the model, the workers and the network.
pub struct World {
    pub setup: Setup,
    pub rng: Rng,
    pub model: Model,
    pub notices: Notices,
    pub workers: Vec<Worker>,
    /// Requests that are still in the network. Nobody waits for their answers any more.
    pub delayed: Vec<Request>,
    pub reached: BTreeMap<Reached, u64>,
    pub is_calm: bool,
    store: Store,
    /// The chance of a fault. Each seed has its own, so that some get far and some meet a fault at every turn.
    fault_percent: u8,
    latest: i64,
    is_traced: bool,
}

impl World {
    pub fn new(setup: Setup) -> Self {
        Self {
            store: setup.open(),
            setup,
            rng: Rng::with_seed(0),
            model: Model::default(),
            notices: Notices::default(),
            workers: Vec::new(),
            delayed: Vec::new(),
            reached: BTreeMap::new(),
            is_calm: false,
            fault_percent: 0,
            latest: START,
            is_traced: std::env::var_os("SIM_TRACE").is_some(),
        }
    }

    /// Resets the world for `seed`. Nothing of an earlier seed may remain, or this one would not replay alone.
    pub fn start(&mut self, seed: u64) {
        // The tables are emptied in order of name, so that `agent_runs` goes before the table to which its
        // trigger writes.
        for table in self
            .setup
            .sql
            .tables()
            .iter()
            .filter(|name| !["runwatch_meta", "runwatch_policy"].contains(&name.as_str()))
        {
            self.setup.sql.run(&format!("DELETE FROM {table}"));
        }
        self.store = self.setup.open();
        self.rng = Rng::with_seed(seed);
        self.model = Model::default();
        self.notices = Notices::default();
        self.workers = Worker::all();
        self.delayed.clear();
        self.is_calm = false;
        self.fault_percent = self.rng.u8(2..20);
        self.latest = START;
        self.set_clock(START);
        for run in RUNS {
            while self.send(Request::Enqueue(run)).is_none_or(|answer| answer.is_err()) {}
        }
    }

    pub fn stop_faults(&mut self) {
        self.trace(format_args!("the faults stop"));
        self.is_calm = true;
        self.set_clock(self.latest);
        self.workers.iter_mut().for_each(|worker| worker.is_paused = false);
        while !self.delayed.is_empty() {
            self.deliver_one();
        }
    }

    pub fn trace(&self, what: Arguments) {
        if self.is_traced {
            eprintln!("{:>6}s {what}", self.now() - START);
        }
    }

    pub fn reach(&mut self, path: Reached, is_reached: bool) {
        if is_reached {
            *self.reached.entry(path).or_default() += 1;
        }
    }

    /// True with a chance of `percent`, and never once the faults have stopped.
    pub fn goes_wrong(&mut self, percent: u8) -> bool {
        !self.is_calm && self.rng.u8(..100) < percent
    }

    /// A random fault plan, often empty, for an operation of about so many driver calls and writes.
    pub fn fault_plan(&mut self, calls: u32, writes: u32) -> FaultPlan {
        let fault = self.goes_wrong(self.fault_percent).then(|| match self.rng.u8(..4) {
            0 if writes > 0 => Fault::LostAnswer(self.rng.u32(..writes)),
            1 => Fault::Outage(self.rng.u32(..calls)),
            _ => Fault::Call(self.rng.u32(..calls)),
        });
        FaultPlan { fault, ..FaultPlan::default() }
    }

    pub fn now(&self) -> i64 {
        self.setup.now.load(Ordering::SeqCst)
    }

    pub fn set_clock(&mut self, now: i64) {
        self.latest = self.latest.max(now);
        self.setup.now.store(now, Ordering::SeqCst);
    }

    pub fn jump_clock(&mut self) {
        let jump = *self.rng.choice(&[-3600, -300, -30, 300, 3600]).unwrap();
        self.reach(if jump < 0 { Reached::ClockBack } else { Reached::ClockForward }, true);
        self.set_clock(self.now() + jump);
    }

    pub fn check(&mut self, writer: &Writer) -> Vec<Run> {
        let disputed = self.model.disputed.len();
        let changed = self.model.check(&self.setup.sql, writer);
        self.reach(Reached::Conflict, self.model.disputed.len() > disputed);
        for (id, run) in &changed {
            self.notices.note_change(id, self.latest, matches!(writer, Writer::Watchdog { .. }));
            self.trace(format_args!("    now {run:?}"));
            self.reach(Reached::Unknown, run.state == "UNKNOWN");
            self.reach(Reached::Success, run.state == "SUCCEEDED");
        }
        changed.into_iter().map(|(_, run)| run).collect()
    }

    /// Sends a request through the network. Returns `None` if the caller gave up waiting; the request may still
    /// arrive.
    pub fn send(&mut self, request: Request) -> Option<Result<Option<WriteAnswer>>> {
        if self.goes_wrong(self.fault_percent) {
            self.delayed.push(request.clone());
            if self.rng.bool() {
                return None;
            }
        }
        Some(self.deliver(&request))
    }

    pub fn deliver_one(&mut self) {
        if !self.delayed.is_empty() {
            let request = self.delayed.swap_remove(self.rng.usize(..self.delayed.len()));
            self.reach(Reached::DelayedCall, true);
            let _ = self.deliver(&request);
        }
    }

    /// Carries out a request, and checks both its effect and its answer.
    pub fn deliver(&mut self, request: &Request) -> Result<Option<WriteAnswer>> {
        let plan = self.fault_plan(20, 1);
        let fault = plan.fault;
        let (answer, has_fired) = faults::with_plan(plan, || perform(&self.store, request));
        let said = answer.as_ref().map(|answer| answer.as_ref().map(|answer| &answer.message));
        self.trace(format_args!("{request:?} {fault:?}\n        {said:?}"));

        let writer = match request {
            Request::Enqueue(_) => Writer::Enqueuer,
            Request::Claim(_) => Writer::Claimant,
            Request::Beat { .. } => Writer::Nobody,
            Request::Work(lease, _) => Writer::Worker(lease),
            Request::Order { run, saw, .. } => Writer::Operator { run, saw },
        };
        let code = answer.as_ref().err().map(|error| error.code);
        let is_lost = has_fired && matches!(fault, Some(Fault::LostAnswer(_)));
        self.reach(if is_lost { Reached::LostAnswer } else { Reached::FailedWrite }, has_fired);
        let could_not_write = code.is_some_and(|code| code.exit() == Exit::CouldNotSee);
        assert_eq!(could_not_write, has_fired, "a write fails when the store does: {said:?}");
        let is_stale = self.model.is_stale(&writer) && !has_fired;
        if is_stale {
            self.note_stale(request);
        }
        let changed = self.check(if code.is_none() || is_lost { &writer } else { &Writer::Nobody });
        assert!(!is_stale || code == Some(Code::Fenced), "a stale writer is told so: {said:?}");
        if let Ok(Some(WriteAnswer { run: reported, .. })) = &answer {
            let stored = &self.model.runs[reported.run_id.as_str()];
            assert_eq!(
                (
                    reported.state.text(),
                    reported.lease_token,
                    reported.progress_seq.map(|seq| seq.0)
                ),
                (Some(stored.state.clone()), Some(Token(stored.token)), Some(stored.seq)),
                "an acknowledged write is stored"
            );
        }
        if let (Request::Order { command, denies, .. }, [_]) = (request, changed.as_slice()) {
            self.reach(Reached::Reconciled, command.reconciliation().is_some());
            self.model.denied.extend(denies.iter().cloned());
        }
        answer
    }

    fn note_stale(&mut self, request: &Request) {
        match request {
            Request::Order { run, saw, .. } => {
                let stands = self.model.runs[run].clone();
                self.reach(Reached::StaleOperator, true);
                self.reach(Reached::StaleOnlyBySequence, *saw == Run { seq: saw.seq, ..stands });
            }
            Request::Work(_, WorkerAct::EndEffect(_)) => self.reach(Reached::LateResult, true),
            _ => self.reach(Reached::StaleWorker, true),
        }
    }
}

fn perform(store: &Store, request: &Request) -> Result<Option<WriteAnswer>> {
    match request.clone() {
        Request::Enqueue(run) => {
            let (id, actor) = (RunId::new(run), Actor::new("scheduler"));
            let new = NewRun {
                inherits: None,
                queue: None,
                parent: None,
                payload: None,
                not_before: None,
                actor,
            };
            write::change(store, &id, &Command::Enqueue(new)).map(Some)
        }
        Request::Claim(wanted) => {
            claim::claim(store, &wanted, None, None).map(|got| Some(got.write))
        }
        Request::Beat { worker, incarnation, seq } => {
            let (incarnation, seq) = (Some(incarnation), Some(seq));
            beat(store, &NewBeat { interval: None, worker, incarnation, seq, state: None })
                .map(|_| None)
        }
        Request::Work(Lease { run, token }, act) => {
            let command = Command::Worker { token: Token(token), act };
            write::change(store, &RunId::new(run), &command).map(Some)
        }
        Request::Order { run, command, .. } => {
            write::change(store, &RunId::new(run), &command).map(Some)
        }
    }
}
