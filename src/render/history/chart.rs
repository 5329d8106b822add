//! The chart in `history`: one run's heartbeats, progress, leases and effects on one time axis.

use std::ops::RangeInclusive;

use crate::model::*;
use crate::render::screen::{LABEL_WIDTH, Screen, Tone};

const COLUMNS: RangeInclusive<usize> = 20..=100;

/// The characters with which the chart of a run's history is drawn.
struct Glyphs {
    beat: char,
    progress: char,
    held: char,
    axis: char,
    tick: char,
}

const UNICODE: Glyphs =
    Glyphs { beat: '•', progress: '█', held: '━', axis: '─', tick: '┬' };
const ASCII: Glyphs = Glyphs { beat: '*', progress: '#', held: '=', axis: '-', tick: '+' };

/// The time axis of the history chart, which maps times to terminal columns.
struct Axis {
    from: Time,
    to: Time,
    columns: usize,
}

impl Axis {
    /// An axis from the run's first event to its last, or to now if the run needs attention.
    fn of(story: &Story, summary: &HistorySummary, columns: usize) -> Option<Self> {
        let now = summary.read_status.moment();
        let leases = story.leases.iter().flat_map(|lease| [lease.from, lease.to.unwrap_or(now)]);
        let effects = story.chart.effects.iter().map(|(at, ..)| *at);
        let times: Vec<_> = leases.chain(effects).chain(story.chart.progress.clone()).collect();
        let is_open = summary.run.as_ref().is_some_and(|run| run.verdict.needs_attention());
        let last = if is_open { now } else { now.min(*times.iter().max()?) };
        let from = summary.window.since.max(Some(*times.iter().min()?))?;
        let to = summary.window.until.map_or(last, |until| until.min(last));
        (to.since(from) >= Span::seconds(1)).then_some(Self { from, to, columns })
    }

    fn column(&self, at: Time) -> usize {
        let share = at.since(self.from).as_seconds() / self.to.since(self.from).as_seconds();
        ((share * self.columns as f64) as usize).min(self.columns - 1)
    }

    fn time(&self, column: usize) -> Time {
        let length = self.to.since(self.from).as_millis();
        self.from + Span::millis(length * column as i64 / self.columns as i64)
    }

    fn lane(&self) -> Lane<'_> {
        Lane { axis: self, cells: vec![' '; self.columns] }
    }
}

/// One row of the history chart, such as the heartbeats.
struct Lane<'a> {
    axis: &'a Axis,
    cells: Vec<char>,
}

impl Lane<'_> {
    fn fill(&mut self, from: Time, to: Time, glyph: char) {
        if from <= to && from <= self.axis.to && to >= self.axis.from {
            self.cells[self.axis.column(from)..=self.axis.column(to)].fill(glyph);
        }
    }

    fn mark(&mut self, at: Time, glyph: char) {
        self.fill(at, at, glyph);
    }

    /// Writes `text` only if all of it fits and it is ASCII, which is one cell wide on every terminal.
    fn write(&mut self, start: usize, end: usize, text: &str) {
        if text.is_ascii() && start + text.len() <= end {
            self.cells.splice(start..start + text.len(), text.chars());
        }
    }

    fn print(self, screen: &mut Screen, label: &str, tone: Tone) {
        let label = screen.paint(Tone::Quiet, &format!("{label:LABEL_WIDTH$}"));
        let cells = screen.paint(tone, String::from_iter(self.cells).trim_end());
        screen.raw_line(&(label + &cells));
    }
}

pub fn draw(screen: &mut Screen, story: &Story, summary: &HistorySummary) {
    let room = screen.style.width.unwrap_or(80).saturating_sub(LABEL_WIDTH + 1);
    let axis = Axis::of(story, summary, room.min(*COLUMNS.end()));
    let Some(axis) = axis.filter(|axis| COLUMNS.contains(&axis.columns)) else { return };
    let glyphs = if screen.style.unicode { &UNICODE } else { &ASCII };
    let mut legend = vec![format!("a column is {}", column_length(&axis))];
    screen.gap();

    let mut beats = axis.lane();
    if let Some(before) = story.chart.thinned_before.filter(|before| *before > axis.from) {
        beats.fill(axis.from, before, '?');
        legend.push("? pruned".to_owned());
    }
    match &story.chart.beats {
        Some(times) => times.iter().for_each(|at| beats.mark(*at, glyphs.beat)),
        None => beats.write(0, axis.columns, "(none on record)"),
    }
    beats.print(screen, "heartbeats", Tone::Plain);

    let mut progress = axis.lane();
    story.chart.progress.iter().for_each(|at| progress.mark(*at, glyphs.progress));
    progress.print(screen, "progress", Tone::Good);

    leases(&axis, story, glyphs).print(screen, "leases", Tone::Command);
    if story.leases.iter().any(|lease| lease.revoked) {
        legend.push("x revoked".to_owned());
    }
    if !story.chart.effects.is_empty() {
        effects(&axis, story).print(screen, "effects", Tone::Warning);
        legend.push("~ open, A applied, N not applied".to_owned());
    }
    scale(screen, &axis, glyphs);
    screen.field("", Tone::Quiet, &legend.join("; "));
}

fn column_length(axis: &Axis) -> String {
    let length = axis.time(1).since(axis.from);
    if length < Span::seconds(1) { length.exact() } else { length.to_string() }
}

fn leases<'a>(axis: &'a Axis, story: &Story, glyphs: &Glyphs) -> Lane<'a> {
    let mut lane = axis.lane();
    for lease in &story.leases {
        let to = lease.to.unwrap_or(axis.to);
        lane.fill(lease.from, to, glyphs.held);
        lane.mark(lease.from, '[');
        if let Some(worker) = &lease.worker {
            lane.write(axis.column(lease.from) + 1, axis.column(to), &escape(worker.as_str()));
        }
    }
    // The ends are drawn last, so that the next lease never hides how one ended.
    for lease in &story.leases {
        if let Some(to) = lease.to {
            lane.mark(to, if lease.revoked { 'x' } else { ']' });
        }
    }
    lane
}

fn effects<'a>(axis: &'a Axis, story: &Story) -> Lane<'a> {
    let (mut lane, changes) = (axis.lane(), &story.chart.effects);
    let ends = changes.iter().skip(1).map(|(at, ..)| *at).chain([axis.to]);
    let unsettled = changes.iter().zip(ends).filter(|((.., is_unsettled), _)| *is_unsettled);
    unsettled.for_each(|((at, ..), end)| lane.fill(*at, end, '~'));
    for (at, status, _) in changes {
        match status {
            EffectStatus::Applied => lane.mark(*at, 'A'),
            EffectStatus::NotApplied => lane.mark(*at, 'N'),
            EffectStatus::Open => {}
        }
    }
    lane
}

fn scale(screen: &mut Screen, axis: &Axis, glyphs: &Glyphs) {
    let pattern = match axis.to.since(axis.from) {
        length if length < Span::minutes(10) => "%T",
        length if length < Span::hours(24) => "%R",
        _ => "%m-%d %R",
    };
    let (mut rule, mut labels) = (axis.lane(), axis.lane());
    rule.cells.fill(glyphs.axis);
    let end = axis.to.format(pattern);
    let end_column = axis.columns - end.len();
    for column in (0..end_column.saturating_sub(end.len())).step_by(end.len() + 8) {
        rule.cells[column] = glyphs.tick;
        labels.write(column, end_column, &axis.time(column).format(pattern));
    }
    rule.mark(axis.to, glyphs.tick);
    labels.write(end_column, axis.columns, &end);
    rule.print(screen, "", Tone::Quiet);
    labels.print(screen, "", Tone::Quiet);
}
