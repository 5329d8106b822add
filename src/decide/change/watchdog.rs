//! The watchdog's transitions. Each is judged again here, under the write lock.

use serde_json::json;

use super::draft::{Draft, unchanged};
use super::{lease, reconcile};
use crate::decide::run::progress;
use crate::decide::run::summary::summary;
use crate::decide::run::verdict::{judge, stall_mark};
use crate::decide::watchdog::backoff;
use crate::model::*;

pub fn act(draft: &mut Draft, act: &WatchdogAct, lookups: &Lookups) -> Result<Answer> {
    let (facts, now, policy) = (draft.before, draft.now, draft.policy);
    let judged = judge(facts, now, policy);
    let seen = summary(facts, &judged, now, policy);
    let expect = |fits: bool| {
        if fits {
            Ok(())
        } else {
            Err(Error::new(Code::Fenced, format!("the run has changed: {seen}")))
        }
    };
    draft.evidence = Some(lease::evidence(facts, &judged, now));
    draft.reason = Some(Note::new(&seen));
    let answer = match act {
        WatchdogAct::Recover => {
            expect(judged.verdict == Verdict::Dead)?;
            lease::revoke(draft, false)?;
            if draft.after.state() == Some(State::Queued) {
                let backoff = backoff(policy.recovery_backoff, judged.tally.recoveries);
                draft.after.row.not_before = Stored::Valid(now + backoff);
            }
            draft.done(Action::Recover, lease::outcome(draft, "lease revoked"))
        }
        WatchdogAct::MarkStalled { still_since } => {
            let is_still =
                now.since(*still_since) > policy.stall_after && !judged.is_inside_deadline(now);
            let is_working = facts.is_working() && facts.awaits().is_empty();
            expect(is_working && (is_still || judged.verdict == Verdict::Stalled))?;
            let mark = match stall_mark(facts, policy) {
                // A second watchdog must not count the same round again.
                Some(mark) if now.since(mark.round_at) < policy.stall_after => {
                    return unchanged("already marked");
                }
                Some(mark) => StallMark { rounds: mark.rounds + 1, round_at: now, ..mark.clone() },
                None => {
                    let (token, seq, still_since) =
                        (facts.token(), progress::new_seq(facts, policy), *still_since);
                    StallMark { token, seq, at: now, still_since, rounds: 1, round_at: now }
                }
            };
            let message =
                format!("marked STALLED, round {} of {}", mark.rounds, policy.retry_budget);
            draft.after.record.stall = Some(mark);
            let marked = judge(&draft.after, now, policy);
            draft.reason = Some(Note::new(summary(&draft.after, &marked, now, policy)));
            draft.done(Action::MarkStalled, message)
        }
        WatchdogAct::ClearStalled if facts.record.stall.is_none() => unchanged("not marked"),
        WatchdogAct::ClearStalled => {
            expect(stall_mark(facts, policy).is_none() || judged.is_inside_deadline(now))?;
            draft.after.record.stall = None;
            draft.done(Action::ClearStalled, "the STALLED mark is cleared")
        }
        WatchdogAct::Park { verdict, why } => {
            let is_free = facts.awaits().is_empty() || *verdict == Verdict::Dead;
            expect(
                judged.verdict == *verdict
                    && facts.is_leased()
                    && is_free
                    && !lookups.is_acknowledged,
            )?;
            draft.reason = Some(why.clone());
            lease::interrupt(draft, false);
            lease::pause(draft, true)?;
            draft.done(Action::Park, lease::outcome(draft, "parked"))
        }
        WatchdogAct::Reconcile(reconciliation) => reconcile::record(draft, reconciliation, lookups),
        WatchdogAct::Probed(found) => {
            draft.reason = Some(found.clone());
            draft.done(Action::Probe, format!("probed: {found}"))
        }

        WatchdogAct::Terminated(process) => {
            let message =
                format!("process {} outlived its lease, and was told to end", process.pid);
            draft.reason = Some(Note::new(&message));
            draft.evidence = Some(Detail::of(&serde_json::json!({ "child": process })));
            draft.done(Action::Terminate, message)
        }
    }?;
    if answer.changed && is_announced(act) {
        draft.writes.deed = Some(deed(facts, judged.verdict, seen, answer.message.clone(), now));
    }
    Ok(answer)
}

/// Marks, probes and re-polls leave the run to its worker.
pub fn is_announced(act: &WatchdogAct) -> bool {
    match act {
        WatchdogAct::Recover | WatchdogAct::Park { .. } | WatchdogAct::Terminated(_) => true,
        WatchdogAct::Reconcile(it) => it.conclusion != Conclusion::Inconclusive,
        WatchdogAct::MarkStalled { .. } | WatchdogAct::ClearStalled | WatchdogAct::Probed(_) => {
            false
        }
    }
}

pub fn deed(facts: &Facts, verdict: Verdict, summary: String, message: String, at: Time) -> Deed {
    Deed {
        id: None,
        at,
        run_id: facts.row.id.clone(),
        label: facts.label().cloned(),
        verdict,
        summary,
        message,
    }
}

pub fn ack(draft: &mut Draft, Ack { until, actor, reason }: &Ack) -> Result<Answer> {
    let verdict = judge(draft.before, draft.now, draft.policy).verdict;
    (draft.actor, draft.reason) = (Some(actor.clone()), Some(reason.clone()));
    draft.evidence = Some(Detail::of(&json!({ "verdict": verdict, "until": until })));
    draft.done(Action::Ack, format!("silenced until {}", until.to_second()))
}

#[cfg(test)]
mod tests;
