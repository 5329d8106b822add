//! The gate and guard processes. Each is this program, started with a private first argument.

use std::env::{self, ArgsOs};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::{Pid, close};

use crate::host::descendants::{self, GUARD};

pub(super) const GATE: &str = "--internal-gate";

/// A command that starts this program as the helper `role`.
pub(super) fn command(role: &str) -> io::Result<Command> {
    // This link still leads to the running program after an upgrade has replaced its file.
    let link = Path::new("/proc/self/exe");
    let mut command = Command::new(if link.exists() { link.into() } else { env::current_exe()? });
    command.arg0("runwatch").arg(role);
    Ok(command)
}

/// Runs as the gate or the guard, if this process was started as one. Otherwise returns `None`.
pub fn run() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    let done = match arguments.nth(1)?.to_str()? {
        GATE => gate(arguments),
        GUARD => guard(arguments),
        _ => return None,
    };
    Some(done.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn number(arguments: &mut ArgsOs) -> Option<i32> {
    arguments.next()?.to_str()?.parse().ok()
}

/// Execs the command once a byte arrives. If the pipe closes first, the command never runs.
fn gate(mut arguments: ArgsOs) -> Option<()> {
    // The reopened descriptors are close-on-exec, so the command inherits neither pipe.
    let reopen = |fd: RawFd, write: bool| {
        let file = File::options().read(!write).write(write).open(format!("/dev/fd/{fd}"));
        close(fd).ok().and(file.ok())
    };
    let mut go = reopen(number(&mut arguments)?, false)?;
    let mut report = reopen(number(&mut arguments)?, true)?;
    go.read_exact(&mut [0]).ok()?;
    // The allocator has turned huge pages off, and the command would inherit that.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(false);
    let error = Command::new(arguments.next()?)
        .args(arguments)
        .env(descendants::VARIABLE, descendants::mark_self())
        .exec();
    let _ = write!(report, "{error}");
    None
}

/// Kills the command's processes when standard input closes, which means that the supervisor died.
fn guard(arguments: ArgsOs) -> Option<()> {
    // A signal sent to every process of a service must not leave the group unguarded.
    let _ = SigSet::all().thread_block();
    let words: Vec<_> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let command = descendants::guarded(&words)?;
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let _ = killpg(Pid::from_raw(command.pid), Signal::SIGKILL);
    descendants::kill_all(&command, None);
    arguments.skip(2).try_for_each(fs::remove_file).ok()
}
