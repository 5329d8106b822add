mod request;

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::process::ExitCode;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::cli::context::Context;
use crate::cli::flags::claim::Claiming;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::worker::serve::Server;
use crate::ops::worker::{Link, command};

/// A detail and a result, and room for the rest.
const LONGEST_LINE: usize = 3 * JSON_BYTES;

/// Take a worker's commands as JSON lines, and beat for it while the pipe is open
///
/// Each line on standard input is one object: `command`, and that command's flags as members. Each
/// gets one line on standard output once its write is committed, with `error` if it failed. The
/// commands are claim, progress, step, effect begin, effect end, block, unblock, release, finish,
/// abandon, check, enqueue and status. When the pipe closes the beats end, so a run that is still
/// held turns `dead`. `worker client python` prints a client.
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
            if poll(&mut [PollFd::new(input.get_ref().as_fd(), PollFlags::POLLIN)], timeout)
                .is_ok_and(|ready| ready > 0)
            {
                break;
            }
        }
        let Some(line) = next_line(&mut input).map_err(command::cannot_prepare)? else {
            return Ok(Exit::Done.into());
        };
        if !line.trim_ascii().is_empty()
            && !terminal::print(&(request::answer(&mut server, &line) + "\n"))?
        {
            return Ok(Exit::Done.into());
        }
    }
}

/// One that is too long is cut, and so is answered as broken JSON.
fn next_line(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if input.take(LONGEST_LINE as u64).read_until(b'\n', &mut line)? == LONGEST_LINE
        && !line.ends_with(b"\n")
    {
        input.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then_some(line))
}
