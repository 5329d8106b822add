//! The output of `history`, for the terminal and as Markdown.

mod chart;
pub mod markdown;
pub mod outage;
mod page;
pub mod timeline;
mod words;

use self::timeline::Printer;
use super::screen::{Screen, Tone};
use super::{run, session};
use crate::model::*;

/// Prints `lines`, after a note that `hidden` older events are left out. The returned printer can print more.
pub fn history(
    screen: &mut Screen,
    answer: &HistoryAnswer,
    lines: &[TimelineLine],
    hidden: usize,
) -> Printer {
    let summary = &answer.summary;
    heading(screen, summary);
    let is_imported = summary.run.as_ref().is_some_and(session::is_imported);
    if let Some(story) = answer.story.as_ref().filter(|_| !is_imported) {
        chart::draw(screen, story, summary);
    }
    screen.gap();
    screen.not_shown(hidden, "earlier event");
    if answer.events.is_empty() && summary.read_status.is_complete() {
        screen.line(Tone::Plain, "no events");
    }
    let mut printer = Printer::new(answer);
    lines.iter().for_each(|line| printer.line(screen, line, summary.boundary.as_ref()));
    if !summary.read_status.is_complete() && !answer.events.is_empty() {
        screen.gap();
        screen.line(
            Tone::Incomplete,
            "INCOMPLETE: events may be missing; the reasons are at the top",
        );
    }
    printer
}

fn heading(screen: &mut Screen, summary: &HistorySummary) {
    if let Some(run) = &summary.run {
        screen.line(run.verdict.into(), &run.summary);
    }
    screen.caveats(&summary.read_status);
    screen.gap();
    if let Some(run) = &summary.run {
        screen.field("run", Tone::Plain, &run::state_line(run, None));
        let folder = session::own(run).and_then(|session| session.folder.as_ref());
        screen.field_if("folder", Tone::Plain, folder);
        if !session::is_imported(run) {
            let boundary = run::boundary(run.boundary.as_ref(), summary.read_status.moment());
            screen.field("boundary", Tone::Plain, &boundary);
        }
        run::warnings(screen, run);
    }
    screen.field_if("window", Tone::Plain, words::window(summary.window));
}
