//! Finds the descendants of a wrapped command, in any process group or session.
//!
//! An agent runs each shell call in a new session, which a signal to the command's group misses. So
//! every descendant inherits two marks:
//!
//! 1. An environment variable, which lists the commands of all the wrappers above it.
//! 2. Its soft limit on file locks, which Linux ignores. This survives `env -i`, and can be read
//!    for another user's process. A nested wrapper overwrites it with its own command's mark, so
//!    the search also follows that wrapper's guard.

use std::fs;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};
use procfs_core::process::Stat;

use super::process;
use crate::model::*;

pub const VARIABLE: &str = "RUNWATCH_LINEAGE";
/// The first argument of a wrapper's guard. The pid and start time of the command follow it.
pub const GUARD: &str = "--internal-guard";
/// How often to search and kill again, since a process may fork between the search and the signal.
const KILL_ROUNDS: usize = 20;

/// The text that identifies `leader` in `VARIABLE`. The Python client writes the same for itself.
fn environment_mark(leader: &Process) -> String {
    format!("[{}:{}:", leader.pid, leader.start_ticks.unwrap_or(0))
}

/// The file-lock limit that identifies `leader`: its start time and 22-bit pid, above any real
/// limit.
fn limit_mark(leader: &Process) -> u64 {
    let start_ticks = leader.start_ticks.unwrap_or(0) & 0xff_ffff_ffff;
    1 << 62 | start_ticks << 22 | u64::from(leader.pid.unsigned_abs())
}

/// Sets this process's limit mark before it execs a command, and returns the value for `VARIABLE`.
pub fn mark_self() -> String {
    let own = process::identify(getpid().as_raw());
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_LOCKS) {
        let _ = setrlimit(Resource::RLIMIT_LOCKS, limit_mark(&own), hard);
    }
    format!("{}{}]", std::env::var(VARIABLE).unwrap_or_default(), environment_mark(&own))
}

/// Whether daemons are included when the processes that a wrapped command started are listed or killed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchScope {
    All,
    /// Leaves out daemons: the processes that have left this process's session.
    ExceptDaemons,
}

/// The live processes that descend from `leader`, including `leader` itself.
pub fn of(leader: &Process) -> Vec<Pid> {
    DescendantSearch::new(leader, SearchScope::All).find()
}

/// Kills `leader` and all its descendants, except the pid `spared`.
pub fn kill_all(leader: &Process, spared: Option<i32>) {
    DescendantSearch::new(leader, SearchScope::All).kill(spared);
}

/// Finds the processes that a command under `worker exec` or `worker effect run` started, so that they can be stopped.
/// It remembers the commands of nested wrappers, since their descendants may outlive those wrappers.
pub struct DescendantSearch {
    leader: Process,
    scope: SearchScope,
    nested_commands: Vec<Process>,
}

impl DescendantSearch {
    pub fn new(leader: &Process, scope: SearchScope) -> Self {
        Self { leader: leader.clone(), scope, nested_commands: Vec::new() }
    }

    pub fn find(&mut self) -> Vec<Pid> {
        let mut found = marked_by(&self.leader);
        if self.scope == SearchScope::ExceptDaemons {
            found.retain(|pid| getsid(Some(*pid)) == getsid(None));
        }
        self.note_guards(&found);
        // A nested command whose wrapper still runs has not succeeded, so its daemons count too.
        let mut searched = 0;
        while let Some(nested) = self.nested_commands.get(searched).map(marked_by) {
            self.note_guards(&nested);
            found.extend(nested);
            searched += 1;
        }
        found.sort();
        found.dedup();
        found
    }

    pub fn kill(&mut self, spared: Option<i32>) {
        for _ in 0..KILL_ROUNDS {
            let others = self.find().into_iter().filter(|pid| Some(pid.as_raw()) != spared);
            if others.filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count() == 0 {
                return;
            }
        }
    }

    fn note_guards(&mut self, pids: &[Pid]) {
        for command in pids.iter().filter_map(|pid| guarded(&process::arguments(pid.as_raw()))) {
            if !self.nested_commands.iter().any(|known| known.is_same_as(&command)) {
                self.nested_commands.push(command);
            }
        }
    }
}

/// The command that a guard process watches. `None` if `arguments` are not a guard's command line.
pub fn guarded(arguments: &[String]) -> Option<Process> {
    let [_, role, pid, start_ticks, ..] = arguments else { return None };
    let pid = pid.parse().ok().filter(|pid| role == GUARD && *pid > 1)?;
    Some(Process { start_ticks: Some(start_ticks.parse().ok()?), ..process::identify(pid) })
}

/// The live processes, other than this one, that carry either of `leader`'s marks.
fn marked_by(leader: &Process) -> Vec<Pid> {
    let marks = [("limits", limit_mark(leader).to_string()), ("environ", environment_mark(leader))];
    let is_descendant = |stat: &Stat| {
        let has = |(file, mark): &(&str, String)| {
            fs::read(format!("/proc/{}/{file}", stat.pid))
                .is_ok_and(|text| String::from_utf8_lossy(&text).contains(mark))
        };
        Some(stat.starttime) >= leader.start_ticks && marks.iter().any(has)
    };
    let others = process::live().filter(|stat| stat.pid != getpid().as_raw());
    others.filter(is_descendant).map(|stat| Pid::from_raw(stat.pid)).collect()
}
