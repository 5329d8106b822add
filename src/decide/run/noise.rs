//! Removes the noise from an event's detail: times, ids and other parts that differ between two
//! steps which did the same thing.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::value::RawValue;

use crate::model::*;

/// JSON that is nested deeper is treated as plain text, since each level is parsed separately.
const DEEPEST: usize = 8;
/// An object or array with more members is treated as plain text, to bound memory.
const WIDEST: usize = 50_000;
/// A member that is named like a timestamp is noise only if it is this close to the event's time.
const STAMP_WITHIN: Span = Span::minutes(5);
const STAMP_NAMES: [&str; 6] = ["ts", "t", "at", "now", "date", "when"];
const STAMP_ENDINGS: [&str; 6] = ["_at", "At", "_ts", "time", "Time", "stamp"];
/// A time or an id after one of these words says how far the work has come, so it is kept.
const CURSOR_WORDS: [&str; 8] =
    ["until", "since", "cursor", "watermark", "through", "upto", "offset", "checkpoint"];
const CURSOR_WITHIN: usize = 20;
/// Beside one of these members, `description` describes the call, and an agent rewords it for each
/// try. Elsewhere it may be the data that the call stores.
const DESCRIBED: [&str; 10] =
    ["command", "cmd", "script", "code", "prompt", "pattern", "query", "url", "path", "file_path"];
const TIMINGS: [&str; 4] = ["duration", "elapsed", "latency", "took"];
const GENERATED_IDS: [&str; 14] = [
    "persistedoutputpath",
    "backgroundoutputpath",
    "messageid",
    "msgid",
    "requestid",
    "responseid",
    "traceid",
    "spanid",
    "correlationid",
    "callid",
    "tooluseid",
    "agentid",
    "sessionid",
    "backgroundtaskid",
];

static OUTPUT_NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        // Clock times, with or without a date.
        r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?",
        r"\b(\d?\d:\d\d:\d\d([.,]\d+)?|\d\d:\d\d\b|\d:\d\d ?[AaPp][Mm]\b)",
        // Durations.
        r"\b(\d+(\.\d+)?(h|m| ?(ns|us|\xC2\xB5s|ms|s|(milli)?sec(ond)?s?|min(ute)?s?|hours?)))+\b",
        // Temporary paths.
        r#"(/tmp/|/var/folders/|\\Temp\\)[^\s"':,)]+"#,
        // Ids that a tool makes up.
        r"\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b",
        r"\b(req|msg|toolu|call|chatcmpl)[_-][[:alnum:]]{16,}",
        r#"\b(?i:(message|request|trace)[_ -]?id)["']?[=:] ?["'<]?[\w.@-]+"#,
        r" at 0x[[:xdigit:]]{8,}",
    ];
    Regex::new(&format!("(?-u){}", kinds.join("|"))).expect("a valid pattern")
});

/// Whether a value is in a step's input, its output or elsewhere, which decides what is ignored in finding repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DetailPart {
    Other,
    Input,
    Output,
}

/// The unparsed members of a JSON object in an event's detail, sorted by key so that steps can be compared for repeats.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Strips timestamps, generated ids and ignored keys from an event's JSON, so that a repeated step can be recognised.
pub struct NoiseFilter<'a> {
    /// The event's own time.
    pub at: Option<Time>,
    pub ignore_keys: &'a Patterns,
}

impl NoiseFilter<'_> {
    /// The JSON without its noise. Empty if it was all noise.
    pub fn clean(&self, json: &str, part: DetailPart) -> Vec<u8> {
        let mut kept = Vec::with_capacity(json.len());
        self.value(json, part, 0, &mut kept);
        kept
    }

    /// Like `clean`, for an object that is parsed already.
    pub fn clean_members(&self, members: &Members) -> Vec<u8> {
        let mut kept = Vec::with_capacity(64);
        self.object(members, DetailPart::Other, 0, &mut kept);
        kept
    }

    fn value(&self, json: &str, part: DetailPart, depth: usize, kept: &mut Vec<u8>) {
        // Numbers stay as they were written, since two long ids may parse to one float.
        let opens = |mark: char| depth < DEEPEST && json.starts_with(mark) && !is_too_wide(json);
        if opens('{')
            && let Ok(mut members) = serde_json::from_str::<Members>(json)
        {
            let is_call = part == DetailPart::Input && depth == 0;
            if is_call && DESCRIBED.iter().any(|name| members.contains_key(*name)) {
                members.remove("description");
            }
            self.object(&members, part, depth, kept);
        } else if opens('[')
            && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json)
        {
            self.list(*b"[]", items.iter().map(|item| ("", item.get())), part, depth, kept);
        } else if opens('"')
            && part != DetailPart::Other
            && let Ok(text) = serde_json::from_str::<String>(json)
        {
            self.text(&text, part, depth, kept);
        } else if part == DetailPart::Output && json.starts_with(['{', '[', '"']) {
            scrub(json, kept);
        } else {
            kept.extend(json.bytes());
        }
    }

    /// Calls and their results are often JSON inside a string.
    fn text(&self, text: &str, part: DetailPart, depth: usize, kept: &mut Vec<u8>) {
        let inner = text.trim();
        if inner.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(inner).is_ok() {
            self.value(inner, part, depth, kept);
        } else if part == DetailPart::Output && !text.is_empty() {
            scrub(text, kept);
        } else {
            ["\"", text, "\""].iter().for_each(|piece| kept.extend(piece.as_bytes()));
        }
    }

    fn object(&self, members: &Members, part: DetailPart, depth: usize, kept: &mut Vec<u8>) {
        let members = members.iter().map(|(name, value)| (name.as_str(), value.get()));
        self.list(*b"{}", members, part, depth, kept);
    }

    /// Writes an object or an array, unless it held nothing but noise.
    fn list<'a>(
        &self,
        [open, close]: [u8; 2],
        members: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
        part: DetailPart,
        depth: usize,
        kept: &mut Vec<u8>,
    ) {
        let (start, was_empty) = (kept.len(), members.len() == 0);
        kept.push(open);
        for (name, json) in members {
            let Some(part) = self.part_of(name, json, part) else { continue };
            let before = kept.len();
            kept.extend(name.bytes().chain(*b":"));
            self.value(json, part, depth + 1, kept);
            if kept.len() == before + name.len() + 1 {
                kept.truncate(before)
            } else {
                kept.push(b',')
            }
        }
        if kept.len() == start + 1 && !was_empty { kept.truncate(start) } else { kept.push(close) }
    }

    /// The part whose rules apply to a member. `None` if the member is noise.
    fn part_of(&self, name: &str, json: &str, part: DetailPart) -> Option<DetailPart> {
        if part == DetailPart::Input || name.is_empty() {
            return Some(part);
        }
        if self.ignore_keys.matches(name) {
            return None;
        }
        let word = plain(name.as_bytes());
        // Quicker than `contains` on names, which are short.
        let has =
            |part: &&str| word.as_bytes().windows(part.len()).any(|own| own == part.as_bytes());
        let is_timing = || TIMINGS.iter().any(has);
        if CURSOR_WORDS.iter().any(has) {
            // A cursor is treated as an input, of which everything is kept.
            return Some(DetailPart::Input);
        }
        let part = if name == "error" { DetailPart::Output } else { part };
        let is_generated =
            part == DetailPart::Output && (GENERATED_IDS.contains(&&*word) || is_timing());
        let is_named_as_stamp = STAMP_NAMES.contains(&&*word)
            || STAMP_ENDINGS.iter().any(|ending| name.ends_with(ending))
            || has(&"timestamp");
        (!(is_generated || is_named_as_stamp && self.is_about_now(json))).then_some(part)
    }

    fn is_about_now(&self, json: &str) -> bool {
        let Some((own, stamp)) = self.at.zip(Time::parse_stored(json.trim_matches('"'))) else {
            return false;
        };
        own.since(stamp).max(stamp.since(own)) <= STAMP_WITHIN
    }
}

fn is_too_wide(json: &str) -> bool {
    let mut members = 0;
    if json.len() > WIDEST && !json.starts_with('"') {
        each_json_member(json, |_, _| members += 1);
    }
    members > WIDEST
}

fn plain(name: &[u8]) -> String {
    let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
    letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

fn scrub(text: &str, kept: &mut Vec<u8>) {
    let (text, mut from) = (text.as_bytes(), 0);
    for noise in OUTPUT_NOISE.find_iter(text) {
        let lead = plain(&text[noise.start().saturating_sub(CURSOR_WITHIN)..noise.start()]);
        if !CURSOR_WORDS.iter().any(|cursor| lead.ends_with(cursor)) {
            kept.extend(&text[from..noise.start()]);
            from = noise.end();
        }
    }
    kept.extend(&text[from..]);
}
