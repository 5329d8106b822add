//! Instants, and the forms in which databases hold them. The only file that knows chrono.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Span, Stored};

/// Milliseconds since the epoch, within the years 1 to 9999.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String", description = "RFC 3339, UTC.")]
pub struct Time(i64);

/// A time as read from a column.
pub type Stamp = Stored<Time>;

/// Tells the time. SQLite sources use one; a PostgreSQL server is its own.
pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

/// As seconds this is the year 5138, as milliseconds 1973: no real time is near it.
const FIRST_MILLIS: f64 = 1e11;
const DAY_MS: i64 = 86_400_000;

impl Time {
    pub const MIN: Self = Self(-62_135_596_800_000);
    pub const MAX: Self = Self(253_402_300_799_999);
    /// How far ahead a stored time may lie and still be believed.
    pub const SKEW: Span = Span::seconds(60);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis).clamp(Self::MIN, Self::MAX)
    }

    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// Epoch seconds or milliseconds, told apart by size.
    pub fn from_epoch(number: f64) -> Option<Self> {
        let millis = if number < FIRST_MILLIS { number * 1000.0 } else { number };
        (0.0..=Self::MAX.0 as f64).contains(&millis).then(|| Self(millis.round() as i64))
    }

    /// RFC 3339 with any offset or none (UTC), `T` or a space; an epoch number; or a UUID with a time in it.
    pub fn parse_stored(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.as_bytes().get(4) != Some(&b'-') {
            return text.parse().map_or_else(|_| Self::in_uuid(text), Self::from_epoch);
        }
        let has_zone = text.get(19..).is_some_and(|rest| rest.contains(['Z', 'z', '+', '-']));
        let zoned = if has_zone { Cow::Borrowed(text) } else { Cow::Owned([text, "Z"].concat()) };
        let instant = DateTime::parse_from_rfc3339(&zoned)
            // `+00`, `+0000`, ` UTC`: how PostgreSQL, `date` and Go print a zone.
            .or_else(|_| text.parse())
            .or_else(|_| DateTime::parse_from_str(&text.replacen('T', " ", 1), "%F %T%.f %#z"))
            .ok()?;
        Some(Self::from_millis(instant.timestamp_millis()))
    }

    /// Versions 1, 6 and 7 hold one.
    fn in_uuid(text: &str) -> Option<Self> {
        let (seconds, nanos) = uuid::Uuid::try_parse(text).ok()?.get_timestamp()?.to_unix();
        Some(Self::from_millis(
            i64::try_from(seconds).ok()?.checked_mul(1000)? + i64::from(nanos / 1_000_000),
        ))
    }

    /// As in a `Date` header.
    pub fn parse_http(text: &str) -> Option<Self> {
        Some(Self::from_millis(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp_millis()))
    }

    /// A time as a person types it. A bare duration lies in the direction `bare`.
    pub fn parse_typed(text: &str, now: Self, bare: Direction) -> Result<Self, String> {
        let typed = text.trim();
        let lower = typed.to_lowercase();
        let refuse = |why: &str| {
            format!(
                "{why}; write it like 2026-08-18T03:12:00Z, \"2026-08-18 03:12\", 03:12 or \"45m ago\""
            )
        };
        if let Ok(number) = typed.parse::<f64>() {
            // Below nine digits it is a count with its unit left off, or a date run together.
            let epoch = Self::from_epoch(number).filter(|_| number >= 1e8);
            return epoch.ok_or_else(|| refuse("a bare number is not a time"));
        }
        let midnight = Self(now.0 - now.0.rem_euclid(DAY_MS));
        let day = Span::millis(DAY_MS);
        let (word, rest) = lower.split_once(' ').unwrap_or((&lower, "00:00"));
        let named = match word {
            "now" if lower == "now" => Some(now),
            "today" => time_of_day(rest).map(|offset| midnight + offset),
            "yesterday" => time_of_day(rest).map(|offset| midnight - day + offset),
            "tomorrow" => time_of_day(rest).map(|offset| midnight + day + offset),
            "in" => rest.parse::<Span>().ok().map(|span| now + span),
            _ => None,
        };
        let ago = || Some(now - lower.strip_suffix("ago")?.parse::<Span>().ok()?);
        let on_the_clock = || {
            let today = midnight + time_of_day(&lower)?;
            Some(match bare {
                Direction::Past if today > now => today - day,
                Direction::Future if today < now => today + day,
                Direction::Past | Direction::Future => today,
            })
        };
        let away = || {
            let span: Span = lower.parse().ok()?;
            Some(if bare == Direction::Past { now - span } else { now + span })
        };
        named
            .or_else(|| Self::parse_stored(typed))
            .or_else(|| Self::parse_without_seconds(typed))
            .or_else(ago)
            .or_else(on_the_clock)
            .or_else(away)
            .ok_or_else(|| match typed.contains('/') || typed.matches('.').count() == 2 {
                true => refuse("day and month could be either way round"),
                false => refuse("this is not a time"),
            })
    }

    fn parse_without_seconds(text: &str) -> Option<Self> {
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        let text = text.to_uppercase();
        let text = text.trim_end_matches("UTC").trim_end().replacen('T', " ", 1);
        let instant = DateTime::parse_from_str(&text, "%F %R %#z")
            .map(|zoned| zoned.naive_utc())
            .or_else(|_| NaiveDateTime::parse_from_str(&text, "%F %R"))
            .or_else(|_| NaiveDate::parse_from_str(&text, "%F").map(NaiveDateTime::from))
            .ok()?;
        Some(Self::from_millis(instant.and_utc().timestamp_millis()))
    }

    /// Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Span {
        Span::millis(self.0 - earlier.0)
    }

    /// Further ahead of `now` than clocks differ.
    pub fn is_future(self, now: Self) -> bool {
        self.since(now) > Self::SKEW
    }

    /// `2026-08-18 03:12:00Z`, for people.
    pub fn to_second(self) -> String {
        self.format("%F %TZ")
    }

    /// With a `strftime` pattern, in UTC.
    pub fn format(self, pattern: &'static str) -> String {
        self.utc().format(pattern).to_string()
    }

    fn rfc3339(self) -> String {
        self.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

fn time_of_day(text: &str) -> Option<Span> {
    let text = text.trim_end_matches("utc").trim_end_matches('z').trim();
    let clock = text.parse::<chrono::NaiveTime>().ok()?;
    Some(Span::millis((clock - chrono::NaiveTime::MIN).num_milliseconds()))
}

/// Which way `45m` or `03:12` points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Past,
    Future,
}

/// A typed time, checked at once and resolved later against the database's clock.
#[derive(Clone, Debug)]
pub struct When(String);

impl When {
    pub fn resolve(&self, now: Time, bare: Direction) -> Time {
        Time::parse_typed(&self.0, now, bare).unwrap_or(now)
    }
}

impl std::str::FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Time::parse_typed(text, Time(0), Direction::Past).map(|_| Self(text.to_owned()))
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self::from_millis(self.0.saturating_add(span.as_millis()))
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self::from_millis(self.0.saturating_sub(span.as_millis()))
    }
}

/// RFC 3339, UTC, with milliseconds.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rfc3339())
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.rfc3339())
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse_stored(&text).ok_or_else(|| serde::de::Error::custom("not a time"))
    }
}

#[cfg(test)]
mod tests;
