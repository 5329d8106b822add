//! Timelines for people and for scripts.

mod lanes;
pub mod markdown;
pub mod timeline;
mod words;

use serde::Serialize;

use self::timeline::Printer;
use super::json::{self, SCHEMA};
use super::run;
use super::screen::{Screen, Tone};
use crate::model::{Entry, HistoryAnswer, HistorySummary, TimelineLine, counted};

/// `lines` are those to show, after `hidden` older ones. The printer can go on with more.
pub fn history(
    screen: &mut Screen,
    answer: &HistoryAnswer,
    lines: &[TimelineLine],
    hidden: usize,
) -> Printer {
    let summary = &answer.summary;
    heading(screen, summary);
    if let Some(story) = &answer.story {
        lanes::draw(screen, story, summary);
    }
    screen.gap();
    if hidden > 0 {
        let earlier = counted(hidden, "earlier event");
        screen.line(Tone::Quiet, &format!("... {earlier} not shown; --all shows every one"));
    }
    if answer.events.is_empty() && summary.reading.is_complete() {
        screen.line(Tone::Plain, "no events");
    }
    let mut printer = Printer::new(answer);
    lines.iter().for_each(|line| printer.line(screen, line, summary.boundary.as_ref()));
    if !summary.reading.is_complete() && !answer.events.is_empty() {
        screen.gap();
        screen.line(Tone::Blind, "INCOMPLETE: events may be missing; the reasons are at the top");
    }
    printer
}

fn heading(screen: &mut Screen, summary: &HistorySummary) {
    if let Some(run) = &summary.run {
        screen.line(run.verdict.into(), &run.summary);
    }
    screen.caveats(&summary.reading);
    screen.gap();
    if let Some(run) = &summary.run {
        screen.field("run", Tone::Plain, &words::standing(run));
        let boundary = run::boundary(run.boundary.as_ref(), summary.reading.moment());
        screen.field("boundary", Tone::Plain, &boundary);
        for warning in &run.warnings {
            let text = format!("{}: {}", warning.code, warning.message);
            screen.field("warning", Tone::Warning, &text);
        }
    }
    words::window(summary.window).iter().for_each(|text| screen.field("window", Tone::Plain, text));
}

/// Appends an event as one line of JSON. It runs once for each of millions, so it builds no text
/// of its own unless the line needs escaping.
pub fn json_line(entry: &Entry, out: &mut Vec<u8>) {
    #[derive(Serialize)]
    struct Versioned<'a> {
        schema: u32,
        #[serde(flatten)]
        entry: &'a Entry,
    }
    let start = out.len();
    // Writing to memory cannot fail, and every key is text.
    let _ = serde_json::to_writer(&mut *out, &Versioned { schema: SCHEMA, entry });
    if out[start..].iter().copied().max() >= Some(0x7f) {
        let line = String::from_utf8_lossy(&out[start..]).into_owned();
        out.truncate(start);
        out.extend(json::terminal_safe(line).as_bytes());
    }
    out.push(b'\n');
}
