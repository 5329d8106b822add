mod request;

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::process::ExitCode;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::request::LONGEST_LINE;
use crate::cli::context::Context;
use crate::cli::flags::claim::Claiming;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::worker::serve::Server;
use crate::ops::worker::{Link, command};

/// Take a worker's commands as JSON lines, and beat for it while the pipe is open
///
/// Each line on standard input is one object: `command`, and that command's flags as members. Each
/// gets one line on standard output once its write is committed, with `error` if it failed. The
/// commands are claim, progress, step, effect begin, effect end, block, unblock, release, finish,
/// abandon, check, attach, enqueue and status. When the pipe closes the beats end, so a run that is
/// still held turns `dead`. If this process dies, start another and `attach` each lease to it.
/// `worker client python` prints a client.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  echo '{\"command\": \"claim\"}' | runwatch worker serve --worker w1
  runwatch worker serve --worker w1 --queue refunds --retry-safe")]
pub struct Args {
    #[command(flatten)]
    claiming: Claiming,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let mut server =
        Server::new(Link::new(context.source()?, &context.clock), args.claiming.request())?;
    // Not the buffered one, whose buffer `poll` could not see.
    let stdin = io::stdin().as_fd().try_clone_to_owned().map_err(command::cannot_prepare)?;
    let mut input = BufReader::new(std::fs::File::from(stdin));
    loop {
        while let Some(patience) = server.rest().filter(|_| input.buffer().is_empty()) {
            let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
            let mut polled = [PollFd::new(input.get_ref().as_fd(), PollFlags::POLLIN)];
            if poll(&mut polled, timeout).is_ok_and(|ready| ready > 0) {
                break;
            }
        }
        let Some(line) = next_line(&mut input).map_err(command::cannot_prepare)? else {
            return Ok(Exit::Done.into());
        };
        let answer = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => request::answer(&mut server, &line),
            Line::TooLong(start) => request::refuse_as_too_long(&start),
        };
        if !terminal::print(&(answer + "\n"))? {
            return Ok(Exit::Done.into());
        }
    }
}

enum Line {
    Whole(Vec<u8>),
    /// Its beginning. The rest was read and dropped.
    TooLong(Vec<u8>),
}

fn next_line(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    input.take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)?;
    if line.len() > LONGEST_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong(line)));
    }
    Ok((!line.is_empty()).then_some(Line::Whole(line)))
}
