//! Finds what a wrapped command has started, in whatever process group.
//!
//! `timeout` and shells with job control make groups of their own, which a signal to the command's
//! group misses. So descendants inherit a mark in their environment. One that has started a session
//! of its own is a daemon on purpose, and is left alone.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, geteuid, getpid, getsid};

use super::process;
use crate::model::*;

pub const VARIABLE: &str = "RUNWATCH_LINEAGE";
/// A process may fork between the search and the signal.
const ROUNDS: usize = 5;

fn mark(leader: &Process, session: i32) -> String {
    format!("[{}:{}:{session}]", leader.pid, leader.start_ticks.unwrap_or(0))
}

/// For a command that this process is about to become. It keeps the marks of outer wrappers.
pub fn value() -> String {
    let session = getsid(None).map_or(0, Pid::as_raw);
    std::env::var(VARIABLE).unwrap_or_default()
        + &mark(&process::identify(getpid().as_raw()), session)
}

/// This user's processes that descend from `leader` and have not ended, `leader` among them.
pub fn of(leader: &Process) -> Vec<Pid> {
    let is_kin = |pid: &i32| {
        let Some(stat) = process::stat(*pid) else { return false };
        let is_marked = |environment: Vec<u8>| {
            String::from_utf8_lossy(&environment).contains(&mark(leader, stat.session))
        };
        Some(stat.starttime) >= leader.start_ticks
            && !matches!(stat.state, 'Z' | 'X')
            && fs::metadata(format!("/proc/{pid}"))
                .is_ok_and(|folder| folder.uid() == geteuid().as_raw())
            && fs::read(format!("/proc/{pid}/environ")).is_ok_and(is_marked)
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| *pid != getpid().as_raw()).filter(is_kin).map(Pid::from_raw).collect()
}

/// Kills all of them but `spared`.
pub fn kill_all(leader: &Process, spared: Option<i32>) {
    for _ in 0..ROUNDS {
        let others = of(leader).into_iter().filter(|pid| Some(pid.as_raw()) != spared);
        if others.filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
    }
}
