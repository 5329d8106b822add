//! Ties the coding agents that run on this host to their sessions.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use super::search::Listed;
use crate::host::agent::process::is_agent;
use crate::host::process;
use crate::model::*;

/// A file's time and a process's start come from different clocks, and an agent may write its first row at once.
const CLOCK_SLACK: Span = Span::seconds(10);
/// How long an agent may take from its start to its transcript's first row.
const LONGEST_START: Span = Span::minutes(1);

/// A running process of a coding agent.
pub struct RunningAgent {
    pub pid: i32,
    parent: i32,
    started_at: Time,
    pub folder: Option<PathBuf>,
    /// The pid and the start of each process that it has started, other than the agent itself.
    children: Vec<(i32, Time)>,
}

impl RunningAgent {
    /// Whether the process was running when `transcript` was last written.
    pub fn may_have_written(&self, transcript: &Listed) -> bool {
        self.started_at <= transcript.written_at + CLOCK_SLACK
    }

    /// This process as the one that runs the session of `transcript`.
    pub fn running(&self, transcript: &Listed) -> AgentProcess {
        AgentProcess {
            presence: Presence::Running,
            identity: Some(process::identify(self.pid)),
            started_at: (!self.may_have_written(transcript)).then_some(self.started_at),
            status: None,
            children: self.children(|_| true),
        }
    }

    /// Those of its child processes whose pid `fits`.
    pub fn children(&self, fits: impl Fn(i32) -> bool) -> ChildProcesses {
        let starts = self.children.iter().filter(|(pid, _)| fits(*pid)).map(|(_, at)| *at);
        starts.max().map_or(ChildProcesses::None, ChildProcesses::NewestStartedAt)
    }

    pub fn open_files(&self) -> impl Iterator<Item = PathBuf> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten();
        descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok())
    }
}

/// The processes of `agent`, newest first.
pub fn running(agent: Agent) -> Vec<RunningAgent> {
    let (of_agent, others): (Vec<_>, Vec<_>) =
        process::live().partition(|stat| is_agent(agent, stat));
    let children = |pid: i32| {
        let children = others.iter().filter(|stat| stat.ppid == pid);
        children.filter_map(|stat| Some((stat.pid, process::started_at(stat)?))).collect()
    };
    let mut found: Vec<_> = of_agent
        .into_iter()
        .map(|stat| RunningAgent {
            pid: stat.pid,
            parent: stat.ppid,
            started_at: process::started_at(&stat).unwrap_or(Time::MIN),
            folder: fs::read_link(format!("/proc/{}/cwd", stat.pid)).ok(),
            children: children(stat.pid),
        })
        .collect();
    found.sort_by_key(|process| std::cmp::Reverse((process.started_at, process.pid)));
    found
}

/// Merges each process that another of `processes` started into that one. An agent may run itself again, with more memory.
pub fn merge_relaunched(processes: Vec<RunningAgent>) -> Vec<RunningAgent> {
    let pids: Vec<_> = processes.iter().map(|process| process.pid).collect();
    let (relaunched, mut launchers): (Vec<_>, Vec<_>) =
        processes.into_iter().partition(|process| pids.contains(&process.parent));
    for launcher in &mut launchers {
        let own = relaunched.iter().filter(|process| process.parent == launcher.pid);
        launcher.children.extend(own.flat_map(|process| &process.children));
    }
    launchers
}

/// The process of a session in `folder` to which no process could be tied. It is gone if it would have been seen.
pub fn if_untied(folder: &Path) -> AgentProcess {
    let is_own = fs::metadata(folder).is_ok_and(|it| it.uid() == geteuid().as_raw());
    let would_be_seen = process::can_list() && (is_own || geteuid().is_root());
    let presence = if would_be_seen { Presence::Gone } else { Presence::Unknown };
    AgentProcess { presence, ..AgentProcess::default() }
}

/// Ties each process to the transcript that began just after it started, which it must be known not to have left.
/// `transcripts` come with the time at which each began. `None` unless that ties every process beyond doubt.
pub fn by_start(
    processes: &[&RunningAgent],
    mut transcripts: Vec<(Time, &Listed)>,
) -> Option<HashMap<PathBuf, AgentProcess>> {
    let (mut untied, mut tied) = (processes.to_vec(), HashMap::new());
    transcripts.sort_by_key(|(began_at, _)| *began_at);
    for (began_at, file) in transcripts {
        let is_starting =
            |it: &mut &RunningAgent| (began_at - LONGEST_START..=began_at).contains(&it.started_at);
        match untied.extract_if(.., is_starting).collect::<Vec<_>>().as_slice() {
            [] => {}
            [process] => drop(tied.insert(file.path.clone(), process.running(file))),
            _ => return None,
        }
    }
    untied.is_empty().then_some(tied)
}

/// Ties processes to the transcripts of the folder in which they work, where nothing says which runs which. Each gets
/// the newest one that is left. Any other that one of them may have written could still be the one that it runs.
pub fn by_recency<'a>(
    processes: &[&RunningAgent],
    transcripts: impl IntoIterator<Item = &'a Listed>,
) -> HashMap<PathBuf, AgentProcess> {
    let mut transcripts = Vec::from_iter(transcripts);
    transcripts.sort_by_key(|file| std::cmp::Reverse(file.written_at));
    let is_certain = processes.len() == 1;
    let tied = transcripts.into_iter().enumerate().filter_map(|(index, file)| {
        let process = match processes.get(index) {
            Some(process) if is_certain => process.running(file),
            Some(_) => AgentProcess { presence: Presence::Running, ..AgentProcess::default() },
            None if processes.iter().any(|process| process.may_have_written(file)) => {
                AgentProcess { presence: Presence::Unlikely, ..AgentProcess::default() }
            }
            None => return None,
        };
        Some((file.path.clone(), process))
    });
    tied.collect()
}
