//! A lease whose heartbeats are written by a background thread.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use super::connection::Connection;
use super::heartbeats::{HeartbeatThread, LeaseHealth, LeaseMonitor, next_beat};
use super::{claim, lease};
use crate::decide::session::lease::heartbeat_terms;
use crate::model::*;
use crate::ops::write;
use crate::store::{Store, Tx};

/// Extra time for an overdue heartbeat to be written, in case this process was only suspended.
const OVERDUE_GRACE: Duration = Duration::from_secs(2);

/// Which run a worker wants to claim, and the terms on which it will hold the lease.
#[derive(Clone, Debug)]
pub struct ClaimRequest {
    /// The long-lived program that claims, if it is known.
    pub client: Option<Process>,
    pub worker: WorkerId,
    pub queue: Option<Queue>,
    /// The run to claim, which is enqueued if it does not exist. `None` takes the next that is due.
    pub run: Option<RunId>,
    /// The parent of `run`, used only if `run` has to be enqueued.
    pub parent: Option<RunId>,
    pub first_phase: Phase,
    pub retry_safe: bool,
    pub beat_every: Option<Span>,
}

impl ClaimRequest {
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

    /// A heartbeat for `lease` with no sequence number, like the one that its claim writes.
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

/// A held lease that a background thread sends heartbeats for. Dropping it stops them.
pub struct BeatingLease {
    pub lease: LeaseId,
    /// The silence after which this worker counts as down.
    pub down_window: Span,
    monitor: Arc<LeaseMonitor>,
}

impl BeatingLease {
    pub fn claim(
        db: &mut Connection,
        heartbeats: &mut HeartbeatThread,
        request: &ClaimRequest,
    ) -> Result<(Self, ClaimAnswer)> {
        let registrar = heartbeats.start(db)?;
        let policies = db.with(|store| store.read(|tx| tx.policies_now()))?;
        let interval = request.interval(&policies);
        // Each lease has its own incarnation, so workers that share a name keep only their runs
        // alive.
        let incarnation = Incarnation::new(write::fresh_id().as_str());
        let claim = Claim {
            client: request.client.clone(),

            worker: request.worker.clone(),
            incarnation: Some(incarnation.clone()),
            promise: Some(HeartbeatPromise::Every(interval)),
            first_phase: Some(request.first_phase),
            retry_safe: request.retry_safe,
            ..Claim::default()
        };
        let answer = db.with(|store| claim_or_enqueue(store, &claim, request))?;
        let run = &answer.write.run;
        let lease = LeaseId { run: run.run_id.clone(), token: answer.token };
        let state = run.state.valid();
        let down_window = policies.get(run.queue.as_ref(), state).down_window(Some(interval));
        let last = request.beat(&lease, incarnation, interval, (db.clock)());
        let monitor = registrar.add(lease.clone(), last, interval);
        Ok((Self { lease, down_window, monitor }, answer))
    }

    /// Resumes the heartbeats of a lease that the same client claimed through an earlier process.
    pub fn attach(
        db: &mut Connection,
        heartbeats: &mut HeartbeatThread,
        request: &ClaimRequest,
        lease: LeaseId,
    ) -> Result<Self> {
        let registrar = heartbeats.start(db)?;
        let (last, interval, down_window) =
            db.with(|store| store.write(|tx| resume_beats(tx, request, &lease)))?;
        let monitor = registrar.add(lease.clone(), Beat { at: (db.clock)(), ..last }, interval);
        Ok(Self { lease, down_window, monitor })
    }

    /// Stops the heartbeats as soon as the process `work` has ended.
    pub fn stop_with(&self, work: Process) {
        self.monitor.health().work = Some(work);
    }

    /// False once the heartbeat thread has found that the lease is over.
    pub fn is_beating(&self) -> bool {
        self.monitor.health().is_beating()
    }

    /// The lease's status as the heartbeat thread last saw it. An error means that no heartbeat
    /// could be written for the whole down window.
    pub fn status(&self) -> Result<LeaseStatus> {
        let is_overdue = |health: &mut LeaseHealth| {
            health.status == LeaseStatus::Held
                && health.beat_at.elapsed() > self.down_window.as_duration()
                && !health.work_has_ended()
        };
        let health = self.monitor.health();
        let waited = self.monitor.changed.wait_timeout_while(health, OVERDUE_GRACE, is_overdue);
        let (health, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if !wait.timed_out() {
            return Ok(health.status.clone());
        }
        let cause = health.failure.as_deref().unwrap_or("the database does not answer");
        let (window, run) = (self.down_window.exact(), &self.lease.run);
        let message = format!(
            "no heartbeat could be written for {window}, so run {run} may be given to another worker: {cause}"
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

/// Claims the requested run, and first enqueues it if it does not exist.
fn claim_or_enqueue(store: &Store, claim: &Claim, request: &ClaimRequest) -> Result<ClaimAnswer> {
    let attempt = || claim::claim(store, claim, request.queue.as_ref(), request.run.as_ref());
    match (attempt(), &request.run) {
        (Err(error), Some(id)) if error.code == Code::NoSuchRun => {
            let (queue, parent) = (request.queue.clone(), request.parent.clone());
            let actor = Actor::new(request.worker.as_str());
            let new = NewRun { queue, parent, actor, ..NewRun::default() };
            write::change(store, id, &Command::Enqueue(new)).and_then(|_| attempt())
        }
        (outcome, _) => outcome,
    }
}

/// Writes the next heartbeat of a held lease. Returns it, with its interval and down window.
fn resume_beats(tx: &Tx, request: &ClaimRequest, lease: &LeaseId) -> Result<(Beat, Span, Span)> {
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
    Ok((beat, interval, tx.policies_now()?.of(&facts.row).down_window(Some(interval))))
}
