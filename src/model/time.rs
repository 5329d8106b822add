//! Instants, and how people type them. The only module that knows chrono.

mod cron;
mod stored;
mod zone;

use std::fmt;
use std::ops::{Add, Sub};
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Local, SecondsFormat, TimeZone, Utc};
use nonmax::NonMaxI64;
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::stored::NumberForm;
pub use self::zone::{ServerZone, ZoneChoice, ZoneReading, ZoneSample};
use super::{Span, Stored};

/// An instant, as milliseconds since the epoch, within the years 1 to 9999.
// `NonMaxI64` keeps an `Option<Time>` at eight bytes. Each live run holds many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String", description = "RFC 3339, UTC.")]
pub struct Time(NonMaxI64);

/// A timestamp read from a column, which may be missing or invalid.
pub type StoredTime = Stored<Time>;

/// A source of the current time. SQLite sources use one, whereas PostgreSQL sources ask the server.
pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

const DAY_MS: i64 = 86_400_000;
const FIRST_MS: i64 = -62_135_596_800_000;
const LAST_MS: i64 = 253_402_300_799_999;

impl Time {
    pub const MIN: Self = Self::from_millis(i64::MIN);
    pub const MAX: Self = Self::from_millis(i64::MAX);
    /// How far in the future a stored time may be and still be put down to clock skew.
    pub const SKEW: Span = Span::seconds(60);

    pub const fn from_millis(millis: i64) -> Self {
        let within = match millis {
            ..FIRST_MS => FIRST_MS,
            LAST_MS.. => LAST_MS,
            _ => millis,
        };
        Self(NonMaxI64::new(within).expect("it is within the years 1 to 9999"))
    }

    pub const fn from_seconds(seconds: i64) -> Self {
        Self::from_millis(seconds.saturating_mul(1000))
    }

    pub const fn as_millis(self) -> i64 {
        self.0.get()
    }

    /// Parses a time that a person typed. `bare` says whether `45m` or `03:12` means the past or the future.
    pub(super) fn parse_typed(text: &str, now: Self, bare: Direction) -> Result<Self, String> {
        let typed = text.trim();
        let lower = typed.to_lowercase();
        let examples = r#"2026-08-18T03:12:00Z, "2026-08-18 03:12", 03:12 or "45m ago""#;
        let refuse = |why: &str| format!("{why}; write it like {examples}");
        if let Ok(number) = typed.parse::<f64>() {
            let why = "a duration needs a unit, and this number is not an epoch time or date from 2000 to 2199";
            return Self::from_number(number).map(|(time, _)| time).ok_or_else(|| refuse(why));
        }
        let midnight = Self::from_millis(now.as_millis() - now.as_millis().rem_euclid(DAY_MS));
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
        let is_ambiguous = typed.contains('/') || typed.matches('.').count() == 2;
        let why = if is_ambiguous {
            "day and month could be either way round"
        } else {
            "this is not a time"
        };
        let time = named.or_else(|| Self::parse_stored(typed)).or_else(ago);
        time.or_else(on_the_clock).or_else(away).ok_or_else(|| refuse(why))
    }

    /// The time elapsed since `earlier`. Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Span {
        Span::millis(self.as_millis() - earlier.as_millis())
    }

    /// Whether this time is further ahead of `now` than clock skew explains.
    pub fn is_future(self, now: Self) -> bool {
        self.since(now) > Self::SKEW
    }

    /// Formats the time for people: `2026-08-18 03:12:00Z`.
    pub fn to_second(self) -> String {
        self.format("%F %TZ")
    }

    /// Formats the time in UTC, with a `strftime` pattern.
    pub fn format(self, pattern: &'static str) -> String {
        self.utc().format(pattern).to_string()
    }

    /// Whether this machine's time zone shows UTC at this instant.
    pub fn is_local_time_utc(self) -> bool {
        Local.offset_from_utc_datetime(&self.utc().naive_utc()).local_minus_utc() == 0
    }

    /// The same instant for `jiff`, whose range ends a day before the year 9999 does.
    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.as_millis()).unwrap_or(jiff::Timestamp::MAX)
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.as_millis()).unwrap_or_default()
    }
}

fn time_of_day(text: &str) -> Option<Span> {
    let text = text.trim_end_matches("utc").trim_end_matches('z').trim();
    let clock = text.parse::<chrono::NaiveTime>().ok()?;
    Some(Span::millis((clock - chrono::NaiveTime::MIN).num_milliseconds()))
}

/// Whether a time that a user typed, such as `45m`, lies in the past (as for `--since`) or in the future (a delay).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Past,
    Future,
}

/// A time as a person typed it, such as `45m ago`. It is validated at once, and resolved by the database's clock.
#[derive(Clone, Debug)]
pub struct TypedTime(String);

impl TypedTime {
    pub fn resolve(&self, now: Time, bare: Direction) -> Time {
        Time::parse_typed(&self.0, now, bare).unwrap_or(now)
    }

    /// Whether it is a date or a time of day with no zone, which the person may have meant as local time.
    pub fn lacks_zone(&self) -> bool {
        static ZONE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?-u)utc|gmt|\d *z\b|(:\d\d|[t ]\d{6})([.,]\d+)? *[+-]\d";
            Regex::new(pattern).expect("a valid pattern")
        });
        let text = self.0.trim().to_lowercase();
        if let Ok(number) = text.parse() {
            return Time::from_number(number).is_some_and(|(_, form)| form.is_compact());
        }
        let duration = text.trim_start_matches("in ").trim_end_matches("ago");
        let is_relative = text == "now" || duration.parse::<Span>().is_ok();
        !is_relative && !ZONE.is_match(text.as_bytes())
    }
}

impl From<Time> for TypedTime {
    fn from(time: Time) -> Self {
        Self(time.to_string())
    }
}

impl std::str::FromStr for TypedTime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Time::parse_typed(text, Time::from_millis(0), Direction::Past)
            .map(|_| Self(text.to_owned()))
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self::from_millis(self.as_millis().saturating_add(span.as_millis()))
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self::from_millis(self.as_millis().saturating_sub(span.as_millis()))
    }
}

/// RFC 3339, UTC, with milliseconds.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

impl Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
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
