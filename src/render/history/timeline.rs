//! Prints a timeline in columns: time, sequence number, event and details.

use unicode_width::UnicodeWidthStr;

use super::words;
use crate::model::*;
use crate::render::screen::{Cell, NONE, Screen, Tone};

const TIME_WIDTH: usize = "03:12:00".len();
/// A longer id is shown whole, and pushes the rest of its own line along.
const WIDEST_ID: usize = 24;
const KIND_CHARACTERS: usize = 100;

/// Prints a timeline's lines one by one. It keeps the column widths, and the day of the last date heading.
pub struct Printer {
    day: Option<String>,
    seq_width: usize,
    /// The width of the run id column. `None` in the history of one run, which has no such column.
    id_width: Option<usize>,
    names_sources: bool,
}

impl Printer {
    pub fn new(answer: &HistoryAnswer) -> Self {
        let names_sources = answer.summary.read_status.sources.len() > 1;
        let mut printer = Self { day: None, seq_width: 0, id_width: None, names_sources };
        let widest = |text: &dyn Fn(&TimelineEntry) -> String| {
            answer.events.iter().map(|entry| escape(&text(entry)).width()).max().unwrap_or(0)
        };
        printer.seq_width = widest(&seq).max("#1".len());
        if answer.story.is_none() {
            printer.id_width = Some(widest(&|entry| printer.id(entry)).min(WIDEST_ID));
        }
        printer
    }

    fn id(&self, entry: &TimelineEntry) -> String {
        let TimelineEntry { source, run_id, .. } = entry;
        if self.names_sources { format!("{source}:{run_id}") } else { run_id.to_string() }
    }

    pub fn line(&mut self, screen: &mut Screen, line: &TimelineLine, boundary: Option<&Boundary>) {
        let indent =
            TIME_WIDTH + 2 + self.id_width.map_or(0, |width| width + 2) + self.seq_width + 2;
        let mut remark = |tone, text: String| {
            screen.hanging(Cell::plain(""), indent, tone, &format!("... {text}"));
        };
        match *line {
            TimelineLine::Silence(silence) => remark(Tone::Bad, words::silence(silence)),
            TimelineLine::Repeat { lines, times, until } => {
                remark(Tone::Warning, words::repeat(lines, times, until))
            }
            TimelineLine::Entry(entry) => {
                self.entry(screen, entry, indent, entry.is_boundary(boundary));
            }
        }
    }

    fn entry(
        &mut self,
        screen: &mut Screen,
        entry: &TimelineEntry,
        indent: usize,
        is_boundary: bool,
    ) {
        let day = entry.at.map(|at| at.format("%F UTC"));
        if let Some(day) = day.filter(|day| Some(day) != self.day.as_ref()) {
            screen.line(Tone::Strong, &day);
            self.day = Some(day);
        }
        let time = entry.at.map_or_else(|| NONE.to_owned(), |at| at.format("%T"));
        let mut lead = format!("{time:TIME_WIDTH$}  ");
        if let Some(width) = self.id_width {
            let id = escape(&self.id(entry)).into_owned();
            lead += &format!("{id}{}  ", " ".repeat(width.saturating_sub(id.width())));
        }
        lead += &format!("{:>width$}  ", seq(entry), width = self.seq_width);
        let name = excerpt(entry.name(), KIND_CHARACTERS);
        let text = format!("{name} {}", words::details(entry));
        let tone = if is_boundary { Tone::Good } else { tone(entry) };
        screen.hanging(Cell::plain(lead), indent, tone, &text);
        if is_boundary {
            screen.hanging(Cell::plain(""), indent, Tone::Good, "^ last confirmed boundary");
        }
    }
}

/// The sequence number of a progress event. It is empty for any other entry, which has none of its own.
fn seq(entry: &TimelineEntry) -> String {
    prefixed("#", entry.seq.filter(|_| entry.is_progress()))
}

fn tone(entry: &TimelineEntry) -> Tone {
    let act = match &entry.what {
        EntryBody::Progress { .. } => return Tone::Plain,
        EntryBody::Audit(act) => act,
        EntryBody::Transcript(told) => return transcript_tone(told.kind),
        EntryBody::State(change) => {
            let is_notable = matches!(change.kind, ChangeKind::Failed | ChangeKind::NotRecorded);
            return if is_notable { Tone::Warning } else { Tone::Quiet };
        }
    };
    match act.known() {
        Some(Action::Refused | Action::LateResult | Action::MarkStalled) => Tone::Warning,
        _ if act.is_decision() => Tone::Strong,
        _ => Tone::Quiet,
    }
}

fn transcript_tone(kind: TranscriptEntryKind) -> Tone {
    use TranscriptEntryKind::*;
    match kind {
        Prompt => Tone::Strong,
        Call | Began | Answer => Tone::Plain,
        Failed | Retry | Interrupted => Tone::Warning,
        Error => Tone::Bad,
        Continued | Compacted | Wait => Tone::Quiet,
    }
}
