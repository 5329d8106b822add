//! `worker exec`: runs a command under a lease.

use std::io::Write;
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

use super::beating::{BeatingLease, ClaimRequest};
use super::command::{WrappedAnswer, cannot_prepare, start};
use super::connection::Connection;
use super::heartbeats::HeartbeatThread;
use super::idle::IdleBeats;
use super::lease;
use crate::decide::session::exec::{self, WrappedExit};
use crate::host::supervise::{ProcessGroup, Program, SignalRelay};
use crate::model::*;
use crate::ops::write::{self, WriteStop};
use crate::store::Store;

/// The bounds of the backoff between claims while no run succeeds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// What `worker exec` is to do: which runs to claim, and the command to run for each.
pub struct ExecJob {
    pub request: ClaimRequest,
    pub program: Program,
    /// How long the command has between TERM and KILL.
    pub grace: Span,
    /// How long a run that exits 75 is held back.
    pub retry_in: Option<Span>,
}

/// Works on one run after another until a stop signal comes. `report` gets each outcome.
pub fn run_loop(
    db: &mut Connection,
    job: &ExecJob,
    relay: &mut SignalRelay,
    mut report: impl FnMut(Result<WrappedAnswer>) -> Result<()>,
) -> Result<()> {
    // Fail if the database is missing at the start. If it goes away later, wait for it.
    let mut beats = db.with(|store| IdleBeats::new(store, &job.request))?;
    let mut pause = Duration::ZERO;
    while beats.sleep(db, relay, pause.mul_f64(1.0 - fastrand::f64() / 4.0)) {
        let outcome = run_once(db, job, relay);
        // A command that gives its run back and exits 0 would otherwise be claimed in a tight loop.
        let is_done = |outcome: &WrappedAnswer| {
            outcome.succeeded && outcome.answer.run.verdict == Verdict::Done
        };
        let backoff = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        pause = if outcome.as_ref().is_ok_and(is_done) { Duration::ZERO } else { backoff };
        match outcome {
            Err(error) if matches!(error.code, Code::NothingToClaim | Code::CommandFailed) => {}
            Err(error) if error.code != Code::Fenced && !error.code.is_fault() => {
                return Err(error);
            }
            outcome => report(outcome)?,
        }
    }
    Ok(())
}

/// Claims one run, runs the command under its lease, and records how it ended.
pub fn run_once(
    db: &mut Connection,
    job: &ExecJob,
    relay: &mut SignalRelay,
) -> Result<WrappedAnswer> {
    let (beating, claimed) =
        BeatingLease::claim(db, &mut HeartbeatThread::default(), &job.request)?;
    let (lease, timeout) = (beating.lease.clone(), beating.down_window.as_duration());
    let mut group = match launch(db, job, relay, &beating, &claimed) {
        Ok(group) => group,
        Err(error) => {
            // Nothing ran, so give the run back. If that fails too, the run turns `dead`.
            let release = WorkerAct::Release { reason: Note::new(&error.message), retry_in: None };
            if error.code != Code::Fenced {
                let _ = db.with(|store| lease::act(store, &lease, &release));
            }
            return Err(error);
        }
    };
    let end = loop {
        if let Some(end) = group.poll(relay) {
            break end;
        }
        if let Ok(LeaseStatus::Lost(error)) | Err(error) = lease_status(db, &beating) {
            drop(beating);
            group.stop(relay, job.grace.as_duration());
            return Err(Error { message: format!("{error}; the command was stopped"), ..error });
        }
    };
    drop(beating);
    let exited = WrappedExit { end, was_stopped: group.got_stop_signal };
    let has_daemons = exited.is_clean()
        && group.stop_all_but_daemons(relay)
        && db
            .retry_for(timeout, Some(relay), |store| may_leave_daemons(store, &lease, exited))
            .unwrap_or(false);
    // Stop unfinished work before settling the run, since another worker may then claim it.
    let daemons = if has_daemons {
        Some(group)
    } else {
        group.stop_leftovers(relay);
        None
    };
    let last_acts = |facts: &Facts, now, policy: &Policy| {
        exec::last_acts(facts, exited, job.retry_in, now, policy)
    };
    let settled = db.retry_for(timeout, Some(relay), |store| settle(store, &lease, last_acts));
    let mut answer = settled
        .map_err(|error| Error { message: format!("the command {end}, but {error}"), ..error })?;
    answer.message = format!("the command {end}; {}", answer.message);
    let succeeded = exec::has_succeeded(exited, answer.run.state.valid());
    if let Some(group) = daemons.filter(|_| succeeded) {
        group.leave_daemons();
    }
    Ok(WrappedAnswer { succeeded, answer })
}

/// The lease's status. Failed heartbeats are an error only if the lease cannot be read either,
/// since the run may then already belong to another worker.
fn lease_status(db: &mut Connection, beating: &BeatingLease) -> Result<LeaseStatus> {
    beating.status().or_else(|unwritten| {
        let read = db.with(|store| store.read(|tx| lease::status(tx, &beating.lease)));
        read.map_err(|_| unwritten)
    })
}

fn may_leave_daemons(store: &Store, lease: &LeaseId, exited: WrappedExit) -> Result<bool> {
    write::transact(store, |writer| {
        Ok(exec::may_leave_daemons(writer.lock(&lease.run)?.facts(), lease.token, exited))
    })
}

/// Spawns the command, records its process, and only then lets it start.
fn launch(
    db: &mut Connection,
    job: &ExecJob,
    relay: &mut SignalRelay,
    beating: &BeatingLease,
    claimed: &ClaimAnswer,
) -> Result<ProcessGroup> {
    let payload = claimed.payload.as_ref().map(Detail::as_json);
    let file = payload.map(save_payload).transpose().map_err(cannot_prepare)?;
    let mut program = job.program.clone();
    program.environment.extend(lease::variables(&beating.lease));
    program.environment.extend([
        ("RUNWATCH_WORKER", Some(job.request.worker.as_str().into())),
        ("RUNWATCH_PAYLOAD", payload.filter(|json| json.len() <= VARIABLE_BYTES).map(Into::into)),
        ("RUNWATCH_PAYLOAD_FILE", file.as_deref().map(Into::into)),
        ("RUNWATCH_ANSWER", claimed.answer.as_ref().map(|answer| answer.as_json().into())),
        ("RUNWATCH_FIRST_RUN", Some(claimed.first_run_id.as_str().into())),
    ]);
    let mut group = ProcessGroup::spawn_held(&program, file).map_err(cannot_prepare)?;
    beating.stop_with(group.identity.clone());
    let act = WorkerAct::Start(group.identity.clone());
    db.retry_for(beating.down_window.as_duration(), Some(relay), |store| {
        lease::act(store, &beating.lease, &act)
    })?;
    start(&mut group, &program, relay)?;
    Ok(group)
}

fn save_payload(payload: &str) -> std::io::Result<TempPath> {
    let mut file = NamedTempFile::with_prefix("runwatch-payload-")?;
    file.write_all(payload.as_bytes())?;
    Ok(file.into_temp_path())
}

/// Records the lease's final writes. It is safe to repeat after a commit whose outcome is unknown:
/// if that commit went through, the lease reads as given up and nothing is written.
fn settle(
    store: &Store,
    lease: &LeaseId,
    acts: impl Fn(&Facts, Time, &Policy) -> Vec<WorkerAct>,
) -> Result<WriteAnswer> {
    write::transact(store, |writer| {
        writer.tx.lock_run(&lease.run)?;
        let status = lease::status(writer.tx, lease)?;
        if let LeaseStatus::Lost(error) = status {
            return Err(WriteStop::Refused(error));
        }
        let mut run = writer.lock(&lease.run)?;
        let message = format!("the run is {}", run.facts().row.state.text_or("unreadable"));
        let mut answer = CommandReply { changed: true, message, ..CommandReply::default() };
        let acts = acts(run.facts(), run.now(), &run.policy());
        for act in acts.into_iter().filter(|_| status == LeaseStatus::Held) {
            answer = run.act(lease.token, act)?;
        }
        Ok(run.answer(answer))
    })
}
