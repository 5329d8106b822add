//! The changes that the watchdog makes. The run is judged again here, under the write lock.

use std::mem::discriminant;

use serde_json::json;

use super::edit::{RunEdit, unchanged};
use super::{lease, reconcile, worker};
use crate::decide::run::summary::summary;
use crate::decide::run::usual;
use crate::decide::run::verdict::{judge, stall_mark};
use crate::decide::run::{progress, proof, session};
use crate::decide::watchdog::backoff;
use crate::model::*;

pub fn act(
    edit: &mut RunEdit,
    act: &WatchdogAct,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let (facts, now, policy) = (edit.before, edit.now, edit.policy);
    let judged = judge(facts, now, policy);
    let seen = summary(facts, &judged, now, policy);
    let has_changed = || Error::new(Code::Fenced, format!("the run has changed: {seen}"));
    let expect = |fits: bool| fits.then_some(()).ok_or_else(has_changed);
    let death = proof::death(facts, &judged, misdated_until(act), now, policy);
    edit.evidence = Some(with_proof(lease::evidence(facts, &judged, now), act));
    edit.reason = Some(Note::new(&seen));
    let answer = match act {
        WatchdogAct::Recover(_) => {
            expect(death.is_some())?;
            lease::revoke(edit, false)?;
            if edit.after.state() == Some(State::Queued) {
                let backoff = backoff(policy.recovery_backoff, judged.tally.recoveries);
                edit.after.row.not_before = Stored::Valid(now + backoff);
            }
            edit.done(Action::Recover, lease::outcome(edit, "lease revoked"))
        }
        WatchdogAct::MarkStalled { still_since } => {
            let is_still = now.since(*still_since) > usual::limit(facts, policy)
                && !judged.is_inside_deadline(now);
            let is_working = facts.is_working() && facts.awaits().is_empty();
            expect(is_working && (is_still || judged.verdict == Verdict::Stalled))?;
            if stall_mark(facts, policy).is_some() {
                return unchanged("already marked");
            }
            edit.after.record.to_mut().stall = Some(StallMark {
                token: facts.token(),
                seq: progress::new_seq(facts, policy),
                at: now,
                still_since: *still_since,
                retry_count: Some(facts.row.retry_count.unwrap_or(0)),
            });
            let marked = judge(&edit.after, now, policy);
            edit.reason = Some(Note::new(summary(&edit.after, &marked, now, policy)));
            edit.done(
                Action::MarkStalled,
                "recorded that it makes no progress; its worker keeps the lease",
            )
        }
        WatchdogAct::ClearStalled if facts.record.stall.is_none() => unchanged("not marked"),
        WatchdogAct::ClearStalled => {
            expect(stall_mark(facts, policy).is_none() || judged.is_inside_deadline(now))?;
            edit.after.record.to_mut().stall = None;
            edit.done(Action::ClearStalled, "cleared the record that it makes no progress")
        }
        WatchdogAct::Park(planned) => {
            let found = proof::to_park(facts, &judged, death, now, policy);
            let still_holds = found.is_some_and(|it| discriminant(&it) == discriminant(planned));
            expect(still_holds && !lookups.is_acknowledged)?;
            edit.reason = Some(Note::new(why_parked(*planned, &seen)));
            lease::interrupt(edit, false);
            lease::pause(edit, true)?;
            edit.done(Action::Park, lease::outcome(edit, "parked"))
        }
        WatchdogAct::EndSession(_) => {
            expect(session::exited_while_idle(facts).is_some())?;
            worker::end_session(edit, json!({ "session_end": "process_exited" }))
        }
        WatchdogAct::Reconcile(reconciliation) => {
            reconcile::record(edit, reconciliation, true, lookups)
        }
        WatchdogAct::Probed(found) => {
            edit.reason = Some(found.clone());
            edit.done(Action::Probe, format!("probed: {found}"))
        }
        WatchdogAct::Terminated(process) => {
            let message =
                format!("process {} outlived its lease, and was told to end", process.pid);
            edit.reason = Some(Note::new(&message));
            edit.evidence = Some(Detail::of(&serde_json::json!({ "child": process })));
            edit.done(Action::Terminate, message)
        }
    }?;
    if answer.changed && is_announced(act) {
        edit.writes.pending_action =
            Some(pending_action(facts, judged.verdict, seen, answer.message.clone(), now));
    }
    Ok(answer)
}

/// When the watchdog last saw a heartbeat arrive with a wrong time. The run's record cannot confirm
/// it.
fn misdated_until(act: &WatchdogAct) -> Option<Time> {
    use DeathProof::MisdatedHeartbeatsStopped as Misdated;
    match *act {
        WatchdogAct::Recover(Misdated { since })
        | WatchdogAct::Park(ParkProof::Deaths { last: Misdated { since }, .. }) => Some(since),
        _ => None,
    }
}

/// Adds the proof in `act` to the evidence for the audit row.
fn with_proof(evidence: Detail, act: &WatchdogAct) -> Detail {
    let proof = match act {
        WatchdogAct::Recover(proof) => json!(proof),
        WatchdogAct::Park(proof) => json!(proof),
        WatchdogAct::EndSession(gone) => json!(DeathProof::ProcessGone(*gone)),
        _ => return evidence,
    };
    let mut evidence = evidence.value();
    evidence["proof"] = proof;
    Detail::of(&evidence)
}

/// `seen` is the run's summary, which names the steps of a loop.
fn why_parked(proof: ParkProof, seen: &str) -> String {
    match proof {
        ParkProof::Retries { count } => {
            format!("its worker reported {count} retries with no progress")
        }
        ParkProof::Loop { .. } => seen.to_owned(),
        ParkProof::Deaths { recoveries, .. } => {
            let noun = if recoveries == 1 { "recovery" } else { "recoveries" };
            format!("its owner died again after {recoveries} {noun} with nothing new")
        }
        ParkProof::OperatorsLimit { park_after_s } => {
            format!("no progress for over {} (park_after)", park_after_s.exact())
        }
    }
}

/// Whether people are notified of the act. Marks and probes leave the run to its worker, and a
/// person who closed an idle session needs no page about it.
pub fn is_announced(act: &WatchdogAct) -> bool {
    match act {
        WatchdogAct::Recover(_) | WatchdogAct::Park(_) | WatchdogAct::Terminated(_) => true,
        WatchdogAct::Reconcile(it) => it.conclusion != Conclusion::Inconclusive,
        WatchdogAct::MarkStalled { .. }
        | WatchdogAct::ClearStalled
        | WatchdogAct::Probed(_)
        | WatchdogAct::EndSession(_) => false,
    }
}

pub fn pending_action(
    facts: &Facts,
    verdict: Verdict,
    summary: String,
    message: String,
    at: Time,
) -> PendingAction {
    let (run_id, label) = (facts.row.id.clone(), facts.label().cloned());
    PendingAction { id: None, at, run_id, label, verdict, summary, message }
}

pub fn ack(edit: &mut RunEdit, Ack { until, actor, reason }: &Ack) -> Result<CommandReply> {
    let verdict = judge(edit.before, edit.now, edit.policy).verdict;
    (edit.actor, edit.reason) = (Some(actor.clone()), Some(reason.clone()));
    edit.evidence = Some(Detail::of(&json!({ "verdict": verdict, "until": until })));
    edit.done(Action::Ack, format!("silenced until {}", until.to_second()))
}

#[cfg(test)]
mod tests;
