//! Wildcard patterns: `*` and `?` are wildcards, and `[*]`, `[?]` and `[[]` stand for those characters.
//!
//! The policy's ignore lists also take `word:NAME` and `nonnumeric:NAME`.

use std::sync::Arc;

use wildmatch::WildMatchPattern;

/// The matcher has no escapes, so it is given two Unicode noncharacters as its wildcards.
const ANY_TEXT: char = '\u{fdd0}';
const ANY_CHARACTER: char = '\u{fdd1}';
/// The library's glob matcher behind `Pattern`, with two Unicode noncharacters standing in for `*` and `?`.
type WildMatch = WildMatchPattern<ANY_TEXT, ANY_CHARACTER>;

const SPECIAL: [char; 3] = ['*', '?', '['];
/// The endings with which `word:fail` also matches `failed` or `failures`.
const WORD_ENDINGS: [&str; 6] = ["", "s", "ed", "ing", "ure", "ures"];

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
    form: PatternForm,
    wild: WildMatch,
    /// ASCII text that every match contains, in some letter case. Checking it first is much faster than matching, and
    /// every event's kind and members are matched against the policy's patterns.
    required_text: Vec<u8>,
}

/// How a pattern is matched against a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PatternForm {
    /// The wildcards must match the whole name.
    Wildcard,
    /// `word:token` matches `llm_token` and `newTokens`, but not `batch_tokenized`.
    Word,
    /// `nonnumeric:request_id` matches a member of that name, unless its value is a plain number.
    Nonnumeric,
}

impl Pattern {
    fn new(text: &str, wild: fn(&str) -> WildMatch) -> Self {
        let pattern = translated(text);
        let literals = pattern.split([ANY_TEXT, ANY_CHARACTER]).filter(|part| part.is_ascii());
        let required_text = literals.max_by_key(|part| part.len()).unwrap_or_default().into();
        let form = PatternForm::Wildcard;
        Self { text: text.to_owned(), form, wild: wild(&pattern), required_text }
    }

    fn of_ignore_list(text: &str) -> Self {
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric());
        let (form, rest) = match text.split_once(':') {
            Some(("word", word)) if is_word(word) => (PatternForm::Word, word),
            Some(("nonnumeric", name)) => (PatternForm::Nonnumeric, name),
            _ => (PatternForm::Wildcard, text),
        };
        Self { text: text.to_owned(), form, ..Self::new(rest, WildMatch::new_case_insensitive) }
    }

    fn matches(&self, text: &str) -> bool {
        let (bytes, required) = (text.as_bytes(), self.required_text.as_slice());
        let is_required = |part: &[u8]| part.eq_ignore_ascii_case(required);
        if self.form == PatternForm::Word {
            let mut parts = bytes.windows(required.len()).enumerate();
            return parts
                .any(|(at, part)| is_required(part) && is_word(bytes, at, at + part.len()));
        }
        let may_match = required.is_empty() || bytes.windows(required.len()).any(is_required);
        (may_match || !text.is_ascii()) && self.wild.matches(text)
    }
}

/// Whether `name[start..end]`, with one of the usual endings, is a whole word of `name`.
fn is_word(name: &[u8], start: usize, end: usize) -> bool {
    let ends_with = |ending: &&str| {
        let found = name.get(end..end + ending.len());
        found.is_some_and(|found| found.eq_ignore_ascii_case(ending.as_bytes()))
            && is_word_boundary(name, end + ending.len())
    };
    is_word_boundary(name, start) && WORD_ENDINGS.iter().any(ends_with)
}

/// Whether a word begins or ends at `at`, as in `io_error`, `ioError` and `IOError`.
fn is_word_boundary(name: &[u8], at: usize) -> bool {
    let ([.., before], [after, rest @ ..]) = name.split_at(at) else { return true };
    let opens_capitalised = rest.first().is_some_and(u8::is_ascii_lowercase);
    !before.is_ascii_alphabetic()
        || !after.is_ascii_alphabetic()
        || (after.is_ascii_uppercase() && (before.is_ascii_lowercase() || opens_capitalised))
}

impl Patterns {
    /// The pattern that matches `name` and nothing else.
    pub fn escape(name: &str) -> String {
        let escaped = |it: char| if SPECIAL.contains(&it) { format!("[{it}]") } else { it.into() };
        name.chars().map(escaped).collect()
    }

    /// Whether `text` begins with `[*]`, `[?]` or `[[]`.
    pub(super) fn starts_with_escape(text: &str) -> bool {
        matches!(text.as_bytes(), [b'[', special, b']', ..] if SPECIAL.contains(&char::from(*special)))
    }

    pub fn new(texts: &[String]) -> Self {
        Self::of(texts, |text| Pattern::new(text, WildMatch::new))
    }

    pub fn in_any_case(texts: &[String]) -> Self {
        Self::of(texts, |text| Pattern::new(text, WildMatch::new_case_insensitive))
    }

    /// The value of `ignore_kinds` or `ignore_keys`, which is matched in any letter case.
    pub fn ignore_list<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Self {
        let texts: Vec<_> = texts.into_iter().map(|text| text.as_ref().to_owned()).collect();
        Self::of(&texts, Pattern::of_ignore_list)
    }

    fn of(texts: &[String], compile: fn(&str) -> Pattern) -> Self {
        // The hash is stored, so it cannot be the standard library's, which may change between Rust versions.
        let mix = |hash: u32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
        let hash = texts.join(",").bytes().fold(0, mix);
        Self { all: texts.iter().map(|text| compile(text)).collect(), hash }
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

    /// Whether a pattern matches the member `name` of a JSON object, whose value is `json`.
    pub fn matches_member(&self, name: &str, json: &str) -> bool {
        let is_exempt = |it: &Pattern| it.form == PatternForm::Nonnumeric && is_plain_number(json);
        self.all.iter().any(|pattern| pattern.matches(name) && !is_exempt(pattern))
    }

    /// Whether `name` passes these patterns as a filter. An empty list lets everything through.
    pub fn admit(&self, name: Option<&str>) -> bool {
        self.is_empty() || name.is_some_and(|name| self.matches(name))
    }

    /// The names that the patterns without a wildcard match.
    pub fn exact_names(&self) -> Vec<String> {
        let names = self.all.iter().map(|pattern| translated(&pattern.text));
        names.filter(|name| !name.contains([ANY_TEXT, ANY_CHARACTER])).collect()
    }

    pub fn texts(&self) -> Vec<String> {
        self.all.iter().map(|pattern| pattern.text.clone()).collect()
    }
}

/// Whether a JSON value is only digits, with or without quotes.
pub fn is_plain_number(json: &str) -> bool {
    let digits = json.trim_matches('"');
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}
