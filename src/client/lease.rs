//! A claimed run, and every write that its worker can make.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;

use super::error::{CallError, Error};
use super::values::{Phase, checked, span};
use crate::model::{
    Answer, ClaimAnswer, Detail, EffectEnd, EffectKey, Ending, Kind, Outcome, WorkerAct,
};
use crate::ops::worker::{BeatingLease, Link, effect};
use crate::ops::write;

/// A kind of confirmed work.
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
    fn stored(self) -> Kind {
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
    beating: BeatingLease,
    /// Shared with the worker and its other leases.
    link: Arc<Mutex<Link>>,
    payload: Option<Detail>,
}

impl Lease {
    pub(super) fn new(
        link: Arc<Mutex<Link>>,
        (beating, answer): (BeatingLease, ClaimAnswer),
    ) -> Self {
        Self { beating, link, payload: answer.payload }
    }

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

    /// Fails if the beats found the lease lost, or could not be written for as long as makes a
    /// worker `down`. It reads no database, so call it freely inside long work.
    pub fn check(&self) -> Result<(), Error> {
        let status = self.beating.status().map_err(Error::of)?;
        self.beating.lease.require(status).map_err(Error::of)
    }

    /// Records confirmed work. Events with the same detail count towards a loop.
    pub fn progress(&self, kind: Progress, detail: &impl Serialize) -> Result<(), Error> {
        self.advance(kind, detail, None)
    }

    /// Records confirmed work, and moves the run to another phase with it.
    pub fn progress_to(
        &self,
        kind: Progress,
        detail: &impl Serialize,
        phase: Phase,
    ) -> Result<(), Error> {
        self.advance(kind, detail, Some(phase))
    }

    /// Says what the run is doing now. This is never progress.
    pub fn step(&self, tool: &str) -> Result<(), Error> {
        self.begin_step(tool, None)
    }

    /// As [`step`](Self::step), for one that may take up to `deadline` without being a stall.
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
        let key: EffectKey = checked(key)?;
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
            effect::end(&mut lock(&self.link), None, &self.beating.lease, end)
                .map_err(Error::of)?;
        }
        result.map(Some).map_err(|failure| Error::of_call(key.as_str(), failure))
    }

    /// Waits for someone, keeping the lease. A BLOCKED run is not stalled.
    pub fn block(&self, reason: &str, next_action: &str) -> Result<(), Error> {
        self.wait(None, reason, next_action)
    }

    /// As [`block`](Self::block), for the end of another run. That run is then the one to look at.
    pub fn block_on(&self, run: &str, reason: &str, next_action: &str) -> Result<(), Error> {
        self.wait(Some(run), reason, next_action)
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
        self.write(&WorkerAct::Release { reason: checked(reason)?, retry_in }).map(drop)
    }

    fn wait(&self, on: Option<&str>, reason: &str, next_action: &str) -> Result<(), Error> {
        let (reason, next_action) = (checked(reason)?, checked(next_action)?);
        let on = on.map(checked).transpose()?;
        self.write(&WorkerAct::Block { needs_answer: false, reason, next_action, on }).map(drop)
    }

    fn advance(
        &self,
        kind: Progress,
        detail: &impl Serialize,
        to: Option<Phase>,
    ) -> Result<(), Error> {
        let (kind, detail, to) = (kind.stored(), Some(json(detail)?), to.map(Phase::stored));
        self.write(&WorkerAct::Progress { kind, detail, key: None, to }).map(drop)
    }

    fn begin_step(&self, tool: &str, deadline: Option<Duration>) -> Result<(), Error> {
        let (tool, deadline) = (checked(tool)?, deadline.map(span));
        self.write(&WorkerAct::Step { tool, retry: false, deadline, child: None }).map(drop)
    }

    fn write(&self, act: &WorkerAct) -> Result<Answer, Error> {
        let lease = &self.beating.lease;
        lock(&self.link).with(|store| write::unreported(store, lease, act)).map_err(Error::of)
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lease = f.debug_struct("Lease");
        lease.field("run_id", &self.run_id()).field("token", &self.token()).finish_non_exhaustive()
    }
}

pub(super) fn lock(link: &Mutex<Link>) -> MutexGuard<'_, Link> {
    link.lock().unwrap_or_else(PoisonError::into_inner)
}

fn json(detail: &impl Serialize) -> Result<Detail, Error> {
    Detail::parse(&serde_json::to_string(detail).map_err(Error::invalid)?).map_err(Error::invalid)
}
