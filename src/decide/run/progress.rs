//! Where a run last got to, and when. The log outranks the row.

use super::log::{self, LOOP_FINGERPRINTS};
use crate::model::*;

/// The log has not reached the row's sequence, so the row's own time has to be trusted.
pub fn row_leads(facts: &Facts) -> bool {
    match facts.log.head {
        Some(head) => facts.seq() > head,
        None => facts.seq() > Seq(0) || !facts.keeps.log,
    }
}

/// The sequence of the newest progress that counts.
pub fn counted_seq(facts: &Facts) -> Seq {
    match row_leads(facts) {
        true => facts.seq(),
        false => facts.log.recent.first().map_or(Seq(0), |trace| trace.seq),
    }
}

/// The time of the newest progress that counts.
pub fn progressed_at(facts: &Facts) -> &Stamp {
    if row_leads(facts) && !facts.row.progress_at.is_missing() {
        return &facts.row.progress_at;
    }
    facts.log.recent.first().map_or(&Stored::Missing, |trace| &trace.at)
}

/// A time that a verdict needs: `Err` says why it cannot be used.
pub fn usable(name: &str, stamp: &Stamp, now: Time) -> Result<Option<Time>, String> {
    match stamp {
        Stored::Valid(at) if at.is_future(now) => {
            Err(format!("{name} lies {} in the future ({})", at.since(now), at.to_second()))
        }
        Stored::Valid(at) => Ok(Some(*at)),
        Stored::Missing => Ok(None),
        Stored::Invalid(text) => Err(format!("{name} is \"{text}\", which is not a time")),
    }
}

/// Where the progress clock starts.
pub fn clock_start(facts: &Facts, now: Time) -> Result<Option<Time>, String> {
    let mut start = usable("its last progress", progressed_at(facts), now)?;
    if facts.is_leased() {
        start = start.max(usable("the lease's grant", &facts.granted_at(), now)?);
        start = start.max(usable("its last unblock", &facts.changes.unblocked_at.into(), now)?);
    }
    match start {
        Some(start) => Ok(Some(start)),
        None => usable("updated_at", &facts.row.updated_at, now),
    }
}

/// The last confirmed boundary.
pub fn boundary(facts: &Facts) -> Option<Boundary> {
    if row_stands(facts) {
        let kind = facts.row.kind.as_ref().map(Kind::to_string);
        let (seq, at) = (facts.seq(), facts.row.progress_at.valid());
        return Some(Boundary { seq, kind, at, detail: None });
    }
    let event = boundary_event(facts)?;
    let kind = Some(event.kind.to_string()).filter(|kind| !kind.is_empty());
    Some(Boundary { seq: event.seq, kind, at: event.at.valid(), detail: event.detail.clone() })
}

/// Its sequence; 0 where there is none.
pub fn boundary_seq(facts: &Facts) -> Seq {
    match row_stands(facts) {
        true => facts.seq(),
        false => boundary_event(facts).map(|event| event.seq).unwrap_or_default(),
    }
}

fn boundary_event(facts: &Facts) -> Option<&Event> {
    facts.log.boundary.iter().chain(&facts.record.row_boundary).max_by_key(|event| event.seq)
}

/// Paused after an effect was applied that no worker can know to skip.
pub fn would_repeat(facts: &Facts) -> bool {
    let reconciled =
        facts.log.boundary.as_ref().filter(|event| event.kind == Kind::EffectReconciled);
    let is_unnamed =
        |detail: &Detail| detail.value().get("key").is_some_and(serde_json::Value::is_null);
    facts.state() == Some(State::Paused)
        && reconciled.and_then(|event| event.detail.as_ref()).is_some_and(is_unnamed)
}

/// The owner keeps no log, so its row is the only boundary there is.
pub fn row_stands(facts: &Facts) -> bool {
    !facts.keeps.log && row_leads(facts) && facts.seq() > Seq(0)
}

/// When a worker last moved the run. A time from the future proves no movement.
pub fn moved_at(facts: &Facts, now: Time, policy: &Policy) -> Option<Time> {
    let is_work = log::is_work(facts.row.kind.as_ref(), policy);
    let has_moved = row_leads(facts) && facts.seq() > Seq(0) && is_work;
    let by_row = facts.row.progress_at.valid().filter(|_| has_moved);
    let by_log = facts.log.worked_at.as_ref().and_then(Stored::valid);
    by_row.into_iter().chain(by_log).filter(|at| !at.is_future(now)).max()
}

/// Whether the current lease has filled the loop window with repeats.
pub fn is_looping(facts: &Facts, policy: &Policy) -> bool {
    let Some(oldest) = facts.log.recent.get(policy.loop_window as usize - 1) else { return false };
    let in_lease = match (facts.changes.token_seq, facts.granted_at().valid(), oldest.at.valid()) {
        (Some(granted_after), ..) => oldest.seq > granted_after,
        (None, Some(granted_at), Some(at)) => at >= granted_at,
        (None, ..) => true,
    };
    facts.is_leased() && in_lease && log::fingerprints(&facts.log) <= LOOP_FINGERPRINTS
}

#[cfg(test)]
mod tests;

pub fn blocker(facts: &Facts) -> Option<Blocker> {
    let event = facts.log.blocker.as_ref().filter(|_| facts.state() == Some(State::Blocked))?;
    let detail = event.detail.as_ref()?;
    Some(Blocker { reason: detail.text_of("reason"), next_action: detail.text_of("next_action") })
}
