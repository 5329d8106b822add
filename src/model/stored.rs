//! A value read from a column that anyone may have written.

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};

/// A value read from a column that any program may have written, so it may be missing or invalid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored<T> {
    Valid(T),
    #[default]
    Missing,
    /// The start of the stored text, which could not be parsed.
    Invalid(ArcStr),
}

impl<T: Copy> Stored<T> {
    pub fn valid(&self) -> Option<T> {
        match self {
            Self::Valid(value) => Some(*value),
            Self::Missing | Self::Invalid(_) => None,
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    pub fn invalid(&self) -> Option<&str> {
        match self {
            Self::Invalid(text) => Some(text),
            Self::Valid(_) | Self::Missing => None,
        }
    }
}

impl<T> From<Option<T>> for Stored<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Self::Valid)
    }
}

impl<T: ToString> Stored<T> {
    /// The value as text, or the stored text if it is invalid.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Valid(value) => Some(value.to_string()),
            Self::Invalid(text) => Some(text.to_string()),
            Self::Missing => None,
        }
    }

    pub fn text_or(&self, missing: &str) -> String {
        self.text().unwrap_or_else(|| missing.to_owned())
    }

    pub fn as_text<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text().serialize(serializer)
    }
}
