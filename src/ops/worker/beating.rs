//! Claims a run, then beats and watches the lease from a thread apart from the work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::beat::{self, NewBeat};
use super::command::cannot_prepare;
use super::link::Link;
use super::{claim, lease};
use crate::host::process;
use crate::model::*;
use crate::ops::write;
use crate::store::Store;

/// The lease is looked at this often, however rare the beats.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A process that was suspended has missed its beats with no fault of the store's.
const LAST_CHANCE: Duration = Duration::from_secs(2);

/// Beats come after this part of their interval, or each would find the worker `late`.
pub(super) const EARLY: f64 = 0.8;

/// What a worker asks for.
#[derive(Clone, Debug)]
pub struct Request {
    pub worker: WorkerId,
    pub queue: Option<Queue>,
    /// Enqueued if it does not exist.
    pub run: Option<RunId>,
    /// Of `run`, if it has to be enqueued.
    pub parent: Option<RunId>,
    pub first_phase: Phase,
    pub retry_safe: bool,
    pub beat_every: Option<Span>,
}

impl Request {
    pub(super) fn interval(&self, policies: &Policies) -> Span {
        self.beat_every.unwrap_or(policies.get(self.queue.as_ref(), None).beat_every)
    }
}

/// Dropping it ends the beats.
pub struct BeatingLease {
    pub lease: LeaseId,
    /// The silence after which this worker counts as down.
    pub down_window: Span,
    shared: Arc<(Mutex<Known>, Condvar)>,
    _stop: mpsc::Sender<()>,
}

struct Known {
    status: LeaseStatus,
    beat_at: Instant,
    failure: Option<Error>,
    /// No beat is written once this has ended.
    work: Option<Process>,
}

fn lock(known: &Mutex<Known>) -> MutexGuard<'_, Known> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BeatingLease {
    pub fn claim(link: &mut Link, request: &Request) -> Result<(Self, ClaimAnswer)> {
        let policies = link.with(|store| store.read(|tx| tx.policies(&[], None)))?;
        let interval = request.interval(&policies);
        // One to a lease, so that workers that share a name keep only their own runs alive.
        let incarnation = Some(Incarnation::new(write::fresh_id().as_str()));
        let claim = Claim {
            is_session: false,
            worker: request.worker.clone(),
            incarnation: incarnation.clone(),
            promise: Some(Promise::Every(interval)),
            first_phase: Some(request.first_phase),
            retry_safe: request.retry_safe,
        };
        let answer = link.with(|store| take(store, &claim, request))?;
        let run = &answer.write.run;
        let lease = LeaseId { run: run.run_id.clone(), token: answer.token };
        let state = run.state.valid();
        let down_window = interval.times(policies.get(run.queue.as_ref(), state).down_after);
        let known =
            Known { status: LeaseStatus::Held, beat_at: Instant::now(), failure: None, work: None };
        let shared = Arc::new((Mutex::new(known), Condvar::new()));
        let state = Some(lease.run.to_string());
        let beater = Beater {
            lease: lease.clone(),
            beat: NewBeat { interval: None, worker: claim.worker, incarnation, seq: None, state },
            period: interval.as_duration().mul_f64(EARLY),
            shared: Arc::clone(&shared),
        };
        let (stop, stopped) = mpsc::channel();
        let link = link.another();
        let beats = thread::Builder::new().name("runwatch-beats".to_owned());
        beats.spawn(move || beater.run(link, &stopped)).map_err(cannot_prepare)?;
        Ok((Self { lease, down_window, shared, _stop: stop }, answer))
    }

    /// Ties the beats to the life of `work`.
    pub fn follow(&self, work: Process) {
        lock(&self.shared.0).work = Some(work);
    }

    /// As last seen. An error means that no beat could be written for the whole down window.
    pub fn status(&self) -> Result<LeaseStatus> {
        let (known, changed) = &*self.shared;
        let is_overdue = |known: &mut Known| {
            known.status == LeaseStatus::Held
                && known.beat_at.elapsed() > self.down_window.as_duration()
                && !known.work_has_ended()
        };
        let (known, wait) = changed
            .wait_timeout_while(lock(known), LAST_CHANCE, is_overdue)
            .unwrap_or_else(PoisonError::into_inner);
        if !wait.timed_out() {
            return Ok(known.status.clone());
        }
        let cause =
            known.failure.as_ref().map_or("the database does not answer", |why| &why.message);
        let message = format!(
            "no beat could be written for {}, so run {} may be given to another worker: {cause}",
            self.down_window.exact(),
            self.lease.run
        );
        Err(Error::new(Code::Unavailable, message)
            .hint("restore the database; `runwatch status RUN` then shows how to recover the run"))
    }
}

impl Known {
    fn work_has_ended(&self) -> bool {
        self.work.as_ref().is_some_and(|work| process::status(work).has_ended())
    }
}

fn take(store: &Store, claim: &Claim, request: &Request) -> Result<ClaimAnswer> {
    let attempt = || claim::claim(store, claim, request.queue.as_ref(), request.run.as_ref());
    match (attempt(), &request.run) {
        (Err(error), Some(id)) if error.code == Code::NoSuchRun => {
            let (queue, actor) = (request.queue.clone(), Actor::new(request.worker.as_str()));
            let new = NewRun {
                inherits: None,
                queue,
                parent: request.parent.clone(),
                payload: None,
                not_before: None,
                actor,
            };
            write::change(store, id, &Command::Enqueue(new)).and_then(|_| attempt())
        }
        (outcome, _) => outcome,
    }
}

struct Beater {
    lease: LeaseId,
    beat: NewBeat,
    period: Duration,
    shared: Arc<(Mutex<Known>, Condvar)>,
}

impl Beater {
    fn run(&self, mut link: Link, stopped: &mpsc::Receiver<()>) {
        let (known, changed) = &*self.shared;
        let mut due_in = self.period;
        let mut wall_at = (link.clock)();
        while stopped.recv_timeout(due_in.min(LOOK_EVERY)) == Err(RecvTimeoutError::Timeout) {
            let (began, wall) = (Instant::now(), (link.clock)());
            // Readers judge by the wall clock, which also runs while the machine sleeps.
            let is_due = lock(known).beat_at.elapsed() >= self.period
                || wall.since(wall_at).as_duration() >= self.period;
            let seen = link.with(|store| match is_due {
                true => self.write_beat(store, stopped),
                false => store.read(|tx| lease::status(tx, &self.lease)),
            });
            let mut known = lock(known);
            changed.notify_all();
            match seen {
                Ok(LeaseStatus::Held) if is_due => {
                    (known.beat_at, wall_at, known.failure) = (began, wall, None);
                }
                Ok(LeaseStatus::Held) => {}
                Ok(ended) => return known.status = ended,
                Err(error) => known.failure = Some(error),
            }
            due_in = self.period.checked_sub(known.beat_at.elapsed()).unwrap_or(self.period / 4);
        }
    }

    fn write_beat(&self, store: &Store, stopped: &mpsc::Receiver<()>) -> Result<LeaseStatus> {
        store.write(|tx| {
            tx.lock_run(&self.lease.run)?;
            let status = lease::status(tx, &self.lease)?;
            // Under the lock, since the work may have ended during the wait for it.
            let is_over = stopped.try_recv() == Err(mpsc::TryRecvError::Disconnected)
                || lock(&self.shared.0).work_has_ended();
            if status == LeaseStatus::Held && !is_over {
                beat::record(tx, &self.beat)?;
            }
            Ok(status)
        })
    }
}
