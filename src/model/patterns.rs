//! Wildcard patterns.

use std::sync::Arc;

use wildmatch::WildMatch;

#[derive(Clone, Debug, Default)]
pub struct Patterns(Arc<[WildMatch]>, u32);

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        Self(texts.iter().map(|text| WildMatch::new(text)).collect(), 0)
    }

    pub fn in_any_case<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Self {
        let texts: Vec<_> = texts.into_iter().map(|text| text.as_ref().to_owned()).collect();
        // It is stored, so it must not be the standard library's, which may change.
        let hash = texts
            .join(",")
            .bytes()
            .fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Self(texts.iter().map(|text| WildMatch::new_case_insensitive(text)).collect(), hash)
    }

    /// Tells one policy's list from another's.
    pub fn hash(&self) -> u32 {
        self.1
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }

    /// As a filter, where no pattern at all lets everything through.
    pub fn admit(&self, name: Option<&str>) -> bool {
        self.is_empty() || name.is_some_and(|name| self.matches(name))
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(WildMatch::pattern).collect()
    }
}
