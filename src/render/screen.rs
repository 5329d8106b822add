//! Text for a person. Whatever is handed to a `Screen` is escaped and redacted here, so no caller can forget.

use std::borrow::Cow;

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use owo_colors::Style;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use crate::model::*;

/// Stands for what is not known, or does not apply.
pub const NONE: &str = "-";
pub const LABEL_WIDTH: usize = 11;
const COLUMN_GAP: usize = 2;
/// The header of a table's column of run ids, in which nothing is masked.
pub const RUN_HEADER: &str = "RUN";

/// How to format terminal output: its width, and whether to use colour and Unicode.
#[derive(Clone, Copy, Debug)]
pub struct TerminalStyle {
    /// `None` in a pipe, where nothing is wrapped.
    pub width: Option<usize>,
    pub color: bool,
    pub unicode: bool,
}

/// The meaning of a piece of terminal text, which decides its colour. The words must carry the meaning too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Quiet,
    Good,
    Warning,
    Bad,
    /// Something could not be read.
    Incomplete,
    Command,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Unreadable => Self::Incomplete,
            Verdict::Ok => Self::Good,
            _ if verdict.is_critical() => Self::Bad,
            _ if verdict.needs_attention() => Self::Warning,
            _ => Self::Plain,
        }
    }
}

impl From<Liveness> for Tone {
    fn from(liveness: Liveness) -> Self {
        match liveness {
            // Not green: that a worker is alive says nothing of its work.
            Liveness::Alive | Liveness::Unknown => Self::Plain,
            Liveness::Late | Liveness::Suspect => Self::Warning,
            Liveness::Down => Self::Bad,
        }
    }
}

/// A cell of a terminal table: its tone and its text.
pub struct Cell(pub Tone, pub String);

impl Cell {
    pub fn plain(text: impl ToString) -> Self {
        Self(Tone::Plain, text.to_string())
    }

    pub fn or_none(value: Option<impl ToString>) -> Self {
        value.map_or_else(|| Self(Tone::Quiet, NONE.to_owned()), Self::plain)
    }
}

/// A time with its distance from now: `2026-08-18 03:12:00Z (47m ago)`.
pub fn moment(at: Time, now: Time) -> String {
    if at.since(now).as_millis() >= 1000 {
        format!("{} (in {})", at.to_second(), at.since(now))
    } else {
        format!("{} ({} ago)", at.to_second(), now.since(at))
    }
}

/// The width of a table's `column`, with the gap after it.
pub fn column_width(headers: &[&str], rows: &[Vec<Cell>], column: usize) -> usize {
    let widths = rows.iter().map(|row| escape(&row[column].1).width());
    widths.fold(headers[column].len(), usize::max) + COLUMN_GAP
}

/// Splits a line where it may wrap. A timestamp, an age and a command in backquotes are never split.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut pieces = Vec::new();
    let (mut start, mut end, mut is_quoted) = (0, 0, false);
    for word in WordSeparator::AsciiSpace.find_words(line) {
        end += word.len() + word.whitespace.len();
        let next = line[end..].split([' ', ')', ',', ';', ':']).next();
        let is_day =
            word.len() == 10 && Time::parse_stored(&format!("{} 00:00:00", &*word)).is_some();
        is_quoted ^= word.matches('`').count() % 2 == 1;
        let is_in_command = is_quoted && line[end..].contains('`');
        let is_in_time = is_day || &*word == "(in" || next == Some("ago");
        if end == line.len() || !(is_in_command || is_in_time) {
            pieces.push(Word::from(&line[start..end]));
            start = end;
        }
    }
    Box::new(pieces.into_iter())
}

/// A buffer of terminal output. It escapes, redacts, colours and wraps the text that it is given.
pub struct Screen {
    pub style: TerminalStyle,
    text: String,
}

impl Screen {
    pub fn new(style: TerminalStyle) -> Self {
        Self { style, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Escapes and colours `text`, for a caller that lays out its own line and gives it to `raw_line`.
    pub fn paint(&self, tone: Tone, text: &str) -> String {
        self.coloured(tone, escape(text))
    }

    /// As `paint`, but nothing is masked, so that the id can be copied.
    pub fn paint_id(&self, tone: Tone, id: &str) -> String {
        self.coloured(tone, escape_id(id))
    }

    fn coloured(&self, tone: Tone, text: Cow<str>) -> String {
        let style = match tone {
            _ if !self.style.color => return text.into_owned(),
            Tone::Plain => return text.into_owned(),
            Tone::Strong => Style::new().bold(),
            Tone::Quiet => Style::new().dimmed(),
            Tone::Good => Style::new().green(),
            Tone::Warning => Style::new().yellow(),
            Tone::Bad => Style::new().red().bold(),
            Tone::Incomplete => Style::new().magenta().bold(),
            Tone::Command => Style::new().cyan(),
        };
        style.style(text).to_string()
    }

    /// Appends a line without escaping it. Use it only for text that `paint` returned.
    pub fn raw_line(&mut self, line: &str) {
        self.text += line.trim_end();
        self.text.push('\n');
    }

    /// Appends an empty line, unless the output is empty or already ends in one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, tone: Tone, text: &str) {
        self.hanging(Cell::plain(""), 0, tone, text);
    }

    pub fn indented(&mut self, tone: Tone, text: &str) {
        self.hanging(Cell::plain(""), 2, tone, text);
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.line(Tone::Strong, text);
    }

    /// A heading that names a run, with nothing masked.
    pub fn id_heading(&mut self, text: &str) {
        self.gap();
        self.raw_line(&self.paint_id(Tone::Strong, text));
    }

    /// Prints a label and its text, with the text wrapped under itself.
    pub fn field(&mut self, label: &str, tone: Tone, text: &str) {
        self.hanging(Cell(Tone::Quiet, label.to_owned()), LABEL_WIDTH, tone, text);
    }

    /// Prints a field only if it has a value.
    pub fn field_if(&mut self, label: &str, tone: Tone, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.field(label, tone, &value.to_string());
        }
    }

    /// Prints a field of a run's own data, if there is any. Unlike in `field`, a word that is wider than the line is
    /// broken.
    pub fn data(&mut self, label: &str, tone: Tone, text: Option<impl AsRef<str>>) {
        if let Some(text) = text {
            self.wrapped(
                Cell(Tone::Quiet, label.to_owned()),
                LABEL_WIDTH,
                tone,
                text.as_ref(),
                true,
            );
        }
    }

    /// Prints suggested commands under a heading. The caution comes first, so that it is read before one is pasted.
    pub fn advice(&mut self, heading: &str, caution: Option<&str>, commands: &[CommandLine]) {
        if !commands.is_empty() || caution.is_some() {
            self.heading(heading);
        }
        if let Some(caution) = caution {
            self.line(Tone::Warning, caution);
        }
        commands.iter().for_each(|command| self.command(command));
    }

    /// Prints `lead`, then `text` with a hanging indent. It wraps only between words, so an id is never cut.
    pub fn hanging(&mut self, lead: Cell, indent: usize, tone: Tone, text: &str) {
        self.wrapped(lead, indent, tone, text, false);
    }

    fn wrapped(&mut self, lead: Cell, indent: usize, tone: Tone, text: &str, breaks_words: bool) {
        let text = escape(text);
        let room =
            self.style.width.map_or(usize::MAX / 2, |width| width.saturating_sub(indent).max(20));
        let options = Options::new(room)
            .break_words(breaks_words)
            .word_separator(WordSeparator::Custom(words))
            .word_splitter(WordSplitter::NoHyphenation);
        let mut lead = if lead.1.is_empty() {
            " ".repeat(indent)
        } else {
            self.paint(lead.0, &lead.1) + &" ".repeat(indent.saturating_sub(lead.1.width()))
        };
        for part in textwrap::wrap(&text, options) {
            let line =
                std::mem::replace(&mut lead, " ".repeat(indent)) + &self.coloured(tone, part);
            self.raw_line(&line);
        }
    }

    /// Prints a command. A long one is wrapped with backslashes, so that it can still be pasted.
    pub fn command(&mut self, command: &CommandLine) {
        let room = self.style.width.unwrap_or(usize::MAX);
        let mut line = " ".to_owned();
        for piece in command.pieces() {
            let is_too_long = line.width() + piece.width() + " ".len() + " \\".len() > room;
            if is_too_long && !line.trim().is_empty() {
                let full = std::mem::replace(&mut line, "   ".to_owned());
                self.raw_line(&self.paint(Tone::Command, &format!("{full} \\")));
            }
            line += &format!(" {piece}");
        }
        self.raw_line(&self.paint(Tone::Command, &line));
    }

    /// Prints a `grid` after an empty line, unless it has no rows.
    pub fn table(&mut self, headers: &[&str], needed: usize, rows: Vec<Vec<Cell>>) {
        if !rows.is_empty() {
            self.gap();
            self.grid(headers, needed, &rows);
        }
    }

    /// Prints rows in columns. Columns that do not fit are dropped from the right. If even the first `needed` do not
    /// fit, each row is printed as a paragraph.
    pub fn grid(&mut self, headers: &[&str], needed: usize, rows: &[Vec<Cell>]) {
        let ends = (0..headers.len()).scan(0, |end, column| {
            *end += column_width(headers, rows, column);
            Some(*end - COLUMN_GAP)
        });
        let room = self.style.width.unwrap_or(u16::MAX.into());
        let fitting = ends.take_while(|end| *end <= room).count();
        if fitting < needed {
            return self.paragraphs(headers, rows);
        }
        let mut table = Table::new();
        table.load_style(NOTHING).force_no_tty();
        table.set_header(headers[..fitting].iter().map(|header| self.paint(Tone::Quiet, header)));
        for row in rows {
            let cells = row[..fitting].iter().zip(headers);
            table.add_row(cells.map(|(Cell(tone, text), header)| match *header {
                RUN_HEADER => self.paint_id(*tone, text),
                _ => self.paint(*tone, text),
            }));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, COLUMN_GAP as u16));
        }
        table.lines().for_each(|line| self.raw_line(&line));
    }

    fn paragraphs(&mut self, headers: &[&str], rows: &[Vec<Cell>]) {
        for row in rows {
            let tone =
                row.iter().map(|it| it.0).find(|it| !matches!(it, Tone::Plain | Tone::Quiet));
            self.line(tone.unwrap_or(Tone::Strong), &row[0].1);
            let known = headers.iter().zip(row).skip(1).filter(|(_, cell)| cell.1 != NONE);
            let parts = known.map(|(header, cell)| format!("{} {}", header.to_lowercase(), cell.1));
            self.indented(Tone::Plain, &parts.collect::<Vec<_>>().join(", "));
        }
    }

    /// Prints how many items were left out, if a list was cut short.
    pub fn left_out(&mut self, total: usize, shown: usize, noun: &str) {
        self.not_shown(total.saturating_sub(shown), &format!("more {noun}"));
    }

    /// Prints that `count` items are not shown, unless that is none.
    pub fn not_shown(&mut self, count: usize, noun: &str) {
        if count > 0 {
            let items = counted(count, noun);
            self.line(Tone::Quiet, &format!("... {items} not shown; --all shows every one"));
        }
    }

    /// Prints the count of a list, then the read's caveats. After an incomplete read the count is only a lower bound.
    pub fn count(&mut self, text: &str, read_status: &ReadStatus) {
        let at_least = if read_status.is_complete() { "" } else { "at least " };
        self.line(Tone::Strong, &format!("{at_least}{text}"));
        self.caveats(read_status);
    }

    /// Prints a read's notes, and what it could not read.
    pub fn caveats(&mut self, read_status: &ReadStatus) {
        for note in &read_status.notes {
            self.line(Tone::Warning, note);
        }
        if read_status.is_complete() {
            return;
        }
        self.gap();
        self.line(Tone::Incomplete, "INCOMPLETE: not everything could be read");
        for problem in read_status.problems() {
            self.indented(Tone::Incomplete, &problem.to_error().message);
            if let Some(hint) = &problem.hint {
                self.hanging(Cell::plain(""), 4, Tone::Plain, hint);
            }
        }
        self.gap();
    }

    pub fn error(&mut self, error: &Error) {
        self.hanging(Cell(Tone::Bad, "error:".to_owned()), 7, Tone::Plain, &error.message);
        if let Some(hint) = &error.hint {
            self.hanging(Cell(Tone::Strong, "hint:".to_owned()), 7, Tone::Plain, hint);
        }
    }
}

#[cfg(test)]
mod tests;
