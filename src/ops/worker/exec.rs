//! `worker exec`: runs a command under a lease.

use std::io::Write;
use std::time::{Duration, Instant};

use tempfile::{NamedTempFile, TempPath};

use super::beating::{BeatingLease, Request};
use super::command::{Ran, cannot_prepare, start};
use super::heartbeats::HeartbeatThread;
use super::idle::IdleBeats;
use super::lease;
use super::link::Link;
use crate::decide::session::exec::{self, Exited};
use crate::host::supervise::{Group, Program, Relay};
use crate::model::*;
use crate::ops::write::{self, Stop};
use crate::store::Store;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Job {
    pub request: Request,
    pub program: Program,
    /// Between TERM and KILL.
    pub grace: Span,
    /// How long a run that exits 75 is held back.
    pub retry_in: Option<Span>,
}

/// Works on one run after another until a signal asks it to stop. `tell` hears of each.
pub fn keep_going(
    link: &mut Link,
    job: &Job,
    relay: &mut Relay,
    mut tell: impl FnMut(Result<Ran>) -> Result<()>,
) -> Result<()> {
    // A database that was never there is a mistake; one that goes away later is an outage.
    let mut beats = link.with(|store| IdleBeats::new(store, &job.request))?;
    let mut pause = Duration::ZERO;
    while idle(link, &mut beats, relay, pause.mul_f64(1.0 - fastrand::f64() / 4.0)) {
        let outcome = once(link, job, relay);
        // A command that gives its run back and exits 0 would otherwise be claimed in a tight loop.
        let is_done = |ran: &Ran| ran.succeeded && ran.answer.run.verdict == Verdict::Done;
        let backoff = (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        pause = if outcome.as_ref().is_ok_and(is_done) { Duration::ZERO } else { backoff };
        match outcome {
            Err(error) if matches!(error.code, Code::NothingToClaim | Code::CommandFailed) => {}
            Err(error) if error.code != Code::Fenced && !error.code.is_fault() => {
                return Err(error);
            }
            outcome => tell(outcome)?,
        }
    }
    Ok(())
}

/// Waits, and beats meanwhile. False if asked to stop.
fn idle(link: &mut Link, beats: &mut IdleBeats, relay: &mut Relay, length: Duration) -> bool {
    let began = Instant::now();
    loop {
        let left = length.saturating_sub(began.elapsed());
        let slice = if left.is_zero() { left } else { left.min(beats.beat_if_due(link)) };
        let goes_on = relay.idle(slice);
        if !goes_on || slice == left {
            return goes_on;
        }
    }
}

pub fn once(link: &mut Link, job: &Job, relay: &mut Relay) -> Result<Ran> {
    let (beating, claimed) =
        BeatingLease::claim(link, &mut HeartbeatThread::default(), &job.request)?;
    let (lease, patience) = (beating.lease.clone(), beating.down_window.as_duration());
    let mut group = match launch(link, job, relay, &beating, &claimed) {
        Ok(group) => group,
        Err(error) => {
            // Nothing ran, so the run is as good as before. If this fails too, it turns `dead`.
            let release = WorkerAct::Release { reason: Note::new(&error.message), retry_in: None };
            if error.code != Code::Fenced {
                let _ = link.with(|store| lease::act(store, &lease, &release));
            }
            return Err(error);
        }
    };
    let end = loop {
        if let Some(end) = group.poll(relay) {
            break end;
        }
        if let Ok(LeaseStatus::Lost(error)) | Err(error) = lease_status(link, &beating) {
            drop(beating);
            group.stop(relay, job.grace.as_duration());
            return Err(Error { message: format!("{error}; the command was stopped"), ..error });
        }
    };
    drop(beating);
    let exited = Exited { end, was_stopped: group.was_told_to_stop() };
    let has_daemons = exited.is_clean()
        && group.sweep_except_daemons(relay)
        && link
            .insist(patience, Some(relay), |store| may_leave_daemons(store, &lease, exited))
            .unwrap_or(false);
    // Unfinished work must be gone before the run is settled, since another worker may then claim it.
    let daemons = if has_daemons {
        Some(group)
    } else {
        group.sweep(relay);
        None
    };
    let last_acts =
        |facts: &Facts, policy: &Policy| exec::last_acts(facts, exited, job.retry_in, policy);
    let mut answer =
        link.insist(patience, Some(relay), |store| settle(store, &lease, last_acts)).map_err(
            |error| Error { message: format!("the command {end}, but {error}"), ..error },
        )?;
    answer.message = format!("the command {end}; {}", answer.message);
    let succeeded = exec::has_succeeded(exited, answer.run.state.valid());
    if let Some(group) = daemons.filter(|_| succeeded) {
        group.leave_daemons();
    }
    Ok(Ran { succeeded, answer })
}

/// While the lease can be read and still holds, heartbeats that cannot be written stop no work.
/// With no sight of the database, the run may already be another worker's.
fn lease_status(link: &mut Link, beating: &BeatingLease) -> Result<LeaseStatus> {
    beating.status().or_else(|unwritten| {
        let read = link.with(|store| store.read(|tx| lease::status(tx, &beating.lease)));
        read.map_err(|_| unwritten)
    })
}

fn may_leave_daemons(store: &Store, lease: &LeaseId, exited: Exited) -> Result<bool> {
    write::transact(store, |writer| {
        Ok(exec::may_leave_daemons(writer.lock(&lease.run)?.facts(), lease.token, exited))
    })
}

/// The command does nothing until its process is on record.
fn launch(
    link: &mut Link,
    job: &Job,
    relay: &mut Relay,
    beating: &BeatingLease,
    claimed: &ClaimAnswer,
) -> Result<Group> {
    let payload = claimed.payload.as_ref().map(Detail::as_json);
    let file = payload.map(saved).transpose().map_err(cannot_prepare)?;
    let mut program = job.program.clone();
    program.environment.extend(lease::variables(&beating.lease));
    program.environment.extend([
        ("RUNWATCH_WORKER", Some(job.request.worker.as_str().into())),
        ("RUNWATCH_PAYLOAD", payload.filter(|json| json.len() <= VARIABLE_BYTES).map(Into::into)),
        ("RUNWATCH_PAYLOAD_FILE", file.as_deref().map(Into::into)),
        ("RUNWATCH_ANSWER", claimed.answer.as_ref().map(|answer| answer.as_json().into())),
        ("RUNWATCH_FIRST_RUN", Some(claimed.first_run_id.as_str().into())),
    ]);
    let mut group = Group::hold(&program, file).map_err(cannot_prepare)?;
    beating.follow(group.process());
    let act = WorkerAct::Start(group.process());
    link.insist(beating.down_window.as_duration(), Some(relay), |store| {
        lease::act(store, &beating.lease, &act)
    })?;
    start(&mut group, &program, relay)?;
    Ok(group)
}

fn saved(payload: &str) -> std::io::Result<TempPath> {
    let mut file = NamedTempFile::with_prefix("runwatch-payload-")?;
    file.write_all(payload.as_bytes())?;
    Ok(file.into_temp_path())
}

/// Safe to repeat: a commit that was in doubt shows as a lease that is given up.
fn settle(
    store: &Store,
    lease: &LeaseId,
    acts: impl Fn(&Facts, &Policy) -> Vec<WorkerAct>,
) -> Result<WriteAnswer> {
    write::transact(store, |writer| {
        let status =
            writer.tx.lock_run(&lease.run).and_then(|_| lease::status(writer.tx, lease))?;
        if let LeaseStatus::Lost(error) = status {
            return Err(Stop::Refused(error));
        }
        let mut run = writer.lock(&lease.run)?;
        let message = format!("the run is {}", run.facts().row.state.text_or("unreadable"));
        let mut answer = Answer { changed: true, message, ..Answer::default() };
        let acts = acts(run.facts(), &run.policy());
        for act in acts.into_iter().filter(|_| status == LeaseStatus::Held) {
            answer = run.send(&Command::Worker { token: lease.token, act })?;
        }
        Ok(run.answer(answer))
    })
}
