//! Reads parts of a transcript's rows, which are left as JSON text until they are needed.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::*;

/// A member of a row that is not parsed with the row: it may be large, or have another type in another version.
pub type Raw<'a> = Option<&'a RawValue>;

/// The JSON of a member, or `null`.
pub fn of(raw: Raw<'_>) -> &str {
    raw.map_or("null", RawValue::get)
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

pub fn time(raw: Raw) -> Option<Time> {
    Time::parse_stored(&json_string(of(raw))?)
}

/// The JSON at a path of members, or `null`.
pub fn at<'a>(json: &'a str, path: &[&str]) -> &'a str {
    path.iter().try_fold(json, |json, name| json_member(json, name)).unwrap_or("null")
}

/// The text of a message's content, which is a string or a list of blocks. Blocks with no text are left out.
pub fn text(content: &str) -> String {
    if content.starts_with('"') {
        // JavaScript can cut a string in the middle of a character, and Rust cannot hold the rest.
        return json_string(content).unwrap_or_else(|| content.trim_matches('"').to_owned());
    }
    let mut texts = Vec::new();
    each_json_member(content, |_, block| texts.extend(json_member(block, "text").map(text)));
    texts.join("\n")
}

/// A row whose items all have the row's own time.
pub fn known(at: Option<Time>, items: impl IntoIterator<Item = TranscriptItem>) -> TranscriptRow {
    let items: Vec<_> = items.into_iter().map(|item| (at, item)).collect();
    if at.is_some() || items.is_empty() {
        TranscriptRow::Known(items)
    } else {
        TranscriptRow::Malformed
    }
}
