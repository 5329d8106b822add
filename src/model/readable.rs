//! Makes a run's data fit to show: without secrets or a serialiser's bookkeeping, and of a bounded size.

use super::{
    ARGUMENTS_MEMBER, CLASS_MEMBER, Detail, MASK, NAME_BYTES, counted, each_json_member, excerpt,
    is_secret_member, json_member, json_members, json_quoted, json_string, placeholder, prefixed,
    redact,
};

/// A value of up to this many bytes is shown whole.
const SHOWN_BYTES: usize = 64 * 1024;
/// A larger one is shown member by member, if that leaves each this many bytes. So the id of an order is still seen
/// beside a huge attachment.
const LEAST_BYTES: usize = 512;
/// How much of a huge string is quoted.
const START_CHARACTERS: usize = 100;
/// Python classes whose only argument says all, such as `Decimal("4.20")`.
const PLAIN_CLASSES: [&str; 5] = ["Decimal", "date", "datetime", "time", "PosixPath"];

/// The JSON `json`, as it is shown to a person.
pub fn readable(json: &str) -> Detail {
    Detail::from_json(within(json, SHOWN_BYTES, false))
}

/// `is_quoted` says that `json` was found inside a string.
fn within(json: &str, room: usize, is_quoted: bool) -> String {
    if !json.starts_with(['{', '[']) {
        return scalar(json, room, is_quoted);
    }
    let mut count = 0_usize;
    each_json_member(json, |_, _| count += 1);
    let share = if json.len() <= room { room } else { room / count.max(2) };
    if json.len() > room && share < LEAST_BYTES {
        let what = match json.starts_with('{') {
            true => format!("object of {}", counted(count, "member")),
            false => format!("array of {}", counted(count, "item")),
        };
        return json_quoted(&placeholder(&what, json.len(), None));
    }
    if let Some(content) = content_of_instance(json) {
        return within(&content, share, is_quoted);
    }
    let members = json_members(json).into_iter().map(|(name, value)| match name {
        Some(name) if is_secret_member(&name, value) => {
            format!("{}:\"{MASK}\"", json_quoted(&excerpt(&name, NAME_BYTES)))
        }
        Some(name) => format!(
            "{}:{}",
            json_quoted(&excerpt(&name, NAME_BYTES)),
            within(value, share, is_quoted)
        ),
        None => within(value, share, is_quoted),
    });
    let members = members.collect::<Vec<_>>().join(",");
    if json.starts_with('{') { format!("{{{members}}}") } else { format!("[{members}]") }
}

fn scalar(json: &str, room: usize, is_quoted: bool) -> String {
    let text = json_string(json);
    // A model's tool call has its arguments as JSON inside a string.
    let inner = text
        .as_deref()
        .filter(|text| text.starts_with('{') && !is_quoted)
        .and_then(|text| Detail::parse(text).ok());
    match (inner.map(|inner| within(inner.as_json(), room, true)), text) {
        (Some(masked), _) if masked.contains(MASK) || json.len() > room => json_quoted(&masked),
        (_, text) if json.len() > room => {
            let start =
                text.as_ref().map(|text| format!("beginning {}", excerpt(text, START_CHARACTERS)));
            json_quoted(&placeholder(
                "text",
                text.map_or(json.len(), |text| text.len()),
                start.as_deref(),
            ))
        }
        _ => redact(json).into_owned(),
    }
}

/// The JSON to show in place of an instance of a well-known class. `None` for any other value.
fn content_of_instance(json: &str) -> Option<String> {
    let (class, fields) = instance(json)?;
    let only_argument = json_member(fields, ARGUMENTS_MEMBER)
        .and_then(|list| json_string(list.strip_prefix('[')?.strip_suffix(']')?));
    let uuid = || {
        let pickled = json_member(fields, "int")
            .and_then(|digits| digits.parse().ok())
            .map(uuid::Uuid::from_u128);
        pickled.or_else(|| only_argument.as_ref()?.parse().ok())
    };
    match class.as_str() {
        "UUID" => uuid().map(|id| json_quoted(&id.to_string())),
        "Interrupt" => json_member(fields, "value").map(str::to_owned),
        _ if class.ends_with("Message") => message(&class, fields),
        _ if PLAIN_CLASSES.contains(&class.as_str()) => only_argument.as_deref().map(json_quoted),
        _ => None,
    }
}

/// The class and the fields of a decoded Python object, or of one in LangChain's JSON form.
fn instance(json: &str) -> Option<(String, &str)> {
    if let Some(class) = json_member(json, CLASS_MEMBER) {
        return Some((json_string(class)?, json));
    }
    let path = json_member(json, "lc")
        .and(json_member(json, "id"))
        .filter(|path| path.len() <= NAME_BYTES)?;
    Some((json_string(json_members(path).last()?.1)?, json_member(json, "kwargs")?))
}

/// A LangChain message as its role, its content and the calls that it asks for.
fn message(class: &str, fields: &str) -> Option<String> {
    let role = class.trim_end_matches("Message").to_lowercase();
    let content = json_member(fields, "content")
        .filter(|_| ["ai", "human", "system", "tool"].contains(&&*role))?;
    let mut calls = Vec::new();
    let listed = json_member(fields, "tool_calls").unwrap_or_default();
    each_json_member(listed, |_, call| calls.push(object_of(call, &["name", "args"])));
    let name = prefixed(",\"name\":", json_member(fields, "name"));
    let content = prefixed(
        ",\"content\":",
        Some(content).filter(|content| *content != "\"\"" || calls.is_empty()),
    );
    let calls =
        prefixed(",\"tool_calls\":", (!calls.is_empty()).then(|| format!("[{}]", calls.join(","))));
    Some(format!("{{\"role\":\"{role}\"{name}{content}{calls}}}"))
}

/// The object `json` with only the members `names`.
fn object_of(json: &str, names: &[&str]) -> String {
    let members =
        names.iter().filter_map(|name| Some(format!("\"{name}\":{}", json_member(json, name)?)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests;
