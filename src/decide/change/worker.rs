//! What a worker may do: claim a run, and act on it under its token.

use super::edit::{LeaseEnd, RunEdit, changed, unchanged};
use super::{effect, lease, row, step};
use crate::decide::run::owner::held_by;
use crate::decide::run::{log, session};
use crate::decide::session::turns;
use crate::model::*;

pub fn claim(edit: &mut RunEdit, claim: &Claim, lookups: &CommandLookups) -> Result<CommandReply> {
    let (facts, now) = (edit.before, edit.now);
    if claim.is_session && session::is_left_for_prompt(facts) {
        take_back(edit);
    } else {
        require_claimable(facts, claim)?;
        effect::require_settled(lookups.chain_effects.iter().filter(|it| it.effect.is_open()))?;
    }
    if edit.policy.hold {
        return Err(Error::refused("claims are on hold for this run's queue")
            .hint("`runwatch status` shows how to lift the hold"));
    }
    match &facts.row.not_before {
        Stored::Valid(due) if *due > now => {
            let message =
                format!("the run is not due until {} (in {})", due.to_second(), due.since(now));
            return Err(Error::refused(message).hint("claim it then"));
        }
        Stored::Invalid(text) => {
            let message = format!("the run's not_before is \"{text}\", which is not a time");
            return Err(Error::refused(message).hint("correct the row in agent_runs"));
        }
        Stored::Valid(_) | Stored::Missing => {}
    }
    edit.actor = Some(Actor::new(claim.worker.as_str()));
    edit.raise_token()?;
    let phase = facts.record.left_phase.or(claim.first_phase).unwrap_or(Phase::Planning);
    edit.set_state(phase.into());
    let after = &mut edit.after;
    // Claims rewrite `updated_at`, and a run's wait must not start again with each one.
    if after.row.created_at.is_missing() {
        after.row.created_at = facts.row.updated_at.valid().into();
    }
    after.row.owner = Some(claim.worker.clone());
    after.row.leased_at = Stored::Valid(now);
    after.row.current_tool = None;
    after.owner = after.row.owner.clone();
    row::claimed(&mut after.changes);

    let owner = Owner {
        worker: Some(claim.worker.clone()),
        incarnation: claim.incarnation.clone(),
        promise: claim.promise,
        client: claim.client.clone(),
        ..Owner::default()
    };
    after.record.to_mut().lease = Some(Box::new(Lease {
        token: after.token(),
        owner,
        retry_safe: claim.retry_safe,
        is_phase_stated: claim.first_phase == Some(phase),
        session: claim.for_session.clone(),
        ..Lease::default()
    }));
    // The claim counts as a heartbeat. It has no `seq`, so the worker's next one is not taken for a
    // replay.
    let beat = (claim.promise != Some(HeartbeatPromise::Never)).then(|| Beat {
        worker: claim.worker.clone(),
        at: now,
        seq: None,
        state: Some(facts.row.id.to_string()),
        incarnation: claim.incarnation.clone(),
        interval: claim.promise.and_then(HeartbeatPromise::interval),
    });
    after.beat_summary.to_mut().newest = beat.clone();
    edit.writes.beat = beat;
    let message = format!("claimed; {} under token {}", edit.new_state(), edit.after.token());
    edit.done(Action::Claim, message)
}

fn require_claimable(facts: &Facts, claim: &Claim) -> Result<()> {
    if !claim.is_session && !facts.is_final() && session::reserved_for(facts).is_some() {
        return Err(Error::refused("the run is an agent's session, which no worker can claim")
            .hint("it goes on with the next prompt in that session"));
    }
    if let Some(effect) = facts.orphaned_effect() {
        let message =
            format!("the run cannot be claimed while the outcome of {} is unknown", effect.name());
        return Err(Error::refused(message).hint("settle it with `runwatch reconcile`"));
    }
    if facts.state() != Some(State::Queued) {
        let (state, held) = (facts.row.state.text_or("NULL"), held_by(facts));
        let message = format!("only a QUEUED run can be claimed; this one is {state}{held}");
        return Err(Error::refused(message).hint(match facts.state() {
            Some(State::Succeeded) => "a finished run stays finished; use a new run id",
            // Under a new id, the effects that it applied would be made again.
            Some(State::Failed | State::Cancelled) => {
                "`runwatch retry RUN` enqueues it again, and skips the effects that it applied"
            }
            _ => "`runwatch status RUN` shows how to get it back in the queue",
        }));
    }
    Ok(())
}

/// Lets a person's prompt reclaim a session's run. The conversation continues from where it
/// stopped, so an interrupted call is not made again. Its outcome stays unknown, but does not block
/// the run.
fn take_back(edit: &mut RunEdit) {
    if let Some(effect) = lease::open_unnamed_effect(edit.before) {
        edit.put_effect(Effect { is_dormant: true, ..effect.clone() });
    }
    edit.after.record.to_mut().pause = None;
}

/// The act's name in the audit row of a refused write.
pub fn name(act: &WorkerAct) -> &'static str {
    match act {
        WorkerAct::Start(_) => "start",
        WorkerAct::Progress { .. } => "progress",
        WorkerAct::Step { .. } | WorkerAct::FailCall { .. } | WorkerAct::UpdateSession { .. } => {
            "step"
        }
        WorkerAct::BeginEffect { .. } => "effect begin",
        WorkerAct::EndEffect(_) => "effect end",
        WorkerAct::Block { .. } | WorkerAct::WaitForPerson(..) => "block",
        WorkerAct::Unblock => "unblock",
        WorkerAct::Nudge(_) => "nudge",
        WorkerAct::Release { .. } => "release",
        WorkerAct::Finish { .. } | WorkerAct::Halt { .. } | WorkerAct::EndSession(_) => "finish",
    }
}

pub fn act(edit: &mut RunEdit, act: &WorkerAct, lookups: &CommandLookups) -> Result<CommandReply> {
    let facts = edit.before;
    if facts.state().is_none() || !facts.is_leased() {
        let message = format!("the run is {}, and no worker holds it", edit.old_state());
        return Err(Error::refused(message)
            .hint("a worker writes only between its claim and the end of its lease"));
    }
    edit.actor = facts.owner.as_ref().map(|owner| Actor::new(owner.as_str()));
    let phase = facts.state().and_then(State::phase);
    let is_blocked = phase.is_none();
    let needs_unblock = || {
        Error::refused(format!("`{}` needs a working state, and the run is BLOCKED", name(act)))
            .hint("call `runwatch worker unblock` first")
    };
    match act {
        WorkerAct::Start(process) => {
            edit.lease().owner.command = Some(process.clone());
            edit.evidence =
                Some(Detail::of(&serde_json::json!({ "pid": process.pid, "host": process.host })));
            edit.done(Action::Start, "process recorded")
        }
        WorkerAct::Progress { kind, detail, key, to } => {
            let digest_of = |detail: Option<&Detail>| {
                digest(format!(
                    "{kind} {to:?} {}",
                    detail.map(Detail::canonical).unwrap_or_default()
                ))
            };
            // A second delivery of one event may come with another count of tokens.
            let bare = detail.as_ref().and_then(Detail::without_tokens);
            let content = digest_of(bare.as_ref().or(detail.as_ref()));
            // A repeat is checked before the phase, since the first delivery may have changed the
            // phase.
            if let Some((key, seen)) = key.as_ref().zip(lookups.seen_digest.as_ref()) {
                // Version 0.1 stored the digest of the whole detail.
                if *seen == content || *seen == digest_of(detail.as_ref()) {
                    return unchanged(format!("already recorded under key {key}"));
                }
                let message = format!("key {key} was already used for different progress");
                return Err(Error::refused(message).hint("give each event a key of its own"));
            }
            edit.writes.key = key.clone().map(|key| (key, content));
            advance(edit, phase.ok_or_else(needs_unblock)?, kind, detail.clone(), *to)
        }
        WorkerAct::UpdateSession { session, current_step } => {
            edit.after.record.to_mut().session = Some(session.clone());
            match current_step.as_ref().filter(|_| !is_blocked) {
                Some(current_step) => step::keep(edit, current_step),
                None => changed("session updated"),
            }
        }
        WorkerAct::Nudge(sentence) => {
            let head = facts.head();
            if let Some(session) = &mut edit.after.record.to_mut().session {
                session.nudged_after = Some(head);
            }
            edit.reason = Some(sentence.clone());
            edit.done(Action::Nudge, "nudged")
        }
        // Allowed while BLOCKED too: an outcome that is known must never be lost.
        WorkerAct::EndEffect(report) => effect::end(edit, report, lookups),
        WorkerAct::Block { reason, next_action, on, needs_answer } => {
            block(edit, reason, next_action, on.as_ref(), *needs_answer, None)
        }
        WorkerAct::WaitForPerson(agent, wait) => {
            let (reason, next_action) = wait.texts(*agent);
            block(edit, &reason, &next_action, None, false, Some(wait))
        }
        WorkerAct::Unblock if !is_blocked => unchanged("not blocked"),
        WorkerAct::Unblock => {
            edit.set_state(facts.record.left_phase.unwrap_or(Phase::Executing).into());
            edit.after.record.to_mut().needs_answer = false;
            edit.revise();
            edit.done(Action::Unblock, format!("unblocked; now {}", edit.new_state()))
        }
        WorkerAct::Release { reason, retry_in } => {
            edit.reason = Some(reason.clone());
            if is_blocked {
                // It still waits for someone; `resume` requeues it.
                edit.leave(State::Blocked, LeaseEnd::GivenUp)?;
            } else {
                edit.leave_unless_open(State::Queued, LeaseEnd::GivenUp)?;
            }
            if let Some(delay) = retry_in {
                edit.after.row.not_before = Stored::Valid(edit.now + *delay);
            }
            edit.done(Action::Release, format!("released; now {}", edit.new_state()))
        }
        _ if is_blocked => Err(needs_unblock()),
        WorkerAct::Step { tool, retry, deadline, child } => {
            step::begin(edit, tool, *retry, *deadline, child.clone())
        }
        WorkerAct::FailCall { tool, fingerprint } => {
            log::fail_call(&mut edit.after, tool, fingerprint, edit.now, edit.policy);
            step::begin(edit, tool, true, None, None)
        }
        WorkerAct::BeginEffect { key, detail, child } => {
            effect::begin(edit, key, detail.clone(), child.clone(), lookups)
        }
        WorkerAct::Halt { into, was_in_call, detail } => halt(edit, *into, *was_in_call, detail),
        WorkerAct::EndSession(detail) => end_session(edit, detail.value()),
        WorkerAct::Finish { ending, detail } => finish(edit, *ending, detail.clone()),
    }
}

/// Records a progress event, and moves the run to the phase `to` if one is given.
fn advance(
    edit: &mut RunEdit,
    phase: Phase,
    kind: &Kind,
    detail: Option<Detail>,
    to: Option<Phase>,
) -> Result<CommandReply> {
    let accepted = accepted_in(phase);
    if !accepted.contains(kind) {
        let names: Vec<_> = accepted.iter().map(Kind::to_string).collect();
        let (state, names) = (edit.old_state(), names.join(", "));
        let hint = format!(
            "{state} accepts {names}, and --to moves the run to another state; for activity that confirms nothing, use `worker step`"
        );
        let message = format!("`{kind}` is not progress while the run is {state}");
        return Err(Error::refused(message).hint(hint));
    }
    if (phase, to) == (Phase::Planning, Some(Phase::Verifying)) {
        return Err(Error::refused("a run cannot go from PLANNING to VERIFYING")
            .hint("use `--to executing`"));
    }
    edit.end_step();
    edit.log(kind.clone(), detail)?;
    edit.set_state(to.unwrap_or(phase).into());
    if to.is_some() {
        edit.lease().is_phase_stated = true;
    }
    let message = format!("recorded {kind} at sequence {}", edit.after.seq());
    if edit.after.state() != edit.before.state() {
        return edit.done(Action::Move, format!("{message}; now {}", edit.new_state()));
    }
    changed(message)
}

fn block(
    edit: &mut RunEdit,
    reason: &Note,
    next_action: &Note,
    on: Option<&RunId>,
    needs_answer: bool,
    wait: Option<&Wait>,
) -> Result<CommandReply> {
    if on == Some(&edit.before.row.id) {
        return Err(Error::refused("a run cannot wait for itself")
            .hint("give --on the run whose end it needs"));
    }
    let mut blocker = serde_json::json!({ "reason": reason, "next_action": next_action });
    if let Some(on) = on {
        blocker["on"] = on.as_str().into();
    }
    if let Some(wait) = wait {
        blocker["wait"] = serde_json::json!(wait);
    }
    if needs_answer {
        blocker["needs_answer"] = true.into();
        // The answer on record was to an earlier question.
        edit.after.record.to_mut().answer = None;
    }
    edit.writes.awaited = on.cloned();
    let blocker = Detail::of(&blocker);
    let saved = edit.before.log.blocker.as_ref().and_then(|event| event.detail.as_ref());
    let is_new = saved != Some(&blocker);
    if !is_new && edit.before.state() == Some(State::Blocked) {
        return unchanged("already blocked for this reason");
    }
    if is_new {
        edit.log(Kind::BlockerSaved, Some(blocker))?;
    }
    edit.end_step();
    edit.set_state(State::Blocked);
    edit.after.record.to_mut().needs_answer = needs_answer;
    edit.revise();
    edit.reason = Some(reason.clone());
    edit.done(Action::Block, "now BLOCKED")
}

/// Ends the run of a closed session as its last turn ended. `detail` is a JSON object.
pub(super) fn end_session(
    edit: &mut RunEdit,
    mut detail: serde_json::Value,
) -> Result<CommandReply> {
    let session = edit.before.record.session.as_deref();
    let Some((into, why)) = session.and_then(turns::halt) else {
        return finish(edit, Ending::Succeeded, Some(Detail::of(&detail)));
    };
    detail["reason"] = why.into();
    halt(edit, into, session.is_some_and(session::is_in_call), &Detail::of(&detail))
}

fn finish(edit: &mut RunEdit, ending: Ending, detail: Option<Detail>) -> Result<CommandReply> {
    match (ending, edit.before.open_effects().next()) {
        (Ending::Succeeded, Some(effect)) => {
            let message = format!("the run cannot succeed while {} is open", effect.name());
            return Err(Error::refused(message)
                .hint("record its outcome with `runwatch worker effect end`"));
        }
        (Ending::Succeeded, None) => {
            edit.log(Kind::RunSucceeded, detail)?;
            edit.leave(State::Succeeded, LeaseEnd::GivenUp)?;
        }
        (Ending::Failed, _) => {
            edit.log(Kind::RunFailed, detail)?;
            edit.leave_unless_open(State::Failed, LeaseEnd::GivenUp)?;
        }
    }
    edit.done(Action::Finish, format!("finished; now {}", edit.new_state()))
}

fn halt(
    edit: &mut RunEdit,
    into: Halt,
    was_in_call: bool,
    detail: &Detail,
) -> Result<CommandReply> {
    edit.reason = detail.text_of("reason").map(Note::new);
    if into == Halt::Unfinished {
        lease::interrupt(edit, false);
        edit.leave_unless_open(State::Queued, LeaseEnd::GivenUp)?;
        return edit.done(Action::Release, format!("released; now {}", edit.new_state()));
    }
    if was_in_call {
        lease::note_cut_off(edit);
    }
    if into == Halt::Failed {
        return finish(edit, Ending::Failed, Some(detail.clone()));
    }
    edit.leave(State::Cancelled, LeaseEnd::GivenUp)?;
    edit.done(Action::Finish, format!("finished; now {}", edit.new_state()))
}

/// The kinds of event that `worker progress` accepts in `phase`.
pub(super) fn accepted_in(phase: Phase) -> &'static [Kind] {
    match phase {
        Phase::Planning => &[Kind::PlanCommitted],
        Phase::Executing => &[
            Kind::ToolOutcomeConfirmed,
            Kind::DiffValidated,
            Kind::ChildResultReceived,
            Kind::DeliveryConfirmed,
        ],
        Phase::Verifying => &[Kind::VerifierResultPersisted],
    }
}

/// Whether a QUEUED run may be claimed. One whose `not_before` cannot be read may not.
pub fn is_on_offer(not_before: &StoredTime, now: Time, policy: &Policy) -> bool {
    !policy.hold && not_before.invalid().is_none() && not_before.valid() <= Some(now)
}

/// The run that was left alone longest comes first, so that one that keeps failing goes to the back.
pub fn claim_order(mut due: Vec<(Option<Time>, RunId)>) -> Vec<RunId> {
    due.sort_by_key(|(updated_at, _)| *updated_at);
    let mut seen = std::collections::HashSet::new();
    due.into_iter().map(|(_, id)| id).filter(|id| seen.insert(id.clone())).collect()
}

#[cfg(test)]
mod tests;
