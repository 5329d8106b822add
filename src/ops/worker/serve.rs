//! `worker serve`: holds one worker's leases and sends their heartbeats, for another process.

use std::cell::OnceCell;
use std::time::Duration;

use super::beating::{BeatingLease, ClaimRequest};
use super::connection::Connection;
use super::heartbeats::HeartbeatThread;
use super::idle::IdleBeats;
use super::lease;
use crate::host::client;
use crate::model::*;
use crate::ops::read::view::{self, ReadOptions};
use crate::ops::write::{self, WriteStop};

/// The state of `worker serve`: the leases that it keeps alive for its client process.
pub struct Server {
    db: Connection,
    /// The template for each claim, which fills in the run, parent and client.
    request: ClaimRequest,
    heartbeats: HeartbeatThread,
    leases: Vec<BeatingLease>,
    idle: IdleBeats,
    client: OnceCell<Option<Process>>,
}

impl Server {
    pub fn new(mut db: Connection, request: ClaimRequest) -> Result<Self> {
        let idle = db.with(|store| IdleBeats::new(store, &request))?;
        let heartbeats = HeartbeatThread::default();
        Ok(Self { db, request, heartbeats, leases: Vec::new(), idle, client: OnceCell::new() })
    }

    /// Sends an idle heartbeat if one is due, and returns the time until the next. Returns `None`
    /// while it holds a lease, since the heartbeat thread then covers the worker.
    pub fn beat_if_idle(&mut self) -> Option<Duration> {
        self.leases.is_empty().then(|| self.idle.beat_if_due(&mut self.db))
    }

    /// Claims `run`, or else the next that is due. A missing `run` is enqueued under `parent`.
    pub fn claim(&mut self, run: Option<RunId>, parent: Option<RunId>) -> Result<ClaimAnswer> {
        let request = ClaimRequest { run, parent, client: self.client(), ..self.request.clone() };
        let (beating, answer) = BeatingLease::claim(&mut self.db, &mut self.heartbeats, &request)?;
        self.leases.retain(BeatingLease::is_beating);
        self.leases.push(beating);
        Ok(answer)
    }

    /// Resumes the heartbeats of a lease that the client claimed through a server that has died.
    pub fn attach(&mut self, lease: LeaseId) -> Result<()> {
        if self.beating(&lease).is_some() {
            return self.check(&lease);
        }
        let request = ClaimRequest { client: self.client(), ..self.request.clone() };
        let beating = BeatingLease::attach(&mut self.db, &mut self.heartbeats, &request, lease)?;
        self.leases.push(beating);
        Ok(())
    }

    pub fn act(&mut self, lease: &LeaseId, mut act: WorkerAct) -> Result<CommandReply> {
        // The caller may be a forked child of the client that claimed, and may outlive it.
        if let WorkerAct::BeginEffect { child, .. } = &mut act {
            *child = self.client();
        }
        let ends = matches!(
            act,
            WorkerAct::Release { .. } | WorkerAct::Finish { .. } | WorkerAct::Halt { .. }
        );
        let answer = self.db.with(|store| write::change_without_report(store, lease, &act));
        // A client that failed to end its lease has still stopped, so the run must turn `dead`.
        if ends && answer.as_ref().err().is_none_or(|error| error.code.is_fault()) {
            self.forget(lease);
        }
        self.forget_if_lost(lease, answer)
    }

    fn forget(&mut self, lease: &LeaseId) {
        self.leases.retain(|held| held.lease != *lease);
    }

    /// Passes `answer` on. A client that is told of its lease's loss does not end the lease, and may now be idle.
    fn forget_if_lost<T>(&mut self, lease: &LeaseId, answer: Result<T>) -> Result<T> {
        if answer.as_ref().is_err_and(|error| error.code == Code::Fenced) {
            self.forget(lease);
        }
        answer
    }

    /// The client's process. It is found on first use, since at startup its end of the pipe may not
    /// be open.
    fn client(&self) -> Option<Process> {
        self.client.get_or_init(client::find).clone()
    }

    fn beating(&self, lease: &LeaseId) -> Option<&BeatingLease> {
        self.leases.iter().find(|held| held.lease == *lease)
    }

    /// Fails if the lease is lost, or if its heartbeats have failed for the whole down window.
    pub fn check(&mut self, lease: &LeaseId) -> Result<()> {
        let status = self.db.with(|store| store.read(|tx| lease::status(tx, lease)))?;
        self.forget_if_lost(lease, lease.require(status))?;
        self.beating(lease).map_or(Ok(()), |beating| beating.status().map(drop))
    }

    /// Enqueues a run. With `parent_lease`, a worker that has lost that lease adds no subrun.
    pub fn enqueue(
        &mut self,
        id: &RunId,
        new: NewRun,
        parent_lease: Option<&LeaseId>,
    ) -> Result<CommandReply> {
        let command = Command::Enqueue(new);
        let answer = self.db.with(|store| {
            write::transact(store, |writer| {
                if let Some(lease) = parent_lease {
                    let status =
                        lease::status_in(writer.tx, lease, writer.lock(&lease.run)?.facts())?;
                    lease.require(status).map_err(WriteStop::Refused)?;
                }
                writer.lock_for_enqueue(id)?.send(&command)
            })
        });
        match parent_lease {
            Some(lease) => self.forget_if_lost(lease, answer),
            None => answer,
        }
    }

    pub fn status(&mut self, id: &RunId) -> Result<RunReport> {
        self.db.with(|store| {
            let view = view::one(store, id, &ReadOptions::default())?;
            if let Some(run) = view.runs.first() {
                return Ok(view.report(run));
            }
            let absent = Error::new(Code::NoSuchRun, format!("there is no run {id}"));
            write::pruned_report(store, id)?.ok_or(absent.hint("enqueue it first"))
        })
    }

    pub fn actor(&self) -> Actor {
        Actor::new(self.request.worker.as_str())
    }
}
