//! Wildcard patterns.

use std::sync::Arc;

use wildmatch::WildMatch;

#[derive(Clone, Debug, Default)]
pub struct Patterns(Arc<[WildMatch]>);

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        Self(texts.iter().map(|text| WildMatch::new(text)).collect())
    }

    pub fn in_any_case<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self(texts.into_iter().map(|text| WildMatch::new_case_insensitive(text.as_ref())).collect())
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
