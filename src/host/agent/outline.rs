//! Parses only the top of a hook event's JSON. A whole `Value` can take ninety times the memory of its text.

use serde_json::{Map, Value};

use crate::model::*;

/// How many members are kept at the top level, and in each object or array directly below it.
const MEMBERS_KEPT: [usize; 2] = [1000, 32];

/// The top two levels of `json`. Deeper objects and arrays are empty, and invalid JSON is `Null`.
pub fn outline(json: &str) -> Value {
    levels(json, &MEMBERS_KEPT)
}

/// The JSON of the first items of an array.
pub fn items(json: &str) -> impl Iterator<Item = &str> {
    first_members(json, MEMBERS_KEPT[0]).into_iter().map(|(_, item)| item)
}

/// The JSON of one member of an object, or `null`.
pub fn member<'a>(json: &'a str, wanted: &str) -> &'a str {
    let mut found = "null";
    each_json_member(json, |name, value| {
        if name.as_deref() == Some(wanted) {
            found = value;
        }
    });
    found
}

fn first_members(json: &str, most: usize) -> Vec<(Option<String>, &str)> {
    let mut members = Vec::new();
    each_json_member(json, |name, value| {
        members.extend((members.len() < most).then_some((name, value)));
    });
    members
}

fn levels(json: &str, members_kept: &[usize]) -> Value {
    if !json.starts_with(['{', '[']) {
        return serde_json::from_str(json).unwrap_or_default();
    }
    let members = members_kept.first().into_iter().flat_map(|most| first_members(json, *most));
    let members = members.map(|(name, value)| (name, levels(value, &members_kept[1..])));
    if json.starts_with('{') {
        members.map(|(name, value)| (name.unwrap_or_default(), value)).collect::<Map<_, _>>().into()
    } else {
        members.map(|(_, value)| value).collect()
    }
}
