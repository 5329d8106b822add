//! Writes a run's data on one line, as a programmer would: `order="A-17", card=Card(last4="4242")`.

use crate::model::*;

/// The names under which libraries store a call's positional arguments and its named ones.
const POSITIONAL: [&str; 2] = ["args", "positionalArgs"];
const NAMED: [&str; 2] = ["kwargs", "namedArgs"];

/// How much of each string and array is written.
#[derive(Clone, Copy)]
struct Limits {
    characters: usize,
    items: usize,
}

/// A value that is too long is written again under tighter limits, so that its last members are still seen.
const LIMITS: [Limits; 5] = [
    Limits { characters: usize::MAX, items: usize::MAX },
    Limits { characters: 400, items: 20 },
    Limits { characters: 120, items: 10 },
    Limits { characters: 60, items: 4 },
    Limits { characters: 40, items: 2 },
];

fn fitted(most: usize, write: impl Fn(Limits) -> String) -> String {
    let mut text = String::new();
    for limits in LIMITS {
        text = write(limits);
        if text.chars().nth(most).is_none() {
            break;
        }
    }
    excerpt(&text, most)
}

/// An input or a question, in about `most` characters. A string has no quotes, and an object no braces.
pub fn standalone(value: &Detail, most: usize) -> String {
    let text = match json_string(value.as_json()) {
        Some(text) => excerpt(&text, most),
        None => fitted(most, |limits| limits.arguments(value.as_json())),
    };
    if text.is_empty() { "empty".to_owned() } else { text }
}

/// A call with its arguments and how it ended: `charge(order="A-17") -> "ch_81"`. Each part has about `most` characters.
pub fn call(call: &RecordedCall, most: usize) -> String {
    let name = call.name.as_deref().map_or("a step".to_owned(), |name| excerpt(name, most));
    let arguments =
        call.input.as_ref().map(|input| fitted(most, |limits| limits.arguments(input.as_json())));
    let output =
        call.output.as_ref().map(|output| fitted(most, |limits| limits.literal(output.as_json())));
    let error = call.error.as_ref().map(|error| excerpt(error, most));
    let arguments = arguments.map(|arguments| format!("({arguments})")).unwrap_or_default();
    format!("{name}{arguments}{}{}", prefixed(" -> ", output), prefixed(" failed: ", error))
}

impl Limits {
    /// `json` as the arguments of a call, without the brackets around them.
    fn arguments(self, json: &str) -> String {
        let members = json_members(json);
        let is_list = |(name, value): &(Option<String>, &str)| match name.as_deref() {
            Some(name) if POSITIONAL.contains(&name) => value.starts_with('['),
            Some(name) if NAMED.contains(&name) => value.starts_with('{'),
            _ => false,
        };
        if !json.starts_with(['{', '[']) || json_member(json, CLASS_MEMBER).is_some() {
            self.literal(json)
        } else if members.iter().all(is_list) {
            joined(members.iter().map(|(_, list)| self.members(list, "=")))
        } else {
            self.members(json, "=")
        }
    }

    fn literal(self, json: &str) -> String {
        if let Some(text) = json_string(json) {
            let is_placeholder =
                text.starts_with('<') && text.ends_with('>') && text.contains(" bytes");
            return if is_placeholder {
                excerpt(&text, 200)
            } else {
                json_quoted(&excerpt(&text, self.characters))
            };
        }
        match json_member(json, CLASS_MEMBER).and_then(json_string) {
            Some(class) => format!("{class}({})", self.members(json, "=")),
            None if json.starts_with('{') => format!("{{{}}}", self.members(json, ": ")),
            None if json.starts_with('[') => format!("[{}]", self.members(json, "")),
            None => json.to_owned(),
        }
    }

    /// An array's items, or an object's members with `sign` after each name.
    fn members(self, json: &str, sign: &str) -> String {
        let mut members = json_members(json);
        let left_out =
            if json.starts_with('[') { members.len().saturating_sub(self.items) } else { 0 };
        // Both ends are kept, since a conversation has its newest message last.
        let gap = self.items.min(members.len()) / 2;
        members.drain(gap..gap + left_out);
        let written = members.into_iter().map(|(name, value)| match name.as_deref() {
            None => self.literal(value),
            Some(CLASS_MEMBER) => String::new(),
            Some(ARGUMENTS_MEMBER) if value.starts_with('[') => self.members(value, ""),
            Some(name) => format!("{name}{sign}{}", self.literal(value)),
        });
        let mut written: Vec<_> = written.collect();
        if left_out > 0 {
            written.insert(gap, format!("<{left_out} more>"));
        }
        joined(written.into_iter())
    }
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
