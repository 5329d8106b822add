//! A claimed run, and every write that its worker can make.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::error::{CallError, Error};
use super::values::{Phase, parse_arg, span};
use crate::model::{CommandReply, Detail, EffectEnd, EffectKey, Ending, Kind, Outcome, WorkerAct};
use crate::ops::worker::{BeatingLease, Connection, effect};
use crate::ops::write;

/// The kind of confirmed work that [`Lease::progress`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// While planning: a plan is saved.
    PlanCommitted,
    /// While executing: a tool call's outcome is known.
    ToolOutcomeConfirmed,
    /// While executing: a change passed its checks.
    DiffValidated,
    /// While executing: a sub-task gave its result.
    ChildResultReceived,
    /// While executing: the other side has the delivery.
    DeliveryConfirmed,
    /// While verifying: a verdict is saved.
    VerifierResultPersisted,
}

impl Progress {
    fn to_model(self) -> Kind {
        match self {
            Self::PlanCommitted => Kind::PlanCommitted,
            Self::ToolOutcomeConfirmed => Kind::ToolOutcomeConfirmed,
            Self::DiffValidated => Kind::DiffValidated,
            Self::ChildResultReceived => Kind::ChildResultReceived,
            Self::DeliveryConfirmed => Kind::DeliveryConfirmed,
            Self::VerifierResultPersisted => Kind::VerifierResultPersisted,
        }
    }
}

/// The right to work on one run. It beats in the background, and can be shared between threads.
///
/// Every write carries its token, and fails with
/// [`ErrorKind::LeaseLost`](crate::ErrorKind::LeaseLost) once the run has been taken away.
///
/// End it with [`succeed`](Self::succeed), [`fail`](Self::fail) or [`release`](Self::release).
/// Dropping it, as a panic does, only ends the beats: the run turns `dead`, and is recovered with
/// the same care as after a crash.
#[must_use = "dropping a lease ends its beats"]
pub struct Lease {
    pub(super) beating: BeatingLease,
    /// Shared with the worker and its other leases.
    pub(super) db: Arc<Mutex<Connection>>,
    pub(super) payload: Option<Detail>,
}

impl Lease {
    /// The run's id.
    pub fn run_id(&self) -> &str {
        self.beating.lease.run.as_str()
    }

    /// The fencing token. It rises with each claim, so other systems can fence on it too.
    pub fn token(&self) -> i64 {
        self.beating.lease.token.0
    }

    /// The JSON that the run was enqueued with.
    pub fn payload(&self) -> Option<&str> {
        self.payload.as_ref().map(Detail::as_json)
    }

    /// Fails if the heartbeat thread found the lease lost, or has been unable to write for so long
    /// that the worker counts as `down`. It reads no database, so call it freely in long work.
    pub fn check(&self) -> Result<(), Error> {
        let status = self.beating.status().map_err(Error::of)?;
        self.beating.lease.require(status).map_err(Error::of)
    }

    /// Records confirmed work. Events with the same detail count towards a loop.
    pub fn progress(&self, kind: Progress, detail: &impl Serialize) -> Result<(), Error> {
        self.record_progress(kind, detail, None)
    }

    /// Records confirmed work, and moves the run to another phase with it.
    pub fn progress_to(
        &self,
        kind: Progress,
        detail: &impl Serialize,
        phase: Phase,
    ) -> Result<(), Error> {
        self.record_progress(kind, detail, Some(phase))
    }

    /// Records which tool the run is calling. This never counts as progress.
    pub fn step(&self, tool: &str) -> Result<(), Error> {
        self.begin_step(tool, None)
    }

    /// Like [`step`](Self::step), for a call that may take up to `deadline` without being a stall.
    pub fn step_within(&self, tool: &str, deadline: Duration) -> Result<(), Error> {
        self.begin_step(tool, Some(deadline))
    }

    /// Makes a side effect at most once: records the intent, calls `call`, records the outcome.
    ///
    /// `key` must be the same on every attempt at the run. If it is already applied, `call` is
    /// skipped and the answer is `None`. If `call` fails or panics, the effect stays open and is
    /// refused from then on, until it is reconciled; [`CallError::not_applied`] says that it is
    /// safe to try again.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let database = folder.path().join("runs.db");
    /// # runwatch::init(&database)?;
    /// # let lease = runwatch::Worker::connect(&database, "w1")?.claim_run("order-7")?;
    /// assert_eq!(lease.effect("charge", || Ok("receipt 12"))?, Some("receipt 12"));
    /// assert_eq!(lease.effect("charge", || Ok("receipt 13"))?, None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn effect<T>(
        &self,
        key: &str,
        call: impl FnOnce() -> Result<T, CallError>,
    ) -> Result<Option<T>, Error> {
        let key: EffectKey = parse_arg(key)?;
        let begin = WorkerAct::BeginEffect { key: key.clone(), detail: None, child: None };
        let begun = self.write(&begin)?;
        if begun.skip == Some(true) {
            return Ok(None);
        }
        let result = call();
        let outcome = match &result {
            Ok(_) => Some(Outcome::Applied),
            Err(failure) => failure.did_nothing.then_some(Outcome::NotApplied),
        };
        if let Some(outcome) = outcome {
            let end = EffectEnd::new(key.clone(), begun.begun, outcome);
            effect::end(&mut lock(&self.db), None, &self.beating.lease, end).map_err(Error::of)?;
        }
        result.map(Some).map_err(|failure| Error::of_call(key.as_str(), failure))
    }

    /// Waits for someone, keeping the lease. A BLOCKED run is not stalled.
    pub fn block(&self, reason: &str, next_action: &str) -> Result<(), Error> {
        self.write_block(None, reason, next_action)
    }

    /// Like [`block`](Self::block), but waits for another run to end. Reports then point to that
    /// run.
    pub fn block_on(&self, run: &str, reason: &str, next_action: &str) -> Result<(), Error> {
        self.write_block(Some(run), reason, next_action)
    }

    /// Goes back to work after [`block`](Self::block).
    pub fn unblock(&self) -> Result<(), Error> {
        self.write(&WorkerAct::Unblock).map(drop)
    }

    /// Ends the run as SUCCEEDED. Refused while an effect is open.
    pub fn succeed(&self) -> Result<(), Error> {
        self.write(&WorkerAct::Finish { ending: Ending::Succeeded, detail: None }).map(drop)
    }

    /// Ends the run as FAILED, or as UNKNOWN if an effect is open.
    pub fn fail(&self, detail: &impl Serialize) -> Result<(), Error> {
        let act = WorkerAct::Finish { ending: Ending::Failed, detail: Some(json(detail)?) };
        self.write(&act).map(drop)
    }

    /// Gives the run back, to be claimed after `retry_in`. It is UNKNOWN if an effect is open.
    pub fn release(&self, reason: &str, retry_in: Duration) -> Result<(), Error> {
        let retry_in = (!retry_in.is_zero()).then(|| span(retry_in));
        self.write(&WorkerAct::Release { reason: parse_arg(reason)?, retry_in }).map(drop)
    }

    fn write_block(&self, on: Option<&str>, reason: &str, next_action: &str) -> Result<(), Error> {
        let (reason, next_action) = (parse_arg(reason)?, parse_arg(next_action)?);
        let on = on.map(parse_arg).transpose()?;
        self.write(&WorkerAct::Block { needs_answer: false, reason, next_action, on }).map(drop)
    }

    fn record_progress(
        &self,
        kind: Progress,
        detail: &impl Serialize,
        to: Option<Phase>,
    ) -> Result<(), Error> {
        let (kind, detail, to) = (kind.to_model(), Some(json(detail)?), to.map(Phase::to_model));
        self.write(&WorkerAct::Progress { kind, detail, key: None, to }).map(drop)
    }

    fn begin_step(&self, tool: &str, deadline: Option<Duration>) -> Result<(), Error> {
        let (tool, deadline) = (parse_arg(tool)?, deadline.map(span));
        self.write(&WorkerAct::Step { tool, retry: false, deadline, child: None }).map(drop)
    }

    fn write(&self, act: &WorkerAct) -> Result<CommandReply, Error> {
        let lease = &self.beating.lease;
        lock(&self.db)
            .with(|store| write::change_without_report(store, lease, act))
            .map_err(Error::of)
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lease = f.debug_struct("Lease");
        lease.field("run_id", &self.run_id()).field("token", &self.token()).finish_non_exhaustive()
    }
}

pub(super) fn lock(db: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    db.lock().unwrap_or_else(PoisonError::into_inner)
}

fn json(detail: &impl Serialize) -> Result<Detail, Error> {
    Detail::parse(&serde_json::to_string(detail).map_err(Error::invalid)?).map_err(Error::invalid)
}
