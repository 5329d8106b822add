//! Reads the time at which a usage limit resets from Claude Code's message. Its hook event has the time nowhere else.

use jiff::Timestamp;
use jiff::civil::{Date, Time as TimeOfDay};
use jiff::tz::TimeZone;
use regex::Regex;

use crate::model::*;

/// The message leaves out the seconds, so a time that has only just passed is not tomorrow's.
const JUST_PASSED: Span = Span::minutes(5);

/// The time in a message such as `resets 4pm (UTC)` or `resets Jan 3, 10:48am (Europe/Berlin)`, sent at `now`.
pub fn find(message: &str, now: Time) -> Option<Time> {
    let pattern = concat!(
        r"resets? (?:at )?(?:(?<day>[A-Z][a-z]{2} [0-9]{1,2})(?:, [0-9]{4})?(?:,| at) )?",
        r"(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2}))? ?(?<half>am|pm|AM|PM) \((?<zone>[^)]+)\)"
    );
    let found = Regex::new(pattern).ok()?.captures(message)?;
    let minute = found.name("minute").map_or("00", |minute| minute.as_str());
    let clock = format!("{}:{minute}{}", &found["hour"], &found["half"]);
    let clock = TimeOfDay::strptime("%I:%M%p", clock).ok()?;
    let (zone, earliest) = (TimeZone::get(&found["zone"]).ok()?, now - JUST_PASSED);
    let today = zone.to_datetime(Timestamp::from_millisecond(earliest.as_millis()).ok()?).date();
    let days = match found.name("day") {
        Some(day) => [0, 1].map(|years| in_year(day.as_str(), today.year() + years)),
        None => [Some(today), today.tomorrow().ok()],
    };
    let times = days.into_iter().filter_map(|day| zone.to_timestamp(day?.to_datetime(clock)).ok());
    times.map(|at| Time::from_millis(at.as_millisecond())).find(|at| *at >= earliest)
}

fn in_year(day: &str, year: i16) -> Option<Date> {
    Date::strptime("%b %d %Y", format!("{day} {year}")).ok()
}
