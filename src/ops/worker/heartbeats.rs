//! One thread and one connection that write the heartbeats of all of a worker's leases.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::command::cannot_prepare;
use super::connection::Connection;
use super::lease;
use crate::host::process;
use crate::model::*;
use crate::store::Tx;

/// Heartbeats are sent at this fraction of their interval, so that the worker never reads as
/// `late`.
pub(super) const PERIOD_FRACTION: f64 = 0.8;
/// After this fraction of its period, a heartbeat joins another lease's transaction to save a
/// commit.
const NEARLY_DUE: f64 = 0.75;
/// How often leases are checked between heartbeats.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// The most leases in one transaction, so that other writers never wait long.
const BATCH: usize = 100;
/// The pause before another try at a run whose row was locked.
const LOCKED_PAUSE: Duration = Duration::from_millis(50);

/// A worker's handle on the thread that writes its leases' heartbeats. The thread starts on first
/// use, and ends once this handle is dropped and no lease needs it.
#[derive(Default)]
pub struct HeartbeatThread(Option<Registrar>);

/// The sending end of the in-process channel by which a worker hands newly claimed leases to its heartbeat thread.
#[derive(Clone)]
pub(super) struct Registrar(Sender<ScheduledLease>);

/// What the heartbeat thread last found about one lease, and whether to keep beating for it.
pub(super) struct LeaseHealth {
    pub status: LeaseStatus,
    /// When the last heartbeat was written.
    pub beat_at: Instant,
    /// Why the last heartbeat was not written.
    pub failure: Option<String>,
    /// The process that does the lease's work. No heartbeat is written once it has ended.
    pub work: Option<Process>,
    /// Keeps the thread running. It is `None` once the lease needs no more heartbeats.
    registration: Option<Registrar>,
}

/// A lease's [`LeaseHealth`], shared between the lease's holder and the heartbeat thread.
pub(super) struct LeaseMonitor {
    health: Mutex<LeaseHealth>,
    pub changed: Condvar,
}

impl HeartbeatThread {
    pub(super) fn start(&mut self, db: &Connection) -> Result<Registrar> {
        if let Some(registrar) = &self.0 {
            return Ok(registrar.clone());
        }
        let (sender, arrivals) = mpsc::channel();
        let writer = HeartbeatWriter { db: db.duplicate(), leases: Vec::new() };
        let thread = thread::Builder::new().name("runwatch-beats".to_owned());
        thread.spawn(move || writer.run(&arrivals)).map_err(cannot_prepare)?;
        Ok(self.0.insert(Registrar(sender)).clone())
    }
}

impl Registrar {
    /// Repeats `last`, the heartbeat that was just written for `lease`, until the lease ends.
    pub fn add(&self, lease: LeaseId, last: Beat, interval: Span) -> Arc<LeaseMonitor> {
        let now = Instant::now();
        let health = LeaseHealth {
            status: LeaseStatus::Held,
            beat_at: now,
            failure: None,
            work: None,
            registration: Some(self.clone()),
        };
        let monitor =
            Arc::new(LeaseMonitor { health: Mutex::new(health), changed: Condvar::new() });
        // If the thread has died, the holder finds the heartbeats overdue.
        let _ = self.0.send(ScheduledLease {
            lease,
            last,
            period: interval.as_duration().mul_f64(PERIOD_FRACTION),
            monitor: Arc::clone(&monitor),
            tried_at: now,
            has_failed: false,
        });
        monitor
    }
}

impl LeaseMonitor {
    pub fn health(&self) -> MutexGuard<'_, LeaseHealth> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LeaseHealth {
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

/// A lease in the heartbeat thread's schedule, with what it needs to write the next heartbeat.
struct ScheduledLease {
    lease: LeaseId,
    /// The last heartbeat written. Its time is by this machine's clock, not the database's.
    last: Beat,
    period: Duration,
    monitor: Arc<LeaseMonitor>,
    tried_at: Instant,
    /// Whether its last transaction failed. It is then retried alone, in case it was the cause.
    has_failed: bool,
}

impl ScheduledLease {
    /// The time since the last heartbeat. The wall clock counts too, because readers judge by it
    /// and it keeps running while the machine sleeps.
    fn silence(&self, wall: Time) -> Duration {
        self.monitor.health().beat_at.elapsed().max(wall.since(self.last.at).as_duration())
    }

    fn update_health(&self, change: impl FnOnce(&mut LeaseHealth)) {
        change(&mut self.monitor.health());
        self.monitor.changed.notify_all();
    }

    fn end(&self, status: LeaseStatus) {
        self.update_health(|health| {
            health.status = status;
            health.stop_beating();
        });
    }
}

/// The state of the heartbeat thread: its connection, and the leases that it beats for.
struct HeartbeatWriter {
    db: Connection,
    leases: Vec<ScheduledLease>,
}

impl HeartbeatWriter {
    fn run(mut self, arrivals: &Receiver<ScheduledLease>) {
        let (mut checked_at, mut checked) = (Instant::now(), 0);
        loop {
            self.leases.retain(|it| it.monitor.health().is_beating());
            let pause = if self.leases.is_empty() {
                self.db.disconnect();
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
        let read = |tx: &Tx| batch().map(|it| lease::status(tx, &it.lease)).collect();
        let found: Result<Vec<_>> = self.db.with(|store| store.read(read));
        // A failed read is not reported, since the next heartbeat will meet the same fault.
        for (scheduled, status) in batch().zip(found.unwrap_or_default()) {
            if status != LeaseStatus::Held {
                scheduled.end(status);
            }
        }
        start + BATCH
    }

    /// Writes the heartbeats that are due. Returns the time until the next attempt.
    fn beat(&mut self) -> Duration {
        let (wall, may_wait) = ((self.db.clock)(), self.leases.len() == 1);
        if self.leases.iter().any(|it| it.silence(wall) >= it.period) {
            let is_wanted =
                |it: &&mut ScheduledLease| it.silence(wall) >= it.period.mul_f64(NEARLY_DUE);
            let mut due: Vec<_> = self.leases.iter_mut().filter(is_wanted).collect();
            // A lease that keeps failing goes last, and so holds up no other.
            due.sort_by_key(|it| it.tried_at);
            let groups = due.chunk_by_mut(|one, next| !one.has_failed && !next.has_failed);
            for batch in groups.flat_map(|group| group.chunks_mut(BATCH)) {
                if !write_batch(&mut self.db, batch, may_wait) {
                    return batch[0].period / 4;
                }
            }
        }
        let due_in = |it: &ScheduledLease| {
            it.period.checked_sub(it.silence(wall)).unwrap_or(LOCKED_PAUSE.min(it.period / 4))
        };
        self.leases.iter().map(due_in).min().unwrap_or_default()
    }
}

/// Writes the batch's heartbeats in one transaction, and notes the outcome. False if it failed.
fn write_batch(db: &mut Connection, batch: &mut [&mut ScheduledLease], may_wait: bool) -> bool {
    let (began, wall) = (Instant::now(), (db.clock)());
    let outcome = db.with(|store| store.write(|tx| write(tx, batch, may_wait)));
    for (index, it) in batch.iter_mut().enumerate() {
        (it.tried_at, it.has_failed) = (began, outcome.is_err());
        match outcome.as_ref().map(|statuses| &statuses[index]) {
            Ok(Some(LeaseStatus::Held)) => {
                it.last = next_beat(&it.last, wall);
                it.update_health(|health| (health.beat_at, health.failure) = (began, None));
            }
            Ok(Some(ended)) => it.end(ended.clone()),
            Ok(None) => it.update_health(|health| {
                health.failure = Some("another transaction has locked the run".to_owned());
            }),
            Err(error) => {
                // The commit may have gone through, and readers ignore a repeated sequence number.
                if error.code == Code::OutcomeUnknown {
                    it.last = next_beat(&it.last, it.last.at);
                }
                it.update_health(|health| health.failure = Some(error.message.clone()));
            }
        }
    }
    outcome.is_ok()
}

/// Writes a heartbeat for each held lease. Returns each lease's status, or `None` if another
/// transaction has locked its run. Only a worker's sole lease `may_wait` for that lock, since
/// waiting would delay the heartbeats of the others.
fn write(
    tx: &Tx,
    batch: &[&mut ScheduledLease],
    may_wait: bool,
) -> Result<Vec<Option<LeaseStatus>>> {
    let locked_status = |lease: &LeaseId| {
        let run = &lease.run;
        let has_lock =
            if may_wait { tx.lock_run(run).map(|_| true)? } else { tx.is_row_free(run)? };
        has_lock.then(|| lease::status(tx, lease)).transpose()
    };
    let statuses = batch.iter().map(|it| locked_status(&it.lease)).collect::<Result<Vec<_>>>()?;
    tx.lock_name("worker", batch[0].last.worker.as_str())?;
    let now = tx.now()?;
    for (it, status) in batch.iter().zip(&statuses) {
        // Check under the locks, since the work may have ended during the wait for them.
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
