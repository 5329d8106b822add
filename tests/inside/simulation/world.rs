//! The database, the clock, and a network that delays, repeats and reorders calls.

use super::pages::{Pages, STALL_AFTER};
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

use super::faults::{self, Cue, Fault};
use super::model::{BEAT_EVERY, Call, Lease, Model, Run, Writer};
use super::worker::Worker;

const FILE: &str = "runs.db";
/// In 2001, so that a time from the real clock stands out.
pub const START: i64 = 1_000_000_000;
const RUNS: [&str; 3] = ["a", "b", "c"];

/// Others move in the middle of a watchdog's pass, so the pass cannot borrow the world.
pub type Shared = Arc<Mutex<World>>;

/// The paths that a set of seeds must reach.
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

/// What outlasts a seed.
pub struct Rig {
    pub sources: Sources,
    /// For the model and the plain workers.
    pub sql: Sql,
    now: Arc<AtomicI64>,
}

impl Rig {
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

pub struct World {
    pub rig: Rig,
    pub rng: Rng,
    pub model: Model,
    pub pages: Pages,
    pub workers: Vec<Worker>,
    /// Calls on their way. Nobody waits for their answers any more.
    pub delayed: Vec<Request>,
    pub reached: BTreeMap<Reached, u64>,
    pub is_calm: bool,
    store: Store,
    /// Each seed has its own, so that some get far and some meet a fault at every turn.
    fault_percent: u8,
    latest: i64,
    is_traced: bool,
}

impl World {
    pub fn new(rig: Rig) -> Self {
        Self {
            store: rig.open(),
            rig,
            rng: Rng::with_seed(0),
            model: Model::default(),
            pages: Pages::default(),
            workers: Vec::new(),
            delayed: Vec::new(),
            reached: BTreeMap::new(),
            is_calm: false,
            fault_percent: 0,
            latest: START,
            is_traced: std::env::var_os("SIM_TRACE").is_some(),
        }
    }

    /// Nothing of an earlier seed may remain, or this one would not replay alone.
    pub fn start(&mut self, seed: u64) {
        // By name, so that `agent_runs` goes before the table to which its trigger writes.
        for table in self
            .rig
            .sql
            .tables()
            .iter()
            .filter(|name| !["runwatch_meta", "runwatch_policy"].contains(&name.as_str()))
        {
            self.rig.sql.run(&format!("DELETE FROM {table}"));
        }
        self.store = self.rig.open();
        self.rng = Rng::with_seed(seed);
        self.model = Model::default();
        self.pages = Pages::default();
        self.workers = Worker::crew();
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
        self.signature(format_args!("the faults stop"));
        self.is_calm = true;
        self.set_clock(self.latest);
        self.workers.iter_mut().for_each(|worker| worker.is_paused = false);
        while !self.delayed.is_empty() {
            self.deliver_one();
        }
    }

    pub fn signature(&self, what: Arguments) {
        if self.is_traced {
            eprintln!("{:>6}s {what}", self.now() - START);
        }
    }

    pub fn reach(&mut self, path: Reached, is_reached: bool) {
        if is_reached {
            *self.reached.entry(path).or_default() += 1;
        }
    }

    /// Never once the faults have stopped.
    pub fn mishap(&mut self, percent: u8) -> bool {
        !self.is_calm && self.rng.u8(..100) < percent
    }

    /// Perhaps a fault, for an operation of about so many calls and writes.
    pub fn cue(&mut self, calls: u32, writes: u32) -> Cue {
        let fault = self.mishap(self.fault_percent).then(|| match self.rng.u8(..4) {
            0 if writes > 0 => Fault::LostAnswer(self.rng.u32(..writes)),
            1 => Fault::Outage(self.rng.u32(..calls)),
            _ => Fault::Call(self.rng.u32(..calls)),
        });
        Cue { fault, ..Cue::default() }
    }

    pub fn now(&self) -> i64 {
        self.rig.now.load(Ordering::SeqCst)
    }

    pub fn set_clock(&mut self, now: i64) {
        self.latest = self.latest.max(now);
        self.rig.now.store(now, Ordering::SeqCst);
    }

    pub fn jump_clock(&mut self) {
        let jump = *self.rng.choice(&[-3600, -300, -30, 300, 3600]).unwrap();
        self.reach(if jump < 0 { Reached::ClockBack } else { Reached::ClockForward }, true);
        self.set_clock(self.now() + jump);
    }

    pub fn check(&mut self, writer: &Writer) -> Vec<Run> {
        let disputed = self.model.disputed.len();
        let changed = self.model.check(&self.rig.sql, writer);
        self.reach(Reached::Conflict, self.model.disputed.len() > disputed);
        for (id, run) in &changed {
            self.pages.note_change(id, self.latest, matches!(writer, Writer::Watchdog { .. }));
            self.signature(format_args!("    now {run:?}"));
            self.reach(Reached::Unknown, run.state == "UNKNOWN");
            self.reach(Reached::Success, run.state == "SUCCEEDED");
        }
        changed.into_iter().map(|(_, run)| run).collect()
    }

    /// `None` where the caller gave up waiting; the call may still arrive.
    pub fn send(&mut self, request: Request) -> Option<Result<Option<WriteAnswer>>> {
        if self.mishap(self.fault_percent) {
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

    /// Makes the call, and checks both what it did and what it said.
    pub fn deliver(&mut self, request: &Request) -> Result<Option<WriteAnswer>> {
        let cue = self.cue(20, 1);
        let fault = cue.fault;
        let (answer, has_fired) = faults::under(cue, || perform(&self.store, request));
        let said = answer.as_ref().map(|answer| answer.as_ref().map(|answer| &answer.message));
        self.signature(format_args!("{request:?} {fault:?}\n        {said:?}"));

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
        if let Ok(Some(WriteAnswer { run: told, .. })) = &answer {
            let stored = &self.model.runs[told.run_id.as_str()];
            assert_eq!(
                (told.state.text(), told.lease_token, told.progress_seq.map(|seq| seq.0)),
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
