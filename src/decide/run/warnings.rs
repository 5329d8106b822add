//! What a run's record lacks, or where it disagrees with itself.

use super::effects;
use super::liveness::is_owner_gone;
use super::progress::row_leads;
use super::verdict::Judgement;
use crate::model::WarningCode::*;
use crate::model::*;

pub fn warnings(facts: &Facts, judged: &Judgement, now: Time) -> Vec<Warning> {
    let mut found = Vec::new();
    let mut warn = |code, message: &str| found.push(Warning { code, message: message.to_owned() });
    let (row, log) = (facts.seq(), facts.log.head.unwrap_or_default());
    let is_undated = facts.row.progress_at.is_missing();
    if row_leads(facts) && !facts.keeps.log && (facts.is_leased() || !is_undated) {
        let text = if is_undated {
            "no steps are recorded, so a slow run cannot be told from a stuck one"
        } else if facts.engine.is_some() {
            "no steps are recorded, so the run's own time of progress is taken on trust"
        } else {
            "the owner keeps no run_progress log, so progress_at is taken on trust"
        };
        warn(NoLog, text);
    } else if row_leads(facts) && facts.keeps.log {
        let text = format!("the row is at sequence {row} and the log at {log}; the log stands");
        warn(LogBehindRow, &text);
    } else if log > row {
        let text = format!("the log is at sequence {log} and the row at {row}; the log stands");
        warn(LogAheadOfRow, &text);
    }
    if facts.log.has_gap && facts.keeps.log {
        warn(LogGap, &format!("the log lacks events below sequence {log}"));
    }
    let is_working = facts.is_working();
    let has_own_beat = facts.reported.as_ref().is_some_and(|it| !it.heartbeat_at.is_missing());
    let has_no_beats = !facts.keeps.beats && facts.beat_summary.newest.is_none();
    if facts.is_leased() && has_no_beats && facts.lease().is_none() {
        warn(NoHeartbeats, "no heartbeats are kept, so dead cannot be told from stalled");
    } else if is_working && facts.owner.is_none() && !has_own_beat && !is_owner_gone(facts) {
        warn(
            NoOwner,
            "no lease_owner is recorded, and no worker's newest heartbeat names this run",
        );
    }
    if let Some(at) = facts.beat_summary.future {
        let text = format!(
            "a heartbeat dated {} ahead was ignored; check the worker's clock",
            at.since(now)
        );
        warn(FutureBeat, &text);
    }
    if let Some(text) = &facts.beat_summary.invalid {
        warn(BadBeat, &format!("a heartbeat at \"{text}\" was ignored, since that is not a time"));
    }
    if let Some(text) = facts.row.token.invalid() {
        let text =
            format!("lease_token is \"{text}\", not a whole number, so no write can be fenced");
        warn(BadToken, &text);
    }
    let is_due = facts.row.not_before.valid() <= Some(now);
    let has_no_time = facts.row.created_at.is_missing() && facts.row.updated_at.is_missing();
    if facts.state() == Some(State::Queued) && is_due && judged.waited.is_none() && has_no_time {
        warn(NoTime, "created_at and updated_at are NULL, so its wait cannot be measured");
    }
    let fault = facts.family.as_ref().and_then(|family| family.parent_fault);
    if let Some((fault, parent)) = fault.zip(facts.row.parent.as_ref()) {
        match fault {
            ParentFault::Missing => {
                warn(BadParent, &format!("its parent {parent} does not exist, or was pruned"))
            }
            ParentFault::OwnAncestor => {
                warn(BadParent, &format!("through its parent {parent} it is its own ancestor"))
            }
            ParentFault::TooDeep => warn(BadParent, "it has a thousand ancestors or more"),
            ParentFault::Ended(_) => {}
        }
    }
    if facts.family.as_ref().is_some_and(|family| family.is_awaited_missing) {
        warn(AwaitedMissing, "the run that it is blocked on does not exist, or was pruned");
    }
    if let Some(usual) = facts.usual.as_ref().filter(|usual| !usual.absurd.is_empty()) {
        let runs = first_few(&usual.absurd, 3);
        warn(
            AbsurdHistory,
            &format!("the times of {runs} cannot be true, and were left out of the usual time"),
        );
    }
    if let Some(note) = facts.engine.as_ref().and_then(|engine| engine.unconfirmed_note.as_ref()) {
        warn(Unconfirmed, note);
    }
    if effects::would_repeat(facts) {
        let text = "an effect with no key was applied, and a worker would do it again, so `resume` needs --retry-safe";
        warn(AppliedUnnamed, text);
    } else if effects::is_applied_in_ledger(facts) {
        let text = "an earlier attempt's effect was applied, and this attempt may do it again";
        warn(AppliedUnnamed, text);
    }
    for effect in facts.effects.iter().filter(|effect| effect.conflict) {
        let text = format!("a late result contradicts how {} was settled", effect.name());
        warn(EffectConflict, &text);
    }
    if let Some(past) = facts.past.as_ref().filter(|past| !past.unrecorded.is_empty()) {
        // These would blame the owner for what was only not kept.
        found.retain(|warning| match warning.code {
            NoHeartbeats => false,
            LogAheadOfRow => !facts.row.seq.is_missing(),
            _ => true,
        });
        let unrecorded = past.unrecorded.iter().cloned();
        found.extend(unrecorded.map(|message| Warning { code: NotRecorded, message }));
    }
    found
}
