//! The changes that an operator makes. None of them needs the worker's cooperation.

use super::edit::{LeaseEnd, RunEdit, unchanged};
use super::lease::{cancel, evidence, interrupt, outcome, pause, revoke};
use super::{reconcile, record_step, retry};
use crate::decide::engine::{self, steps};
use crate::decide::run::verdict::judge;
use crate::decide::run::{effects, owner, progress, session, summary};
use crate::model::*;

pub fn act(
    edit: &mut RunEdit,
    act: &OperatorAct,
    operator: &Operator,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let mut reply = apply(edit, act, operator, lookups)?;
    if reply.changed && edit.after.state() == Some(State::Queued) {
        reply.message.extend(engine::version_warning(&edit.after));
    }
    Ok(reply)
}

fn apply(
    edit: &mut RunEdit,
    act: &OperatorAct,
    operator: &Operator,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let facts = edit.before;
    let dismissed = facts.engine.as_deref().filter(|engine| engine.is_dismissed);
    if let (Some(engine), OperatorAct::Resume { .. }) = (dismissed, act) {
        edit.after.row.state = engine.row.state.clone();
        edit.after.record.to_mut().ended = None;
        edit.after.changes.state_at = None;
        edit.revise();
        return edit.done(Action::Resume, outcome(edit, "no longer dismissed"));
    }
    let settles = matches!(
        act,
        OperatorAct::Reconcile(_) | OperatorAct::RecordStep(_) | OperatorAct::Retry { .. }
    );
    if facts.is_final() && !settles {
        let can_retry = facts.engine.as_ref().is_none_or(|engine| engine.actions.retry.is_some());
        let hint = match dismissed {
            Some(_) => "`cancel` dismissed it, which `runwatch resume` takes back",
            None if facts.is_unsuccessful() && can_retry => {
                "to do the work again, use `runwatch retry`"
            }
            None => "to do the work again, enqueue a new run",
        };
        let message = format!("the run is {}, which is final", edit.old_state());
        return Err(Error::refused(message).hint(hint));
    }
    let judged = judge(facts, edit.now, edit.policy);
    if !operator.verdicts.is_empty() && !operator.verdicts.contains(&judged.verdict) {
        let message = format!("the run is {} by now; nothing was changed", judged.verdict);
        return Err(Error::new(Code::Fenced, message).hint("look again with `runwatch status`"));
    }
    let needs_force = match act {
        OperatorAct::Revoke { .. } => {
            facts.is_leased() && judged.shows_nothing_stuck() && !owner::has_exited(facts)
        }
        _ if settles => false,
        // A state that runwatch does not know may be one of the owner's final states.
        _ => facts.state().is_none(),
    };
    if needs_force && !operator.force {
        let summary = summary::summary(facts, &judged, edit.now, edit.policy);
        let hint = match act {
            OperatorAct::Extend(_) => "correct its state in agent_runs first",
            _ => "if you are sure, add --force",
        };
        let message = format!("nothing shows that the run is stuck ({summary})");
        return Err(Error::refused(message).hint(hint));
    }
    edit.evidence = Some(evidence(facts, &judged, edit.now));
    match act {
        OperatorAct::Revoke { retry_safe } => {
            needs_lease(edit, "revoke")?;
            revoke(edit, *retry_safe)?;
            edit.done(Action::Revoke, outcome(edit, "lease revoked"))
        }
        OperatorAct::Extend(span) => extend(edit, *span),
        OperatorAct::Pause { .. } if facts.state() == Some(State::Paused) && !facts.is_parked() => {
            unchanged("already PAUSED")
        }
        OperatorAct::Pause { retry_safe } => {
            interrupt(edit, *retry_safe);
            pause(edit, false)?;
            edit.done(Action::Pause, outcome(edit, "paused"))
        }
        OperatorAct::Resume { answer, retry_safe } => resume(edit, answer.as_ref(), *retry_safe),
        OperatorAct::Retry { retry_safe } => retry::retry(edit, *retry_safe, lookups),
        OperatorAct::Cancel => {
            cancel(edit)?;
            let what = match facts.engine.as_deref().is_some_and(EngineFacts::cancel_only_dismisses)
            {
                true => "dismissed until it moves again, since its engine cannot cancel it",
                false => "cancelled",
            };
            edit.done(Action::Cancel, outcome(edit, what))
        }
        OperatorAct::RecordStep(step) => record_step::record(edit, step),
        OperatorAct::SetVersion(version) => set_version(edit, version),
        OperatorAct::Reconcile(reconciliation) => {
            reconcile::record(edit, reconciliation, operator.expect.is_some(), lookups)
        }
    }
}

fn needs_lease(edit: &RunEdit, verb: &str) -> Result<()> {
    if edit.before.is_leased() {
        return Ok(());
    }
    let hint = match edit.before.state() {
        Some(State::Unknown) => "settle its effects with `runwatch reconcile`",
        Some(State::Paused | State::Blocked) => "`runwatch resume` requeues it",
        _ => "`runwatch pause` keeps workers from claiming it",
    };
    Err(Error::refused(format!("the run is {} and has no lease to {verb}", edit.old_state()))
        .hint(hint))
}

fn extend(edit: &mut RunEdit, span: Span) -> Result<CommandReply> {
    needs_lease(edit, "extend")?;
    if edit.before.state() == Some(State::Blocked) {
        let message = "a BLOCKED run cannot stall, so a deadline would change nothing";
        return Err(Error::refused(message).hint(match edit.before.engine {
            Some(_) => "to allow longer waits, raise wait_after under [sources.NAME.policy] in the configuration",
            None => "to allow longer waits, raise wait_after with `runwatch policy set`",
        }));
    }
    let until = edit.now + span;
    edit.lease().extended_until = Some(until);
    // A ledger keeps no image of the run, so `--at` reads the deadline from here.
    if let Some(evidence) = &mut edit.evidence {
        let mut members = evidence.value();
        members["extended_until"] = serde_json::json!(until);
        *evidence = Detail::of(&members);
    }
    edit.revise();
    let message = format!("deadline granted until {} (in {})", until.to_second(), span.exact());
    edit.done(Action::Extend, message)
}

fn resume(edit: &mut RunEdit, answer: Option<&Detail>, retry_safe: bool) -> Result<CommandReply> {
    let facts = edit.before;
    if session::awaits_prompt(facts) && answer.is_none() {
        return unchanged("the session goes on with its next prompt");
    }
    match (facts.state(), facts.lease_owner()) {
        (Some(State::Paused), _) | (Some(State::Blocked), None) => {}
        (Some(State::Blocked), Some(owner)) => {
            let message = format!("the run is BLOCKED, and worker {owner} still holds it");
            let hint =
                "let the worker unblock it, or take its lease with `runwatch lease revoke` first";
            return Err(Error::refused(message).hint(hint));
        }
        _ => {
            let message = format!(
                "only a PAUSED run, or a BLOCKED one with no owner, can be resumed; this one is {}",
                edit.old_state()
            );
            return Err(Error::refused(message).hint("`runwatch status RUN` shows what fits"));
        }
    }
    if answer.is_none() && progress::needs_answer(facts) {
        let message = "the run has asked a question, and goes on only with an answer";
        let hint = "`runwatch status RUN` shows it; give --answer JSON";
        return Err(Error::refused(message).hint(hint));
    }
    if answer.is_some() && !progress::needs_answer(facts) {
        return Err(Error::refused("the run has no open question, so it takes no answer")
            .hint("leave out --answer; a worker asks with `worker block --needs-answer`"));
    }
    if effects::would_repeat(facts) && !retry_safe && !edit.policy.retry_safe {
        let message = "the run applied an effect with no key, and a worker would do it again";
        return Err(Error::refused(message).hint(match steps::can_record(facts) {
            true => "record that step instead, so that it is skipped; `runwatch status RUN` shows how",
            false => "if that is harmless, add --retry-safe; otherwise end the run with `runwatch cancel`",
        }));
    }
    if let Some(answer) = answer {
        edit.evidence = Some(Detail::with_member(&serde_json::json!({}), "answer", Some(answer)));
        edit.after.record.to_mut().answer = Some(answer.clone());
        edit.after.record.to_mut().needs_answer = false;
    }
    edit.leave_unless_open(State::Queued, LeaseEnd::Revoked)?;
    edit.after.record.to_mut().resumed_seq = Some(facts.head());
    edit.done(Action::Resume, outcome(edit, "resumed"))
}

fn set_version(edit: &mut RunEdit, version: &Label) -> Result<CommandReply> {
    let facts = edit.before;
    if facts.engine.as_ref().is_none_or(|engine| engine.actions.set_version.is_none()) {
        return Err(Error::refused(
            "this source has no way to bind a run to a version of the application",
        )
        .hint("leave out --app-version; a mapping offers it with actions.set_version"));
    }
    let old = facts.dispatch().version.as_ref();
    if old == Some(version) {
        return unchanged(format!("already bound to version {version}"));
    }
    if facts.state() != Some(State::Queued) {
        let message = format!(
            "only a QUEUED run can be moved to another version; this one is {}",
            edit.old_state()
        );
        return Err(
            Error::refused(message).hint("requeue it first; `runwatch status RUN` shows how")
        );
    }
    edit.evidence = Some(Detail::of(&serde_json::json!({ "app_version": version, "was": old })));
    edit.after.reported.get_or_insert_default().dispatch.version = Some(version.clone());
    if let Some(engine) = &mut edit.after.engine {
        engine.lookups = None;
    }
    edit.revise();
    edit.done(
        Action::Resume,
        format!("moved{} to version {version}", prefixed(" from version ", old)),
    )
}

/// Whether a bulk command includes this run. For example, `lease revoke --queue q` passes over
/// queued runs, and does not report each of them as a failure.
pub fn is_for(act: &OperatorAct, facts: &Facts) -> bool {
    match (act, facts.state()) {
        (OperatorAct::Retry { .. }, _) => {
            facts.is_unsuccessful()
                && facts.record.retried_as.is_none()
                && !engine::is_retried(facts)
                && session::conversation_part(facts).is_none()
        }
        (_, Some(state)) if state.is_final() => false,
        (OperatorAct::Revoke { .. } | OperatorAct::Extend(_), _) => facts.is_leased(),
        (OperatorAct::Resume { answer, .. }, state) => {
            matches!(state, Some(State::Paused | State::Blocked))
                && (answer.is_none() || progress::needs_answer(facts))
        }
        (OperatorAct::SetVersion(version), state) => {
            state == Some(State::Queued)
                && facts.dispatch().version.as_ref().is_some_and(|own| own != version)
        }
        (
            OperatorAct::Pause { .. }
            | OperatorAct::Cancel
            | OperatorAct::Reconcile(_)
            | OperatorAct::RecordStep(_),
            _,
        ) => true,
    }
}
