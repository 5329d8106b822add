//! `worker effect run`: records the intent, runs the command, and records the outcome.

use std::time::Duration;

use super::command::{WrappedAnswer, cannot_prepare, relay, start};
use super::connection::Connection;
use super::lease;
use crate::decide::session::exec;
use crate::host::supervise::{ProcessGroup, Program, SignalRelay};
use crate::model::*;

/// How long to retry recording an outcome. Losing one means that a person must reconcile by hand.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(30);

/// What `worker effect run` is to do: the command that makes a side effect, and the lease and key to record it under.
pub struct EffectCall {
    pub lease: LeaseId,
    pub key: EffectKey,
    pub detail: Option<Detail>,
    /// The exit codes that prove that the effect did not happen.
    pub not_applied_exit: Vec<u8>,
    pub program: Program,
}

/// Runs the command to its end even if the lease is lost, since its late result is still evidence.
pub fn run(db: &mut Connection, call: EffectCall) -> Result<WrappedAnswer> {
    let EffectCall { lease, key, detail, not_applied_exit, mut program } = call;
    program.environment.extend(lease::variables(&lease));
    program.environment.push(("RUNWATCH_EFFECT_KEY", Some(key.as_str().into())));
    let mut relay = relay()?;
    let mut group = ProcessGroup::spawn_held(&program, None).map_err(cannot_prepare)?;
    let begin =
        WorkerAct::BeginEffect { key: key.clone(), detail, child: Some(group.identity.clone()) };
    let begun = db.with(|store| lease::act(store, &lease, &begin))?;
    if begun.skip == Some(true) {
        return Ok(WrappedAnswer { answer: begun, succeeded: true });
    }
    let ending = |outcome| EffectEnd::new(key.clone(), begun.begun, outcome);
    if let Err(error) = start(&mut group, &program, &mut relay) {
        end(db, Some(&mut relay), &lease, ending(Outcome::NotApplied))?;
        return Err(error);
    }
    let ended = loop {
        if let Some(ended) = group.poll(&mut relay) {
            break ended;
        }
    };
    let cut_short = match ended {
        CommandEnd::Exited(0) if group.got_stop_signal => Some(" after it was told to stop"),
        CommandEnd::Exited(0) if !group.wait_for_leftovers() => {
            Some(" but left work running, which was stopped")
        }
        _ => None,
    };
    // Stop leftover processes before recording, so that none can apply the effect after
    // `not-applied`.
    if ended == CommandEnd::Exited(0) && cut_short.is_none() {
        group.leave_daemons();
    } else {
        group.stop_leftovers(&mut relay);
    }
    let Some(outcome) = exec::outcome(ended, cut_short.is_some(), &not_applied_exit) else {
        let left = cut_short.unwrap_or_default();
        let message = format!("the command {ended}{left}, so effect {key} stays open");
        return Err(Error::new(Code::CommandFailed, message).hint(
            "it may have been delivered: say so with `runwatch worker effect end`, or \
                 release the run to have it reconciled",
        ));
    };
    let answer = end(db, Some(&mut relay), &lease, ending(outcome))?;
    let message = format!("the command {ended}; {}", answer.message);
    let answer = WriteAnswer { message, skip: Some(false), ..answer };
    Ok(WrappedAnswer { answer, succeeded: outcome == Outcome::Applied })
}

/// Records an effect's outcome, and retries while the database has a transient fault.
pub fn end(
    db: &mut Connection,
    relay: Option<&mut SignalRelay>,
    lease: &LeaseId,
    ending: EffectEnd,
) -> Result<WriteAnswer> {
    let (key, outcome, act) = (ending.key.clone(), ending.outcome, WorkerAct::EndEffect(ending));
    db.retry_for(OUTCOME_TIMEOUT, relay, |store| lease::act(store, lease, &act)).map_err(|error| {
        let consequence = match error.code {
            Code::Fenced => "that is kept only as a late result",
            _ if error.code.is_fault() => "that may not be on record",
            _ => "that was not recorded",
        };
        Error { message: format!("effect {key} is {outcome}, but {consequence}: {error}"), ..error }
    })
}
