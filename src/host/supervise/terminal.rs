//! Terminal job control for a supervised command, which the terminal sees as a background job.
//!
//! The command is brought to the foreground only when it tries to use the terminal. Until then a
//! pager further down the pipeline can have it.

use std::fs::File;

use nix::sys::signal::Signal::{self, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{SigSet, killpg, raise};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::signals::POLL;

/// Makes `to` the terminal's foreground group, if `from` is. Returns whether it did.
fn move_foreground(from: Pid, to: Pid) -> bool {
    let Ok(terminal) = File::open("/dev/tty") else { return false };
    // A background process that calls `tcsetpgrp` is stopped unless it blocks SIGTTOU.
    let blocked = SigSet::from(SIGTTOU);
    let _ = blocked.thread_block();
    let moved = tcgetpgrp(&terminal) == Ok(from) && tcsetpgrp(&terminal, to).is_ok();
    let _ = blocked.thread_unblock();
    moved
}

/// Returns this process to the foreground if `group` was there, and says whether it was.
pub fn take_back(group: Pid) -> bool {
    move_foreground(group, getpgrp())
}

/// Handles the command's suspension by `signal`, if the terminal caused it.
pub fn on_suspended(group: Pid, signal: Signal) {
    match signal {
        SIGTTIN | SIGTTOU => {
            if !move_foreground(getpgrp(), group) {
                // This job is in the background too, and waits for `fg` like any other.
                let _ = killpg(getpgrp(), signal);
                std::thread::sleep(POLL);
            }
            let _ = killpg(group, SIGCONT);
        }
        // Ctrl-Z reached the command alone, and the shell waits for this job to stop. A command
        // that catches it, as a wrapper inside a wrapper does, stops itself with SIGSTOP.
        SIGTSTP | SIGSTOP if take_back(group) => drop(killpg(getpgrp(), SIGTSTP)),
        _ => {}
    }
}

/// Suspends the command and this process. When this process is continued, so is the command.
pub fn suspend_with(group: Pid) {
    let _ = killpg(group, SIGTSTP);
    let _ = raise(SIGSTOP);
    let _ = killpg(group, SIGCONT);
}
