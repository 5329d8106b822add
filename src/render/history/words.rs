//! The sentences that the terminal timeline and the Markdown report share.

use serde_json::Value;

use crate::model::*;
use crate::render::run;

const REASON_CHARACTERS: usize = 1000;

pub fn window(window: Window) -> Option<String> {
    match (window.since.map(Time::to_second), window.until.map(Time::to_second)) {
        (Some(since), Some(until)) => Some(format!("{since} to {until}")),
        (Some(since), None) => Some(format!("since {since}")),
        (None, until) => until.map(|until| format!("until {until}")),
    }
}

pub fn silence(silence: &Silence) -> String {
    let so_far = if silence.to.is_none() { " so far" } else { "" };
    let beats = match (silence.beats, silence.last_beat_at) {
        (Some(0), _) => ", no beats".to_owned(),
        (Some(count), Some(last)) => {
            format!(", {} (the last at {})", counted(count, "beat"), last.format("%T"))
        }
        _ => String::new(),
    };
    format!("{} without progress{so_far}{beats}", silence.length_s)
}

pub fn repeat(lines: usize, times: usize, until: Option<Time>) -> String {
    let what = if lines == 1 { "the same".to_owned() } else { format!("the same {lines} events") };
    let until = prefixed(", until ", until.map(Time::to_second));
    format!("{what} {times} more times{until}")
}

/// What an audit row changed, such as `EXECUTING -> UNKNOWN` and `token 1 -> 2`.
pub fn change(act: &AuditRow) -> Vec<String> {
    fn moved<T: PartialEq + ToString>(before: &Option<T>, after: &Option<T>) -> Option<String> {
        let after = after.as_ref().filter(|_| before != after)?.to_string();
        Some(before.as_ref().map_or(after.clone(), |it| format!("{} -> {after}", it.to_string())))
    }
    let token = moved(&act.before.token, &act.after.token).map(|token| format!("token {token}"));
    moved(&act.before.state.text(), &act.after.state.text()).into_iter().chain(token).collect()
}

/// The details that are printed after an event's name.
pub fn details(entry: &TimelineEntry) -> String {
    let act = match &entry.what {
        EntryBody::Progress { detail, .. } => {
            let detail = detail.as_ref().filter(|detail| detail.as_json() != "{}");
            return detail.map(run::detail).unwrap_or_default();
        }
        EntryBody::Audit(act) => act,
    };
    let actor = act.actor.as_ref().map(|actor| format!("by {actor}"));
    let who = actor.or_else(|| act.worker.as_ref().map(|worker| format!("worker {worker}")));
    let parts: Vec<_> = who.into_iter().chain(change(act)).chain(subject(act)).collect();
    let reason = act.reason.as_ref().map(|reason| excerpt(reason.as_str(), REASON_CHARACTERS));
    let pieces = [Some(parts.join(", ")).filter(|text| !text.is_empty()), reason];
    pieces.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

/// The tool, engine operation or effect that an audit row is about.
fn subject(act: &AuditRow) -> Option<String> {
    if act.known() == Some(Action::Step) {
        let evidence = act.evidence.as_ref()?.value();
        let retry = evidence.get("retry_count").and_then(Value::as_i64).filter(|count| *count > 0);
        return Some(format!("{}{}", evidence.get("tool")?.as_str()?, prefixed(", retry ", retry)));
    }
    if act.known() == Some(Action::Intent) {
        let evidence = act.evidence.as_ref()?.value();
        let operation = evidence.pointer("/sent/operation")?.as_str()?;
        return Some(format!("about to {operation} it in its engine"));
    }
    let effect = act.effect.as_ref()?;
    let name = effect_name(effect.key.as_ref());
    let conflict = if effect.conflict { " (in conflict)" } else { "" };
    let late = effect.late_results.last().filter(|_| act.known() == Some(Action::LateResult));
    let status = late.map_or(effect.status.to_string(), |it| format!("reported {}", it.outcome));
    Some(format!("{name} {status}{conflict}"))
}
