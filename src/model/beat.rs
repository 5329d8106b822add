//! Heartbeats.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Incarnation, Span, Time, WorkerId};

#[derive(Clone, Debug, PartialEq)]
pub struct Beat {
    pub worker: WorkerId,
    pub at: Time,
    pub seq: Option<i64>,
    /// The unit of work in hand.
    pub state: Option<String>,
    pub incarnation: Option<Incarnation>,
    pub interval: Option<Span>,
}

/// A stored beat, or the text of its time where that cannot be understood.
pub type BeatRow = Result<Beat, String>;

/// What the beats of one worker come to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pulse {
    pub newest: Option<Beat>,
    /// The time of a beat that was set aside as from the future.
    pub future: Option<Time>,
    /// The text of a time that could not be understood, on a beat stored after every good one.
    pub invalid: Option<String>,
}

impl Pulse {
    /// Sums up a worker's rows, given newest first, for a lease held by `incarnation`.
    pub fn of(rows: &[BeatRow], incarnation: Option<&Incarnation>, now: Time) -> Self {
        let mut pulse = Self::default();
        let mut highest: Vec<(&Incarnation, i64)> = Vec::new();
        for row in rows.iter().rev() {
            let beat = match row {
                Ok(beat) => beat,
                Err(text) => {
                    pulse.invalid = Some(text.clone());
                    continue;
                }
            };
            let theirs = beat.incarnation.as_ref();
            if incarnation.is_some() && theirs.is_some() && incarnation != theirs {
                continue;
            }
            if beat.at.is_future(now) {
                pulse.future = Some(beat.at);
                continue;
            }
            if let (Some(life), Some(seq)) = (theirs, beat.seq) {
                match highest.iter_mut().find(|(known, _)| *known == life) {
                    Some((_, last)) if seq <= *last => continue,
                    Some((_, last)) => *last = seq,
                    None => highest.push((life, seq)),
                }
            }
            pulse.invalid = None;
            if pulse.newest.as_ref().is_none_or(|newest| beat.at >= newest.at) {
                let declared =
                    pulse.newest.as_ref().filter(|old| old.incarnation == beat.incarnation);
                let interval = beat.interval.or(declared.and_then(|old| old.interval));
                pulse.newest = Some(Beat { interval, ..beat.clone() });
            }
        }
        pulse
    }
}

/// How often a worker said that it would beat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    Every(Span),
    Never,
}

impl Promise {
    pub fn interval(self) -> Option<Span> {
        match self {
            Self::Every(interval) => Some(interval),
            Self::Never => None,
        }
    }
}

impl FromStr for Promise {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self::Never);
        }
        Span::parse_positive(text).map(Self::Every).map_err(|why| format!("{why}, or `never`"))
    }
}
