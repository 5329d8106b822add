//! Puts a stored error into the words `Type: message`, whichever language or library wrote it.

use super::{ARGUMENTS_MEMBER, CLASS_MEMBER, each_json_member, json_member, json_string};

/// The members of an error object that may hold its message, its type, or another error. Each list has the best first.
const MESSAGES: [&str; 5] = ["message", "error_message", "errorMessage", "exc_message", "msg"];
const TYPES: [&str; 7] =
    [CLASS_MEMBER, "name", "type", "error_type", "errorType", "exc_type", "error_code"];
const WRAPPERS: [&str; 5] = ["error", "exception", "value", "json", "stack"];
const MOST_WRAPPERS: usize = 3;

/// The error that `json` describes, without its stack trace. JSON of an unknown shape is given as it is. `None` if it
/// is empty.
pub fn error_text(json: &str) -> Option<String> {
    let text = described(json, MOST_WRAPPERS).unwrap_or_else(|| json.to_owned());
    Some(text).filter(|text| !matches!(text.as_str(), "" | "{}" | "null"))
}

/// Whether `name` is written like the name of an exception's class.
pub fn is_error_type(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    is_class_name(&name)
        && ["error", "exception"]
            .iter()
            .any(|ending| name.len() > ending.len() && name.ends_with(ending))
}

fn is_class_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it))
}

fn described(json: &str, wrappers: usize) -> Option<String> {
    if let Some(text) = json_string(json) {
        let text = without_trace(text.trim());
        return Some(from_python_repr(text).unwrap_or_else(|| text.to_owned()));
    }
    let first_text =
        |names: &[&str]| names.iter().find_map(|name| json_string(json_member(json, name)?));
    let is_instance = json_member(json, CLASS_MEMBER).is_some();
    let Some(message) = first_text(&MESSAGES).or_else(|| is_instance.then(|| arguments(json)))
    else {
        let inner = wrappers.checked_sub(1)?;
        return WRAPPERS.iter().find_map(|name| described(json_member(json, name)?, inner));
    };
    // In JavaScript the stack begins with the type, which is all that some libraries keep of it.
    let from_stack = || {
        let stack = first_text(&["stack"])?;
        Some(stack.split([':', '\n']).next().filter(|name| is_class_name(name))?.to_owned())
    };
    Some(joined(first_text(&TYPES).or_else(from_stack).as_deref(), without_trace(message.trim())))
}

fn joined(error_type: Option<&str>, message: &str) -> String {
    match error_type.filter(|name| !name.is_empty() && !message.starts_with(&format!("{name}:"))) {
        Some(name) if message.is_empty() => name.to_owned(),
        Some(name) => format!("{name}: {message}"),
        None => message.to_owned(),
    }
}

/// The arguments of a decoded Python exception, which are its message.
fn arguments(instance: &str) -> String {
    let mut text = String::new();
    each_json_member(json_member(instance, ARGUMENTS_MEMBER).unwrap_or_default(), |_, argument| {
        text += if text.is_empty() { "" } else { ", " };
        text += json_string(argument).as_deref().unwrap_or(argument);
    });
    text
}

/// Python prints its trace before the error, and JavaScript after it.
fn without_trace(text: &str) -> &str {
    if let Some((_, trace)) = text.rsplit_once("Traceback (most recent call last):") {
        let mut lines = trace.match_indices('\n').map(|(at, _)| &trace[at + 1..]);
        return lines.find(|rest| !rest.starts_with(char::is_whitespace)).unwrap_or(text);
    }
    text.split_once("\n    at ").map_or(text, |(error, _)| error)
}

/// Rewrites `ValueError('no such order')`.
fn from_python_repr(text: &str) -> Option<String> {
    let (name, arguments) = text.strip_suffix(')')?.split_once('(')?;
    let only_string = ['\'', '"'].into_iter().find_map(|quote| {
        let (inner, escaped) =
            (arguments.strip_prefix(quote)?.strip_suffix(quote)?, format!("\\{quote}"));
        (!inner.replace(&escaped, "").contains(quote))
            .then(|| inner.replace(&escaped, &quote.to_string()))
    });
    let is_class = is_class_name(name) && name.starts_with(char::is_uppercase);
    (is_error_type(name) || is_class && only_string.is_some())
        .then(|| joined(Some(name), only_string.as_deref().unwrap_or(arguments)))
}

#[cfg(test)]
mod tests;
