mod request;

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::request::MAX_LINE_BYTES;
use crate::cli::context::Context;
use crate::cli::flags::claim::ClaimArgs;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::worker::serve::Server;
use crate::ops::worker::{Connection, command};

/// Take a worker's commands as JSON lines, and send its heartbeats while the pipe is open
///
/// Each line on standard input is one object: `command`, and that command's flags as members. Each
/// gets one line on standard output once its write is committed, with `error` if it failed. The
/// commands are claim, progress, step, effect begin, effect end, block, unblock, release, finish,
/// abandon, check, attach, enqueue and status. When the pipe closes the heartbeats end, so a run that is
/// still held turns `dead`. If this process dies, start another and `attach` each lease to it.
/// `worker client python` prints a client.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  echo '{\"command\": \"claim\"}' | runwatch worker serve --worker w1
  runwatch worker serve --worker w1 --queue refunds --retry-safe")]
pub struct Args {
    #[command(flatten)]
    claim_args: ClaimArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let mut server =
        Server::new(Connection::new(context.source()?, &context.clock), args.claim_args.request())?;
    // Bypass std's own stdin buffer, since `poll` cannot see input that waits there.
    let stdin = io::stdin().as_fd().try_clone_to_owned().map_err(command::cannot_prepare)?;
    let mut input = BufReader::new(std::fs::File::from(stdin));
    loop {
        while let Some(until_beat) = server.beat_if_idle().filter(|_| input.buffer().is_empty()) {
            let timeout = PollTimeout::try_from(until_beat).unwrap_or(PollTimeout::MAX);
            let mut polled = [PollFd::new(input.get_ref().as_fd(), PollFlags::POLLIN)];
            if poll(&mut polled, timeout).is_ok_and(|ready| ready > 0) {
                break;
            }
        }
        let line = next_line(&mut input).map_err(command::cannot_prepare)?;
        let answer = match line.as_slice() {
            [] => return Ok(Exit::Done),
            start if is_too_long(start) => request::refuse_as_too_long(start),
            blank if blank.trim_ascii().is_empty() => continue,
            line => request::answer(&mut server, line),
        };
        if !terminal::print(&(answer + "\n"))? {
            return Ok(Exit::Done);
        }
    }
}

/// Reads one line, which is empty at the end of input. Of one that is too long, only the start is kept.
fn next_line(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
    if is_too_long(&line) {
        input.skip_until(b'\n')?;
    }
    Ok(line)
}

fn is_too_long(line: &[u8]) -> bool {
    line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n")
}
