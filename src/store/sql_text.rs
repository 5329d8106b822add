//! Tells the code in a statement from its quotes and comments, which must be left as they are.

const SKIPPED: [(&str, &str); 5] =
    [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/"), ("$$", "$$")];

/// Asks `replace` about the rest of `sql` at each `mark` in its code. That gives how many bytes to
/// take out there, and what to put in.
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

/// `?first, ?first+1, …`
pub fn marks(first: usize, count: usize) -> String {
    (first..first + count).map(|place| format!("?{place}")).collect::<Vec<_>>().join(", ")
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
