//! Arbitrary JSON that runwatch stores or passes on: event details, payloads and evidence.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{JSON_BYTES, JSON_DEPTH, json_member, json_string, quote_long_numbers};

/// Arbitrary JSON, such as an event's detail or a run's payload. Its numbers and key order are kept as written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Detail(#[schemars(with = "Value")] Box<RawValue>);

impl Detail {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).unwrap_or_default())
    }

    /// Takes JSON that runwatch has built itself, with no white space between its tokens.
    pub fn from_json(json: String) -> Self {
        Self(RawValue::from_string(json).unwrap_or_default())
    }

    /// The object `members`, with one more member that is kept exactly as it was written.
    pub fn with_member(members: &Value, name: &str, value: Option<&Self>) -> Self {
        let others = members.as_object().into_iter().flatten();
        let mut all: BTreeMap<_, _> =
            others.map(|(name, value)| (name.as_str(), Self::of(value))).collect();
        all.insert(name, Self::of(&value));
        Self::of(&all)
    }

    /// Validates JSON from a user or a worker, and puts it on one line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bytes = text.len();
        if bytes > JSON_BYTES {
            return Err(format!("the JSON has {bytes} bytes, and the limit is {JSON_BYTES}"));
        }
        Self::parse_any_size(text)
    }

    fn parse_any_size(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let raw: &RawValue =
            serde_json::from_str(text).map_err(|error| format!("not valid JSON: {error}"))?;
        // Too short to be too deep, and with no white space to drop.
        if raw.get().len() <= JSON_DEPTH && !raw.get().bytes().any(|byte| byte <= b' ') {
            return Ok(Self(raw.to_owned()));
        }
        match compact(raw.get())? {
            same if same.len() == raw.get().len() => Ok(Self(raw.to_owned())),
            shorter => RawValue::from_string(shorter).map(Self).map_err(|error| error.to_string()),
        }
    }

    /// Reads a column's text as JSON, or as a JSON string if it is not valid JSON.
    pub fn from_stored(text: &str) -> Self {
        Self::parse_any_size(text).unwrap_or_else(|_| Self::of(&text))
    }

    /// A placeholder for a detail that is too large to load or to list.
    pub fn omitted(bytes: usize) -> Self {
        Self::of(&serde_json::json!({ "omitted_bytes": bytes }))
    }

    pub fn is_omitted(&self) -> bool {
        self.omitted_bytes().is_some()
    }

    /// The size of the detail that this placeholder stands for.
    pub fn omitted_bytes(&self) -> Option<usize> {
        self.as_json().strip_prefix(r#"{"omitted_bytes":"#)?.strip_suffix('}')?.parse().ok()
    }

    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    /// Parses the JSON. A number that a `Value` would round becomes a string. Half a surrogate pair gives `Null`.
    pub fn value(&self) -> Value {
        serde_json::from_str(&quote_long_numbers(self.as_json())).unwrap_or_default()
    }

    /// The member `key` of an object, if it is a string.
    pub fn text_of(&self, key: &str) -> Option<String> {
        json_string(json_member(self.as_json(), key)?)
    }

    /// The member `tokens` of an object, if it is a whole number: how many tokens the event cost.
    pub fn tokens(&self) -> Option<u64> {
        self.members_if_tokens()?.get("tokens")?.get().parse().ok()
    }

    /// The same object without its count of tokens. `None` if it has none.
    pub fn without_tokens(&self) -> Option<Self> {
        let mut members = self.members_if_tokens()?;
        members.remove("tokens")?.get().parse::<u64>().ok()?;
        Some(Self::of(&members))
    }

    fn members_if_tokens(&self) -> Option<BTreeMap<String, &RawValue>> {
        let json = Some(self.as_json()).filter(|json| json.contains("\"tokens\""))?;
        serde_json::from_str(json).ok()
    }

    /// Text that is equal for equal JSON, whatever the key order. Its digests are stored, so it must not change.
    pub fn canonical(&self) -> String {
        let sorted = |json: &str| {
            serde_json::from_str::<Value>(json).map_or(json.to_owned(), |value| value.to_string())
        };
        match quote_long_numbers(self.as_json()) {
            Cow::Borrowed(json) => sorted(json),
            // The first has every digit, and the second tells a number from a string of the same digits.
            Cow::Owned(quoted) => sorted(&quoted) + &sorted(self.as_json()),
        }
    }
}

impl PartialEq for Detail {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json() || self.canonical() == other.canonical()
    }
}

/// SHA-256 in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    digest_of_parts(&[bytes.as_ref()])
}

/// The digest of `parts` joined, without the memory to join them.
pub fn digest_of_parts(parts: &[&[u8]]) -> String {
    hex::encode(parts.iter().fold(Sha256::new(), Digest::chain_update).finalize())
}

/// Removes the white space between the tokens of valid JSON. Fails if the JSON is nested too deeply.
fn compact(json: &str) -> Result<String, String> {
    let mut kept = String::with_capacity(json.len());
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for character in json.chars() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            '[' | '{' if depth == JSON_DEPTH => {
                return Err(format!("the JSON is nested deeper than {JSON_DEPTH} levels"));
            }
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            ' ' | '\t' | '\r' | '\n' => continue,
            _ => {}
        }
        kept.push(character);
    }
    Ok(kept)
}

#[cfg(test)]
mod tests;
