//! Masks the passwords and tokens in URLs and connection strings.
//!
//! [`redact`] is the one rule. It is applied where text leaves runwatch, so that no caller has to remember it:
//!
//! - text for people passes through `escape` or `excerpt`;
//! - JSON that is printed, sent to a receiver, or stored in the audit log, an incident or the outbox passes
//!   through [`redact_json`].
//!
//! What a worker or a probe needs for its job is handed over unchanged, and so are ids.

mod find;

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub(super) use self::find::is_secret_parameter;
pub use self::find::{is_secret_member, may_hold_secret};
use super::json_text::{json_tokens, string_around};

pub const MASK: &str = "***";

/// Members that hold an id or a name by which something is looked up. Masked, it would no longer be found.
const IDENTIFIERS: [&str; 21] = [
    "about",
    "applied_effects",
    "first",
    "first_run_id",
    "holds",
    "id",
    "incarnation",
    "key",
    "lease_owner",
    "on",
    "owner",
    "parent",
    "parent_run_id",
    "queue",
    "retried_as",
    "retry_of",
    "run_id",
    "run_ids",
    "runs",
    "worker",
    "workers",
];
/// Members that hold someone else's JSON, in which a name such as `id` or `key` promises nothing.
const FOREIGN: [&str; 5] = ["answer", "detail", "evidence", "payload", "result"];
/// The members of an answer that a worker needs exactly as they were stored.
const FOR_THE_WORKER: [&str; 5] = ["answer", "id", "last_known_state", "payload", "result"];

/// `postgres://app:***@db/app`, `?api_key=***`, `Password=***;`. Text that is JSON stays valid JSON.
pub fn redact(text: &str) -> Cow<'_, str> {
    if !may_hold_secret(text) {
        return Cow::Borrowed(text);
    }
    if text.starts_with(['{', '[', '"']) && serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return redact_strings(text, |_| false);
    }
    let (mut redacted, mut copied) = (String::new(), 0);
    for secret in find::secrets(text) {
        if secret.start >= copied {
            redacted.extend([&text[copied..secret.start], MASK]);
        }
        copied = copied.max(secret.end);
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(redacted + &text[copied..]) }
}

/// Redacts every string of a JSON record of runwatch's own, except its ids.
pub fn redact_json(json: &str) -> Cow<'_, str> {
    redact_strings(json, is_identifier)
}

/// As [`redact_json`], for a command's answer. A worker's payload, answer and effect result are left unchanged.
pub fn redact_answer(json: &str) -> Cow<'_, str> {
    redact_strings(json, |path| {
        is_identifier(path) || path.first().is_some_and(|name| FOR_THE_WORKER.contains(name))
    })
}

fn is_identifier(path: &[&str]) -> bool {
    path.last().is_some_and(|name| IDENTIFIERS.contains(name))
        && !path.iter().any(|name| FOREIGN.contains(name))
}

/// `is_kept` is given the names of the members that enclose a string, outermost first.
fn redact_strings(json: &str, is_kept: impl Fn(&[&str]) -> bool) -> Cow<'_, str> {
    if !has_secret(json) {
        return Cow::Borrowed(json);
    }
    let (mut redacted, mut copied, mut end) = (String::new(), 0, 0);
    let (mut path, mut last_string) = (Vec::new(), "");
    for token in json_tokens(json) {
        let start = end;
        end += token.len();
        match token.as_bytes()[0] {
            b'{' => path.push(""),
            b'}' => drop(path.pop()),
            b':' => {
                if let Some(name) = path.last_mut() {
                    *name = last_string;
                }
            }
            b'"' => {
                last_string = token.trim_matches('"');
                if let Some(masked) = redact_literal(token).filter(|_| !is_kept(&path)) {
                    redacted.extend([&json[copied..start], &masked]);
                    copied = end;
                }
            }
            _ => {}
        }
    }
    if copied == 0 { Cow::Borrowed(json) } else { Cow::Owned(redacted + &json[copied..]) }
}

/// Looks only at the strings that have a marker, so a large answer with no secret is not walked token by token.
fn has_secret(json: &str) -> bool {
    // A source's URL is in every run of a long answer, and need be searched only once.
    let (mut literal, mut seen) = (0..0, std::collections::HashSet::new());
    find::markers(json.as_bytes()).any(|marker| {
        if !literal.contains(&marker) {
            literal = string_around(json, marker);
            let text = &json[literal.clone()];
            return seen.insert(text) && redact_literal(text).is_some();
        }
        false
    })
}

/// Redacts one JSON string, including its quotes. `None` if it holds no secret.
fn redact_literal(literal: &str) -> Option<String> {
    if !may_hold_secret(literal) {
        return None;
    }
    // Half a surrogate pair is valid JSON but no `String`, so such a string is searched with its escapes.
    let text: String =
        serde_json::from_str(literal).unwrap_or_else(|_| literal.trim_matches('"').to_owned());
    let redacted = redact(&text);
    (redacted != text).then(|| serde_json::Value::from(redacted).to_string())
}

#[cfg(test)]
mod tests;
