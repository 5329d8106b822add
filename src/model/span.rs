//! Lengths of time.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use nonmax::NonMaxI64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A length of time in milliseconds, never negative. In JSON it is seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "f64", description = "Seconds.")]
pub struct Span(NonMaxI64);

impl Span {
    pub const ZERO: Self = Self::millis(0);
    const LONGEST: Self = Self::hours(24 * 365 * 100);

    pub const fn millis(count: i64) -> Self {
        match NonMaxI64::new(if count < 0 { 0 } else { count }) {
            Some(count) => Self(count),
            None => Self(NonMaxI64::MAX),
        }
    }

    pub const fn seconds(count: i64) -> Self {
        Self::millis(count.saturating_mul(1000))
    }

    pub const fn minutes(count: i64) -> Self {
        Self::seconds(count * 60)
    }

    pub const fn hours(count: i64) -> Self {
        Self::minutes(count * 60)
    }

    pub fn from_seconds(count: f64) -> Self {
        Self::millis((count * 1000.0).round() as i64)
    }

    pub const fn as_millis(self) -> i64 {
        self.0.get()
    }

    pub fn as_seconds(self) -> f64 {
        self.as_millis() as f64 / 1000.0
    }

    pub const fn as_duration(self) -> Duration {
        Duration::from_millis(self.as_millis().unsigned_abs())
    }

    /// Ages are reported in whole seconds, which every shell can compare.
    pub const fn whole_seconds(self) -> Self {
        Self::millis(self.as_millis() - self.as_millis() % 1000)
    }

    pub fn times(self, factor: u32) -> Self {
        Self::millis(self.as_millis().saturating_mul(factor.into()))
    }

    /// One of `parts` equal parts, rounded down. `parts` must be above zero.
    pub fn divided_by(self, parts: i64) -> Self {
        Self::millis(self.as_millis() / parts)
    }

    /// How many whole `interval`s fit into this span.
    pub fn count_of(self, interval: Self) -> i64 {
        self.as_millis() / interval.as_millis().max(1)
    }

    /// The span with no rounding, such as `1h2m3s`. The text parses back to the same span.
    pub fn exact(self) -> String {
        if self == Self::ZERO {
            return "0s".to_owned();
        }
        let mut rest = self.as_millis();
        let mut text = String::new();
        for (size, unit) in UNITS {
            if rest >= size {
                text.extend([&(rest / size).to_string(), unit]);
                rest %= size;
            }
        }
        text
    }

    /// Parses a threshold or an interval. Zero is refused, since it would mean "always" or "without pause".
    pub fn parse_positive(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Self::ZERO => Err("the duration must be above zero, such as 90s".to_owned()),
            span => Ok(span),
        }
    }
}

/// The largest count of any unit that is parsed. Even as years, it fits in 64 bits of seconds.
const LARGEST_COUNT: f64 = 5e11;

const UNITS: [(i64, &str); 5] =
    [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self::millis(duration.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

/// Rounded down to what a person compares at a glance: `4s`, `1m20s`, `47m`, `3h12m`, `2d4h`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grain = match self.as_millis() {
            ..600_000 => 1000,
            600_000..86_400_000 => 60_000,
            _ => 3_600_000,
        };
        f.write_str(&Self::millis(self.as_millis() - self.as_millis() % grain).exact())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXAMPLES: &str = "such as 90s, 10m, 1h30m or 1.5h";
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(format!("a duration needs a unit, {EXAMPLES}"));
        }
        // The parser would read `1 30m` as 130 minutes, and panics at the very end of its range.
        let numbers = text.split(char::is_alphabetic).map(str::trim).filter(|it| !it.is_empty());
        let total: Result<f64, _> = numbers.map(str::parse::<f64>).sum();
        if !total.is_ok_and(|total| total < LARGEST_COUNT) {
            return Err(format!("expected a duration, {EXAMPLES}"));
        }
        // Lower case first: to the parser `10M` is ten months, which no one on call means.
        let span: Self = humantime::parse_duration(&text.to_lowercase())
            .map_err(|_| format!("expected a duration, {EXAMPLES}"))?
            .into();
        if span > Self::LONGEST {
            return Err("a duration can be 100 years at most".to_owned());
        }
        Ok(span)
    }
}

impl Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.as_millis() % 1000 == 0 {
            serializer.serialize_i64(self.as_millis() / 1000)
        } else {
            serializer.serialize_f64(self.as_seconds())
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(Self::from_seconds)
    }
}

#[cfg(test)]
mod tests;
