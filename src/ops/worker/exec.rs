//! `worker exec`: runs a command under a lease.

use std::io::Write;
use std::time::Duration;

use serde_json::json;
use tempfile::{NamedTempFile, TempPath};

use super::beating::{BeatingLease, Request};
use super::command::{Ran, cannot_prepare, start};
use super::lease::{LeaseId, LeaseStatus};
use super::link::Link;
use crate::decide::session::hook;
use crate::host::supervise::{End, Group, Program, Relay};
use crate::model::{
    ClaimAnswer, Code, Detail, Ending, Error, Facts, Note, Result, Span, State, VARIABLE_BYTES,
    Verdict, WorkerAct, WriteAnswer,
};
use crate::ops::write::{self, report};
use crate::store::{Depth, Store};

/// `EX_TEMPFAIL` of sysexits.h.
const TRY_LATER: i32 = 75;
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
                let _ = link.with(|store| lease.act(store, &release));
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
    let interrupted = relay.is_asked_to_stop();
    let mut answer = link
        .insist(patience, Some(relay), |store| {
            settle(store, &lease, |facts| last_acts(job, facts, end, interrupted))
        })
        .map_err(|error| Error { message: format!("the command {end}, but {error}"), ..error })?;
    let is_sound = !matches!(answer.run.state.valid(), Some(State::Failed | State::Unknown));
    answer.message = format!("the command {end}; {}", answer.message);
    Ok(Ran { answer, succeeded: end == End::Exited(0) && is_sound })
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
    program.environment.extend(beating.lease.variables());
    program.environment.extend([
        ("RUNWATCH_WORKER", Some(job.request.worker.as_str().into())),
        ("RUNWATCH_PAYLOAD", payload.filter(|json| json.len() <= VARIABLE_BYTES).map(Into::into)),
        ("RUNWATCH_PAYLOAD_FILE", file.as_deref().map(Into::into)),
    ]);
    let mut group = Group::hold(&program, file).map_err(cannot_prepare)?;
    beating.follow(group.process());
    let act = WorkerAct::Start(group.process());
    link.insist(beating.down_window.as_duration(), Some(relay), |store| {
        beating.lease.act(store, &act)
    })?;
    start(&mut group, &program, relay)?;
    Ok(group)
}

fn saved(payload: &str) -> std::io::Result<TempPath> {
    let mut file = NamedTempFile::with_prefix("runwatch-payload-")?;
    file.write_all(payload.as_bytes())?;
    Ok(file.into_temp_path())
}

/// What ends a lease that the command left held.
fn last_acts(job: &Job, facts: &Facts, end: End, interrupted: bool) -> Vec<WorkerAct> {
    let release = |why: &str, retry_in| WorkerAct::Release {
        reason: Note::new(format!("the command {end} {why}")),
        retry_in,
    };
    let finish = |ending| {
        let detail = match end {
            End::Exited(code) => json!({ "exit_code": code }),
            End::Signalled(signal) => json!({ "signal": signal.as_str() }),
            End::Vanished => json!({}),
        };
        WorkerAct::Finish { ending, detail: Some(Detail::of(&detail)) }
    };
    // An agent that has exited no longer waits at its prompt.
    let was_prompting = hook::waits_for_person(facts);
    let last = match end {
        _ if facts.state() == Some(State::Blocked) && !was_prompting => {
            release("while the run was blocked", None)
        }
        End::Exited(TRY_LATER) => release("to ask for a later try", job.retry_in),
        End::Exited(0) if facts.open_effects().next().is_some() => {
            release("with an effect still open", None)
        }
        End::Exited(0) => finish(Ending::Succeeded),
        _ if interrupted && job.request.retry_safe => release("as its worker shut down", None),
        _ => finish(Ending::Failed),
    };
    was_prompting.then_some(WorkerAct::Unblock).into_iter().chain([last]).collect()
}

/// Safe to repeat: a commit that was in doubt shows as a lease that is given up.
fn settle(
    store: &Store,
    lease: &LeaseId,
    acts: impl Fn(&Facts) -> Vec<WorkerAct>,
) -> Result<WriteAnswer> {
    let seen = store.read(|tx| {
        let (policies, now) = (tx.policies(&[], None)?, tx.now()?);
        let run = tx.run(&lease.run, Depth::Verdict, &policies, now)?;
        let run = run.map(|run| (report(store, &run.facts, now, &policies), run.facts));
        Ok((lease.status(tx)?, run))
    });
    let (status, (run, facts)) = match seen? {
        (LeaseStatus::Lost(error), _) => return Err(error),
        (_, None) => return Err(write::absent(store, &lease.run)),
        (status, Some(run)) => (status, run),
    };
    let message = format!("the run is {}", run.state.text_or("unreadable"));
    let mut answer = WriteAnswer { changed: true, dry_run: false, message, run, skip: None };
    if status == LeaseStatus::Held {
        for act in acts(&facts) {
            answer = lease.act(store, &act)?;
        }
    }
    Ok(answer)
}
