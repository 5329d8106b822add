//! Removes the noise from an event's detail: times, ids and other parts that differ between two
//! steps which did the same thing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::value::RawValue;

use super::model_noise;
use crate::model::*;

/// JSON that is nested deeper is treated as plain text, since each level is parsed separately.
const DEEPEST: usize = 8;
/// An object or array with more members is treated as plain text, to bound memory.
const WIDEST: usize = 50_000;
/// A member that is named like a timestamp is noise only if it is this close to the event's time.
const STAMP_WITHIN: Span = Span::minutes(5);
const STAMP_NAMES: [&str; 7] = ["ts", "t", "at", "now", "date", "when", "created"];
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
/// In a model's reply, these members hold the input of a call that it asks for.
const ARGUMENTS: [&str; 3] = ["args", "arguments", "input"];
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
        r#"\b(?i:(message|trace)[_ -]?id)["']?[=:] ?["'<]?[\w.@-]+"#,
        // A request id that is a plain number names the item in hand.
        r#"\b(?i:request[_ -]?id)["']?[=:] ?["'<]?[\d.@-]*[[:alpha:]_][\w.@-]*"#,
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

/// JSON without its noise, in a form that is fit only for comparing.
#[derive(Debug, Default)]
pub struct Cleaned {
    /// Empty if the JSON was all noise.
    pub text: Vec<u8>,
    /// The items of each list that could be a growing history. No list lies inside another.
    pub lists: Vec<Vec<CleanedItem>>,
    /// How many UUIDs were removed from text.
    pub fresh_ids: usize,
    /// Whether token counts, or the ids of a model's replies or calls, were removed.
    pub had_model_noise: bool,
}

/// One item of a list in [`Cleaned`] JSON.
#[derive(Debug)]
pub struct CleanedItem {
    /// Where it is in the cleaned text.
    pub range: Range<usize>,
    pub had_fresh_id: bool,
}

/// Strips timestamps, generated ids and ignored keys from an event's JSON, so that a repeated step can be recognised.
pub struct NoiseFilter<'a> {
    /// The event's own time.
    pub at: Option<Time>,
    pub ignore_keys: &'a Patterns,
}

impl NoiseFilter<'_> {
    pub fn clean(&self, json: &str, part: DetailPart) -> Cleaned {
        let mut kept = Cleaned { text: Vec::with_capacity(json.len()), ..Cleaned::default() };
        self.value(json, part, 0, &mut kept);
        kept
    }

    /// Like `clean`, for an object that is parsed already.
    pub fn clean_members(&self, members: &Members) -> Cleaned {
        let mut kept = Cleaned::default();
        if !members.is_empty() {
            kept.text.reserve(64);
            self.object(members, DetailPart::Other, 0, &mut kept);
        }
        kept
    }

    fn value(&self, json: &str, part: DetailPart, depth: usize, kept: &mut Cleaned) {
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
            self.array(&items, part, depth, kept);
        } else if opens('"')
            && part != DetailPart::Other
            && let Ok(text) = serde_json::from_str::<String>(json)
        {
            self.text(&text, part, depth, kept);
        } else if part == DetailPart::Output && json.starts_with(['{', '[', '"']) {
            scrub(json, kept);
        } else {
            kept.text.extend(json.bytes());
        }
    }

    /// Calls and their results are often JSON inside a string.
    fn text(&self, text: &str, part: DetailPart, depth: usize, kept: &mut Cleaned) {
        let inner = text.trim();
        if inner.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(inner).is_ok() {
            self.value(inner, part, depth, kept);
        } else if part == DetailPart::Output && !text.is_empty() {
            scrub(text, kept);
        } else {
            ["\"", text, "\""].iter().for_each(|piece| kept.text.extend(piece.as_bytes()));
        }
    }

    fn object(&self, members: &Members, part: DetailPart, depth: usize, kept: &mut Cleaned) {
        let start = kept.open(b'{');
        for (name, value) in members {
            let is_count =
                part != DetailPart::Input && model_noise::is_token_count(name, value.get());
            if is_count || model_noise::is_made_up_id(name, members, part == DetailPart::Output) {
                kept.had_model_noise = true;
            } else if let Some(part) = self.part_of(name, value.get(), part) {
                self.member(name, value.get(), part, depth, kept);
            }
        }
        kept.close(b'}', start, members.is_empty());
    }

    fn array(&self, items: &[&RawValue], part: DetailPart, depth: usize, kept: &mut Cleaned) {
        let (start, earlier_lists) = (kept.open(b'['), kept.lists.len());
        let (is_history, mut history) = (could_be_history(items), Vec::new());
        for item in items {
            let (from, fresh_ids) = (kept.text.len(), kept.fresh_ids);
            self.member("", item.get(), part, depth, kept);
            if is_history && kept.text.len() > from {
                let had_fresh_id = kept.fresh_ids > fresh_ids;
                history.push(CleanedItem { range: from..kept.text.len(), had_fresh_id });
            }
        }
        if !history.is_empty() {
            kept.lists.truncate(earlier_lists);
            kept.lists.push(history);
        }
        kept.close(b']', start, items.is_empty());
    }

    /// Writes a member or an item, unless it held nothing but noise.
    fn member(&self, name: &str, json: &str, part: DetailPart, depth: usize, kept: &mut Cleaned) {
        let before = kept.text.len();
        kept.text.extend(name.bytes().chain(*b":"));
        self.value(json, part, depth + 1, kept);
        if kept.text.len() == before + name.len() + 1 {
            kept.text.truncate(before)
        } else {
            kept.text.push(b',')
        }
    }

    /// The part whose rules apply to a member. `None` if the member is noise.
    fn part_of(&self, name: &str, json: &str, part: DetailPart) -> Option<DetailPart> {
        if part == DetailPart::Input || name.is_empty() {
            return Some(part);
        }
        if self.ignore_keys.matches_member(name, json) {
            return None;
        }
        if part == DetailPart::Output && ARGUMENTS.contains(&name) {
            return Some(DetailPart::Input);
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
        let is_numbered_request = word == "requestid" && is_plain_number(json);
        let is_generated = part == DetailPart::Output
            && (GENERATED_IDS.contains(&&*word) && !is_numbered_request || is_timing());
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

impl Cleaned {
    /// Begins an object or an array, and returns where it starts.
    fn open(&mut self, bracket: u8) -> usize {
        self.text.push(bracket);
        self.text.len() - 1
    }

    /// Ends an object or an array, or drops it if it held nothing but noise.
    fn close(&mut self, bracket: u8, start: usize, was_empty: bool) {
        if self.text.len() == start + 1 && !was_empty {
            self.text.truncate(start)
        } else {
            self.text.push(bracket)
        }
    }
}

/// Whether the items are all objects, all strings, or all arrays that begin with a string, as
/// serialised Python objects do. Any other array is taken for a tuple, which may hold a history.
fn could_be_history(items: &[&RawValue]) -> bool {
    let all_open_with = |opening: &&str| items.iter().all(|item| item.get().starts_with(opening));
    ["{", "\"", "[\""].iter().any(all_open_with)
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

fn scrub(text: &str, kept: &mut Cleaned) {
    let (text, mut from) = (text.as_bytes(), 0);
    for noise in OUTPUT_NOISE.find_iter(text) {
        let lead = plain(&text[noise.start().saturating_sub(CURSOR_WITHIN)..noise.start()]);
        if !CURSOR_WORDS.iter().any(|cursor| lead.ends_with(cursor)) {
            kept.text.extend(&text[from..noise.start()]);
            kept.fresh_ids += usize::from(uuid::Uuid::try_parse_ascii(noise.as_bytes()).is_ok());
            from = noise.end();
        }
    }
    kept.text.extend(&text[from..]);
}
