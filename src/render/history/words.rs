//! The sentences that the terminal timeline and the Markdown report share.

use serde_json::Value;

use crate::model::*;
use crate::render::{run, session, value};

const REASON_CHARACTERS: usize = 1000;
/// How much is shown of a step's name, its input, its output and its error.
const PART_CHARACTERS: usize = 120;
/// How much is shown of a session's prompt, answer or error.
const TEXT_CHARACTERS: usize = 240;
/// A session's call that takes this long is shown with its duration.
const NOTABLE_CALL: Span = Span::seconds(30);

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
        (Some(0), _) => ", no heartbeats".to_owned(),
        (Some(count), Some(last)) => {
            format!(", {} (the last at {})", counted(count, "heartbeat"), last.format("%T"))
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

/// What an audit or state event changed, such as `EXECUTING -> UNKNOWN` and `token 1 -> 2`.
pub fn change(before: &StateAndToken, after: &StateAndToken) -> Vec<String> {
    fn moved<T: PartialEq + ToString>(before: &Option<T>, after: &Option<T>) -> Option<String> {
        let after = after.as_ref().filter(|_| before != after)?.to_string();
        Some(before.as_ref().map_or(after.clone(), |it| format!("{} -> {after}", it.to_string())))
    }
    let token = moved(&before.token, &after.token).map(|token| format!("token {token}"));
    moved(&before.state.text(), &after.state.text()).into_iter().chain(token).collect()
}

/// The details that are printed after an event's name.
pub fn details(entry: &TimelineEntry) -> String {
    let act = match &entry.what {
        EntryBody::Progress { call: Some(call), .. } => return value::call(call, PART_CHARACTERS),
        EntryBody::Progress { detail, .. } => {
            // runwatch numbers an engine's step that has nothing else by which to compare it.
            let numbered = prefixed("{\"number\":", entry.seq) + "}";
            let detail = detail.as_ref().filter(|it| !["{}", &numbered].contains(&it.as_json()));
            return detail.map(run::detail).unwrap_or_default();
        }
        EntryBody::State(event) => return state_event(event),
        EntryBody::Transcript(entry) => return transcript_entry(entry),
        EntryBody::Audit(act) => act,
    };
    let actor = match act.known() {
        Some(Action::Refused) => Some(refused_write(act)),
        _ => act.actor.as_ref().map(|actor| format!("by {actor}")),
    };
    let who = actor.or_else(|| act.worker.as_ref().map(|worker| format!("worker {worker}")));
    let parts: Vec<_> =
        who.into_iter().chain(change(&act.before, &act.after)).chain(subject(act)).collect();
    with_reason(&parts, act.reason.as_ref().map(Note::as_str))
}

/// The actor of a refusal is the one who was refused, so "by" would say the opposite.
fn refused_write(act: &AuditRow) -> String {
    let evidence = act.evidence.as_ref().map(Detail::value);
    let write = evidence.as_ref().and_then(|evidence| evidence.get("write")?.as_str());
    let write = write.map(|write| format!(" ({})", excerpt(write, PART_CHARACTERS)));
    format!("a stale write{}{}", write.unwrap_or_default(), prefixed(" from ", act.actor.as_ref()))
}

fn transcript_entry(entry: &TranscriptEntry) -> String {
    let text = entry.text.as_ref().map(|text| excerpt(&one_line(text), TEXT_CHARACTERS));
    let call = entry
        .call
        .as_ref()
        .map(|call| session::call(call, PART_CHARACTERS).replacen(" -> failed: ", " -> ", 1));
    let took = match (entry.kind, entry.took_s) {
        (TranscriptEntryKind::Wait, Some(wait)) => Some(format!("of {wait} ends")),
        (TranscriptEntryKind::Began, _) => Some("(no result)".to_owned()),
        (_, took) => took.filter(|took| *took >= NOTABLE_CALL).map(|took| format!("(took {took})")),
    };
    let subagent = entry.subagent.as_ref().map(|_| "[subagent]".to_owned());
    Vec::from_iter([subagent, text, call, took].into_iter().flatten()).join(" ")
}

fn with_reason(parts: &[String], reason: Option<&str>) -> String {
    let reason = reason.map(|reason| excerpt(reason, REASON_CHARACTERS));
    let pieces = [Some(parts.join(", ")).filter(|text| !text.is_empty()), reason];
    pieces.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

fn state_event(event: &StateEvent) -> String {
    if event.kind == ChangeKind::NotRecorded {
        return "(what happened from here to the next event was not kept)".to_owned();
    }
    let mut parts = Vec::new();
    parts.extend(event.attempt.map(|number| format!("attempt {number}")));
    let worker = event.worker.as_ref().filter(|_| event.kind == ChangeKind::Started);
    parts.extend(worker.map(|worker| format!("by {worker}")));
    // With no earlier state, the event's kind already names the new one.
    if !event.before.state.is_missing() || event.kind == ChangeKind::Changed {
        parts.extend(change(&event.before, &event.after));
    }
    let state = event.after.state.text_or("");
    let adds_nothing = |name: &str| {
        [event.kind.into(), state.as_str()].iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    let name = event.event.as_deref().filter(|name| !adds_nothing(name));
    let name = name.map(|name| format!("({})", excerpt(name, PART_CHARACTERS)));
    match (parts.last_mut(), name) {
        (Some(last), Some(name)) => *last += &format!(" {name}"),
        (_, name) => parts.extend(name),
    }
    let word = if event.after.state.valid() == Some(State::Queued) { "due" } else { "until" };
    parts.extend(event.wakes_at.map(|at| format!("{word} {}", at.to_second())));
    with_reason(&parts, event.reason.as_deref())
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
        return Some(match operation {
            "record_step" => "about to record a step in its engine".to_owned(),
            "set_version" => "about to move it to another version".to_owned(),
            verb => format!("about to {verb} it in its engine"),
        });
    }
    let effect = act.effect.as_ref()?;
    let name = effect_name(effect.key.as_ref());
    let conflict = if effect.conflict { " (in conflict)" } else { "" };
    let late = effect.late_results.last().filter(|_| act.known() == Some(Action::LateResult));
    let status = late.map_or(effect.status.to_string(), |it| format!("reported {}", it.outcome));
    Some(format!("{name} {status}{conflict}"))
}
