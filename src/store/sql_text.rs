//! Builds and rewrites SQL text, leaving string literals, quoted names and comments untouched.

/// The opening and closing delimiters of the text that substitution skips.
const SKIPPED: [(&str, &str); 5] =
    [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/"), ("$$", "$$")];

/// Replaces placeholders that start with `mark`, outside quotes and comments. `replace` gets the
/// text from the mark on, and returns how many bytes to remove and what to insert, or `None` to
/// skip.
pub fn substitute(
    sql: &str,
    mark: char,
    mut replace: impl FnMut(&str) -> Option<(usize, String)>,
) -> String {
    let (mut out, mut rest) = (String::with_capacity(sql.len()), sql);
    while let Some(at) = rest.find([mark, '\'', '"', '-', '/', '$']) {
        out.push_str(&rest[..at]);
        rest = &rest[at..];
        // `::` is a cast.
        let is_mark = rest.starts_with(mark) && !out.ends_with(mark);
        if let Some((length, text)) = is_mark.then(|| replace(rest)).flatten() {
            out.push_str(&text);
            rest = &rest[length..];
            continue;
        }
        let length = match SKIPPED.iter().find(|(open, _)| rest.starts_with(open)) {
            Some((open, close)) => rest[open.len()..]
                .find(close)
                .map_or(rest.len(), |end| open.len() + end + close.len()),
            None => 1,
        };
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out + rest
}

/// The letters, digits and underscores that follow the mark at the start of `text`.
pub fn word_after_mark(text: &str) -> &str {
    let rest = &text[1..];
    &rest[..rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(rest.len())]
}

/// A list of `count` numbered parameters: `?first, ?first+1, …`.
pub fn marks(first: usize, count: usize) -> String {
    listed((first..first + count).map(|index| format!("?{index}")))
}

/// The items, with commas between them.
pub fn listed(items: impl IntoIterator<Item = impl std::borrow::Borrow<str>>) -> String {
    Vec::from_iter(items).join(", ")
}

/// `name` as a quoted SQL identifier.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// What precedes the name of a table in `schema`: the quoted schema and a dot, or nothing.
pub fn qualifier(schema: Option<&str>) -> String {
    schema.map(|schema| quoted(schema) + ".").unwrap_or_default()
}

/// `text` as a string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The items as a list of string literals.
pub fn literals(items: impl IntoIterator<Item = impl ToString>) -> String {
    listed(items.into_iter().map(|item| literal(&item.to_string())))
}
