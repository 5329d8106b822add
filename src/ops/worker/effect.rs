//! `worker effect run`: intent, command, outcome.

use std::time::Duration;

use super::command::{Ran, cannot_prepare, relay, start};
use super::lease;
use super::link::Link;
use crate::decide::session::exec;
use crate::host::supervise::{Group, Program, Relay};
use crate::model::*;

/// An outcome that is lost costs a person a search, so it is worth waiting out a restart for.
const OUTCOME_PATIENCE: Duration = Duration::from_secs(30);

pub struct Call {
    pub lease: LeaseId,
    pub key: EffectKey,
    pub detail: Option<Detail>,
    pub not_applied_exit: Vec<u8>,
    pub program: Program,
}

/// A call in flight is left to end even if the lease is lost: its late result is evidence.
pub fn run(link: &mut Link, call: Call) -> Result<Ran> {
    let Call { lease, key, detail, not_applied_exit, mut program } = call;
    program.environment.extend(lease::variables(&lease));
    program.environment.push(("RUNWATCH_EFFECT_KEY", Some(key.as_str().into())));
    let mut relay = relay()?;
    let mut group = Group::hold(&program, None).map_err(cannot_prepare)?;
    let begin = WorkerAct::BeginEffect { key: key.clone(), detail, child: Some(group.process()) };
    let begun = link.with(|store| lease::act(store, &lease, &begin))?;
    if begun.skip == Some(true) {
        return Ok(Ran { answer: begun, succeeded: true });
    }
    let said = |outcome| EffectEnd::new(key.clone(), begun.begun, outcome);
    if let Err(error) = start(&mut group, &program, &mut relay) {
        end(link, Some(&mut relay), &lease, said(Outcome::NotApplied))?;
        return Err(error);
    }
    let ended = loop {
        if let Some(ended) = group.poll(&mut relay) {
            break ended;
        }
    };
    let cut_short = match ended {
        CommandEnd::Exited(0) if group.was_told_to_stop() => Some(" after it was told to stop"),
        CommandEnd::Exited(0) if !group.has_run_out() => {
            Some(" but left work running, which was stopped")
        }
        _ => None,
    };
    // First, so that nothing that the command left behind can make `not-applied` untrue.
    if ended == CommandEnd::Exited(0) && cut_short.is_none() {
        group.leave_daemons();
    } else {
        group.sweep(&mut relay);
    }
    let Some(outcome) = exec::outcome(ended, cut_short.is_some(), &not_applied_exit) else {
        let left = cut_short.unwrap_or_default();
        let message = format!("the command {ended}{left}, so effect {key} stays open");
        return Err(Error::new(Code::CommandFailed, message).hint(
            "it may have been delivered: say so with `runwatch worker effect end`, or \
                 release the run to have it reconciled",
        ));
    };
    let answer = end(link, Some(&mut relay), &lease, said(outcome))?;
    let message = format!("the command {ended}; {}", answer.message);
    let answer = WriteAnswer { message, skip: Some(false), ..answer };
    Ok(Ran { answer, succeeded: outcome == Outcome::Applied })
}

/// Records a known outcome, through a passing store error.
pub fn end(
    link: &mut Link,
    relay: Option<&mut Relay>,
    lease: &LeaseId,
    said: EffectEnd,
) -> Result<WriteAnswer> {
    let (key, outcome, act) = (said.key.clone(), said.outcome, WorkerAct::EndEffect(said));
    link.insist(OUTCOME_PATIENCE, relay, |store| lease::act(store, lease, &act)).map_err(|error| {
        let fate = match error.code {
            Code::Fenced => "that is kept only as a late result",
            _ if error.code.is_fault() => "that may not be on record",
            _ => "that was not recorded",
        };
        Error { message: format!("effect {key} is {outcome}, but {fate}: {error}"), ..error }
    })
}
