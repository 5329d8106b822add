//! Works on JSON as text, where parsing it into a `Value` would round its numbers or take many times its size.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The strings, numbers and other tokens of valid JSON, white space included. Joined, they are `json` again.
pub fn json_tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        let length = match rest.as_bytes().first()? {
            b'"' => string_around(rest, 1).end,
            b'{' | b'}' | b'[' | b']' | b':' | b',' | ..=b' ' => 1,
            _ => rest.find([',', ']', '}', ' ', '\t', '\r', '\n']).unwrap_or(rest.len()),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

/// Where the string is that the byte at `inside` belongs to, including both quotes.
pub(super) fn string_around(json: &str, inside: usize) -> Range<usize> {
    let bytes = json.as_bytes();
    let is_quote = |at: &usize| {
        bytes[*at] == b'"'
            && bytes[..*at].iter().rev().take_while(|it| **it == b'\\').count() % 2 == 0
    };
    let end = (inside..bytes.len()).find(is_quote).map_or(bytes.len(), |at| at + 1);
    (0..inside).rfind(is_quote).unwrap_or(0)..end
}

/// Puts quotes around each number that a `Value` would round, such as a 21-digit id, so that its digits are kept.
pub fn quote_long_numbers<'a>(json: &'a str) -> Cow<'a, str> {
    if !json_tokens(json).any(is_long_number) {
        return Cow::Borrowed(json);
    }
    let quoted = |token: &'a str| -> Cow<str> {
        if is_long_number(token) { format!("\"{token}\"").into() } else { token.into() }
    };
    Cow::Owned(json_tokens(json).map(quoted).collect())
}

fn is_long_number(token: &str) -> bool {
    if !token.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        return false;
    }
    if !token.contains(['.', 'e', 'E']) {
        let is_integer = token.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        return is_integer && token.parse::<i64>().is_err() && token.parse::<u64>().is_err();
    }
    let significant_digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    token
        .parse::<f64>()
        .is_ok_and(|float| significant_digits(token) != significant_digits(&format!("{float:e}")))
}

/// Calls `each` with the name and the JSON of every member of an object, or with no name for every item of an
/// array. It builds no list of them. Other JSON has no members.
pub fn each_json_member<'a>(json: &'a str, each: impl FnMut(Option<String>, &'a str)) {
    let _ = serde_json::Deserializer::from_str(json).deserialize_any(MemberVisitor(each));
}

/// The JSON of the member `name`, if `json` is an object that has one which is not null.
pub fn json_member<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    let mut found = None;
    if json.starts_with('{') {
        each_json_member(json, |own, value| {
            found = (own.as_deref() == Some(name)).then_some(value).or(found)
        });
    }
    found.filter(|value| *value != "null")
}

/// The members of an object, or the items of an array with no names. Use it only for JSON of a bounded size.
pub fn json_members(json: &str) -> Vec<(Option<String>, &str)> {
    let mut members = Vec::new();
    each_json_member(json, |name, value| members.push((name, value)));
    members
}

/// The text of `json`, if it is a string.
pub fn json_string(json: &str) -> Option<String> {
    json.starts_with('"').then(|| serde_json::from_str(json).ok())?
}

/// `text` as a JSON string.
pub fn json_quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// The serde visitor with which `each_json_member` walks a JSON value's members without building it in memory.
struct MemberVisitor<F>(F);

impl<'a, F: FnMut(Option<String>, &'a str)> Visitor<'a> for MemberVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    /// The default would copy the whole string into an error message.
    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0(None, item.get());
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            self.0(Some(name), value.get());
        }
        Ok(())
    }
}
