//! Ends a process that the database names. Anyone who can write there could name any process, so
//! only this user's own are touched.

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid, getpid, getppid};
use procfs_core::FromRead;
use procfs_core::process::Status;

use super::{lineage, process};
use crate::model::*;

/// Whether it is verifiably the recorded process, on this host, and ours to end.
pub fn may_end(recorded: &Process) -> bool {
    let user = geteuid().as_raw();
    let is_ours = |status: Status| {
        // A thread's id also takes signals, for its whole process.
        status.tgid == recorded.pid && status.ruid == user && status.euid == user
    };
    ![1, getpid().as_raw(), getppid().as_raw()].contains(&recorded.pid)
        && Status::from_file(format!("/proc/{}/status", recorded.pid)).is_ok_and(is_ours)
        && process::status(recorded).is_present()
}

/// TERM, or KILL where it was asked before. A stopped process is killed at once: continued, it
/// could make the very call that its lease no longer covers.
pub fn end(recorded: &Process, was_asked: bool) -> Result<(), String> {
    if !may_end(recorded) {
        return Ok(());
    }
    let is_stopped = process::status(recorded) == ProcessStatus::Stopped;
    let signal = if was_asked || is_stopped { Signal::SIGKILL } else { Signal::SIGTERM };
    // Once it has ended, nothing would lead to them.
    lineage::kill_all(recorded, Some(recorded.pid));
    kill(Pid::from_raw(recorded.pid), signal).map_err(|errno| errno.to_string())
}
