//! Works out what a run was doing, for the screens that show one run: `status RUN` and `reconcile`.

use super::last_failure::may_report_failure;
use super::{fingerprint, log, progress};
use crate::model::*;

/// The members of an event's detail that may hold a call's arguments and its result, best first.
const INPUTS: [&str; 4] = ["input", "tool_input", "arguments", "args"];
const OUTPUTS: [&str; 2] = ["output", "result"];
/// Members that runwatch adds in order to compare steps.
const BOOKKEEPING: [&str; 2] = ["number", "fingerprint"];
/// How many of a run's newest events are searched for its last call.
pub const SEARCHED_EVENTS: usize = 32;

/// Whether `event` reports the end of a call: a step, or a named call that failed. A wait is none.
pub fn is_call(event: &Event, policy: &Policy) -> bool {
    let is_named = || event.detail.as_ref().and_then(fingerprint::step_name).is_some();
    match log::class(&event.kind, policy) {
        EventClass::Work => event.kind != Kind::RunSucceeded,
        EventClass::Failed => true,
        EventClass::Ignored => may_report_failure(&event.kind) && is_named(),
        EventClass::Noted | EventClass::Reconciled => false,
    }
}

pub fn report(facts: &Facts, stored: StoredWork, policy: &Policy) -> WorkReport {
    let shown = |value: Option<Detail>| value.map(|value| readable(value.as_json()));
    // A source keeps only the present call and question.
    let is_current = facts.past.is_none() && !facts.is_final();
    let [current_input, question] =
        [stored.current_input, stored.question].map(|it| it.filter(|_| is_current));
    let blocker = || progress::blocker(facts)?.reason.map(|reason| Detail::of(&reason));
    WorkReport {
        input: shown(stored.input),
        call: unfinished_call(facts, shown(current_input)),
        last_call: stored.last_call.and_then(|event| ended_call(&event, policy)),
        question: shown(question.or_else(blocker)).map(only_item),
        boundary_call: facts.log.boundary.as_ref().and_then(|event| ended_call(event, policy)),
        engine: stored.engine,
        has_log: facts.keeps.log,
        ..WorkReport::default()
    }
}

/// Adds `work` to a run's status.
pub fn add_to_run(run: &mut RunReport, facts: &Facts, work: WorkReport) {
    for effect in &mut run.open_effects {
        let detail = facts.effect(effect.key.as_ref()).and_then(|effect| effect.detail.as_ref());
        effect.detail = detail.map(|detail| readable(detail.as_json()));
    }
    run.work = Some(Box::new(work));
}

/// Makes an entry of an engine's timeline fit to show, as the run's input is in `status`. With a `policy` it is for a
/// person, who is shown a step as a call.
pub fn prepare_engine_entry(entry: &mut TimelineEntry, policy: Option<&Policy>) {
    let (found_call, found_step) = match policy.and_then(|it| Some((entry.event()?, it))) {
        Some((event, policy)) => (ended_call(&event, policy), log::step(&event, policy)),
        None => (None, None),
    };
    let detail = match &mut entry.what {
        EntryBody::Progress { detail, call, fingerprint, .. } => {
            *call = found_call.map(Box::new);
            *fingerprint = found_step.map(|step| step.fingerprint);
            detail
        }
        EntryBody::Audit(act) => &mut act.evidence,
        EntryBody::State(_) | EntryBody::Transcript(_) => return,
    };
    *detail = detail.as_ref().map(|detail| readable(detail.as_json()));
}

/// An engine may list a run's questions, though there is seldom more than one.
fn only_item(question: Detail) -> Detail {
    match json_members(question.as_json())[..] {
        [(None, only)] => Detail::from_json(only.to_owned()),
        _ => question.clone(),
    }
}

/// The call in flight: the run's current step, or else its newest open effect, or else the step that it was
/// interrupted in.
fn unfinished_call(facts: &Facts, input: Option<Detail>) -> Option<RecordedCall> {
    let call =
        |name: Option<String>, input| RecordedCall { name, input, ..RecordedCall::default() };
    let tool = facts.row.current_tool.as_ref();
    if tool.is_some() || input.is_some() {
        return Some(call(tool.map(Tool::to_string), input));
    }
    let effect = facts.open_effects().last()?;
    match &effect.key {
        Some(key) => Some(call(
            Some(key.to_string()),
            effect.detail.as_ref().map(|it| readable(it.as_json())),
        )),
        None => Some(call(Some(facts.ended_lease()?.tool.as_ref()?.to_string()), None)),
    }
}

/// The call that `event` records. `None` if its detail has neither a name, nor arguments, nor a result.
fn ended_call(event: &Event, policy: &Policy) -> Option<RecordedCall> {
    let (detail, seq) = (event.detail.as_ref()?, Some(event.seq));
    if let Some(bytes) = detail.omitted_bytes() {
        let output = Some(Detail::of(&placeholder("step", bytes, None)));
        return Some(RecordedCall { output, seq, ..RecordedCall::default() });
    }
    let json = detail.as_json();
    let part = |names: &[&str]| names.iter().find_map(|name| json_member(json, name)).map(readable);
    let ((name_key, name), input, output) =
        (fingerprint::step_name(detail).unzip(), part(&INPUTS), part(&OUTPUTS));
    if name.is_none() && input.is_none() && output.is_none() {
        return None;
    }
    // A detail such as `{"tool": "push", "tag": "v2"}` has its arguments beside the name.
    let other_members = || {
        let (whole, mut kept) = (readable(json), Vec::new());
        for (key, value) in json_members(whole.as_json()) {
            let key = key?;
            let is_known = [&INPUTS[..], &OUTPUTS, &BOOKKEEPING, &["error"], name_key.as_slice()]
                .concat()
                .contains(&&*key);
            if !is_known && !policy.ignore_keys.matches_member(&key, value) {
                kept.push(format!("{}:{value}", json_quoted(&key)));
            }
        }
        (!kept.is_empty()).then(|| Detail::from_json(format!("{{{}}}", kept.join(","))))
    };
    Some(RecordedCall {
        name: name.map(|name| excerpt(&name, NAME_BYTES)).filter(|name| !name.is_empty()),
        input: input.or_else(other_members),
        output,
        error: json_member(json, "error")
            .and_then(error_text)
            .map(|error| excerpt(&error, NAME_BYTES)),
        seq,
    })
}
