//! Runs a command in a process group of its own, which does not outlive this process.
//!
//! The command first waits at a gate, so its pid can be recorded before it does anything. A guard
//! outside the group waits on a pipe from here, and kills the group if that closes. Both are this
//! program again (see [`helpers`]), since the kernel's own parent-death signal misses grandchildren.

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
pub use self::signals::Relay;
use super::lineage::{self, Reach, Search};
use super::process;
use crate::model::*;

/// For what the command leaves behind, such as a `tee` with lines still to write.
const STRAGGLER_GRACE: Duration = Duration::from_secs(1);

/// A command to run.
#[derive(Clone)]
pub struct Program {
    pub words: Vec<OsString>,
    /// `None` removes a variable.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// Sends its output to standard error, so that an answer in JSON stands alone.
    pub keep_stdout: bool,
}

/// Dropping it kills whatever the command has left running, unless it ends by [`Self::leave_daemons`].
pub struct Group {
    leader: Pid,
    /// Taken while the leader waits at its gate, since afterwards it may be gone.
    identity: Process,
    gate: Option<(PipeWriter, PipeReader)>,
    guard: Option<Child>,
    end: Option<CommandEnd>,
    pause: Duration,
    was_told_to_stop: bool,
    leaves_daemons: bool,
    _file: Option<TempPath>,
}

impl Group {
    /// Starts the command, held at its gate. `file` is deleted with the group.
    pub fn hold(program: &Program, file: Option<TempPath>) -> io::Result<Self> {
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
        if program.keep_stdout {
            gate.stdout(io::stderr());
        }
        let leader = Pid::from_raw(gate.args(&program.words).process_group(0).spawn()?.id() as i32);
        drop((go_reader, report_writer));
        let path = file.as_deref().map(ToOwned::to_owned);
        let mut group = Self {
            leader,
            identity: process::identify(leader.as_raw()),
            gate: Some((go, report)),
            guard: None,
            end: None,
            pause: Duration::from_millis(1),
            was_told_to_stop: false,
            leaves_daemons: false,
            _file: file,
        };
        let mut guard = helpers::command(lineage::GUARD)?;
        guard.arg(leader.to_string()).arg(group.identity.start_ticks.unwrap_or(0).to_string());
        guard.args(path).process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        group.guard = Some(guard.spawn()?);
        Ok(group)
    }

    pub fn process(&self) -> Process {
        self.identity.clone()
    }

    /// Whether a signal to stop was passed on to it.
    pub fn was_told_to_stop(&self) -> bool {
        self.was_told_to_stop
    }

    /// Opens the gate. An error proves that the command never ran.
    pub fn start(&mut self) -> io::Result<()> {
        let Some((mut go, mut report)) = self.gate.take() else { return Ok(()) };
        go.write_all(b"\n")?;
        let mut why = String::new();
        // A successful exec closes the other end with nothing written.
        let _ = report.read_to_string(&mut why);
        if why.is_empty() { Ok(()) } else { Err(io::Error::other(why)) }
    }

    /// Forwards signals and waits a moment. `Some` once the command has ended.
    pub fn poll(&mut self, relay: &mut Relay) -> Option<CommandEnd> {
        if self.end.is_some() {
            return self.end;
        }
        for signal in relay.pending() {
            self.was_told_to_stop |= signals::STOPPING.contains(&signal);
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
            Ok(WaitStatus::Stopped(_, signal)) => terminal::stopped(self.leader, signal),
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

    /// Ends the command and all that it started: TERM, and KILL for whatever is left after `grace`.
    pub fn stop(mut self, relay: &mut Relay, grace: Duration) {
        self.end_processes(Reach::All, relay, grace);
    }

    /// Waits briefly for the processes that the ended command left in this session. Returns whether
    /// they all exited.
    pub fn has_run_out(&self) -> bool {
        let started = Instant::now();
        let mut search = Search::new(&self.identity, Reach::ExceptDaemons);
        while !search.find().is_empty() {
            if started.elapsed() >= STRAGGLER_GRACE {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }

    /// Once the command has ended, ends what it left running.
    pub fn sweep(self, relay: &mut Relay) {
        self.stop(relay, STRAGGLER_GRACE);
    }

    /// As [`Self::sweep`], but spares the processes in other sessions. Whether there are any.
    pub fn sweep_except_daemons(&mut self, relay: &mut Relay) -> bool {
        // A daemon that the command's last line started may not have left the session yet.
        if !self.has_run_out() || killpg(self.leader, None).is_ok() {
            self.end_processes(Reach::ExceptDaemons, relay, STRAGGLER_GRACE);
        }
        !lineage::of(&self.identity).is_empty()
    }

    /// Lets the processes in other sessions outlive this one.
    pub fn leave_daemons(mut self) {
        self.leaves_daemons = true;
    }

    fn end_processes(&mut self, reach: Reach, relay: &mut Relay, grace: Duration) {
        let mut search = Search::new(&self.identity, reach);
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
        // A stopped process would otherwise never see it.
        if signals::STOPPING.contains(&signal) {
            let _ = killpg(self.leader, Signal::SIGCONT);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.leaves_daemons {
            let _ = killpg(self.leader, Signal::SIGKILL);
            lineage::kill_all(&self.identity, None);
        }
        // The guard goes first, so that it never signals a group id that is free for reuse.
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
