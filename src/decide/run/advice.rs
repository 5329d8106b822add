//! The commands to paste next, and what to make sure of before pasting them.

mod carry_on;
mod parts;
pub mod preview;

pub use self::parts::{Advice, RunSource};
use self::parts::{CHECKED, stop_first, worker_name};
use self::preview::DryRun;
use super::verdict::Judgement;
use super::{effects, limit, owner, progress, proof, session, usual, wait};
use crate::decide::engine::{request, steps};
use crate::model::*;

const MAY_APPROVE: &str = "This run may be waiting for a person's approval, and resuming it lets the work go on. \
    First make sure that what it needs has been done.";
const ANSWER_MAY_APPROVE: &str =
    "An answer may approve what this run asked for. Read its question first, then give one answer.";
const ONLY_DISMISSES: &str =
    "If the run is abandoned, `cancel` dismisses it until it moves again. That stops no worker.";
const CANNOT_SKIP: &str = "If it happened, the run cannot go on, since its engine would start it from the top: \
    do the rest of its work yourself.";

/// An operator's command that `status` or `stalled` can suggest for a stuck run: revoke, pause, resume or cancel.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Remedy {
    #[strum(serialize = "lease revoke")]
    Revoke,
    Pause,
    Resume,
    Cancel,
}

impl Remedy {
    fn act(self) -> OperatorAct {
        match self {
            Self::Revoke => OperatorAct::Revoke { retry_safe: false },
            Self::Pause => OperatorAct::Pause { retry_safe: false },
            Self::Resume => OperatorAct::Resume { answer: None, retry_safe: false },
            Self::Cancel => OperatorAct::Cancel,
        }
    }
}

pub fn for_run(target: RunSource, run: DryRun, judged: &Judgement) -> Advice {
    let facts = run.facts;
    // A command that would have helped at a past moment may do harm today.
    if let Some(past) = &facts.past {
        let history = Advice::of(target.command("history", facts).option("--at", past.at));
        return if judged.verdict.needs_attention() { history } else { Advice::default() };
    }
    if let Some(advice) = carry_on::for_run(target, run) {
        return advice;
    }
    let advice = by_verdict(target, run, judged).warning(about_old_worker(facts, judged));
    let to_fill_in = carry_on::to_fill_in(target, facts);
    or_dismiss(target, run, judged, Advice { to_fill_in, ..advice })
}

/// Adds `cancel` for a run that stands still in an engine that has no way to end it, if `advice` changes nothing.
fn or_dismiss(target: RunSource, run: DryRun, judged: &Judgement, mut advice: Advice) -> Advice {
    let facts = run.facts;
    let may_be_abandoned = matches!(
        judged.verdict,
        Verdict::Stalled | Verdict::Dead | Verdict::Overdue | Verdict::Looping
    );
    if !(may_be_abandoned
        && facts.engine.as_deref().is_some_and(EngineFacts::cancel_only_dismisses)
        && advice.next == target.history(facts).next
        && target.takes_writes(facts)
        && run.accepts(&OperatorAct::Cancel, false))
    {
        return advice;
    }
    advice
        .next
        .extend(target.writes(facts, vec![target.command("cancel", facts)], "abandoned").next);
    advice.warning(Some(ONLY_DISMISSES))
}

/// The caution for an engine's run whose worker may be stuck, and so may still act.
fn about_old_worker(facts: &Facts, judged: &Judgement) -> Option<String> {
    let actions = &facts.engine.as_ref()?.actions;
    let has_worker = (facts.is_working() && judged.verdict.needs_attention())
        || judged.verdict == Verdict::NeedsReconcile;
    let check = if actions.is_on() { "" } else { " Check what it has done before it runs again." };
    Some(format!("{}{check}", actions.old_worker.as_ref().filter(|_| has_worker)?))
}

fn by_verdict(target: RunSource, run: DryRun, judged: &Judgement) -> Advice {
    let facts = run.facts;
    let write = |remedy, cause: &str| match facts.engine.as_ref() {
        Some(engine) if !engine.actions.is_on() && judged.verdict.needs_attention() => {
            engines_command(facts, &engine.actions, remedy).unwrap_or_else(|| target.history(facts))
        }
        _ => own_command(target, run, remedy, &format!("{}: {cause}", judged.verdict)),
    };
    let resume = |cause: &str| {
        if progress::needs_answer(facts) {
            answers(target, run)
        } else {
            write(Remedy::Resume, cause)
        }
    };
    let quiet = judged.progress_age.unwrap_or_default();
    let waited = judged.waited.unwrap_or_default();
    let is_engines_wait = facts.engine.is_some() && facts.state() == Some(State::Blocked);
    let can_resume =
        facts.lease_owner().is_none() && !effects::would_repeat(facts) && !is_engines_wait;
    match judged.verdict {
        Verdict::NeedsReconcile => Advice::of(target.command("reconcile", facts)),
        _ if facts.has_conflict() => Advice::of(target.command("reconcile", facts)),
        Verdict::Waiting if session::awaits_prompt(facts) => Advice::default(),
        Verdict::Stalled | Verdict::Looping if facts.worked_on_by().is_some() => {
            target.status_of(facts.worked_on_by())
        }
        Verdict::Done => target.status_of(session::sequel(facts)),
        // Only a prompt makes such a session go on, and revoking its lease would gain nothing.
        Verdict::Stalled if limit::stopped_by(facts).is_some() => target.history(facts),
        Verdict::Waiting if judged.is_waiting_on_run => {
            let run = facts.waits_on().map(|end| &end.run_id).or(facts.awaits().first());
            run.map(|run| Advice::of(target.source.about("status", run.as_str())))
                .unwrap_or_default()
        }
        Verdict::Stalled if !facts.is_leased() => {
            resume(&format!("what it waited for ended {quiet} ago"))
        }
        Verdict::Dead => write(Remedy::Revoke, &format!("owner down, no progress for {quiet}")),
        Verdict::Stalled => write(Remedy::Revoke, &format!("no progress for {quiet}")),
        // Another worker would most likely do the same again, so a person should look first.
        Verdict::Looping => write(Remedy::Pause, "it repeats itself"),
        Verdict::Churning => {
            write(Remedy::Pause, &format!("{} claims with nothing new", judged.tally.claims))
        }
        Verdict::OverBudget if facts.is_working() => write(Remedy::Pause, "it does not end"),
        Verdict::OverBudget => write(Remedy::Cancel, "it does not end"),
        Verdict::Overdue | Verdict::Waiting
            if facts.engine.is_some() && effects::would_repeat(facts) =>
        {
            write(Remedy::Cancel, "its effect was applied")
        }
        Verdict::Parked | Verdict::Overdue | Verdict::Waiting if can_resume => {
            resume(&format!("cleared after {waited}"))
        }
        Verdict::Parked | Verdict::Overdue | Verdict::Waiting | Verdict::Unreadable => {
            target.history(facts)
        }
        Verdict::Ok if owner::has_exited(facts) => {
            own_command(target, run, Remedy::Revoke, "its process is gone")
        }
        Verdict::Ok | Verdict::Queued => Advice::default(),
    }
}

/// The `lease extend` for a step that may be merely slower than usual: nothing shows that it fails or repeats, or that
/// its worker is in trouble.
pub fn more_time(target: RunSource, run: DryRun, judged: &Judgement) -> Option<CommandLine> {
    let DryRun { facts, now, policy } = run;
    let is_merely_slow = judged.verdict == Verdict::Stalled
        && facts.past.is_none()
        && matches!(
            judged.heartbeats.liveness,
            Liveness::Alive | Liveness::Late | Liveness::Unknown
        )
        && facts.row.retry_count.unwrap_or(0) == 0
        && progress::repeats(facts, policy).is_none()
        && progress::last_error(facts, policy).is_none()
        && wait::late(facts, now, policy).is_none();
    let minutes = usual::limit(facts, policy).count_of(Span::minutes(1));
    let span = Span::minutes(minutes.max(1));
    if !(is_merely_slow
        && target.takes_writes(facts)
        && run.accepts(&OperatorAct::Extend(span), false))
    {
        return None;
    }
    let extend = target.command("lease extend", facts).option("--for", span.exact());
    target
        .writes(facts, vec![extend], "slow but sound")
        .next
        .pop()
        .filter(|_| facts.fence().is_some())
}

/// The runwatch command for `wanted`. An engine that cannot do that may still be able to cancel the run.
fn own_command(target: RunSource, run: DryRun, wanted: Remedy, reason: &str) -> Advice {
    let facts = run.facts;
    let is_blocked = facts.state() == Some(State::Blocked);
    let remedies = match &facts.engine {
        // A dismissal ends nothing, so it is no substitute for another remedy.
        Some(engine) if engine.cancel_only_dismisses() && is_blocked => &[][..],
        Some(engine) if engine.cancel_only_dismisses() => &[wanted],
        // Only the engine can end a wait, so a hold would lead nowhere.
        Some(_) if is_blocked => &[Remedy::Cancel],
        Some(_) => &[wanted, Remedy::Cancel],
        None => &[wanted],
    };
    let mut ways = remedies.iter().flat_map(|remedy| [(*remedy, false), (*remedy, true)]);
    let Some((remedy, owner_stopped)) = ways.find(|(remedy, owner_stopped)| {
        target.takes_writes(facts) && run.accepts(&remedy.act(), *owner_stopped)
    }) else {
        return target.history(facts);
    };
    let command = target
        .command(remedy.into(), facts)
        .flag_if(target.needs_force && remedy == Remedy::Revoke, "--force")
        .flag_if(owner_stopped, "--owner-stopped");
    let may_approve = remedy == Remedy::Resume && is_blocked && facts.awaits().is_empty();
    target
        .writes(facts, vec![command], reason)
        .warning(may_approve.then_some(MAY_APPROVE))
        .warning(owner_stopped.then(|| stop_first(facts)))
}

fn answers(target: RunSource, run: DryRun) -> Advice {
    let facts = run.facts;
    let act = OperatorAct::Resume { answer: Some(Detail::of(&true)), retry_safe: false };
    if !target.takes_writes(facts) || !run.accepts(&act, false) {
        return target.history(facts);
    }
    let answer = |json| target.command("resume", facts).option("--answer", json);
    let commands = vec![answer("true"), answer("false")];
    target.writes(facts, commands, "answered").warning(Some(ANSWER_MAY_APPROVE))
}

/// The command of an engine to which runwatch does not write. A cancel repeats nothing, so it is preferred.
fn engines_command(facts: &Facts, actions: &Actions, wanted: Remedy) -> Option<Advice> {
    let pasted = |operation| request::command_to_paste(facts, operation).map(CommandLine::foreign);
    if let Some(cancel) = pasted(Operation::Cancel) {
        return Some(Advice::of(cancel));
    }
    // A run that should be paused or cancelled may be at work, and a requeue would start it a second time.
    let requeue = pasted(Operation::Requeue).filter(|_| wanted == Remedy::Revoke)?;
    Some(Advice::of(requeue).warning((!actions.fences_old_worker()).then(|| stop_first(facts))))
}

/// One `reconcile` command for each outcome that the operator may find.
pub fn for_effect(target: RunSource, run: DryRun, effect: &Effect) -> Advice {
    let facts = run.facts;
    if facts.is_in_flight(effect) && !effect.conflict {
        return Advice::default();
    }
    if !target.takes_writes(facts) {
        return target.history(facts);
    }
    let moves_on = !facts.is_leased() && !facts.is_final();
    let decides_where = effect.key.is_none() && moves_on && session::reserved_for(facts).is_none();
    if decides_where && facts.effects.iter().any(|it| it.key.is_some() && it.is_unsettled()) {
        return Advice::default().warning(Some("Settle the other effects of this run first."));
    }
    let record = |conclusion, destinations: &[Option<Then>], owner_stopped| {
        let found = |then| Reconciliation {
            effect: effect.key.clone().into(),
            conclusion,
            evidence: None,
            then,
            // A read does not load all that the write consults to tell whether the worker has stopped.
            owner_stopped: true,
            amend: effect.conflict,
            found_by: FoundBy::Person,
        };
        let is_accepted =
            |then: &&Option<Then>| run.accepts(&OperatorAct::Reconcile(found(**then)), false);
        let then = destinations.iter().find(is_accepted)?;
        let command = target.command("reconcile", facts).option("--outcome", conclusion);
        let command = command
            .option_if("--effect", effect.key.as_ref())
            .flag_if(effect.key.is_none() && facts.effects.len() > 1, "--unnamed")
            .flag_if(effect.conflict, "--amend")
            .option_if("--then", *then);
        Some(command.flag_if(owner_stopped, "--owner-stopped"))
    };
    let (pause, cancel) = (Some(Then::Pause), Some(Then::Cancel));
    // Pausing neither repeats the work nor calls it done, but only if the run's engine knows of the pause.
    let if_applied = if !decides_where {
        &[None][..]
    } else if facts
        .engine
        .as_deref()
        .is_some_and(|it| it.is_held_only_in_ledger() && !it.cancel_only_dismisses())
    {
        &[cancel, pause]
    } else {
        &[pause, cancel]
    };
    let owner = effect.owner.as_ref();
    let may_act = !proof::is_caller_gone(effect);
    let recording = carry_on::for_effect(target, run);
    let applied =
        recording.next.first().cloned().or_else(|| record(Conclusion::Applied, if_applied, false));
    let not_applied = record(Conclusion::NotApplied, &[None, pause], may_act);
    let caution = (may_act && not_applied.is_some()).then(|| {
        let worker = worker_name(owner.and_then(|owner| owner.worker.as_ref()));
        format!(
            "Before you look, make sure that {worker} has stopped: while it runs, it may still act."
        )
    });
    let commands = applied.into_iter().chain(not_applied).collect();
    let cannot_skip = decides_where && facts.engine.is_some() && !steps::can_record(facts);
    let advice =
        Advice { to_fill_in: recording.to_fill_in, ..target.writes(facts, commands, CHECKED) };
    advice.warning(caution).warning(recording.caution).warning(cannot_skip.then_some(CANNOT_SKIP))
}
