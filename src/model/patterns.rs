//! Wildcard patterns: `*` and `?` are wildcards, and `[*]`, `[?]` and `[[]` stand for those characters.

use std::sync::Arc;

use wildmatch::WildMatchPattern;

/// The matcher has no escapes, so it is given two Unicode noncharacters as its wildcards.
const ANY_TEXT: char = '\u{fdd0}';
const ANY_CHARACTER: char = '\u{fdd1}';
/// The library's glob matcher behind `Pattern`, with two Unicode noncharacters standing in for `*` and `?`.
type WildMatch = WildMatchPattern<ANY_TEXT, ANY_CHARACTER>;

const SPECIAL: [char; 3] = ['*', '?', '['];

/// Rewrites a pattern to use the matcher's wildcards.
fn translated(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let (mut rest, mut pattern) = (characters.as_slice(), String::new());
    loop {
        let (character, after) = match rest {
            [] => return pattern,
            ['[', special, ']', after @ ..] if SPECIAL.contains(special) => (*special, after),
            ['*', after @ ..] => (ANY_TEXT, after),
            ['?', after @ ..] => (ANY_CHARACTER, after),
            [other, after @ ..] => (*other, after),
        };
        pattern.push(character);
        rest = after;
    }
}

/// Wildcard patterns from a filter such as `--queue`, or a policy key such as `ignore_keys`. Any one may match.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    all: Arc<[Pattern]>,
    hash: u32,
}

/// One compiled wildcard pattern, such as `mail-*`, from a command's filter or a policy key.
#[derive(Debug)]
struct Pattern {
    text: String,
    wild: WildMatch,
    /// ASCII text that every match contains, in some letter case. Checking it first is much faster than matching, and
    /// every event's kind and members are matched against the policy's patterns.
    required_text: Vec<u8>,
}

impl Pattern {
    fn new(text: &str, wild: fn(&str) -> WildMatch) -> Self {
        let pattern = translated(text);
        let literals = pattern.split([ANY_TEXT, ANY_CHARACTER]).filter(|part| part.is_ascii());
        let required_text = literals.max_by_key(|part| part.len()).unwrap_or_default().into();
        Self { text: text.to_owned(), wild: wild(&pattern), required_text }
    }

    fn matches(&self, text: &str) -> bool {
        let required = self.required_text.as_slice();
        let is_required = |part: &[u8]| part.eq_ignore_ascii_case(required);
        let may_match =
            required.is_empty() || text.as_bytes().windows(required.len()).any(is_required);
        (may_match || !text.is_ascii()) && self.wild.matches(text)
    }
}

impl Patterns {
    /// The pattern that matches `name` and nothing else.
    pub fn escape(name: &str) -> String {
        let escaped = |it: char| if SPECIAL.contains(&it) { format!("[{it}]") } else { it.into() };
        name.chars().map(escaped).collect()
    }

    pub fn new(texts: &[String]) -> Self {
        Self::of(texts, WildMatch::new)
    }

    pub fn in_any_case<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Self {
        let texts: Vec<_> = texts.into_iter().map(|text| text.as_ref().to_owned()).collect();
        Self::of(&texts, WildMatch::new_case_insensitive)
    }

    fn of(texts: &[String], wild: fn(&str) -> WildMatch) -> Self {
        // The hash is stored, so it cannot be the standard library's, which may change between Rust versions.
        let mix = |hash: u32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
        let hash = texts.join(",").bytes().fold(0, mix);
        Self { all: texts.iter().map(|text| Pattern::new(text, wild)).collect(), hash }
    }

    /// A stable hash of the list, which shows whether a policy's patterns have changed.
    pub fn hash(&self) -> u32 {
        self.hash
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.all.iter().any(|pattern| pattern.matches(text))
    }

    /// Whether `name` passes these patterns as a filter. An empty list lets everything through.
    pub fn admit(&self, name: Option<&str>) -> bool {
        self.is_empty() || name.is_some_and(|name| self.matches(name))
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(|pattern| pattern.text.clone()).collect()
    }
}
