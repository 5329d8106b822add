//! The standard streams: their width and colour support, writing to them, and prompts.

use std::io::{self, BufRead, IsTerminal, Write};
use std::os::fd::AsFd;

use clap::ColorChoice;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::model::*;
use crate::render::screen::TerminalStyle;

/// An environment variable's value. An empty one counts as unset.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Works out the width, colour and Unicode support of `stream`.
pub fn style(stream: impl IsTerminal + AsFd, color: ColorChoice) -> TerminalStyle {
    let is_terminal = stream.is_terminal();
    let measured = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
    let declared =
        env_var("COLUMNS").and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(env_var)
        .unwrap_or_default()
        .to_lowercase();
    let color = match color {
        ColorChoice::Always => true,
        ColorChoice::Never => false,
        ColorChoice::Auto if env_var("NO_COLOR").is_some() => false,
        ColorChoice::Auto if env_var("CLICOLOR_FORCE").is_some_and(|value| value != "0") => true,
        ColorChoice::Auto => {
            is_terminal && !is_dumb() && env_var("CLICOLOR").as_deref() != Some("0")
        }
    };
    let unicode = !is_dumb() && (locale.contains("utf-8") || locale.contains("utf8"));
    TerminalStyle { width: measured.or(declared).or(is_terminal.then_some(80)), color, unicode }
}

/// Writes to standard output. Returns false if the pipe is closed. That is not an error, because
/// the exit code must still report what was found.
pub fn print(text: &str) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => {
            Err(Error::new(Code::Unavailable, format!("the output could not be written: {error}")))
        }
    }
}

/// Writes to standard error. A failure is ignored, since there is nowhere to report it.
pub fn print_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether a person is at a terminal to answer prompts.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Prompts for one line. Returns `None` at the end of input.
pub fn ask(question: &str) -> Option<String> {
    print_stderr(&format!("{question} "));
    let mut answer = String::new();
    let read = io::stdin().lock().read_line(&mut answer).ok().filter(|bytes| *bytes > 0);
    read.map(|_| answer.trim().to_owned())
}

/// Asks a yes-or-no question. Any reply but yes is a `Declined` error.
pub fn confirm(question: &str) -> Result<()> {
    match ask(&format!("{question} [y/N]")).map(|answer| answer.to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(()),
        _ => Err(Error::new(Code::Declined, "not confirmed; nothing was changed")),
    }
}

/// Whether standard output is still open. It writes nothing, so an idle `--follow | head` can end.
pub fn is_stdout_open() -> bool {
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let gone = PollFlags::POLLERR | PollFlags::POLLHUP;
    poll(&mut polled, PollTimeout::ZERO).is_err()
        || polled[0].revents().is_none_or(|events| !events.intersects(gone))
}

pub fn is_dumb() -> bool {
    env_var("TERM").as_deref() == Some("dumb")
}
