//! Taking a lease away, as operators, reconciliations and the watchdog all do.

use super::draft::{Draft, LeaseEnd};
use crate::decide::run::owner::{self, is_retry_safe};
use crate::decide::run::verdict::Judgement;
use crate::decide::run::{clock, effects, progress};
use crate::model::*;

pub fn revoke(draft: &mut Draft, retry_safe: bool) -> Result<()> {
    if draft.before.state() == Some(State::Blocked) {
        return draft.leave(State::Blocked, LeaseEnd::Revoked);
    }
    interrupt(draft, retry_safe);
    draft.leave_unless_open(State::Queued, LeaseEnd::Revoked)
}

/// Work cut off in mid-flight may have acted without saying so.
pub fn interrupt(draft: &mut Draft, retry_safe: bool) {
    let facts = draft.before;
    let was_acting = matches!(facts.state(), Some(State::Executing | State::Stalled) | None);
    if was_acting
        && !retry_safe
        && !is_retry_safe(facts, draft.policy)
        && facts.open_effects().next().is_none()
    {
        // Not the progress clock: a repeat does not restart that, and a wait moves it.
        let confirmed = progress::boundary(facts).and_then(|boundary| boundary.at);
        let since = confirmed.max(facts.granted_at().valid());
        let since = since.or_else(|| clock::active_since(facts, draft.now).ok().flatten());
        draft.put_effect(effects::unnamed(facts, since));
    } else {
        keep_unnamed_effect(draft);
        widen_unnamed_effect(draft);
    }
}

/// An engine, or plain SQL, may start another attempt while the effect of the last one is unknown.
fn widen_unnamed_effect(draft: &mut Draft) {
    let facts = draft.before;
    let Some(effect) = facts.effect(None).filter(|effect| effect.is_open() && facts.is_working())
    else {
        return;
    };
    let mut earlier = effect
        .detail
        .as_ref()
        .and_then(|detail| detail.value()["earlier_workers"].as_array().cloned())
        .unwrap_or_default();
    let last = effect.owner.as_ref().and_then(|owner| owner.worker.as_ref());
    earlier.extend(
        last.filter(|last| Some(*last) != facts.owner.as_ref()).map(|last| last.as_str().into()),
    );
    let detail = (!earlier.is_empty())
        .then(|| Detail::of(&serde_json::json!({ "earlier_workers": earlier })));
    draft.put_effect(Effect {
        detail,
        token: Some(facts.token()),
        owner: Some(facts.recorded_owner()),
        ..effect.clone()
    });
}

/// A plain UNKNOWN run's effect follows from its state alone, so it is stored before that changes.
pub fn keep_unnamed_effect(draft: &mut Draft) {
    if let Some(effect) = draft.before.effect(None).filter(|effect| effect.is_open()) {
        draft.put_effect(effect.clone());
    }
}

pub fn pause(draft: &mut Draft, by_watchdog: bool) -> Result<()> {
    draft.leave(State::Paused, LeaseEnd::Revoked)?;
    let reason = draft.reason.clone().unwrap_or_else(|| Note::new("paused"));
    draft.after.record.pause = Some(Pause { token: draft.after.token(), by_watchdog, reason });
    Ok(())
}

pub fn outcome(draft: &Draft, what: &str) -> String {
    let (before, after) = (draft.before.token(), draft.after.token());
    let open = draft.after.open_effects().next();
    let open =
        open.map(|effect| format!("; {} must be reconciled", effect.name())).unwrap_or_default();
    // An engine keeps its own count.
    let token = if draft.before.engine.is_some() {
        String::new()
    } else {
        format!(", token {before} -> {after}")
    };
    format!("{what}: {} -> {}{token}{open}", draft.was(), draft.is())
}

/// What was seen when the decision was made.
pub fn evidence(facts: &Facts, judged: &Judgement, now: Time) -> Detail {
    let beat = facts.pulse.newest.as_ref();
    Detail::of(&serde_json::json!({
        "verdict": judged.verdict,
        "liveness": judged.signal.liveness,
        "lease_owner": facts.lease_owner(),
        "lease_token": facts.row.token.valid(),
        "heartbeat_at": beat.map(|beat| beat.at),
        "heartbeat_age_s": beat.map(|beat| now.since(beat.at).whole_seconds()),
        "heartbeat_seq": beat.and_then(|beat| beat.seq),
        "heartbeat_state": beat.and_then(|beat| beat.state.as_ref()),
        "progress_seq": facts.row.seq.valid(),
        "progress_kind": facts.row.kind,
        "progress_age_s": judged.progress_age.map(Span::whole_seconds),
        "current_tool": facts.row.current_tool,
        "retry_count": facts.row.retry_count,
        "child": owner::child(facts),
    }))
}
