//! Job control for a command in a group of its own, which a terminal sees as a background job.
//!
//! The command gets the terminal only once it asks for it, so a pager further down a pipeline
//! keeps it otherwise.

use std::fs::File;

use nix::sys::signal::Signal::{self, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{SigSet, killpg, raise};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::signals::POLL;

/// Moves the terminal, if `from` has it.
fn pass(from: Pid, to: Pid) -> bool {
    let Ok(terminal) = File::open("/dev/tty") else { return false };
    // Unless this is blocked, a background process is stopped for trying.
    let blocked = SigSet::from(SIGTTOU);
    let _ = blocked.thread_block();
    let passed = tcgetpgrp(&terminal) == Ok(from) && tcsetpgrp(&terminal, to).is_ok();
    let _ = blocked.thread_unblock();
    passed
}

/// Whether `group` had the terminal.
pub fn take_back(group: Pid) -> bool {
    pass(group, getpgrp())
}

/// Answers the stop of a command. One that has nothing to do with the terminal is left as it is.
pub fn stopped(group: Pid, signal: Signal) {
    match signal {
        SIGTTIN | SIGTTOU => {
            if !pass(getpgrp(), group) {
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

/// Stops the command and this process, and continues the one with the other.
pub fn suspend_with(group: Pid) {
    let _ = killpg(group, SIGTSTP);
    let _ = raise(SIGSTOP);
    let _ = killpg(group, SIGCONT);
}
