//! Records the outcome of an effect, and lets its run go on once none is unsettled.

use super::edit::{LeaseEnd, RunEdit};
use super::effect::push_note;
use super::lease;
use crate::decide::engine::{STOP_FIRST, steps};
use crate::decide::run::liveness::LivenessCheck;
use crate::decide::run::{proof, session};
use crate::model::*;

/// `is_fenced` says whether the request names the fence at which the effect was looked for.
pub fn record(
    edit: &mut RunEdit,
    given: &Reconciliation,
    is_fenced: bool,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let facts = edit.before;
    let mut effect = choose(facts, given)?.clone();
    if let Some(step) = &effect.recorded_step {
        return Err(Error::refused(format!("{} was stored in the run's engine as a step that happened", step.name))
            .hint("to correct its name or result, add --amend --step NAME --result JSON; to end the run, use `runwatch cancel`"));
    }
    let outcome = given.conclusion.outcome();
    let is_applied = outcome == Some(Outcome::Applied);
    let can_move = !facts.is_leased() && !facts.is_final();
    if outcome == Some(Outcome::NotApplied) && !is_fenced {
        require_first_try(&effect)?;
    }
    if needs_proof_of_stop(given) {
        require_stopped(edit, &effect, given.found_by, lookups)?;
    }
    // A session goes on from where it stopped, so it has nothing to skip.
    let cannot_be_skipped =
        is_applied && effect.key.is_none() && can_move && session::reserved_for(facts).is_none();
    let other = facts.effects.iter().find(|other| other.key != effect.key && other.is_unsettled());
    // Otherwise --then would be lost, and settling the other effect would requeue the run unasked.
    if let Some(other) = other.filter(|_| cannot_be_skipped) {
        return Err(Error::refused(format!("{} must be settled first", other.name()))
            .hint("record the interrupted work (--unnamed) last, since its --then decides where the run goes"));
    }
    if cannot_be_skipped && given.then.is_none() {
        return Err(Error::refused("the next worker cannot know to skip an effect that has no key, so `applied` needs --then")
            .hint(match steps::can_record(facts) {
                true => "to let the run go on without repeating it, add --step NAME --result JSON instead; `runwatch reconcile RUN` shows the command",
                false => "add --then succeed, fail, cancel or pause; or --then requeue if doing it again is harmless",
            }));
    }
    if given.then.is_some() && facts.is_leased() {
        return Err(Error::refused("--then cannot move a run that a worker holds")
            .hint("leave it out, or revoke the lease first"));
    }

    settle(&mut effect, outcome, given.amend);
    let actor = edit.actor.clone().unwrap_or_else(|| Actor::new("unknown"));
    let (found, evidence) = (given.conclusion, given.evidence.clone());
    let attempt =
        ReconcileAttempt { at: edit.now, actor, outcome: found, evidence, token: effect.token };
    push_note(&mut effect.attempts, attempt);
    let detail =
        serde_json::json!({ "key": effect.key, "outcome": found, "evidence": given.evidence });
    let detail = Detail::of(&detail);
    let kind = if is_applied { Kind::EffectReconciled } else { Kind::ReconciliationAttempted };
    edit.log(kind, Some(detail.clone()))?;
    edit.evidence = Some(detail);
    let warning = ", which a late result contradicts (settle that with --amend)";
    let conflict = if effect.conflict { warning } else { "" };
    let mut recorded = format!("{} recorded as {}{conflict}", effect.name(), given.conclusion);
    if let Some(retry) = facts.record.retried_as.as_ref().filter(|_| is_applied && given.amend) {
        recorded += &format!(" (if its retry {retry} has done this too, it happened twice)");
    }
    if effect.key.is_none() && outcome.is_some() {
        edit.after.record.to_mut().settled_unnamed_try = effect.last_try.or(Some(Try::FIRST));
    }
    edit.put_effect(effect);

    let unsettled = edit.after.effects.iter().filter(|effect| effect.is_unsettled()).count();
    if can_move {
        move_on(edit, given.then, unsettled)?;
    }
    let state = edit.new_state();
    let mut message = match (edit.after.state() == facts.state(), unsettled) {
        (false, _) => lease::outcome(edit, &recorded),
        (true, 0) => format!("{recorded}; the run stays {state}"),
        (true, _) => format!("{recorded}; the run stays {state} with {unsettled} to settle"),
    };
    if given.then.is_some() && (unsettled > 0 || !can_move) {
        message += ", so --then was not used";
    }
    edit.done(if given.amend { Action::Amend } else { Action::Reconcile }, message)
}

fn settle(effect: &mut Effect, outcome: Option<Outcome>, amend: bool) {
    let is_of_this_call = |late: &LateResult| Some(late.token) == effect.token;
    match (outcome, amend) {
        (None, false) => {}
        // "I no longer know" takes an earlier answer back.
        (None, true) => effect.status = EffectStatus::Open,
        (Some(outcome), false) => {
            let contradicts = |late: &LateResult| is_of_this_call(late) && late.outcome != outcome;
            effect.conflict = effect.late_results.iter().any(contradicts);
            effect.status = outcome.into();
        }
        (Some(outcome), true) => {
            effect.conflict = false;
            // Clearing a conflict about an earlier call says nothing of a later one that is open.
            let is_about_this_call = effect.late_results.last().is_some_and(is_of_this_call);
            if outcome == Outcome::Applied || !effect.is_open() || is_about_this_call {
                effect.status = outcome.into();
            }
        }
    }
}

fn move_on(edit: &mut RunEdit, then: Option<Then>, unsettled: usize) -> Result<()> {
    let state = edit.before.state();
    if unsettled > 0 {
        let reopened = state == Some(State::Queued) && edit.after.has_open_effect();
        return if reopened { edit.leave(State::Unknown, LeaseEnd::Revoked) } else { Ok(()) };
    }
    let target = match then.or((state == Some(State::Unknown)).then_some(Then::Requeue)) {
        None => return Ok(()),
        Some(Then::Pause) => return lease::pause(edit, false),
        Some(Then::Requeue) => State::Queued,
        Some(Then::Cancel) => State::Cancelled,
        Some(Then::Succeed) => State::Succeeded,
        Some(Then::Fail) => State::Failed,
    };
    edit.leave(target, LeaseEnd::Revoked)
}

fn choose<'a>(facts: &'a Facts, given: &Reconciliation) -> Result<&'a Effect> {
    let key = match &given.effect {
        EffectChoice::Key(key) => Some(key),
        EffectChoice::Unnamed => None,
        EffectChoice::Only => only(facts, given.amend)?.key.as_ref(),
    };
    let name = effect_name(key);
    let refuse = |message: String, hint| Err(Error::refused(message).hint(hint));
    match facts.effect(key) {
        None => refuse(
            format!("the run has no record of {name}"),
            "`runwatch reconcile RUN` lists its open effects",
        ),
        Some(effect) if effect.conflict && given.amend => Ok(effect),
        Some(effect) if effect.conflict => {
            refuse(format!("{name} is in conflict with a late result"), "settle it with --amend")
        }
        Some(effect) if facts.is_in_flight(effect) => refuse(
            format!("{name} is in flight: the worker that began it still holds the lease"),
            "wait for its outcome, or take the lease with `runwatch lease revoke` first",
        ),
        Some(effect) if effect.is_open() && given.amend => {
            refuse(format!("{name} is open, so there is nothing to amend"), "leave out --amend")
        }
        Some(effect) if effect.status == EffectStatus::Open || given.amend => Ok(effect),
        Some(effect) => {
            refuse(format!("{name} is already {}", effect.status), "to correct that, add --amend")
        }
    }
}

fn only(facts: &Facts, amend: bool) -> Result<&Effect> {
    let is_likely = |effect: &Effect| if amend { effect.conflict } else { effect.is_open() };
    let is_possible = |it: &Effect| amend || it.conflict || it.status == EffectStatus::Open;
    let mut candidates: Vec<_> = facts.effects.iter().filter(|it| is_likely(it)).collect();
    if candidates.is_empty() {
        candidates.extend(facts.effects.iter().filter(|it| is_possible(it)));
    }
    match candidates.as_slice() {
        [effect] => Ok(effect),
        [] => Err(Error::refused("the run has no open effect").hint(match facts.engine {
            Some(_) => {
                "`lease revoke` opens one; if that was done, check that this is the same ledger"
            }
            None => "to correct a settled one, add --amend --effect KEY",
        })),
        several => {
            let names: Vec<_> = several.iter().map(|effect| effect.name()).collect();
            let message = format!("there is more than one to choose from: {}", names.join(", "));
            Err(Error::usage(message).hint("name one with --effect KEY, or --unnamed"))
        }
    }
}

/// Refuses an unfenced `not-applied` after the first try. Someone may have settled the try that was
/// looked for, and another worker may have begun the next.
fn require_first_try(effect: &Effect) -> Result<()> {
    let Some(Try(last)) = effect.last_try.filter(|last| last.is_repeat()) else { return Ok(()) };
    let name = effect.name();
    let message = format!("{name} is on try {last}, so not-applied must say which try it is about");
    Err(Error::refused(message).hint(
        "`runwatch reconcile RUN` shows this try, and its fence; look for it, then add --expect FENCE",
    ))
}

/// Whether the old worker must be shown to have stopped. Only then are its heartbeats read.
pub fn needs_proof_of_stop(given: &Reconciliation) -> bool {
    given.conclusion == Conclusion::NotApplied && !given.owner_stopped
}

/// Refuses `not-applied` while the old worker may still make its call. A fence protects only the
/// database.
fn require_stopped(
    edit: &RunEdit,
    effect: &Effect,
    found_by: FoundBy,
    lookups: &CommandLookups,
) -> Result<()> {
    let owner = effect.owner.as_ref();
    let worker = owner.and_then(|owner| owner.worker.as_ref());
    let sign_of_life = match owner.filter(|_| worker.is_some()) {
        Some(owner) => sign_of_life(edit, effect, owner, lookups),
        None => lookups.live_worker.as_ref().map(|Beat { worker, at, .. }| {
            format!(
                "no worker is on record for it, and {worker} sent a heartbeat {} ago",
                edit.now.since(*at)
            )
        }),
    };
    // A person can judge a worker's silence. A probe cannot, so it needs the process to have ended.
    let is_unproved = found_by == FoundBy::Probe { was_caller_gone: false };
    let unproved = || is_unproved.then(|| "its process is not known to have ended".to_owned());
    let Some(sign) = sign_of_life.or_else(unproved) else { return Ok(()) };
    let who = worker.map_or("its worker".to_owned(), |worker| format!("worker {worker}"));
    Err(Error::refused(format!("{who} may still carry out {}: {sign}", effect.name()))
        .hint(STOP_FIRST))
}

/// Why `owner` may still be running. `None` if its processes have ended or its heartbeats have stopped.
fn sign_of_life(
    edit: &RunEdit,
    effect: &Effect,
    owner: &Owner,
    lookups: &CommandLookups,
) -> Option<String> {
    if proof::is_caller_gone(effect) {
        return None;
    }
    // Its beats may have stopped only because the process is paused.
    if let Some(process) = owner.processes().find(|process| process.status.is_present()) {
        return Some(format!("its process {} is {}", process.pid, process.status));
    }
    let own = lookups.beat_summaries.iter().find(|(key, _)| *key == effect.key);
    let beat_summary = own.map(|(_, beat_summary)| beat_summary.clone()).unwrap_or_default();
    if beat_summary.future.is_some() || beat_summary.invalid.is_some() {
        return Some("its heartbeats have invalid times".to_owned());
    }
    let (promise, began_at, policy) = (owner.promise, effect.began_at, edit.policy);
    let expected_since = began_at.filter(|_| edit.before.keeps.beats);
    let heartbeats = LivenessCheck::of(&beat_summary, promise, expected_since, edit.now, policy);
    let stopped = proof::heartbeats_stopped(&beat_summary, promise, &heartbeats, began_at, policy);
    match (stopped, &beat_summary.newest) {
        // A wrapper may fall silent while processes that its command started are still running.
        (Some(_), _) if owner.command.as_ref().is_some_and(|it| !it.status.has_ended()) => {
            Some("its processes cannot be seen from here".to_owned())
        }
        (Some(_), _) => None,
        (None, Some(beat))
            if !matches!(heartbeats.liveness, Liveness::Down | Liveness::Unknown) =>
        {
            Some(format!("it sent a heartbeat {} ago", edit.now.since(beat.at)))
        }
        (None, _) => Some("nothing shows that it stopped".to_owned()),
    }
}

#[cfg(test)]
mod tests;
