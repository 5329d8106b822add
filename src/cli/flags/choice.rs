//! Flags whose value is a variant of an enum. The variants' doc comments become the help text.

use std::fmt::Display;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, IntoEnumIterator};

/// An enum whose variants can be typed as the value of a flag.
pub trait Choice: IntoEnumIterator + EnumMessage + Display + Clone + Send + Sync + 'static {
    /// The variant's name as a user types it.
    fn word(&self) -> String {
        self.to_string().to_lowercase()
    }

    fn from_word(typed: &str) -> Option<Self> {
        Self::iter().find(|choice| choice.word().eq_ignore_ascii_case(typed))
    }
}

impl<T: IntoEnumIterator + EnumMessage + Display + Clone + Send + Sync + 'static> Choice for T {}

pub fn choice<T: Choice>() -> impl TypedValueParser<Value = T> {
    let value = |choice: T| PossibleValue::new(choice.word()).help(choice.get_documentation());
    let parser = PossibleValuesParser::new(T::iter().map(value));
    parser.try_map(|typed| T::from_word(&typed).ok_or("no such choice"))
}
