//! The signals that a wrapper passes on to its command.

use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::Signal::{
    self, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use nix::sys::signal::raise;
use procfs_core::FromRead;
use procfs_core::process::Status;
use signal_hook::iterator::Signals;

pub(super) const POLL: Duration = Duration::from_millis(50);
pub(super) const STOPPING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Catches signals for as long as it lives.
pub struct Relay {
    signals: Signals,
    asked_to_stop: bool,
}

impl Relay {
    pub fn install() -> io::Result<Self> {
        // Catching a hang-up that `nohup` ignores would undo that for the command too.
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

    /// Waits while no command runs. False, and early, if asked to stop.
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
