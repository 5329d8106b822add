//! The standard streams: what they can show, writing to them, and asking a person.

use std::io::{self, BufRead, IsTerminal, Write};
use std::os::fd::AsFd;

use clap::ColorChoice;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::model::*;
use crate::render::screen::Look;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn look(stream: impl IsTerminal + AsFd, color: ColorChoice) -> Look {
    let is_terminal = stream.is_terminal();
    let measured = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
    let declared =
        variable("COLUMNS").and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
        .into_iter()
        .find_map(variable)
        .unwrap_or_default()
        .to_lowercase();
    let color = match color {
        ColorChoice::Always => true,
        ColorChoice::Never => false,
        ColorChoice::Auto if variable("NO_COLOR").is_some() => false,
        ColorChoice::Auto if variable("CLICOLOR_FORCE").is_some_and(|value| value != "0") => true,
        ColorChoice::Auto => {
            is_terminal && !is_dumb() && variable("CLICOLOR").as_deref() != Some("0")
        }
    };
    let unicode = !is_dumb() && (locale.contains("utf-8") || locale.contains("utf8"));
    Look { width: measured.or(declared).or(is_terminal.then_some(80)), color, unicode }
}

/// Writes to standard output. False once the reader has gone, which is no error: the exit code
/// must still tell what was found.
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

/// Writes to standard error, where a failure has nowhere to be reported.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Whether a person can be asked.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// `None` at the end of input.
pub fn ask(question: &str) -> Option<String> {
    tell(&format!("{question} "));
    let mut answer = String::new();
    let read = io::stdin().lock().read_line(&mut answer).ok().filter(|bytes| *bytes > 0);
    read.map(|_| answer.trim().to_owned())
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> Result<()> {
    match ask(&format!("{question} [y/N]")).map(|answer| answer.to_lowercase()).as_deref() {
        Some("y" | "yes") => Ok(()),
        _ => Err(Error::new(Code::Declined, "not confirmed; nothing was changed")),
    }
}

/// Asks without writing, so that `| head` ends though no event comes.
pub fn has_reader() -> bool {
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let gone = PollFlags::POLLERR | PollFlags::POLLHUP;
    poll(&mut polled, PollTimeout::ZERO).is_err()
        || polled[0].revents().is_none_or(|events| !events.intersects(gone))
}

pub fn is_dumb() -> bool {
    variable("TERM").as_deref() == Some("dumb")
}
