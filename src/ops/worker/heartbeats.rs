//! One thread and one connection that write the heartbeats of all of a worker's leases.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::command::cannot_prepare;
use super::lease;
use super::link::Link;
use crate::host::process;
use crate::model::*;
use crate::store::Tx;

/// Heartbeats come after this part of their interval, or each would find the worker `late`.
pub(super) const EARLY: f64 = 0.8;
/// A lease joins another's transaction after this part of its period, which saves a commit.
const NEARLY_DUE: f64 = 0.75;
/// How often leases are checked between heartbeats.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The most leases in one transaction, so that other writers never wait long.
const BATCH: usize = 100;
/// The pause before another try at a run whose row was locked.
const LOCKED_PAUSE: Duration = Duration::from_millis(50);

/// Starts its thread on first use. The thread ends when this and all of its leases have ended.
#[derive(Default)]
pub struct HeartbeatThread(Option<Registrar>);

/// Hands leases to the thread.
#[derive(Clone)]
pub(super) struct Registrar(Sender<Scheduled>);

/// What the thread has found out about one lease.
pub(super) struct Health {
    pub status: LeaseStatus,
    pub beat_at: Instant,
    /// Why the last heartbeat was not written.
    pub failure: Option<String>,
    /// No heartbeat is written once this has ended.
    pub work: Option<Process>,
    /// Keeps the thread running. It is `None` once the lease needs no more heartbeats.
    registration: Option<Registrar>,
}

/// A lease's health, shared between its holder and the thread.
pub(super) struct Monitor {
    health: Mutex<Health>,
    pub changed: Condvar,
}

impl HeartbeatThread {
    pub(super) fn start(&mut self, link: &Link) -> Result<Registrar> {
        if let Some(registrar) = &self.0 {
            return Ok(registrar.clone());
        }
        let (sender, arrivals) = mpsc::channel();
        let beater = Beater { link: link.another(), leases: Vec::new() };
        let thread = thread::Builder::new().name("runwatch-beats".to_owned());
        thread.spawn(move || beater.run(&arrivals)).map_err(cannot_prepare)?;
        Ok(self.0.insert(Registrar(sender)).clone())
    }
}

impl Registrar {
    /// Repeats `last`, the heartbeat that was just written for `lease`, until the lease ends.
    pub fn add(&self, lease: LeaseId, last: Beat, interval: Span) -> Arc<Monitor> {
        let now = Instant::now();
        let health = Health {
            status: LeaseStatus::Held,
            beat_at: now,
            failure: None,
            work: None,
            registration: Some(self.clone()),
        };
        let monitor = Arc::new(Monitor { health: Mutex::new(health), changed: Condvar::new() });
        // If the thread has died, the holder finds the heartbeats overdue.
        let _ = self.0.send(Scheduled {
            lease,
            last,
            period: interval.as_duration().mul_f64(EARLY),
            monitor: Arc::clone(&monitor),
            tried_at: now,
            has_failed: false,
        });
        monitor
    }
}

impl Monitor {
    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Health {
    pub fn is_beating(&self) -> bool {
        self.registration.is_some()
    }

    pub fn stop_beating(&mut self) {
        self.registration = None;
    }

    pub fn work_has_ended(&self) -> bool {
        self.work.as_ref().is_some_and(|work| process::status(work).has_ended())
    }
}

/// The heartbeat that follows `last`. Its sequence is counted here, since the database could find
/// the last one only by searching the heartbeats of all the worker's other leases.
pub(super) fn next_beat(last: &Beat, at: Time) -> Beat {
    Beat { at, seq: Some(last.seq.unwrap_or(0).saturating_add(1)), ..last.clone() }
}

/// The thread's record of one lease.
struct Scheduled {
    lease: LeaseId,
    /// Its time is by this machine's clock.
    last: Beat,
    period: Duration,
    monitor: Arc<Monitor>,
    tried_at: Instant,
    /// Its last transaction failed. It is retried alone, in case it was the cause.
    has_failed: bool,
}

impl Scheduled {
    /// Readers judge by the wall clock, which also runs while the machine sleeps.
    fn silence(&self, wall: Time) -> Duration {
        self.monitor.health().beat_at.elapsed().max(wall.since(self.last.at).as_duration())
    }

    fn note(&self, change: impl FnOnce(&mut Health)) {
        change(&mut self.monitor.health());
        self.monitor.changed.notify_all();
    }

    fn end(&self, status: LeaseStatus) {
        self.note(|health| {
            health.status = status;
            health.stop_beating();
        });
    }
}

struct Beater {
    link: Link,
    leases: Vec<Scheduled>,
}

impl Beater {
    fn run(mut self, arrivals: &Receiver<Scheduled>) {
        let (mut checked_at, mut checked) = (Instant::now(), 0);
        loop {
            self.leases.retain(|it| it.monitor.health().is_beating());
            let pause = if self.leases.is_empty() {
                self.link.disconnect();
                Duration::MAX
            } else {
                if checked_at.elapsed() >= CHECK_EVERY {
                    checked = self.check_from(checked);
                    checked_at = Instant::now();
                }
                self.beat().min(CHECK_EVERY.saturating_sub(checked_at.elapsed()))
            };
            match arrivals.recv_timeout(pause) {
                Ok(first) if self.leases.is_empty() => {
                    checked_at = Instant::now();
                    self.leases.push(first);
                }
                Ok(another) => self.leases.push(another),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.leases.extend(arrivals.try_iter());
        }
    }

    /// Checks whether one batch of leases still holds. Returns where the next batch begins.
    fn check_from(&mut self, start: usize) -> usize {
        let start = if start < self.leases.len() { start } else { 0 };
        let batch = || self.leases.iter().skip(start).take(BATCH);
        let found = self.link.with(|store| {
            store.read(|tx| {
                batch().map(|it| lease::status(tx, &it.lease)).collect::<Result<Vec<_>>>()
            })
        });
        // A failed read is not reported: the next heartbeat meets the same fault.
        let found = batch().zip(found.unwrap_or_default());
        found.filter(|(_, status)| *status != LeaseStatus::Held).for_each(|(it, end)| it.end(end));
        start + BATCH
    }

    /// Writes the heartbeats that are due. Returns the time until the next attempt.
    fn beat(&mut self) -> Duration {
        let (wall, may_wait) = ((self.link.clock)(), self.leases.len() == 1);
        if self.leases.iter().any(|it| it.silence(wall) >= it.period) {
            let is_wanted = |it: &&mut Scheduled| it.silence(wall) >= it.period.mul_f64(NEARLY_DUE);
            let mut due: Vec<_> = self.leases.iter_mut().filter(is_wanted).collect();
            // A lease that keeps failing goes last, and so holds up no other.
            due.sort_by_key(|it| it.tried_at);
            let groups = due.chunk_by_mut(|one, next| !one.has_failed && !next.has_failed);
            for batch in groups.flat_map(|group| group.chunks_mut(BATCH)) {
                if !beat_together(&mut self.link, batch, may_wait) {
                    return batch[0].period / 4;
                }
            }
        }
        let due_in = |it: &Scheduled| {
            it.period.checked_sub(it.silence(wall)).unwrap_or(LOCKED_PAUSE.min(it.period / 4))
        };
        self.leases.iter().map(due_in).min().unwrap_or_default()
    }
}

/// Writes the batch's heartbeats in one transaction, and notes the outcome. False if it failed.
fn beat_together(link: &mut Link, batch: &mut [&mut Scheduled], may_wait: bool) -> bool {
    let (began, wall) = (Instant::now(), (link.clock)());
    let outcome = link.with(|store| store.write(|tx| write(tx, batch, may_wait)));
    for (place, it) in batch.iter_mut().enumerate() {
        (it.tried_at, it.has_failed) = (began, outcome.is_err());
        match outcome.as_ref().map(|statuses| &statuses[place]) {
            Ok(Some(LeaseStatus::Held)) => {
                it.last = next_beat(&it.last, wall);
                it.note(|health| (health.beat_at, health.failure) = (began, None));
            }
            Ok(Some(ended)) => it.end(ended.clone()),
            Ok(None) => it.note(|health| {
                health.failure = Some("another transaction has locked the run".to_owned());
            }),
            Err(error) => {
                // It may have been stored, and readers ignore a sequence that comes twice.
                if error.code == Code::OutcomeUnknown {
                    it.last = next_beat(&it.last, it.last.at);
                }
                it.note(|health| health.failure = Some(error.message.clone()));
            }
        }
    }
    outcome.is_ok()
}

/// Gives each lease's status, or `None` where another transaction has locked its run. Waiting for
/// that lock would silence the worker's other leases, so only a worker's sole lease `may_wait`.
fn write(tx: &Tx, batch: &[&mut Scheduled], may_wait: bool) -> Result<Vec<Option<LeaseStatus>>> {
    let locked_status = |lease: &LeaseId| {
        let is_locked = match may_wait {
            true => tx.lock_run(&lease.run).map(|_| true)?,
            false => tx.is_row_free(&lease.run)?,
        };
        is_locked.then(|| lease::status(tx, lease)).transpose()
    };
    let statuses = batch.iter().map(|it| locked_status(&it.lease)).collect::<Result<Vec<_>>>()?;
    tx.lock_name("worker", batch[0].last.worker.as_str())?;
    let now = tx.now()?;
    for (it, status) in batch.iter().zip(&statuses) {
        // Asked under the locks, since the work may have ended during the wait for them.
        let is_working = {
            let health = it.monitor.health();
            health.is_beating() && !health.work_has_ended()
        };
        if is_working && *status == Some(LeaseStatus::Held) {
            tx.put_beat(&next_beat(&it.last, now))?;
        }
    }
    Ok(statuses)
}
