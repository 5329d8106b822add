//! The one sentence that says how a run is doing, with the numbers to check it by.

use super::budget::ExceededBudget;
use super::liveness::is_owner_gone;
use super::owner::has_exited;
use super::session;
use super::verdict::{Judgement, stall_mark};
use super::wait::{self, LateWait};
use super::{limit, progress, tally, usual};
use crate::model::*;

/// How many steps of a loop's cycle are named.
pub const NAMED_STEPS: usize = 6;
const REASON_CHARACTERS: usize = 160;

pub fn summary(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> String {
    let label = judged.verdict.to_string().to_uppercase().replace('_', " ");
    let waiters = match facts.family.as_ref().map_or(0, |family| family.waiters) {
        0 => String::new(),
        1 => "; 1 run waits for it".to_owned(),
        many => format!("; {many} runs wait for it"),
    };
    let may_rerun = facts.engine.as_deref().is_some_and(EngineFacts::is_held_only_in_ledger);
    let rerun = if may_rerun { "; its engine cannot hold it, and may run it again" } else { "" };
    // The summary of a session that waits for its limit names that cause already.
    let failure = session::failure(facts)
        .filter(|_| judged.verdict != Verdict::Waiting || limit::stopped_by(facts).is_none());
    let failed = because("; its last turn failed: ", failure.map(ToString::to_string));
    let spent = facts.spent.tokens_since_progress.filter(|_| judged.verdict.needs_attention());
    let spent = spent
        .map(|tokens| format!("; {} spent since its last new progress", counted(tokens, "token")));
    let sequel = session::sequel(facts);
    let sequel = sequel.map(|it| format!("; resumed as {}, which is {}", it.run_id, it.verdict));
    let (spent, sequel) = (spent.unwrap_or_default(), sequel.unwrap_or_default());
    format!("{label}: {}{spent}{failed}{sequel}{rerun}{waiters}", cause(facts, judged, now, policy))
}

fn age(span: Option<Span>) -> String {
    span.map_or_else(|| "an unknown time".to_owned(), |span| span.to_string())
}

fn cause(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> String {
    let state = facts.state().map(|state| state.to_string()).unwrap_or_default();
    let (quiet, waited) = (age(without_progress(facts, judged, now, policy)), age(judged.waited));
    let worker = || worker(facts, judged, now);
    let ended_ago =
        || facts.ended_at().map(|at| format!(" {} ago", now.since(at))).unwrap_or_default();
    let limit = usual::origin(facts, policy);
    let late = wait::late(facts, now, policy);
    let wakes_at = progress::wakes_at(facts, policy);
    let since = |it: &Repeats| format!(", only {} since", counted(it.count, "repeat"));
    let repeats = progress::repeats(facts, policy).map(since).unwrap_or_default();
    if let Some(cause) = cause_in_session(facts, judged, &quiet, now) {
        return cause;
    }
    match judged.verdict {
        Verdict::NeedsReconcile => unknown_effects(facts),
        Verdict::Unreadable => judged.unreadable.clone().unwrap_or_default(),
        Verdict::Done if !facts.is_final() => "its agent exited with no call in flight".to_owned(),
        Verdict::Done if facts.engine.as_ref().is_some_and(|engine| engine.is_dismissed) => {
            format!("dismissed{}; it is listed again if it moves", ended_ago())
        }
        Verdict::Done => {
            let why = because(": ", progress::failure(facts, policy));
            let retry = facts.record.retried_as.as_ref().map(RunId::to_string);
            format!("{state}{}{why}{}", ended_ago(), because("; retried as ", retry))
        }
        Verdict::Parked => format!("paused by the watchdog {waited} ago{}", why_waiting(facts)),
        Verdict::Dead if session::is_gone(facts) => {
            format!("its agent's process is gone; no progress for {quiet}")
        }
        Verdict::Dead if is_owner_gone(facts) => {
            format!("its worker is gone; no progress for {quiet}")
        }
        Verdict::Dead => {
            let window = judged.heartbeats.down_window(policy).exact();
            format!("{} (down after {window}); no progress for {quiet}", worker())
        }
        Verdict::Waiting if judged.is_waiting_on_run => {
            let own = judged.waited.map_or_else(
                || format!("no progress for {quiet}"),
                |_| format!("{state} for {waited}"),
            );
            let is_in_cycle = facts.family.as_ref().is_some_and(|family| family.is_in_cycle);
            match facts.waits_on() {
                _ if is_in_cycle => {
                    format!("in a deadlock, since what it waits for waits for it; {own}")
                }
                Some(WaitsOn { run_id, verdict }) => {
                    format!("for {run_id}, which is {verdict}; {own}")
                }
                None => format!("for runs that are in a deadlock; {own}"),
            }
        }
        Verdict::Stalled if late.is_some() => {
            late.map(|late| late_wait(late, now, policy)).unwrap_or_default()
        }
        Verdict::Stalled if facts.state() == Some(State::Blocked) => format!(
            "still BLOCKED {} after the last run that it waited for ended ({limit}); {}",
            age(judged.progress_age),
            worker()
        ),
        Verdict::Waiting if session::is_at_prompt(facts) => {
            "the agent waits for a person's next prompt".to_owned()
        }
        Verdict::Waiting
            if session::imported(facts).is_some() && session::wait(facts).is_some() =>
        {
            let question =
                progress::blocker(facts).and_then(|blocker| blocker.reason).unwrap_or_default();
            format!("{question}, for {waited} so far (overdue after {})", policy.wait_after.exact())
        }
        Verdict::Waiting if wakes_at.is_some() => {
            let wakes = prefixed("; ", wakes_at.map(|at| wake_time(at, now)));
            format!("{state} for {waited}{wakes}{}", why_waiting(facts))
        }
        Verdict::Overdue | Verdict::Waiting => {
            let limit = policy.wait_after.exact();
            format!("{state} for {waited} (limit {limit}){}", why_waiting(facts))
        }
        Verdict::OverBudget => match judged.excess {
            Some(ExceededBudget::Age(age, most)) => {
                format!("{age} old (max_age {}); now {state}", most.exact())
            }
            Some(ExceededBudget::Steps(steps, most)) => {
                format!("{} (max_steps {most}); now {state}", counted(steps, "step"))
            }
            Some(ExceededBudget::Tokens(count, most)) => {
                format!("{} (max_tokens {most}); now {state}", counted(count, "token"))
            }
            Some(ExceededBudget::Subruns(count, most)) => {
                format!("{} (max_subruns {most}); now {state}", counted(count, "subrun"))
            }
            None => state,
        },
        Verdict::Churning => format!(
            "claimed {} with nothing new (limit {}); now {state}{}",
            counted(judged.tally.claims, "time"),
            policy.max_claims,
            tally::given_back(facts, policy).map_or_else(
                || because("; last error: ", progress::last_error(facts, policy)),
                |why| because("; last given back: ", Some(why))
            ),
        ),
        Verdict::Queued => match facts.row.not_before.valid().filter(|due| *due > now) {
            Some(due) if judged.tally.keeps_coming_back() => format!(
                "given back {} and waiting for {waited}; due in {}",
                counted(judged.tally.releases, "time"),
                due.since(now)
            ),
            Some(due) => format!("scheduled for {} (in {})", due.to_second(), due.since(now)),
            None if judged.is_on_hold => format!("due for {waited}, and held by the policy"),
            None => format!("claimable for {waited}"),
        },
        Verdict::Looping => looping(facts, now, policy),
        Verdict::Stalled if facts.state() == Some(State::Stalled) => {
            format!("stored as STALLED; last progress {quiet} ago ({limit}); {}", worker())
        }
        Verdict::Stalled => {
            let missed = judged.deadline.map(|at| {
                let what = if wakes_at == Some(at) {
                    "counted from its wake time"
                } else {
                    "deadline passed"
                };
                format!(", {what} {} ago", now.since(at))
            });
            let marked =
                if stall_mark(facts, policy).is_some() { "; marked by the watchdog" } else { "" };
            let (missed, worker) = (missed.unwrap_or_default(), worker());
            format!("no progress for {quiet} ({limit}{missed}){repeats}; {worker}{marked}")
        }
        Verdict::Ok => match judged.deadline.filter(|_| judged.is_inside_deadline(now)) {
            Some(at) if wakes_at == Some(at) && judged.progress_age > Some(policy.stall_after) => {
                format!(
                    "no progress for {quiet}, asleep or waiting; {}; {}",
                    wake_time(at, now),
                    worker()
                )
            }
            Some(at) if judged.progress_age > Some(policy.stall_after) => {
                let left = at.since(now);
                format!("no progress for {quiet}, inside a deadline {left} away; {}", worker())
            }
            _ if progress::new_seq(facts, policy).0 == 0 => {
                let started =
                    age(facts.granted_at().valid().map(|at| now.since(at)).or(judged.progress_age));
                format!("started {started} ago, no progress yet ({limit}); {}", worker())
            }
            _ => {
                let moved = progress::new_at(facts, policy).valid().map(|at| now.since(at));
                format!(
                    "last moved {} ago ({limit}){repeats}; {}",
                    age(moved.or(judged.progress_age)),
                    worker()
                )
            }
        },
    }
}

/// The cause of a verdict that a task takes from its session, or that a session owes to a usage limit or its login.
fn cause_in_session(facts: &Facts, judged: &Judgement, quiet: &str, now: Time) -> Option<String> {
    use Verdict::{Churning, Dead, NeedsReconcile, OverBudget, Stalled, Waiting};
    let is_own = matches!(judged.verdict, NeedsReconcile | Churning | OverBudget)
        || judged.unreadable.is_some();
    match facts.worked_on_by() {
        _ if is_own
            || judged.is_waiting_on_run
            || (!facts.is_working() && judged.verdict != Dead) =>
        {
            None
        }
        Some(session) => Some(format!("its session {} is {}", session.run_id, session.summary)),
        None => {
            let cause =
                limit::stopped_by(facts).filter(|_| matches!(judged.verdict, Waiting | Stalled))?;
            Some(limit::summary(cause, quiet, now))
        }
    }
}

/// The time without progress that a summary states. The progress clock stands still while a run is BLOCKED, so for such
/// a run it is the real time since its last progress or claim.
fn without_progress(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> Option<Span> {
    if facts.state() != Some(State::Blocked) {
        return judged.progress_age;
    }
    since_progress_or_claim(facts, now, policy).max(judged.waited)
}

fn since_progress_or_claim(facts: &Facts, now: Time, policy: &Policy) -> Option<Span> {
    let at = progress::new_at(facts, policy).valid().or(facts.granted_at().valid())?;
    Some(now.since(at))
}

fn wake_time(at: Time, now: Time) -> String {
    if at > now {
        format!("due to wake in {}", at.since(now))
    } else {
        format!("due to wake {} ago", now.since(at))
    }
}

fn late_wait(late: LateWait, now: Time, policy: &Policy) -> String {
    let limit = usual::stall_after_origin(policy);
    match late {
        LateWait::WakeTimePassed(at) => {
            format!("{}, and still waiting ({limit})", wake_time(at, now))
        }
        LateWait::AnswerUnread(at) => {
            format!("its answer arrived {} ago, and lies unread ({limit})", now.since(at))
        }
    }
}

fn because(lead: &str, reason: Option<String>) -> String {
    prefixed(lead, reason.map(|reason| excerpt(&reason, REASON_CHARACTERS)))
}

fn looping(facts: &Facts, now: Time, policy: &Policy) -> String {
    let Some(repeats @ Repeats { cycle, .. }) = progress::repeats(facts, policy) else {
        return String::new();
    };
    let steps = match cycle.as_slice() {
        [first, _, ..] if cycle.iter().all(|name| name == first) => {
            format!("{first} ({} different)", cycle.len())
        }
        _ => first_few(cycle, NAMED_STEPS),
    };
    let times = counted(repeats.rounds(), "time");
    // Only the end of a transcript is read, so an imported session's sequence numbers would mean nothing to a person.
    if let Some(imported) = session::imported(facts) {
        let least = if imported.is_loop_cut || facts.log.is_cut { "at least " } else { "" };
        let quiet = age(since_progress_or_claim(facts, now, policy));
        return format!("{steps}, {least}{times}; nothing new for {least}{quiet}");
    }
    let Some(EventHeader { seq, at, .. }) = progress::last_new(facts, policy) else {
        return format!("{steps}, {times}; no progress yet");
    };
    let ago = at.valid().map(|at| format!(" ({} ago)", now.since(at))).unwrap_or_default();
    if facts.log.is_cut {
        format!("{steps}, at least {times}; nothing new as far back as #{seq}{ago}")
    } else {
        format!("{steps}, {times}; nothing new since #{seq}{ago}")
    }
}

fn worker(facts: &Facts, judged: &Judgement, now: Time) -> String {
    let Some(owner) = facts.lease_owner() else {
        let beat = facts.beat_summary.newest.as_ref().filter(|_| facts.is_leased());
        return beat.map_or("no known owner".to_owned(), |beat| {
            format!("last heartbeat {} ago", now.since(beat.at))
        });
    };
    match (&facts.beat_summary.newest, judged.heartbeats.interval, judged.heartbeats.since) {
        (_, None, _) => match session::lease_owner(facts) {
            Some(session @ Session { agent, .. }) => match session.current_call() {
                Some(Call { tool, began_at, .. }) => {
                    let may_ask = session::imported(facts).is_some_and(|it| it.may_hide_question);
                    let doubt = if may_ask { " (asked, or running)" } else { "" };
                    format!(
                        "{} has been in {tool} for {}{doubt}",
                        agent.title(),
                        now.since(*began_at)
                    )
                }
                None => format!("{} has no call in flight", agent.title()),
            },
            None => format!("worker {owner} sends no heartbeats"),
        },
        (Some(beat), ..) => {
            let exited = prefixed(", ", has_exited(facts).then_some("and its process is gone"));
            format!("worker {owner} last seen {} ago{exited}", now.since(beat.at))
        }
        (None, _, Some(since)) => {
            format!("worker {owner} has sent no heartbeat in {}", now.since(since))
        }
        (None, _, None) => format!("no heartbeats are kept for worker {owner}"),
    }
}

fn unknown_effects(facts: &Facts) -> String {
    let is_unknown = |effect: &&Effect| effect.is_unsettled() && !facts.is_in_flight(effect);
    let unknown: Vec<_> = facts.effects.iter().filter(is_unknown).collect();
    match unknown.as_slice() {
        [effect] if effect.conflict => {
            format!("a late result contradicts how {} was reconciled", effect.name())
        }
        [effect] if effect.key.is_some() => {
            format!("{} was begun, and its outcome is unknown", effect.name())
        }
        [] | [_] => "it was interrupted, and may have acted without recording it".to_owned(),
        several => format!("{} effects were begun, and their outcomes are unknown", several.len()),
    }
}

fn why_waiting(facts: &Facts) -> String {
    let reason = match facts.state() {
        Some(State::Paused) => facts.pause().map(|pause| pause.reason.to_string()),
        _ => progress::blocker(facts).and_then(|blocker| blocker.reason),
    };
    because(": ", reason)
}
