//! Reduces an event to a fingerprint, so that a repeated step can be recognised.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::noise::{DetailPart, Members, NoiseFilter};
use crate::model::*;

/// The members that may name a step, best first.
const NAMES: [&str; 6] = ["tool", "tool_name", "step", "name", "node", "action"];
const NAME_CHARACTERS: usize = 40;
/// The length of a digest in a run's record. It is short because each audit row has a copy.
const DIGEST_CHARACTERS: usize = 16;
/// An output is an error only if it says so within this many bytes. Later, it may be quoting a
/// file.
const ERROR_WITHIN: usize = 400;

/// Matches the mention of an error. Group 1 matches if it is an empty one, such as `"error": null`.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)traceback \(|(?:error|exception|failed)["']?: *(null|none|false|0\b|""|''|\[\]|\{\})?"#;
    Regex::new(pattern).expect("a valid pattern")
});

pub fn signature(event: &Event, class: EventClass, policy: &Policy) -> StepSignature {
    let fingerprint = Fingerprint::Distinct(event.seq);
    let mut signature =
        StepSignature { mark: event.mark(), class, fingerprint, error: None, name: None };
    // Each reconciliation is a decision of its own, however it is worded.
    let detail =
        event.detail.as_ref().filter(|it| !it.is_omitted() && class != EventClass::Reconciled);
    let Some(json) = detail.map(Detail::as_json).filter(|json| !is_missing_or_empty(json)) else {
        return signature;
    };
    let filter = NoiseFilter { at: event.at.valid(), ignore_keys: &policy.ignore_keys };
    let members = json.starts_with('{').then(|| serde_json::from_str::<Members>(json).ok());
    let kept = match members.flatten() {
        Some(mut members) => {
            signature.name = name(&members);
            if let Some(own) =
                members.remove("fingerprint").filter(|own| !is_missing_or_empty(own.get()))
            {
                signature.fingerprint = Fingerprint::Explicit(hash(&own.get()));
                return signature;
            }
            let [input, output] = [("input", DetailPart::Input), ("output", DetailPart::Output)]
                .map(|(name, part)| {
                    members.remove(name).map(|it| filter.clean(it.get(), part)).unwrap_or_default()
                });
            signature.error = error_answer(&signature, &input, &output);
            let rest = if members.is_empty() { Vec::new() } else { filter.clean_members(&members) };
            [rest, input, output]
        }
        None => [filter.clean(json, DetailPart::Other), Vec::new(), Vec::new()],
    };
    if kept.iter().any(|part| !part.is_empty()) {
        signature.fingerprint = Fingerprint::Derived(hash(&(&event.kind, kept, event.bytes_hash)));
    }
    signature
}

pub fn of_failed_call(call: &FailedCall) -> StepSignature {
    StepSignature {
        mark: EventHeader { seq: call.after, kind: Kind::CallFailed, at: Stored::Valid(call.at) },
        class: EventClass::Failed,
        fingerprint: Fingerprint::Explicit(hash(&call.fingerprint)),
        error: None,
        name: Some(excerpt(&call.tool, NAME_CHARACTERS)),
    }
}

/// The fingerprint of an agent's call, whose content is not stored. `at` is when it ended.
pub fn of_call(tool: &str, content: &CallContent, at: Time, policy: &Policy) -> String {
    match content {
        CallContent::Digest(whole) => whole.clone(),
        CallContent::Held { input, output } => {
            let filter = NoiseFilter { at: Some(at), ignore_keys: &policy.ignore_keys };
            let (input, output) =
                (filter.clean(input, DetailPart::Input), filter.clean(output, DetailPart::Output));
            digest_of_parts(&[tool.as_bytes(), &[0], &input, &[0], &output])
        }
    }
}

pub fn short(digest: &str) -> String {
    digest.chars().take(DIGEST_CHARACTERS).collect()
}

/// A hash of the policy keys that fingerprints depend on.
pub fn rules(policy: &Policy) -> u32 {
    policy.ignore_keys.hash().rotate_left(16) ^ policy.ignore_kinds.hash()
}

fn is_missing_or_empty(json: &str) -> bool {
    matches!(json, "{}" | "[]" | "null" | "\"\"")
}

fn name(members: &Members) -> Option<String> {
    let text = |name: &&str| serde_json::from_str::<String>(members.get(*name)?.get()).ok();
    NAMES.iter().find_map(text).map(|name| excerpt(&name, NAME_CHARACTERS))
}

fn error_answer(signature: &StepSignature, input: &[u8], output: &[u8]) -> Option<ErrorAnswer> {
    let start = &output[..output.len().min(ERROR_WITHIN)];
    if input.is_empty()
        || start.is_empty()
        || ERROR.captures_iter(start).all(|found| found.get(1).is_some())
    {
        return None;
    }
    let words =
        input.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'-');
    let wording: Vec<_> = words.filter(|word| !word.iter().any(u8::is_ascii_digit)).collect();
    Some(ErrorAnswer { answer: hash(&(&signature.name, output)), wording: hash(&wording) })
}

/// For comparisons within one process only. The value may change between Rust releases.
fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[cfg(test)]
mod tests;
