//! Takes a lease away, for an operator, a reconciliation or the watchdog.

use super::edit::{LeaseEnd, RunEdit};
use crate::decide::run::owner::{self, is_retry_safe};
use crate::decide::run::verdict::Judgement;
use crate::decide::run::{clock, effects, progress, session};
use crate::model::*;

/// Ends the lease. A run that waits for someone stays BLOCKED, and any other is requeued or left to be reconciled.
pub fn revoke(edit: &mut RunEdit, retry_safe: bool) -> Result<()> {
    let facts = edit.before;
    let is_sessions_own_wait =
        session::lease_owner(facts).is_some() && session::wait(facts).is_some();
    if facts.state() == Some(State::Blocked)
        && !is_sessions_own_wait
        && !session::is_blocked_in_call(facts)
    {
        return edit.leave(State::Blocked, LeaseEnd::Revoked);
    }
    interrupt(edit, retry_safe);
    edit.leave_unless_open(State::Queued, LeaseEnd::Revoked)
}

/// Opens the unnamed effect if the interrupted worker may have acted without recording it.
pub fn interrupt(edit: &mut RunEdit, retry_safe: bool) {
    if let Some(effect) = unrecorded_work(edit).filter(|_| !retry_safe) {
        return edit.put_effect(effect);
    }
    keep_unnamed_effect(edit);
    widen_unnamed_effect(edit);
}

pub fn open_unnamed_effect(facts: &Facts) -> Option<&Effect> {
    facts.effect(None).filter(|effect| effect.is_open())
}

fn unrecorded_work(edit: &RunEdit) -> Option<Effect> {
    let facts = edit.before;
    if !owner::may_have_acted(facts) || is_retry_safe(facts, edit.policy) || facts.has_open_effect()
    {
        return None;
    }
    // The progress clock will not do here: a repeat does not restart it, and a wait shifts it.
    let confirmed = progress::boundary(facts).and_then(|boundary| boundary.at);
    let since = confirmed.max(facts.granted_at().valid());
    let active_since = || clock::active_since(facts, edit.now).ok().flatten();
    Some(effects::unnamed(facts, since.or_else(active_since)))
}

/// Records a dormant unnamed effect for a run that ends in mid-call. Only a retry needs its
/// outcome.
pub fn note_cut_off(edit: &mut RunEdit) {
    if let Some(effect) = unrecorded_work(edit) {
        edit.put_effect(Effect { is_dormant: true, ..effect });
    }
}

/// Cancels the run. One that was paused in mid-call ends as if it had been cancelled at that
/// moment.
pub fn cancel(edit: &mut RunEdit) -> Result<()> {
    let facts = edit.before;
    let is_of_pause = |effect: &&Effect| {
        let ended = facts.ended_lease().map(|ended| ended.token);
        facts.state() == Some(State::Paused)
            && effect.token == ended
            && ended.and_then(Token::next) == Some(facts.token())
    };
    let untouched = open_unnamed_effect(facts).filter(|effect| effect.attempts.is_empty());
    keep_unnamed_effect(edit);
    match (&facts.engine, untouched.filter(is_of_pause)) {
        (None, Some(effect)) => edit.put_effect(Effect { is_dormant: true, ..effect.clone() }),
        (Some(engine), _) if engine.actions.retry.is_none() || engine.cancel_only_dismisses() => {}
        // An engine's old worker is not fenced out, so an effect that is open there stays open.
        _ => note_cut_off(edit),
    }
    edit.leave(State::Cancelled, LeaseEnd::Revoked)
}

/// Extends an open unnamed effect to the current worker. An engine, or plain SQL, may start another
/// attempt while the effect of the last one is unknown.
fn widen_unnamed_effect(edit: &mut RunEdit) {
    let facts = edit.before;
    let Some(effect) = open_unnamed_effect(facts).filter(|_| facts.is_working()) else { return };
    let noted = effect.detail.as_ref().map(Detail::value).unwrap_or_default();
    let mut earlier = noted["earlier_workers"].as_array().cloned().unwrap_or_default();
    let last = effect.owner.as_ref().and_then(|owner| owner.worker.as_ref());
    let replaced = last.filter(|last| Some(*last) != facts.owner.as_ref());
    earlier.extend(replaced.map(|worker| worker.as_str().into()));
    let detail = (!earlier.is_empty())
        .then(|| Detail::of(&serde_json::json!({ "earlier_workers": earlier })));
    let (token, owner) = (Some(facts.token()), Some(facts.recorded_owner()));
    edit.put_effect(Effect { detail, token, owner, ..effect.clone() });
}

/// Stores an open unnamed effect. If plain SQL made the run UNKNOWN, the effect is only inferred
/// from that state, and would be lost when the state changes.
fn keep_unnamed_effect(edit: &mut RunEdit) {
    if let Some(effect) = open_unnamed_effect(edit.before) {
        edit.put_effect(effect.clone());
    }
}

pub fn pause(edit: &mut RunEdit, by_watchdog: bool) -> Result<()> {
    edit.leave(State::Paused, LeaseEnd::Revoked)?;
    let reason = edit.reason.clone().unwrap_or_else(|| Note::new("paused"));
    edit.after.record.to_mut().pause =
        Some(Pause { token: edit.after.token(), by_watchdog, reason });
    Ok(())
}

/// The message for a change of state, such as `paused: EXECUTING -> PAUSED, token 1 -> 2`.
pub fn outcome(edit: &RunEdit, what: &str) -> String {
    let (before, after) = (edit.before.token(), edit.after.token());
    let open = edit.after.open_effects().next();
    let open =
        open.map(|effect| format!("; {} must be reconciled", effect.name())).unwrap_or_default();
    // runwatch issues no tokens for an engine's run.
    let token = edit.before.engine.is_none().then(|| format!(", token {before} -> {after}"));
    let token = token.unwrap_or_default();
    format!("{what}: {} -> {}{token}{open}", edit.old_state(), edit.new_state())
}

/// The verdict and the numbers behind it, for the audit row.
pub fn evidence(facts: &Facts, judged: &Judgement, now: Time) -> Detail {
    let beat = facts.beat_summary.newest.as_ref();
    Detail::of(&serde_json::json!({
        "verdict": judged.verdict,
        "liveness": judged.heartbeats.liveness,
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
