//! `worker serve`: one worker's leases, kept beating for a client in another process.

use std::cell::OnceCell;
use std::time::Duration;

use super::beating::{BeatingLease, Request};
use super::heartbeats::HeartbeatThread;
use super::idle::IdleBeats;
use super::lease;
use super::link::Link;
use crate::host::client;
use crate::model::*;
use crate::ops::read::view::{self, ReadOptions};
use crate::ops::write::{self, Stop};

pub struct Server {
    link: Link,
    /// What each claim asks for, but for its run.
    request: Request,
    heartbeats: HeartbeatThread,
    leases: Vec<BeatingLease>,
    idle: IdleBeats,
    client: OnceCell<Option<Process>>,
}

impl Server {
    pub fn new(mut link: Link, request: Request) -> Result<Self> {
        let idle = link.with(|store| IdleBeats::new(store, &request))?;
        Ok(Self {
            link,
            request,
            heartbeats: HeartbeatThread::default(),
            leases: Vec::new(),
            idle,
            client: OnceCell::new(),
        })
    }

    /// Beats if it holds no run. Gives the time until it should be called again; `None` where its leases beat.
    pub fn rest(&mut self) -> Option<Duration> {
        self.leases.is_empty().then(|| self.idle.beat_if_due(&mut self.link))
    }

    /// `run` is enqueued under `parent` if it does not exist.
    pub fn claim(&mut self, run: Option<RunId>, parent: Option<RunId>) -> Result<ClaimAnswer> {
        let request = Request { run, parent, client: self.client(), ..self.request.clone() };
        let (beating, answer) =
            BeatingLease::claim(&mut self.link, &mut self.heartbeats, &request)?;
        self.leases.retain(BeatingLease::is_beating);
        self.leases.push(beating);
        Ok(answer)
    }

    /// Beats for a lease that the client claimed through a server which has since died.
    pub fn attach(&mut self, lease: LeaseId) -> Result<()> {
        if self.beating(&lease).is_some() {
            return self.check(&lease);
        }
        let request = Request { client: self.client(), ..self.request.clone() };
        let beating = BeatingLease::attach(&mut self.link, &mut self.heartbeats, &request, lease)?;
        self.leases.push(beating);
        Ok(())
    }

    pub fn act(&mut self, lease: &LeaseId, mut act: WorkerAct) -> Result<Answer> {
        // The caller may be a forked child of the client that claimed, and may outlive it.
        if let WorkerAct::BeginEffect { child, .. } = &mut act {
            *child = self.client();
        }
        let ends = matches!(
            act,
            WorkerAct::Release { .. } | WorkerAct::Finish { .. } | WorkerAct::Halt { .. }
        );
        let answer = self.link.with(|store| write::unreported(store, lease, &act));
        let is_over = match &answer {
            Ok(_) => ends,
            // A client that failed to end its lease has still stopped, so the run must turn `dead`.
            Err(error) => error.code == Code::Fenced || (ends && error.code.is_fault()),
        };
        if is_over {
            self.leases.retain(|held| held.lease != *lease);
        }
        answer
    }

    /// Not looked up at the start, when the client may not have opened its end of the pipe yet.
    fn client(&self) -> Option<Process> {
        self.client.get_or_init(client::find).clone()
    }

    fn beating(&self, lease: &LeaseId) -> Option<&BeatingLease> {
        self.leases.iter().find(|held| held.lease == *lease)
    }

    /// Fails if the lease is lost, or if its heartbeats have failed for so long that it may be taken.
    pub fn check(&mut self, lease: &LeaseId) -> Result<()> {
        lease.require(self.link.with(|store| store.read(|tx| lease::status(tx, lease)))?)?;
        self.beating(lease).map_or(Ok(()), |beating| beating.status().map(drop))
    }

    /// A subrun is added under its parent's lease, so a worker that has lost that adds none.
    pub fn enqueue(&mut self, id: &RunId, new: NewRun, under: Option<&LeaseId>) -> Result<Answer> {
        let command = Command::Enqueue(new);
        self.link.with(|store| {
            write::transact(store, |writer| {
                if let Some(lease) = under {
                    let status =
                        lease::status_in(writer.tx, lease, writer.lock(&lease.run)?.facts())?;
                    lease.require(status).map_err(Stop::Refused)?;
                }
                writer.lock_or_blank(id)?.send(&command)
            })
        })
    }

    pub fn status(&mut self, id: &RunId) -> Result<RunReport> {
        self.link.with(|store| {
            let view = view::one(store, id, &ReadOptions::default())?;
            let report = view.runs.first().map(|run| view.report(run));
            let report =
                report.map_or_else(|| write::pruned_report(store, id), |it| Ok(Some(it)))?;
            report.ok_or_else(|| {
                Error::new(Code::NoSuchRun, format!("there is no run {id}"))
                    .hint("enqueue it first")
            })
        })
    }

    pub fn actor(&self) -> Actor {
        Actor::new(self.request.worker.as_str())
    }
}
