//! Finds what a wrapped command has started, in whatever process group or session.
//!
//! An agent runs each shell call in a session of its own, which a signal to the command's group misses.
//! So descendants inherit two marks. One is in their environment, and names every wrapper above them. The
//! other is their limit on file locks, which Linux has long ignored. That one outlasts `env -i`, and can be
//! read of another user's process.

use std::fs;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use super::process;
use crate::model::*;

pub const VARIABLE: &str = "RUNWATCH_LINEAGE";
/// A process may fork between the search and the signal.
const ROUNDS: usize = 20;

/// The first release looks for a session after it.
fn name(leader: &Process) -> String {
    format!("[{}:{}:", leader.pid, leader.start_ticks.unwrap_or(0))
}

/// Far above any real limit. A pid has at most 22 bits.
fn limit(leader: &Process) -> u64 {
    1 << 62
        | (leader.start_ticks.unwrap_or(0) & 0xff_ffff_ffff) << 22
        | u64::from(leader.pid.unsigned_abs())
}

/// Marks this process, which is about to become a command, and gives that command's `VARIABLE`.
pub fn mark_own() -> String {
    let own = process::identify(getpid().as_raw());
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_LOCKS) {
        let _ = setrlimit(Resource::RLIMIT_LOCKS, limit(&own), hard);
    }
    let session = getsid(None).map_or(0, Pid::as_raw);
    format!("{}{}{session}]", std::env::var(VARIABLE).unwrap_or_default(), name(&own))
}

/// The processes that descend from `leader` and have not ended, `leader` among them.
pub fn of(leader: &Process) -> Vec<Pid> {
    let marks = [("limits", limit(leader).to_string()), ("environ", name(leader))];
    let is_kin = |pid: &i32| {
        let Some(stat) = process::stat(*pid) else { return false };
        let has = |(file, mark): &(&str, String)| {
            fs::read(format!("/proc/{pid}/{file}"))
                .is_ok_and(|text| String::from_utf8_lossy(&text).contains(mark))
        };
        Some(stat.starttime) >= leader.start_ticks
            && !matches!(stat.state, 'Z' | 'X')
            && marks.iter().any(has)
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| *pid != getpid().as_raw()).filter(is_kin).map(Pid::from_raw).collect()
}

/// Kills all of them but `spared`. A wrapper among them dies before it can end its own command's, whose
/// second mark is that command's, so those are ended too.
pub fn kill_all(leader: &Process, spared: Option<i32>) {
    for _ in 0..ROUNDS {
        let others: Vec<_> =
            of(leader).into_iter().filter(|pid| Some(pid.as_raw()) != spared).collect();
        let inner = others
            .iter()
            .map(|pid| process::identify(pid.as_raw()))
            .filter(|inner| inner.pid != leader.pid && is_leader(inner));
        let all: Vec<_> =
            inner.flat_map(|inner| of(&inner)).chain(others.iter().copied()).collect();
        if all.into_iter().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
    }
}

fn is_leader(process: &Process) -> bool {
    fs::read_to_string(format!("/proc/{}/limits", process.pid))
        .is_ok_and(|text| text.contains(&limit(process).to_string()))
}
