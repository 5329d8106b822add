//! Runs a command in its own process group, which does not outlive this process.
//!
//! Two helper processes make that safe (see [`helpers`]). The *gate* waits for a go-ahead and then
//! execs the command, so the pid can be recorded before the command does anything. The *guard*
//! stays outside the group and kills it when a pipe from this process closes. The kernel's
//! parent-death signal would not do, since it misses grandchildren.

pub mod helpers;
mod signals;
mod terminal;

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgid};
use tempfile::TempPath;

use self::signals::POLL;
pub use self::signals::SignalRelay;
use super::descendants::{self, DescendantSearch, SearchScope};
use super::process;
use crate::model::*;

/// How long processes that the command left behind get to finish, such as a `tee` still writing.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// A command for `worker exec` or `worker effect run` to supervise, with its environment.
#[derive(Clone)]
pub struct Program {
    pub argv: Vec<OsString>,
    /// Changes to the inherited environment. A `None` value removes the variable.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// Sends the command's output to standard error, so that runwatch's JSON answer stands alone.
    pub stdout_to_stderr: bool,
}

/// A supervised command and the process group that it leads.
///
/// Dropping it kills every process that the command started, except after [`Self::leave_daemons`].
pub struct ProcessGroup {
    leader: Pid,
    /// The leader's identity, read while it waits at the gate, since later it may be gone.
    pub identity: Process,
    /// Until the command starts: the pipe that releases it, and the one that reports a failed exec.
    gate: Option<(PipeWriter, PipeReader)>,
    guard: Option<Child>,
    end: Option<CommandEnd>,
    /// How long the next poll sleeps. It starts short, so that a quick command adds little delay.
    pause: Duration,
    /// Whether a stop signal, such as TERM or INT, was forwarded to the command.
    pub got_stop_signal: bool,
    leaves_daemons: bool,
    _file: Option<TempPath>,
}

impl ProcessGroup {
    /// Spawns the command, held at its gate until [`Self::start`]. `file` is deleted with the
    /// group.
    pub fn spawn_held(program: &Program, file: Option<TempPath>) -> io::Result<Self> {
        let ((go_reader, go), (report, report_writer)) = (io::pipe()?, io::pipe()?);
        let mut gate = helpers::command(helpers::GATE)?;
        for inherited in [go_reader.as_fd(), report_writer.as_fd()] {
            fcntl(inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
            gate.arg(inherited.as_raw_fd().to_string());
        }
        for (name, value) in &program.environment {
            match value {
                Some(value) => gate.env(name, value),
                None => gate.env_remove(name),
            };
        }
        if program.stdout_to_stderr {
            gate.stdout(io::stderr());
        }
        let leader = Pid::from_raw(gate.args(&program.argv).process_group(0).spawn()?.id() as i32);
        drop((go_reader, report_writer));
        let path = file.as_deref().map(ToOwned::to_owned);
        let mut group = Self {
            leader,
            identity: process::identify(leader.as_raw()),
            gate: Some((go, report)),
            guard: None,
            end: None,
            pause: Duration::from_millis(1),
            got_stop_signal: false,
            leaves_daemons: false,
            _file: file,
        };
        let mut guard = helpers::command(descendants::GUARD)?;
        guard.arg(leader.to_string()).arg(group.identity.start_ticks.unwrap_or(0).to_string());
        guard.args(path).process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        group.guard = Some(guard.spawn()?);
        Ok(group)
    }

    /// Lets the command run. An error proves that it never did.
    pub fn start(&mut self) -> io::Result<()> {
        let Some((mut go, mut report)) = self.gate.take() else { return Ok(()) };
        go.write_all(b"\n")?;
        let mut why = String::new();
        // A successful exec closes the other end with nothing written.
        let _ = report.read_to_string(&mut why);
        if why.is_empty() { Ok(()) } else { Err(io::Error::other(why)) }
    }

    /// Forwards pending signals and sleeps briefly. Returns how the command ended, once it has.
    pub fn poll(&mut self, relay: &mut SignalRelay) -> Option<CommandEnd> {
        if self.end.is_some() {
            return self.end;
        }
        for signal in relay.pending() {
            self.got_stop_signal |= signals::STOPPING.contains(&signal);
            match signal {
                Signal::SIGTSTP => terminal::suspend_with(self.leader),
                _ => self.signal(signal),
            }
        }
        match waitpid(self.leader, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(_, code)) => self.end = Some(CommandEnd::Exited(code)),
            Ok(WaitStatus::Signaled(_, signal, _)) => {
                self.end = Some(CommandEnd::Signalled(signal.as_str()))
            }
            Ok(WaitStatus::Stopped(_, signal)) => terminal::on_suspended(self.leader, signal),
            Ok(_) => {
                thread::sleep(self.pause);
                self.pause = POLL.min(self.pause * 2);
            }
            Err(_) => self.end = Some(CommandEnd::Vanished),
        }
        // While the command has the terminal, Ctrl-C reaches it alone.
        let had_terminal = self.end.is_some() && terminal::take_back(self.leader);
        if had_terminal && self.end == Some(CommandEnd::Signalled(Signal::SIGINT.as_str())) {
            relay.ask_to_stop();
        }
        self.end
    }

    /// Stops the command and its descendants with TERM, then with KILL after `grace`.
    pub fn stop(mut self, relay: &mut SignalRelay, grace: Duration) {
        self.end_processes(SearchScope::All, relay, grace);
    }

    /// Waits briefly for the processes that the ended command left in this session. Returns whether
    /// they all exited.
    pub fn wait_for_leftovers(&self) -> bool {
        let started = Instant::now();
        let mut search = DescendantSearch::new(&self.identity, SearchScope::ExceptDaemons);
        while !search.find().is_empty() {
            if started.elapsed() >= LEFTOVER_GRACE {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }

    /// Stops every process that the ended command left running.
    pub fn stop_leftovers(self, relay: &mut SignalRelay) {
        self.stop(relay, LEFTOVER_GRACE);
    }

    /// Stops the leftover processes in this session. Returns whether any daemons remain in others.
    pub fn stop_all_but_daemons(&mut self, relay: &mut SignalRelay) -> bool {
        // Wait first: a daemon that was only just started may not have left the session yet.
        if !self.wait_for_leftovers() || killpg(self.leader, None).is_ok() {
            self.end_processes(SearchScope::ExceptDaemons, relay, LEFTOVER_GRACE);
        }
        !descendants::of(&self.identity).is_empty()
    }

    /// Drops the group without killing the command's daemons.
    pub fn leave_daemons(mut self) {
        self.leaves_daemons = true;
    }

    fn end_processes(&mut self, scope: SearchScope, relay: &mut SignalRelay, grace: Duration) {
        let mut search = DescendantSearch::new(&self.identity, scope);
        let found = search.find();
        self.signal(Signal::SIGTERM);
        for pid in found.into_iter().filter(|pid| getpgid(Some(*pid)) != Ok(self.leader)) {
            let _ = kill(pid, Signal::SIGTERM);
        }
        let asked = Instant::now();
        while self.poll(relay).is_none() && asked.elapsed() < grace {}
        while (killpg(self.leader, None).is_ok() || !search.find().is_empty())
            && asked.elapsed() < grace
        {
            thread::sleep(POLL / 10);
        }
        let _ = killpg(self.leader, Signal::SIGKILL);
        search.kill(None);
    }

    fn signal(&self, signal: Signal) {
        let _ = killpg(self.leader, signal);
        // A suspended process would not act on the signal until it is continued.
        if signals::STOPPING.contains(&signal) {
            let _ = killpg(self.leader, Signal::SIGCONT);
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if !self.leaves_daemons {
            let _ = killpg(self.leader, Signal::SIGKILL);
            descendants::kill_all(&self.identity, None);
        }
        // Kill the guard before reaping the leader, so that it never signals a reused group id.
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill();
            let _ = guard.wait();
        }
        if self.end.is_none() {
            terminal::take_back(self.leader);
            let _ = waitpid(self.leader, None);
        }
    }
}
