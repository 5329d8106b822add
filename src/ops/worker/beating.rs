//! A lease whose heartbeats are written from a thread apart from the work.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::heartbeats::{Health, HeartbeatThread, Monitor, next_beat};
use super::link::Link;
use super::{claim, lease};
use crate::decide::session::lease::heartbeat_terms;
use crate::model::*;
use crate::ops::write;
use crate::store::{Store, Tx};

/// A process that was suspended has missed its beats with no fault of the store's.
const LAST_CHANCE: Duration = Duration::from_secs(2);

/// What a worker asks for.
#[derive(Clone, Debug)]
pub struct Request {
    /// The long-lived program that claims, if it is known.
    pub client: Option<Process>,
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
    /// A request for the next due run of any queue, on the default terms.
    pub fn new(worker: WorkerId) -> Self {
        Self {
            client: None,
            worker,
            queue: None,
            run: None,
            parent: None,
            first_phase: Phase::Executing,
            retry_safe: false,
            beat_every: None,
        }
    }

    pub(super) fn interval(&self, policies: &Policies) -> Span {
        self.beat_every.unwrap_or(policies.get(self.queue.as_ref(), None).beat_every)
    }

    /// A heartbeat of `lease` with no sequence, as its claim writes one.
    fn beat(&self, lease: &LeaseId, incarnation: Incarnation, interval: Span, at: Time) -> Beat {
        Beat {
            worker: self.worker.clone(),
            at,
            seq: None,
            state: Some(lease.run.to_string()),
            incarnation: Some(incarnation),
            interval: Some(interval),
        }
    }
}

/// Dropping it ends the beats.
pub struct BeatingLease {
    pub lease: LeaseId,
    /// The silence after which this worker counts as down.
    pub down_window: Span,
    monitor: Arc<Monitor>,
}

impl BeatingLease {
    pub fn claim(
        link: &mut Link,
        heartbeats: &mut HeartbeatThread,
        request: &Request,
    ) -> Result<(Self, ClaimAnswer)> {
        let registrar = heartbeats.start(link)?;
        let policies = link.with(|store| store.read(|tx| tx.policies(&[], None)))?;
        let interval = request.interval(&policies);
        // One to a lease, so that workers that share a name keep only their own runs alive.
        let incarnation = Incarnation::new(write::fresh_id().as_str());
        let claim = Claim {
            client: request.client.clone(),
            is_session: false,
            worker: request.worker.clone(),
            incarnation: Some(incarnation.clone()),
            promise: Some(Promise::Every(interval)),
            first_phase: Some(request.first_phase),
            retry_safe: request.retry_safe,
        };
        let answer = link.with(|store| take(store, &claim, request))?;
        let run = &answer.write.run;
        let lease = LeaseId { run: run.run_id.clone(), token: answer.token };
        let state = run.state.valid();
        let down_window = interval.times(policies.get(run.queue.as_ref(), state).down_after);
        let last = request.beat(&lease, incarnation, interval, (link.clock)());
        let monitor = registrar.add(lease.clone(), last, interval);
        Ok((Self { lease, down_window, monitor }, answer))
    }

    /// Takes up the heartbeats of a lease that the same client claimed through an earlier process.
    pub fn attach(
        link: &mut Link,
        heartbeats: &mut HeartbeatThread,
        request: &Request,
        lease: LeaseId,
    ) -> Result<Self> {
        let registrar = heartbeats.start(link)?;
        let (last, interval, down_window) =
            link.with(|store| store.write(|tx| beat_again(tx, request, &lease)))?;
        let monitor = registrar.add(lease.clone(), Beat { at: (link.clock)(), ..last }, interval);
        Ok(Self { lease, down_window, monitor })
    }

    /// Ties the beats to the life of `work`.
    pub fn follow(&self, work: Process) {
        self.monitor.health().work = Some(work);
    }

    /// False once the heartbeat thread has found that the lease is over.
    pub fn is_beating(&self) -> bool {
        self.monitor.health().is_beating()
    }

    /// As last seen. An error means that no beat could be written for the whole down window.
    pub fn status(&self) -> Result<LeaseStatus> {
        let is_overdue = |health: &mut Health| {
            health.status == LeaseStatus::Held
                && health.beat_at.elapsed() > self.down_window.as_duration()
                && !health.work_has_ended()
        };
        let (health, wait) = self
            .monitor
            .changed
            .wait_timeout_while(self.monitor.health(), LAST_CHANCE, is_overdue)
            .unwrap_or_else(PoisonError::into_inner);
        if !wait.timed_out() {
            return Ok(health.status.clone());
        }
        let cause = health.failure.as_deref().unwrap_or("the database does not answer");
        let message = format!(
            "no beat could be written for {}, so run {} may be given to another worker: {cause}",
            self.down_window.exact(),
            self.lease.run
        );
        Err(Error::new(Code::Unavailable, message)
            .hint("restore the database; `runwatch status RUN` then shows how to recover the run"))
    }
}

impl Drop for BeatingLease {
    fn drop(&mut self) {
        self.monitor.health().stop_beating();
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

/// Writes the next heartbeat of a lease that holds. Returns it, with its interval and down window.
fn beat_again(tx: &Tx, request: &Request, lease: &LeaseId) -> Result<(Beat, Span, Span)> {
    tx.lock_run(&lease.run)?;
    let facts = tx.row(&lease.run)?.ok_or_else(|| lease.lost("deleted"))?.facts;
    lease.require(lease::status_in(tx, lease, &facts)?)?;
    let (incarnation, interval) =
        heartbeat_terms(&facts, &request.worker, request.client.as_ref())?;
    tx.lock_name("worker", request.worker.as_str())?;
    let earlier = tx.beat_rows(request.worker.as_str(), Some(&incarnation))?;
    let (seq, now) = (earlier.into_iter().filter_map(|row| row.ok()?.seq).max(), tx.now()?);
    let beat = next_beat(&Beat { seq, ..request.beat(lease, incarnation, interval, now) }, now);
    tx.put_beat(&beat)?;
    Ok((beat, interval, interval.times(tx.policies(&[], None)?.of(&facts.row).down_after)))
}
