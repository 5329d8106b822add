//! Finds what a wrapped command has started, in whatever process group or session.
//!
//! An agent runs each shell call in a session of its own, which a signal to the command's group misses.
//! So descendants inherit two marks. One is in their environment, and names every wrapper above them. The
//! other is their limit on file locks, which Linux has long ignored. That one outlasts `env -i`, and can be
//! read of another user's process. A wrapper inside the command overwrites it with its own command's mark,
//! which is found through that wrapper's guard.

use std::fs;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};

use super::process;
use crate::model::*;

pub const VARIABLE: &str = "RUNWATCH_LINEAGE";
/// The first argument of a wrapper's guard. The pid and start time of the command follow it.
pub const GUARD: &str = "--internal-guard";
/// A process may fork between the search and the signal.
const ROUNDS: usize = 20;

/// How `VARIABLE` names a process. The Python client writes the same for itself.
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
    format!("{}{}]", std::env::var(VARIABLE).unwrap_or_default(), name(&own))
}

/// Which of a command's descendants are meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    All,
    /// All but those that have left this process's session.
    ExceptDaemons,
}

/// The processes that descend from `leader` and have not ended, `leader` among them.
pub fn of(leader: &Process) -> Vec<Pid> {
    Search::new(leader, Reach::All).find()
}

/// Kills all of them but `spared`.
pub fn kill_all(leader: &Process, spared: Option<i32>) {
    Search::new(leader, Reach::All).kill(spared);
}

/// A repeatable search for a command's descendants. It remembers the commands of the wrappers that it
/// has met among them, since their processes may outlive those wrappers.
pub struct Search {
    leader: Process,
    reach: Reach,
    inner_commands: Vec<Process>,
}

impl Search {
    pub fn new(leader: &Process, reach: Reach) -> Self {
        Self { leader: leader.clone(), reach, inner_commands: Vec::new() }
    }

    pub fn find(&mut self) -> Vec<Pid> {
        let mut found = marked_by(&self.leader);
        if self.reach == Reach::ExceptDaemons {
            found.retain(|pid| getsid(Some(*pid)) == getsid(None));
        }
        self.note_guards(&found);
        // An inner command whose wrapper still runs has not succeeded, so it leaves no daemons.
        let mut searched = 0;
        while let Some(inner) = self.inner_commands.get(searched).map(marked_by) {
            self.note_guards(&inner);
            found.extend(inner);
            searched += 1;
        }
        found.sort();
        found.dedup();
        found
    }

    pub fn kill(&mut self, spared: Option<i32>) {
        for _ in 0..ROUNDS {
            let others = self.find().into_iter().filter(|pid| Some(pid.as_raw()) != spared);
            if others.filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
                return;
            }
        }
    }

    fn note_guards(&mut self, pids: &[Pid]) {
        for command in pids.iter().filter_map(|pid| guarded(&process::arguments(pid.as_raw()))) {
            if !self.inner_commands.iter().any(|known| known.is_same_as(&command)) {
                self.inner_commands.push(command);
            }
        }
    }
}

/// The command that a guard watches over. `None` if `arguments` are not a guard's command line.
pub fn guarded(arguments: &[String]) -> Option<Process> {
    let [_, role, pid, start_ticks, ..] = arguments else { return None };
    let pid = pid.parse().ok().filter(|pid| role == GUARD && *pid > 1)?;
    Some(Process { start_ticks: Some(start_ticks.parse().ok()?), ..process::identify(pid) })
}

fn marked_by(leader: &Process) -> Vec<Pid> {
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
