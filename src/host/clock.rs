//! This machine's clock, by which SQLite sources are judged.

use std::sync::Arc;
use std::time::SystemTime;

use crate::model::*;

const VARIABLE: &str = "RUNWATCH_TEST_CLOCK";

/// The system's clock. For tests, `RUNWATCH_TEST_CLOCK` names a file that holds the time instead;
/// it is read on every call, so a test can move time under a process that is running.
pub fn clock() -> Clock {
    let Some(file) = std::env::var_os(VARIABLE) else { return Arc::new(system) };
    Arc::new(move || {
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        Time::parse_stored(&text).unwrap_or_else(system)
    })
}

pub(super) fn system() -> Time {
    Time::from_millis(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| Span::from(age).as_millis()))
}

/// A note for answers that says so if the test clock is in use.
pub fn note() -> Option<String> {
    std::env::var_os(VARIABLE)
        .map(|_| format!("the time comes from {VARIABLE}, not from the clock"))
}

/// Parses a time at which work is to start. A time with no zone is refused unless this machine is
/// on UTC, because the work could start hours away from the time that was meant.
pub fn parse_schedule(text: &str) -> Result<TypedTime, String> {
    let when: TypedTime = text.parse()?;
    // Check each quarter of the year, since London's clocks show UTC only in winter.
    let is_on_utc = || {
        (0..4).all(|quarter| (system() + Span::hours(24 * 91).times(quarter)).is_local_time_utc())
    };
    if when.lacks_zone() && !is_on_utc() {
        return Err("this time has no zone, and this machine is not on UTC; add the zone, as in \
                    2026-08-18T12:00-04:00 or 16:00Z, or give a duration such as 2h"
            .to_owned());
    }
    Ok(when)
}
