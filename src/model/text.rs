//! Text helpers: escaping for terminals and shells, suggestions for typos, and counts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::redact;

/// Whether a character could move a terminal's cursor, reorder the line or be invisible.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Makes text safe to show to a person: masks its secrets, and escapes it as [`escape_id`] does.
pub fn escape(text: &str) -> Cow<'_, str> {
    match redact(text) {
        Cow::Borrowed(text) => escape_id(text),
        Cow::Owned(text) => Cow::Owned(escape_id(&text).into_owned()),
    }
}

/// Writes unsafe characters as `\n`, `\x1b` or `\u{202e}`. It masks nothing, so an id can be copied.
pub fn escape_id(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        let _ = match character {
            '\n' | '\r' | '\t' => write!(safe, "{}", character.escape_default()),
            '\0'..='\u{9f}' if is_unsafe(character) => {
                write!(safe, "\\x{:02x}", u32::from(character))
            }
            _ if is_unsafe(character) => write!(safe, "{}", character.escape_unicode()),
            _ => safe.write_char(character),
        };
    }
    Cow::Owned(safe)
}

/// The first `most` characters with secrets masked, and `...` if there were more. Never use it for an id.
pub fn excerpt(text: &str, most: usize) -> String {
    // Redact before cutting, since a URL that is cut inside its password is not recognised.
    let text = redact(text);
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into_owned(),
    }
}

/// `text` with each stretch of white space, line breaks included, replaced by one space.
pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// `name` in Unicode's composed form (NFC), so that `é` is equal whether typed as one character or two.
pub fn composed(name: &str) -> String {
    name.nfc().collect()
}

/// Whether `word` occurs in `text` other than as a part of a longer identifier.
pub fn contains_word(text: &str, word: &str) -> bool {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
    })
}

/// A count with its noun: `1 run`, `2 runs`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or_default();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `prefix` followed by `value`, or nothing if there is no value. It builds optional clauses such as ` by ann`.
pub fn prefixed(prefix: &str, value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!("{prefix}{value}")).unwrap_or_default()
}

/// Lists the first `most` names and counts the rest: `a, b and 3 more`.
pub fn first_few(names: &[impl ToString], most: usize) -> String {
    let named: Vec<_> = names.iter().take(most).map(ToString::to_string).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// Up to three names of `known` that `typed` may be a typo of, nearest first.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.trim().to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_part = typed.len() >= 3 && candidate.contains(&typed);
        let floor = if is_part { 0.7 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&typed, &candidate).max(floor)
    };
    let mut scored: Vec<_> =
        known.into_iter().map(|candidate| (likeness(candidate), candidate)).collect();
    scored.retain(|(score, _)| *score >= 0.5);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}

/// A "did you mean" clause to append to a message. Empty if no known name is near.
pub fn did_you_mean<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let near = nearest(typed, known);
    near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

/// Quotes `text` as one word for a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let bare =
        |character: char| character.is_ascii_alphanumeric() || "_-./:,+@".contains(character);
    // An id such as `https://example.com/?key=7` is written in octal too, or printing would mask a part of it.
    let is_printable = escape(text) == text;
    if is_printable && !text.is_empty() && text.chars().all(bare) {
        return text.to_owned();
    }
    if is_printable {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let encode = |byte: u8| match char::from(byte) {
        letter if letter.is_ascii_alphanumeric() => letter.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    // No argument holds a NUL. A shell would drop it, and what is left may name something else.
    let octal: String = text.replace('\0', "\u{fffd}").bytes().map(encode).collect();
    // Every shell has printf, but `$(…)` drops a final newline, which only `$'…'` can hold.
    if text.ends_with('\n') { format!("$'{octal}'") } else { format!("\"$(printf '{octal}')\"") }
}

/// A flag with its value, for a POSIX shell. A value that looks like a flag is joined on with `=`.
pub fn shell_option(flag: &str, value: impl fmt::Display) -> String {
    let value = value.to_string();
    let joint = if value.starts_with('-') { '=' } else { ' ' };
    format!("{flag}{joint}{}", shell_word(&value))
}

/// A shell command that runwatch suggests the user run next, quoted to be safe to paste. In JSON it is one line.
#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(with = "String")]
#[must_use]
pub struct CommandLine {
    /// The quoted words. A flag and its value are one piece, so that a line break never separates them.
    pieces: Vec<String>,
    /// An argument that looks like a flag, and so goes last, after `--`.
    last: Option<String>,
}

impl CommandLine {
    pub fn new(subcommand: &str) -> Self {
        Self { pieces: vec![format!("runwatch {subcommand}")], last: None }
    }

    /// A command of another program. `line` must already be quoted.
    pub fn foreign(line: String) -> Self {
        Self { pieces: vec![line], last: None }
    }

    pub fn argument(mut self, text: &str) -> Self {
        if text.starts_with('-') {
            self.last = Some(format!("-- {}", shell_word(text)));
        } else {
            self.pieces.push(shell_word(text));
        }
        self
    }

    pub fn option(mut self, flag: &str, value: impl fmt::Display) -> Self {
        self.pieces.push(shell_option(flag, value));
        self
    }

    pub fn option_if(self, flag: &str, value: Option<impl fmt::Display>) -> Self {
        value.into_iter().fold(self, |command, value| command.option(flag, value))
    }

    pub fn flag_if(self, is_wanted: bool, flag: &str) -> Self {
        if is_wanted { self.flag(flag) } else { self }
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.pieces.push(flag.to_owned());
        self
    }

    pub fn pieces(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().chain(&self.last).map(String::as_str)
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pieces().collect::<Vec<_>>().join(" "))
    }
}

impl Serialize for CommandLine {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Counts how many times each item occurs.
pub fn occurrences<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// Counts the items and lists the counts: `2 dead, 1 stalled`.
pub fn breakdown<T: Ord + fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let counts = occurrences(items).into_iter().map(|(item, count)| format!("{count} {item}"));
    counts.collect::<Vec<_>>().join(", ")
}
