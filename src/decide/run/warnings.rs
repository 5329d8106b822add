//! What a run's record lacks, or where it disagrees with itself.

use super::progress::{self, row_leads};
use super::verdict::Judgement;
use crate::model::*;

pub fn warnings(facts: &Facts, judged: &Judgement, now: Time) -> Vec<Warning> {
    let mut found = Vec::new();
    let mut warn = |code, message: String| found.push(Warning { code, message });
    let (row, log) = (facts.seq(), facts.log.head.unwrap_or_default());
    if row_leads(facts) && !facts.keeps.log {
        warn(
            WarningCode::NoLog,
            "the owner keeps no run_progress log, so progress_at is taken on trust".into(),
        );
    } else if row_leads(facts) {
        warn(
            WarningCode::LogBehindRow,
            format!("the row is at sequence {row} and the log at {log}; the log stands"),
        );
    } else if log > row {
        warn(
            WarningCode::LogAheadOfRow,
            format!("the log is at sequence {log} and the row at {row}; the log stands"),
        );
    }
    if facts.log.has_gap && facts.keeps.log {
        warn(WarningCode::LogGap, format!("the log lacks events below sequence {log}"));
    }
    let is_working = facts.is_working();
    if facts.is_leased()
        && !facts.keeps.beats
        && facts.pulse.newest.is_none()
        && facts.lease().is_none()
    {
        warn(
            WarningCode::NoHeartbeats,
            "the owner keeps no heartbeats table, so dead cannot be told from stalled".into(),
        );
    } else if is_working && facts.owner.is_none() {
        warn(
            WarningCode::NoOwner,
            "no lease_owner is recorded, and no worker's newest beat names this run".into(),
        );
    }
    if let Some(at) = facts.pulse.future {
        warn(
            WarningCode::FutureBeat,
            format!("a beat dated {} ahead was set aside; check the worker's clock", at.since(now)),
        );
    }
    if let Some(text) = &facts.pulse.invalid {
        warn(
            WarningCode::BadBeat,
            format!("a beat at \"{text}\" was set aside, since that is not a time"),
        );
    }
    if let Some(text) = facts.row.token.invalid() {
        warn(
            WarningCode::BadToken,
            format!("lease_token is \"{text}\", not a whole number, so no write can be fenced"),
        );
    }
    let is_due = facts.row.not_before.valid() <= Some(now);
    if facts.state() == Some(State::Queued)
        && is_due
        && judged.waited.is_none()
        && judged.unreadable.is_none()
    {
        warn(
            WarningCode::NoTime,
            "created_at and updated_at are NULL, so its wait cannot be measured".into(),
        );
    }
    if progress::would_repeat(facts) {
        warn(
            WarningCode::AppliedUnnamed,
            "an effect with no key was applied; `resume` would let a worker do it again".into(),
        );
    }
    for effect in facts.effects.iter().filter(|effect| effect.conflict) {
        warn(
            WarningCode::EffectConflict,
            format!("a late result contradicts how {} was settled", effect.name()),
        );
    }
    if let Some(past) = facts.past.as_ref().filter(|past| !past.untold.is_empty()) {
        // These would blame the owner for what was only not kept.
        found.retain(|warning| match warning.code {
            WarningCode::NoHeartbeats => false,
            WarningCode::LogAheadOfRow => !facts.row.seq.is_missing(),
            _ => true,
        });
        let untold = past.untold.iter().cloned();
        found.extend(untold.map(|message| Warning { code: WarningCode::NotRecorded, message }));
    }
    found
}
