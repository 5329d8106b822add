//! Finds the agent that called a hook, among the hook's ancestors.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs_core::process::Stat;

use crate::host::process;
use crate::model::*;

/// How far up to look. Shells and launchers may stand between the agent and its hook.
const MOST_ANCESTORS: usize = 6;
const RUNTIMES: [&str; 3] = ["node", "nodejs", "bun"];

/// The nearest ancestor with the agent's name. Any other process may end with the hook, and would
/// then look like a dead agent.
pub fn find(agent: Agent) -> Option<Process> {
    let stat = process::ancestors().take(MOST_ANCESTORS).find(|stat| is_agent(agent, stat))?;
    Some(process::identify(stat.pid))
}

/// Whether a process is `agent`: by its name, or as the script that a JavaScript runtime runs.
pub fn is_agent(agent: Agent, stat: &Stat) -> bool {
    let (wanted, words) = (agent.program(), process::arguments(stat.pid));
    let is_named = |name: &str| name.split(['.', '-']).next() == Some(wanted);
    let is_installed = |path: &String| match path.split_once("node_modules/") {
        Some((_, package)) => package.split('/').any(is_named),
        None => path.ends_with(&format!("/{wanted}")),
    };
    let program = words.first().and_then(|word| Path::new(word).file_name()?.to_str());
    let program = program.unwrap_or_default();
    let script = words.iter().skip(1).find(|word| !word.starts_with('-'));
    [stat.comm.as_str(), program].contains(&wanted)
        || stat.comm == format!("{wanted}.exe")
        || (RUNTIMES.contains(&program) && script.is_some_and(is_installed))
}

/// Sends SIGINT to `codex exec`, since no hook reply can end a Codex turn. The server behind
/// Codex's terminal interface is left alone, as it may run other sessions.
pub fn interrupt_codex(agent: &Process) {
    if process::arguments(agent.pid).iter().any(|word| word == "exec") && agent.status.is_present()
    {
        let _ = kill(Pid::from_raw(agent.pid), Signal::SIGINT);
    }
}
