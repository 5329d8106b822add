//! JSON answers.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::*;

/// The version of the JSON contract. Keys are only ever added under it.
pub const SCHEMA: u32 = 1;

/// The wrapper of every JSON answer, which adds the version of the contract.
#[derive(Serialize, JsonSchema)]
pub struct Envelope<T> {
    pub schema: u32,
    #[serde(flatten)]
    pub answer: T,
}

/// The JSON answer of a command that failed.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    pub error: Error,
    /// False if the cause is that a database could not be read or written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
}

/// The JSON answer of `completions --man`.
#[derive(Serialize, JsonSchema)]
pub struct ManPages {
    pub pages: Vec<String>,
}

/// The JSON output of a command that only reads, such as `status`: its answer, plus `error` if nothing could be read.
#[derive(Serialize)]
pub struct Read<'a, T> {
    #[serde(flatten)]
    answer: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

impl<'a, T> Read<'a, T> {
    pub fn new(answer: &'a T, read_status: &ReadStatus) -> Self {
        Self { answer, error: read_status.total_failure() }
    }
}

/// Serialises an answer as one JSON object, followed by a line break.
pub fn object(answer: &impl Serialize, pretty: bool) -> String {
    let envelope = Envelope { schema: SCHEMA, answer };
    let serialise = if pretty { serde_json::to_string_pretty } else { serde_json::to_string };
    // Every answer is a struct with text keys, which always serialises.
    printable(serialise(&envelope).unwrap_or_default()) + "\n"
}

/// Masks the secrets in an answer, and escapes what a terminal would obey.
pub fn printable(json: String) -> String {
    terminal_safe(match redact_answer(&json) {
        Cow::Borrowed(_) => json,
        Cow::Owned(redacted) => redacted,
    })
}

/// JSON allows C1 controls and direction marks as they are; a terminal would obey them.
fn terminal_safe(json: String) -> String {
    let is_unsafe = |character: char| character >= '\u{7f}' && is_unsafe(character);
    if (json.is_ascii() && memchr::memchr(0x7f, json.as_bytes()).is_none())
        || !json.contains(is_unsafe)
    {
        return json;
    }
    let mut safe = String::with_capacity(json.len() + 16);
    for character in json.chars() {
        if is_unsafe(character) {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}
