//! Answers as JSON lines: one line for each item, and a last `summary` line that says whether the list is complete.

use serde::Serialize;

use super::json::{self, Read};
use crate::model::*;

/// The `type` member of a line of `-o jsonl` output.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineType {
    Finding,
    Run,
    Effect,
    Result,
    Action,
    Notice,
    Summary,
}

fn line<T: Serialize>(r#type: LineType, item: T) -> String {
    /// One line of `-o jsonl` output: an item, such as a run or a finding, with a `type` member that says which.
    #[derive(Serialize)]
    struct Typed<T> {
        r#type: LineType,
        #[serde(flatten)]
        item: T,
    }
    json::object(&Typed { r#type, item }, false)
}

fn lines<T: Serialize>(r#type: LineType, items: &[T]) -> String {
    items.iter().map(|item| line(r#type, item)).collect()
}

pub fn fleet(answer: &FleetAnswer) -> String {
    /// The last JSON line of `status` or `stalled`: the fleet's totals, and what was read.
    #[derive(Serialize)]
    struct Summary<'a> {
        #[serde(flatten)]
        read_status: &'a ReadStatus,
        fleet: &'a Fleet,
    }
    let summary = Summary { read_status: &answer.read_status, fleet: &answer.fleet };
    lines(LineType::Finding, &answer.findings)
        + &lines(LineType::Run, &answer.runs)
        + &line(LineType::Summary, summary)
}

pub fn effects(answer: &EffectsAnswer) -> String {
    lines(LineType::Effect, &answer.effects) + &line(LineType::Summary, &answer.read_status)
}

pub fn bulk(answer: &BulkAnswer) -> String {
    let mut summary = serde_json::json!(BulkAnswer { results: Vec::new(), ..answer.clone() });
    summary.as_object_mut().and_then(|members| members.remove("results"));
    lines(LineType::Result, &answer.results) + &line(LineType::Summary, summary)
}

pub fn pass(answer: &PassAnswer, with_summary: bool) -> String {
    let rest = PassAnswer { actions: Vec::new(), notices: Vec::new(), ..answer.clone() };
    lines(LineType::Action, &answer.actions)
        + &lines(LineType::Notice, &answer.notices)
        + &lines(LineType::Summary, with_summary.then_some(rest).as_slice())
}

pub fn history_end(summary: &HistorySummary) -> String {
    line(LineType::Summary, Read::new(summary, &summary.read_status))
}

/// Appends an event as one line of JSON. It runs once for each of millions, so it builds no text
/// of its own unless the line needs escaping or redacting.
pub fn event(entry: &TimelineEntry, out: &mut Vec<u8>) {
    let start = out.len();
    // Writing to memory cannot fail, and every key is text.
    let _ =
        serde_json::to_writer(&mut *out, &json::Envelope { schema: json::SCHEMA, answer: entry });
    // The source's name holds no password, though a URL would look as if it might.
    let may_need_masking = match &entry.what {
        EntryBody::Progress { kind, detail, .. } => {
            may_hold_secret(kind) || detail.as_ref().is_some_and(|it| may_hold_secret(it.as_json()))
        }
        EntryBody::Audit(_) | EntryBody::State(_) | EntryBody::Transcript(_) => {
            may_hold_secret(&out[start..])
        }
    };
    if out[start..].iter().copied().max() >= Some(0x7f) || may_need_masking {
        let line = String::from_utf8_lossy(&out[start..]).into_owned();
        out.truncate(start);
        out.extend(json::printable(line).as_bytes());
    }
    out.push(b'\n');
}
