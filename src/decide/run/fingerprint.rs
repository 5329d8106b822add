//! Reduces an event to a fingerprint, so that a repeated step can be recognised.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use super::noise::{Cleaned, DetailPart, Members, NoiseFilter};
use super::{growth, output};
use crate::model::*;

/// The members that may name a step, best first.
const NAMES: [&str; 6] = ["tool", "tool_name", "step", "name", "node", "action"];
/// The length of a digest in a run's record. It is short because each audit row has a copy.
const DIGEST_CHARACTERS: usize = 16;
/// Raise this with each change to what counts as a repeat, so that stored notes are not trusted.
const RULES_VERSION: u32 = 1;

pub fn signature(event: &Event, class: EventClass, policy: &Policy) -> StepSignature {
    let mut signature = incomparable(event.header(), class);
    // Each reconciliation is a decision of its own, however it is worded.
    let detail =
        event.detail.as_ref().filter(|it| !it.is_omitted() && class != EventClass::Reconciled);
    let Some(json) = detail.map(Detail::as_json).filter(|json| !is_missing_or_empty(json)) else {
        return signature;
    };
    let filter = NoiseFilter { at: event.at.valid(), ignore_keys: &policy.ignore_keys };
    let members = json.starts_with('{').then(|| serde_json::from_str::<Members>(json).ok());
    let (kept, is_comparable) = match members.flatten() {
        Some(mut members) => {
            let (name_key, name) = name_among(|key| members.get(key).map(|it| it.get())).unzip();
            signature.name = name;
            if let Some(own) =
                members.remove("fingerprint").filter(|own| !is_missing_or_empty(own.get()))
            {
                let fingerprint = Fingerprint::Explicit(hash(&own.get()));
                return StepSignature { fingerprint, is_comparable: true, ..signature };
            }
            let [input, output] = [("input", DetailPart::Input), ("output", DetailPart::Output)]
                .map(|(name, part)| members.remove(name).map(|it| filter.clean(it.get(), part)));
            let (input, rest) = (input.unwrap_or_default(), filter.clean_members(&members));
            let is_comparable = !input.text.is_empty()
                || says_what_it_did(output.as_ref(), &rest, || {
                    members.retain(|key, _| Some(key.as_str()) != name_key);
                    filter.clean_members(&members)
                });
            let output = output.unwrap_or_default();
            signature.error = error_answer(&signature, &input.text, &output.text);
            ([rest, input, output], is_comparable)
        }
        None => {
            ([filter.clean(json, DetailPart::Other), Cleaned::default(), Cleaned::default()], true)
        }
    };
    if kept.iter().any(|part| !part.text.is_empty()) {
        let texts = kept.each_ref().map(|part| &part.text);
        signature.fingerprint = Fingerprint::Derived(hash(&(&event.kind, texts, event.bytes_hash)));
        signature.is_comparable = is_comparable;
        if event.bytes_hash.is_none() {
            signature.lists = growth::lists(&event.kind, &kept).map(Arc::new);
        }
    }
    signature
}

/// The signature of a step that repeats no other.
fn incomparable(header: EventHeader, class: EventClass) -> StepSignature {
    StepSignature {
        fingerprint: Fingerprint::Distinct(header.seq),
        header,
        class,
        is_comparable: false,
        error: None,
        lists: None,
        is_in_long_cycle: false,
        name: None,
    }
}

/// Whether a step with no stored input can be told from other calls of the same tool. `rest` is its
/// detail without the output, and `unnamed` gives that without the step's name too.
fn says_what_it_did(
    output: Option<&Cleaned>,
    rest: &Cleaned,
    unnamed: impl FnOnce() -> Cleaned,
) -> bool {
    let says_something =
        |part: &Cleaned| !output::is_acknowledgement(&part.text, part.fresh_ids > 0);
    match output {
        Some(output) => says_something(output) || !unnamed().text.is_empty(),
        // A call's id or token count may have been all that told two honest steps apart.
        None if rest.had_model_noise => says_something(&unnamed()),
        None => true,
    }
}

pub fn of_failed_call(call: &FailedCall) -> StepSignature {
    let header =
        EventHeader { seq: call.after, kind: Kind::CallFailed, at: Stored::Valid(call.at) };
    StepSignature {
        fingerprint: Fingerprint::Explicit(hash(&call.fingerprint)),
        is_comparable: true,
        name: Some(call.tool.to_string()),
        ..incomparable(header, EventClass::Failed)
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
            digest_of_parts(&[tool.as_bytes(), &[0], &input.text, &[0], &output.text])
        }
    }
}

/// The fingerprint of an agent's turn, from digests of its prompt and its answer. A turn
/// `is_forced_and_idle` if a hook forced it and it made no call. All such turns are the same step,
/// however the agent words its answer.
pub fn of_turn(prompt: &str, answer: &str, is_forced_and_idle: bool) -> String {
    if is_forced_and_idle { digest("forced turn") } else { digest([prompt, answer].join(" ")) }
}

pub fn short(digest: &str) -> String {
    digest.chars().take(DIGEST_CHARACTERS).collect()
}

/// A hash of the rules and the policy keys that fingerprints depend on.
pub fn rules(policy: &Policy) -> u32 {
    policy.ignore_keys.hash().rotate_left(16) ^ policy.ignore_kinds.hash() ^ RULES_VERSION
}

fn is_missing_or_empty(json: &str) -> bool {
    matches!(json, "{}" | "[]" | "null" | "\"\"")
}

/// The member that names a step, and that name. `member` gives the JSON of a member of the step's detail.
fn name_among<'a>(member: impl Fn(&str) -> Option<&'a str>) -> Option<(&'static str, String)> {
    NAMES.into_iter().find_map(|key| Some((key, json_string(member(key)?)?)))
}

/// The member of `detail` that names its step, and that name.
pub fn step_name(detail: &Detail) -> Option<(&'static str, String)> {
    name_among(|key| json_member(detail.as_json(), key))
}

fn error_answer(signature: &StepSignature, input: &[u8], output: &[u8]) -> Option<ErrorAnswer> {
    if input.is_empty() || output.is_empty() || !output::is_error(output) {
        return None;
    }
    let words =
        input.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'-');
    let wording: Vec<_> = words.filter(|word| !word.iter().any(u8::is_ascii_digit)).collect();
    Some(ErrorAnswer { answer: hash(&(&signature.name, output)), wording: hash(&wording) })
}

/// The value may change between Rust releases. Only [`CycleSamples`] store a part of it, and they prove nothing.
fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

#[cfg(test)]
mod tests;
