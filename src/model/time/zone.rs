//! Works out whether a server's `timestamp` columns, which store no zone, hold UTC or the server's local time.
//!
//! Both are common: `now()` stores local time, and most frameworks store UTC. The rows prove which it is when one
//! reading would put a row in the future, or before an earlier read that did not see it. Otherwise the schema decides.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Time;
use crate::model::{Code, Error, Span};

/// A row that may be this recent suggests that its writer is still at work.
const RECENT: Span = Span::minutes(10);
/// For this long after the clocks go back, rows that were written before seem to lie in the future.
const CLOCK_CHANGE: Span = Span::hours(3);

/// The time zone that a PostgreSQL server gives its sessions.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerZone {
    pub name: String,
    /// How far it is ahead of UTC at present. It stands in for the rules of a zone whose name is not known here.
    pub offset_ms: i64,
}

impl ServerZone {
    fn offset_ms_at(&self, at: Time) -> i64 {
        let Ok(zone) = TimeZone::get(&self.name) else { return self.offset_ms };
        i64::from(zone.to_offset(at.timestamp()).seconds()) * 1000
    }

    /// What a clock in this zone shows at the instant `at`, as a time in UTC with the same digits.
    pub fn wall_clock(&self, at: Time) -> Time {
        Time::from_millis(at.as_millis() + self.offset_ms_at(at))
    }

    /// The latest time that the zone's clocks have shown by `now`.
    fn latest_shown(&self, now: Time) -> Time {
        let offset_ms = self.offset_ms_at(now).max(self.offset_ms_at(now - CLOCK_CHANGE));
        Time::from_millis(now.as_millis() + offset_ms)
    }

    /// A stored time past this one is in the future under both readings, so it is evidence for neither.
    pub fn latest_possible(&self, now: Time) -> Time {
        self.latest_shown(now).max(now) + Time::SKEW
    }
}

/// How times with no zone are read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ZoneReading {
    Utc,
    Local,
}

/// What one read saw of a source's times with no zone. It is kept for the next read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZoneSample {
    pub read_at: Time,
    /// The newest stored time of something that has happened, read as UTC.
    pub newest: Option<Time>,
    /// The reading that the rows have proved, in this read or an earlier one.
    pub proved: Option<ZoneReading>,
}

/// How one source's times with no zone are read, on a server that is not on UTC.
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneChoice {
    pub server: ServerZone,
    pub reading: ZoneReading,
    /// How much more recent every time may be than it is read, if nothing rules out the other reading.
    pub doubt: Option<Span>,
    pub sample: ZoneSample,
}

impl ZoneChoice {
    /// `declared` is what the schema suggests, `newest` is as in [`ZoneSample`], and `before` is the last read's sample.
    pub fn new(
        server: ServerZone,
        declared: Option<ZoneReading>,
        newest: Option<Time>,
        before: Option<ZoneSample>,
        now: Time,
    ) -> Self {
        use ZoneReading::{Local, Utc};
        let (older, newer) = if server.offset_ms > 0 { (Local, Utc) } else { (Utc, Local) };
        let gap = Span::millis(server.offset_ms.abs());
        let proof = |newest: Time| {
            if newest.is_future(server.latest_shown(now).min(now)) {
                // One writer with a fast clock must not overrule a schema that says UTC.
                return Some(declared.filter(|it| *it == Utc).unwrap_or(older));
            }
            let before = before.filter(|before| before.newest < Some(newest))?;
            let at = Time::from_millis(newest.as_millis() - server.offset_ms.min(0));
            let would_have_been_seen = before.read_at.since(at - gap).times(2) > gap;
            (would_have_been_seen && !before.read_at.is_future(at)).then_some(newer)
        };
        let proved = newest.and_then(proof).or(before.and_then(|before| before.proved));
        let reading = proved.or(declared).unwrap_or(Utc);
        // A default of `now()` is a weak sign, since a writer may set its session's zone.
        let is_sure = proved.is_some() || declared == Some(Utc) || newest.is_none();
        let doubt = (!is_sure && reading == older).then_some(gap);
        Self { server, reading, doubt, sample: ZoneSample { read_at: now, newest, proved } }
    }

    /// The zone in which times must be written, unless that is UTC.
    pub fn local_zone(&self) -> Option<&ServerZone> {
        (self.reading == ZoneReading::Local).then_some(&self.server)
    }

    /// The error to report if a writer seems to be at work under the other reading. A read would then take its newest
    /// rows for old ones, and a write would mix the two zones.
    pub fn ambiguity_error(&self) -> Option<Error> {
        let ZoneSample { read_at, newest, .. } = self.sample;
        let shown = self.server.latest_shown(read_at).min(read_at);
        let hint = "the next row that a worker writes will tell; to settle it for good, make the columns timestamptz, \
                    or if they hold UTC add options=-cTimeZone%3DUTC to the URL's query";
        (self.doubt.is_some() && shown.since(newest?) < RECENT)
            .then(|| Error::new(Code::Unreadable, self.question()).hint(hint))
    }

    pub fn question(&self) -> String {
        format!("times with no zone may be in UTC or in {} time", self.server.name)
    }
}

#[cfg(test)]
mod tests;
