//! Parses the many forms in which databases and languages store a time.

use std::borrow::Cow;
use std::ops::Range;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use super::{DAY_MS, Time};

/// The years 2000 to 2199. Within them, no two forms of a number overlap.
const PLAUSIBLE_MS: Range<f64> = 946_684_800_000.0..7_258_118_400_000.0;
const JULIAN_EPOCH: f64 = 2_440_587.5;
/// Formats with a time zone. A `T` between date and time is replaced by a space before they are tried.
const ZONED: [&str; 6] = [
    "%F %T%.f %#z",
    "%F %R %#z",
    "%Y%m%d %H%M%S%.f%#z",
    "%a %b %e %Y %T GMT%z",
    "%a %b %e %T %z %Y",
    "%a, %e %b %Y %T %z",
];
const UNZONED: [&str; 6] = [
    "%F %T%.f",
    "%F %R",
    "%Y%m%d %H%M%S%.f",
    "%a %b %e %T UTC %Y",
    "%a %b %e %T GMT %Y",
    "%a %b %e %T %Y",
];

/// How a database's numeric column encodes times, such as epoch seconds, so that runwatch reads and writes them alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberForm {
    /// Time since the Unix epoch. The value is the number of units per second.
    Epoch(i64),
    JulianDays,
    /// The digits of a date and time, such as 202608180312, in this `strftime` pattern.
    Compact(&'static str),
}

impl NumberForm {
    pub(super) fn is_compact(self) -> bool {
        matches!(self, Self::Compact(_))
    }
}

impl Time {
    /// Reads a number as a time, guessing its form from its size. `None` unless the year is from 2000 to 2199.
    pub fn from_number(number: f64) -> Option<(Self, NumberForm)> {
        let plausible = |millis: f64, form| {
            PLAUSIBLE_MS.contains(&millis).then(|| (Self::from_millis(millis.round() as i64), form))
        };
        let epoch = |per_second: i64| {
            plausible(number * 1000.0 / per_second as f64, NumberForm::Epoch(per_second))
        };
        let compact = || {
            let digits = number.to_string();
            let patterns = [(8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")];
            let (_, pattern) = patterns.into_iter().find(|(length, _)| *length == digits.len())?;
            let instant =
                NaiveDateTime::parse_from_str(&format!("{digits:0<14}"), "%Y%m%d%H%M%S").ok()?;
            plausible(instant.and_utc().timestamp_millis() as f64, NumberForm::Compact(pattern))
        };
        let julian = || plausible((number - JULIAN_EPOCH) * DAY_MS as f64, NumberForm::JulianDays);
        let units_per_second = [1, 1000, 1_000_000, 1_000_000_000];
        units_per_second.into_iter().find_map(epoch).or_else(julian).or_else(compact)
    }

    pub fn julian_days(self) -> f64 {
        self.as_millis() as f64 / DAY_MS as f64 + JULIAN_EPOCH
    }

    /// Whether this is a zero value, which some languages write for a time that was never set.
    pub fn is_zero(self) -> bool {
        self.as_millis() == 0 || self == Self::MIN
    }

    /// Parses a stored time. No zone means UTC. A zone given only as an abbreviation, such as CST, is refused.
    pub fn parse_stored(text: &str) -> Option<Self> {
        let text = text.trim().trim_matches('"');
        if text.as_bytes().get(4) == Some(&b'-') {
            let has_zone = text.get(19..).is_some_and(|rest| rest.contains(['Z', 'z', '+', '-']));
            let zoned =
                if has_zone { Cow::Borrowed(text) } else { Cow::Owned([text, "Z"].concat()) };
            if let Ok(instant) = DateTime::parse_from_rfc3339(&zoned) {
                return Some(Self::from_millis(instant.timestamp_millis()));
            }
        }
        match (text, text.parse::<f64>()) {
            ("infinity", _) => Some(Self::MAX),
            ("-infinity", _) => Some(Self::MIN),
            (_, Ok(0.0)) => Some(Self::from_millis(0)),
            (_, Ok(number)) => Self::from_number(number).map(|(time, _)| time),
            (_, Err(_)) => Self::in_uuid(text).or_else(|| Self::in_words(text)),
        }
    }

    /// The timestamp inside a UUID of version 1, 6 or 7.
    fn in_uuid(text: &str) -> Option<Self> {
        let (seconds, nanos) = uuid::Uuid::try_parse(text).ok()?.get_timestamp()?.to_unix();
        let millis = i64::try_from(seconds).ok()?.checked_mul(1000)? + i64::from(nanos / 1_000_000);
        Some(Self::from_millis(millis))
    }

    /// Parses the time in an HTTP `Date` header.
    pub fn parse_http(text: &str) -> Option<Self> {
        Some(Self::from_millis(chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp_millis()))
    }

    fn in_words(text: &str) -> Option<Self> {
        // After the offset Go adds a zone and a monotonic reading, Java a region, and JavaScript a zone's name.
        let marks = [" m=", "[", " ("];
        let text = marks.iter().fold(text, |text, mark| text.split(mark).next().unwrap_or(text));
        let is_offset = |word: &str| word.len() == 5 && word.starts_with(['+', '-']);
        let is_year = |word: &str| word.parse::<u16>().is_ok() && !word.starts_with('+');
        let text = match text.rsplitn(3, ' ').collect::<Vec<_>>()[..] {
            [zone, offset, _] if is_offset(offset) && !is_year(zone) => {
                &text[..text.len() - zone.len() - 1]
            }
            _ => text,
        };
        let text = if text.get(..4)?.bytes().all(|byte| byte.is_ascii_digit()) {
            let upper = text.to_uppercase();
            let bare = upper.trim_end_matches("UTC").trim_end_matches("GMT").trim_end();
            bare.replacen('T', " ", 1).replace(',', ".")
        } else if text.starts_with(char::is_alphabetic) {
            text.to_owned()
        } else {
            return None;
        };
        let zoned = |form| Some(DateTime::parse_from_str(&text, form).ok()?.naive_utc());
        let unzoned = |form| NaiveDateTime::parse_from_str(&text, form).ok();
        let date = || NaiveDate::parse_from_str(&text, "%F").ok().map(NaiveDateTime::from);
        let instant = ZONED.into_iter().find_map(zoned);
        match instant.or_else(|| UNZONED.into_iter().find_map(unzoned)).or_else(date) {
            Some(instant) => Some(Self::from_millis(instant.and_utc().timestamp_millis())),
            // The HTTP format also takes the abbreviations of US zones, so only GMT is let through.
            None => Self::parse_http(&text).filter(|_| text.ends_with("GMT")),
        }
    }
}
