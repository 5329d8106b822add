//! Tells a session's history from its transcript: its prompts, calls, errors and waits.

use std::collections::HashMap;

use crate::decide::run::{fingerprint, limit};
use crate::model::*;

/// A shorter wait is not worth a line.
const SHORTEST_WAIT: Span = Span::minutes(1);
/// How much of a prompt, an answer or an error an entry keeps.
const TEXT_CHARACTERS: usize = 4000;

/// The entries that `events` make, each with its time, oldest first. A call is one entry, at its end.
pub fn entries(events: &[TranscriptEvent], policy: &Policy) -> Vec<(Time, TranscriptEntry)> {
    use HookEventKind::*;
    let (mut entries, mut in_flight) = (Vec::new(), HashMap::new());
    let mut idle_since = None;
    for (index, event) in events.iter().enumerate() {
        let text = event.text.as_deref().map(|text| excerpt(text.trim(), TEXT_CHARACTERS));
        let entry = |kind| TranscriptEntry {
            subagent: event.subagent.clone(),
            text: text.clone(),
            ..TranscriptEntry::new(kind)
        };
        let entry = match &event.kind {
            CallBegan { call, .. } => {
                in_flight.insert(&call.id, index);
                continue;
            }
            CallEnded { call, has_failed } => TranscriptEntry {
                took_s: in_flight
                    .remove(&call.id)
                    .map(|began| event.at.since(events[began].at).whole_seconds()),
                call: Some(recorded(call, Some(*has_failed))),
                fingerprint: Some(fingerprint::of_call(
                    call.tool.as_str(),
                    &call.content,
                    event.at,
                    policy,
                )),
                ..entry(if *has_failed {
                    TranscriptEntryKind::Failed
                } else {
                    TranscriptEntryKind::Call
                })
            },
            Prompted { by_person, .. } => {
                let wait = idle_since
                    .take_if(|_| event.subagent.is_none())
                    .map(|since| event.at.since(since));
                if let Some(wait) = wait.filter(|wait| *wait >= SHORTEST_WAIT) {
                    let took_s = Some(wait.whole_seconds());
                    entries.push((
                        event.at,
                        TranscriptEntry {
                            took_s,
                            ..TranscriptEntry::new(TranscriptEntryKind::Wait)
                        },
                    ));
                }
                let is_from_person = *by_person || event.subagent.is_some();
                entry(if is_from_person {
                    TranscriptEntryKind::Prompt
                } else {
                    TranscriptEntryKind::Continued
                })
            }
            TurnEnded { .. } | SubagentEnded => entry(TranscriptEntryKind::Answer),
            TurnFailed { cause } => {
                let until = cause
                    .resets_at()
                    .map(|at| format!("until {}", limit::clock_time(at, event.at)));
                let parts = [Some(cause.to_string() + &prefixed(" ", until)), text.clone()];
                let text = Some(Vec::from_iter(parts.into_iter().flatten()).join(": "));
                TranscriptEntry { text, ..entry(TranscriptEntryKind::Error) }
            }
            RequestRetried => entry(TranscriptEntryKind::Retry),
            Interrupted => entry(TranscriptEntryKind::Interrupted),
            Compacted => entry(TranscriptEntryKind::Compacted),
            _ => continue,
        };
        if matches!(event.kind, TurnEnded { awaits: None, .. } | TurnFailed { .. } | Interrupted) {
            idle_since = Some(event.at);
        }
        entries.push((event.at, entry));
    }
    let mut unfinished = Vec::from_iter(in_flight.into_values());
    unfinished.sort_unstable();
    for TranscriptEvent { at, subagent, kind, .. } in
        unfinished.into_iter().map(|index| &events[index])
    {
        if let CallBegan { call, .. } = kind {
            let (subagent, call) = (subagent.clone(), Some(recorded(call, None)));
            entries.push((
                *at,
                TranscriptEntry {
                    subagent,
                    call,
                    ..TranscriptEntry::new(TranscriptEntryKind::Began)
                },
            ));
        }
    }
    entries.sort_by_key(|(at, _)| *at);
    entries
}

/// `report` as it is shown to a person. `has_failed` is `None` while it has not ended.
pub fn recorded(report: &CallReport, has_failed: Option<bool>) -> RecordedCall {
    let (input, output) = match &report.content {
        CallContent::Held { input, output } => (input.as_str(), output.as_str()),
        CallContent::Digest(_) => ("null", "null"),
    };
    let error = || excerpt(json_string(output).unwrap_or_default().trim(), TEXT_CHARACTERS);
    RecordedCall {
        name: Some(report.tool.to_string()),
        input: (input != "null").then(|| readable(input)),
        output: (has_failed == Some(false)).then(|| readable(output)),
        error: (has_failed == Some(true)).then(error),
        seq: None,
    }
}

/// Whether an entry of a hooked session's own log adds to what its transcript tells.
pub fn adds_to_transcript(entry: &TimelineEntry) -> bool {
    let is_in_transcript = |action| {
        matches!(
            action,
            Action::Enqueue | Action::Claim | Action::Step | Action::Block | Action::Unblock
        )
    };
    match entry.act() {
        Some(act) => !act.known().is_some_and(is_in_transcript),
        None => {
            let is_hooks_own = |event: Event| match event.kind {
                Kind::BlockerSaved => {
                    event.detail.is_some_and(|it| json_member(it.as_json(), "wait").is_some())
                }
                _ => event
                    .detail
                    .is_some_and(|it| json_member(it.as_json(), "fingerprint").is_some()),
            };
            !entry.event().is_some_and(is_hooks_own)
        }
    }
}

/// Whether `event` belongs to the run of `facts`. A conversation that was resumed is several runs to the hook, and
/// has one transcript.
pub fn is_of_run(event: &TranscriptEvent, facts: &Facts) -> bool {
    // An agent writes a prompt to its transcript just before it calls the hook.
    let from = facts.row.created_at.valid().map_or(Time::MIN, |at| at - Span::seconds(5));
    (from..=facts.ended_at().unwrap_or(Time::MAX)).contains(&event.at)
}
