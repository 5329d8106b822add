//! Values of the configuration that may be written in more than one way.

use serde::{Deserialize, Deserializer, de};

use crate::model::*;

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    let toml::Value::String(text) = toml::Value::deserialize(deserializer)? else {
        return Err(de::Error::custom("expected a duration in quotes, such as \"30s\""));
    };
    Span::parse_positive(&text).map(Some).map_err(de::Error::custom)
}

/// Reads a whole number, even in quotes, as a template or a generator may write it.
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let count = match toml::Value::deserialize(deserializer)? {
        toml::Value::Integer(number) => number.try_into().ok(),
        toml::Value::String(text) => text.trim().parse().ok(),
        _ => None,
    };
    count.map(Some).ok_or_else(|| de::Error::custom("expected a whole number, such as 8"))
}
