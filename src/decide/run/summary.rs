//! The one sentence that says how a run is doing, with the numbers to check it by.

use super::verdict::{Judgement, stall_mark};
use super::{log, progress};
use crate::model::*;

pub fn summary(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> String {
    let label = judged.verdict.to_string().to_uppercase().replace('_', " ");
    format!("{label}: {}", cause(facts, judged, now, policy))
}

fn age(span: Option<Span>) -> String {
    span.map_or_else(|| "an unknown time".to_owned(), |span| span.to_string())
}

fn cause(facts: &Facts, judged: &Judgement, now: Time, policy: &Policy) -> String {
    let state = facts.state().map(|state| state.to_string()).unwrap_or_default();
    let (quiet, waited) = (age(judged.progress_age), age(judged.waited));
    let worker = || worker(facts, judged, now);
    let limit = policy.stall_after.exact();
    match judged.verdict {
        Verdict::NeedsReconcile => unknown_effects(facts),
        Verdict::Unreadable => judged.unreadable.clone().unwrap_or_default(),
        Verdict::Done => match facts.changes.state_at.or(facts.row.updated_at.valid()) {
            Some(at) => format!("{state} {} ago", now.since(at)),
            None => state,
        },
        Verdict::Parked => format!("paused by the watchdog {waited} ago{}", why_waiting(facts)),
        Verdict::Dead => {
            let window = judged.signal.down_window(policy).exact();
            format!("{} (down after {window}); no progress for {quiet}", worker())
        }
        Verdict::Overdue | Verdict::Waiting => {
            let limit = policy.wait_after.exact();
            format!("{state} for {waited} (limit {limit}){}", why_waiting(facts))
        }
        Verdict::Churning => {
            let claims = counted(judged.claims, "time");
            format!(
                "claimed {claims} with no new boundary (limit {}); now {state}",
                policy.max_claims
            )
        }
        Verdict::Queued => match facts.row.not_before.valid().filter(|due| *due > now) {
            Some(due) => format!("scheduled for {} (in {})", due.to_second(), due.since(now)),
            None => format!("claimable for {waited}"),
        },
        Verdict::Looping => {
            let results = counted(log::fingerprints(&facts.log), "distinct result");
            format!("its last {} events hold {results}; {}", policy.loop_window, worker())
        }
        Verdict::Stalled if facts.state() == Some(State::Stalled) => {
            format!("stored as STALLED; last progress {quiet} ago (limit {limit}); {}", worker())
        }
        Verdict::Stalled => {
            let missed =
                judged.deadline.map(|at| format!(", deadline passed {} ago", now.since(at)));
            let marked = if stall_mark(facts).is_some() { "; marked by the watchdog" } else { "" };
            let missed = missed.unwrap_or_default();
            format!("no progress for {quiet} (limit {limit}{missed}); {}{marked}", worker())
        }
        Verdict::Ok => match judged.deadline.filter(|_| judged.is_inside_deadline(now)) {
            Some(at) if judged.progress_age > Some(policy.stall_after) => format!(
                "no progress for {quiet}, inside a deadline {} away; {}",
                at.since(now),
                worker()
            ),
            _ if facts.head().0 == 0 => {
                format!("started {quiet} ago, no progress yet (limit {limit}); {}", worker())
            }
            _ => format!("last moved {quiet} ago (limit {limit}); {}", worker()),
        },
    }
}

fn worker(facts: &Facts, judged: &Judgement, now: Time) -> String {
    let Some(owner) = facts.lease_owner() else { return "no known owner".to_owned() };
    match (&facts.pulse.newest, judged.signal.interval, judged.signal.since) {
        (_, None, _) => format!("worker {owner} promised no beats"),
        (Some(beat), ..) => format!("worker {owner} beat {} ago", now.since(beat.at)),
        (None, _, Some(since)) => {
            format!("worker {owner} has sent no beat in {}", now.since(since))
        }
        (None, _, None) => format!("no beats are kept for worker {owner}"),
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
        Some(State::Paused) => {
            let pause = facts.record.pause.as_ref().filter(|pause| pause.token == facts.token());
            pause.map(|pause| pause.reason.to_string())
        }
        _ => progress::blocker(facts).and_then(|blocker| blocker.reason),
    };
    reason.map(|reason| format!(": {}", excerpt(&reason, 160))).unwrap_or_default()
}
