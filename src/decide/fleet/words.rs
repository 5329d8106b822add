//! Wording that the fleet's summary and its findings share.

use crate::model::*;

/// Phrases the counts in the fleet's summary and findings, adding "at least" or "at most" after an incomplete read.
pub struct FleetWording<'a> {
    pub fleet: &'a Fleet,
    pub at_least: &'static str,
    at_most: &'static str,
    /// What could not be read. It is appended to every message.
    pub gaps: Option<String>,
}

impl<'a> FleetWording<'a> {
    pub fn new(fleet: &'a Fleet, read_status: &ReadStatus) -> Self {
        let gaps = (!read_status.is_complete()).then(|| read_status.gaps());
        let (at_least, at_most) = if gaps.is_some() { ("at least ", "at most ") } else { ("", "") };
        Self { fleet, at_least, at_most, gaps }
    }

    pub fn slots(&self) -> Option<String> {
        let (idle, slots) = (self.fleet.idle_slots?, self.fleet.slots?);
        Some(format!("{}{idle} of {slots} slots idle", self.at_most))
    }

    pub fn movement(&self, age: Option<Span>) -> String {
        let Some(age) = age else { return "no movement seen".to_owned() };
        format!("last movement {}{age} ago", self.at_most)
    }
}

/// A finding about one queue, which suggests that queue's `status`.
pub fn queue_finding(
    code: FindingCode,
    source: &Source,
    queue: Option<&Queue>,
    what: &str,
    numbers: FindingNumbers,
) -> Finding {
    let (title, next) = (code.title(), vec![status_of(source, queue)]);
    let queue = queue.map(|name| format!("{name} in ")).unwrap_or_default();
    let message = format!("{title}: {queue}{}: {what}", source.name);
    Finding::new(code, message, numbers).in_source(&source.name, next)
}

pub fn status_of(source: &Source, queue: Option<&Queue>) -> CommandLine {
    let status = source.aim(CommandLine::new("status"));
    status.option_if("--queue", queue.map(|name| Patterns::escape(name.as_str())))
}
