//! `worker exec`: runs a command under a lease.

use std::io::Write;
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

use super::beating::{BeatingLease, Request};
use super::command::{Ran, cannot_prepare, start};
use super::lease;
use super::link::Link;
use crate::decide::session::exec;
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
    link.with(|_| Ok(()))?;
    let mut pause = Duration::ZERO;
    while relay.idle(pause.mul_f64(1.0 - fastrand::f64() / 4.0)) {
        let outcome = once(link, job, relay);
        // A command that gives its run back and exits 0 would otherwise be claimed in a tight loop.
        let is_done = |ran: &Ran| ran.succeeded && ran.answer.run.verdict == Verdict::Done;
        pause = match outcome.as_ref().is_ok_and(is_done) {
            true => Duration::ZERO,
            false => (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
        };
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

pub fn once(link: &mut Link, job: &Job, relay: &mut Relay) -> Result<Ran> {
    let (beating, claimed) = BeatingLease::claim(link, &job.request)?;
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
        if let Ok(LeaseStatus::Lost(error)) | Err(error) = beating.status() {
            drop(beating);
            group.stop(relay, job.grace.as_duration());
            return Err(Error { message: format!("{error}; the command was stopped"), ..error });
        }
    };
    drop(beating);
    group.sweep(relay);
    let may_retry = relay.is_asked_to_stop() && job.request.retry_safe;
    let mut answer = link
        .insist(patience, Some(relay), |store| {
            settle(store, &lease, |facts| exec::last_acts(facts, end, may_retry, job.retry_in))
        })
        .map_err(|error| Error { message: format!("the command {end}, but {error}"), ..error })?;

    answer.message = format!("the command {end}; {}", answer.message);
    Ok(Ran { succeeded: exec::has_succeeded(end, answer.run.state.valid()), answer })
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
    acts: impl Fn(&Facts) -> Vec<WorkerAct>,
) -> Result<WriteAnswer> {
    write::transact(store, |writer| {
        let status =
            writer.tx.lock_run(&lease.run).and_then(|_| lease::status(writer.tx, lease))?;
        if let LeaseStatus::Lost(error) = status {
            return Err(Stop::Refused(error));
        }
        let mut run = writer.lock(&lease.run)?;
        let message = format!("the run is {}", run.facts().row.state.text_or("unreadable"));
        let mut answer = Answer { changed: true, skip: None, message };
        for act in acts(run.facts()).into_iter().filter(|_| status == LeaseStatus::Held) {
            answer = run.send(&Command::Worker { token: lease.token, act })?;
        }
        Ok(run.answer(answer))
    })
}
