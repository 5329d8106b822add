//! `status --watch`. The terminal's modes are left alone, so Ctrl-C has nothing to restore, and
//! the last frame stays on the screen with its commands ready to paste.

use std::io::{self, IsTerminal};

use textwrap::core::display_width;

use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::render::json::Failure;
use crate::render::screen::Tone;

const HOME: &str = "\x1b[H";
const CLEAR_LINE: &str = "\x1b[2K";
const CLEAR_BELOW: &str = "\x1b[J";

/// Prints `read` every `interval`, until a signal or a closed pipe. On a terminal each frame
/// replaces the last; elsewhere they follow one another.
pub fn repeat(
    context: &Context,
    interval: Span,
    read: impl Fn() -> Result<(String, Exit)>,
) -> Result<Exit> {
    let is_in_place = !context.is_json() && io::stdout().is_terminal() && !terminal::is_dumb();
    if is_in_place {
        // Scrolls what was on the screen into the terminal's history instead of drawing over it.
        terminal::print(&"\n".repeat(size().1 - 1))?;
    }
    loop {
        let (text, exit) = match read() {
            Ok(answer) => answer,
            // Keep going after a database fault, which may pass. A usage error will not.
            Err(error) if error.code.is_fault() => {
                let failure = Failure { error, complete: Some(false) };
                let text = context.format_answer(&failure, |screen| screen.error(&failure.error));
                (text, Exit::CouldNotSee)
            }
            Err(error) => return Err(error),
        };
        let frame = match (is_in_place, context.is_json()) {
            (true, _) => frame(context, &text, interval),
            (false, true) => text,
            (false, false) => text + "\n",
        };
        if !terminal::print(&frame)? {
            return Ok(exit);
        }
        std::thread::sleep(interval.as_duration());
    }
}

/// The terminal's size, as columns and rows.
fn size() -> (usize, usize) {
    let measured = terminal_size::terminal_size_of(io::stdout());
    measured.map_or((80, 24), |(width, height)| (width.0.max(1).into(), height.0.max(4).into()))
}

/// One screenful of `text`. The bottom is cut off, since the headline and any caveats come first.
fn frame(context: &Context, text: &str, interval: Span) -> String {
    let (columns, rows) = size();
    // Leave rows for the footer, the gap above it, and the cursor.
    let mut room = rows - 3;
    let mut fits = |line: &&str| {
        let left = room.checked_sub(display_width(line).div_ceil(columns).max(1));
        left.map(|left| room = left).is_some()
    };
    let shown: Vec<_> = text.lines().take_while(&mut fits).collect();
    let footer = match text.lines().count() - shown.len() {
        0 => format!("every {}; Ctrl-C stops", interval.exact()),
        cut => format!("... {} below; Ctrl-C stops", counted(cut, "more line")),
    };
    let footer = context.screen().paint(Tone::Quiet, &footer);
    let lines = shown.into_iter().chain(["", &footer]);
    let body: String = lines
        .map(|line| {
            // Erase what the previous frame left after the end of a wrapped line.
            let rest = if display_width(line).is_multiple_of(columns) { "" } else { "\x1b[K" };
            format!("{CLEAR_LINE}{line}{rest}\n")
        })
        .collect();
    format!("{HOME}{body}{CLEAR_BELOW}")
}
