//! The clock by which SQLite sources are judged.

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

fn system() -> Time {
    Time::from_millis(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| Span::from(age).as_millis()))
}

/// For the reader of an answer that was not judged by the real time.
pub fn note() -> Option<String> {
    std::env::var_os(VARIABLE)
        .map(|_| format!("the time comes from {VARIABLE}, not from the clock"))
}
