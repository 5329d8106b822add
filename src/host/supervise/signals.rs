//! Catches the signals that a wrapper forwards to its command.

use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::Signal::{
    self, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use nix::sys::signal::raise;
use procfs_core::FromRead;
use procfs_core::process::Status;
use signal_hook::iterator::Signals;

/// How often signals and processes are checked while waiting.
pub(super) const POLL: Duration = Duration::from_millis(50);
pub(super) const STOPPING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Catches this process's signals, so that they can be forwarded to a supervised command.
pub struct SignalRelay {
    signals: Signals,
    asked_to_stop: bool,
}

impl SignalRelay {
    pub fn install() -> io::Result<Self> {
        // Under `nohup`, leave SIGHUP ignored. Catching it would make the command receive it too.
        let ignored = Status::from_file("/proc/self/status").map_or(0, |status| status.sigign);
        let under_nohup = ignored & (1 << (SIGHUP as i32 - 1)) != 0;
        let caught = STOPPING.into_iter().chain([SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH]);
        let caught = caught.filter(|signal| !(under_nohup && *signal == SIGHUP));
        let signals = Signals::new(caught.map(|signal| signal as i32))?;
        Ok(Self { signals, asked_to_stop: false })
    }

    pub(super) fn ask_to_stop(&mut self) {
        self.asked_to_stop = true;
    }

    pub(super) fn pending(&mut self) -> Vec<Signal> {
        let pending: Vec<Signal> =
            self.signals.pending().filter_map(|number| number.try_into().ok()).collect();
        self.asked_to_stop |= pending.iter().any(|signal| STOPPING.contains(signal));
        pending
    }

    /// Sleeps for `length` while no command runs. Returns false at once if a stop signal has come.
    pub fn idle(&mut self, length: Duration) -> bool {
        let started = Instant::now();
        loop {
            if self.pending().contains(&SIGTSTP) {
                let _ = raise(SIGSTOP);
            }
            if self.asked_to_stop || started.elapsed() >= length {
                return !self.asked_to_stop;
            }
            thread::sleep(POLL.min(length));
        }
    }
}
