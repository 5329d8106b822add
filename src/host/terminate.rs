//! Terminates a process that is recorded in the database. Anyone who can write there could name any
//! process, so only this user's own processes are signalled.

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid, getpid, getppid};
use procfs_core::FromRead;
use procfs_core::process::Status;

use super::{descendants, process};
use crate::model::*;

/// Whether the recorded process provably still runs on this host, and belongs to this user.
pub fn may_end(recorded: &Process) -> bool {
    let user = geteuid().as_raw();
    let is_ours = |status: Status| {
        // Refuse a thread id: a signal to it would reach its whole process.
        status.tgid == recorded.pid && status.ruid == user && status.euid == user
    };
    ![1, getpid().as_raw(), getppid().as_raw()].contains(&recorded.pid)
        && Status::from_file(format!("/proc/{}/status", recorded.pid)).is_ok_and(is_ours)
        && process::status(recorded).is_present()
}

/// Sends TERM, or KILL if TERM was sent before. A suspended process gets KILL at once: if it were
/// continued, it could make the very call that its lease does not cover.
pub fn end(recorded: &Process, was_asked: bool) -> Result<(), String> {
    if !may_end(recorded) {
        return Ok(());
    }
    let is_stopped = process::status(recorded) == ProcessStatus::Stopped;
    let signal = if was_asked || is_stopped { Signal::SIGKILL } else { Signal::SIGTERM };
    // Kill its descendants first. Once it has exited, nothing would prompt a search for them.
    descendants::kill_all(recorded, Some(recorded.pid));
    kill(Pid::from_raw(recorded.pid), signal).map_err(|errno| errno.to_string())
}
