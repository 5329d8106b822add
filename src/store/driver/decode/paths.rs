//! Removes the members that a mapping's `ignore_paths` names, in one pass over the JSON text.

use std::iter::Peekable;

use crate::model::*;

/// `value` without the members at `paths`. A dotted path such as `tool_calls.id` passes through any array on its way.
pub fn without(value: Detail, paths: &[String]) -> Detail {
    let json = value.as_json();
    if paths.is_empty() || !json.starts_with(['{', '[']) {
        return value;
    }
    let paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let mut kept = String::with_capacity(json.len());
    let copied = copy(&mut json_tokens(json).peekable(), &paths, &mut kept);
    if copied.is_some() && kept.len() < json.len() { Detail::from_json(kept) } else { value }
}

/// Copies the next value of `tokens`, among which there is no white space.
fn copy<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    paths: &[&str],
    kept: &mut String,
) -> Option<()> {
    let opening = tokens.next()?;
    kept.push_str(opening);
    let closing = match opening {
        "{" => "}",
        "[" => "]",
        _ => return Some(()),
    };
    while tokens.next_if_eq(&closing).is_none() {
        let start = kept.len();
        let is_ignored = if opening == "{" {
            let (quoted, colon) = (tokens.next()?, tokens.next()?);
            kept.extend([quoted, colon]);
            let unescaped = quoted.contains('\\').then(|| json_string(quoted)).flatten();
            let name = unescaped.as_deref().unwrap_or(quoted.trim_matches('"'));
            let inner = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.'));
            copy(tokens, &inner.collect::<Vec<_>>(), kept)?;
            paths.contains(&name)
        } else {
            copy(tokens, paths, kept).map(|()| false)?
        };
        tokens.next_if_eq(&",");
        if is_ignored { kept.truncate(start) } else { kept.push(',') }
    }
    kept.truncate(kept.strip_suffix(',').map_or(kept.len(), str::len));
    kept.push_str(closing);
    Some(())
}
