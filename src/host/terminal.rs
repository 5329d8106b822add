//! Finds the terminal, and the tmux pane, in which another process runs.

use std::fs;

use crate::model::*;

/// The name of the terminal that a process on this host reads from, such as `pts/3`.
pub fn of(process: &Process) -> Option<String> {
    let input = fs::read_link(format!("/proc/{}/fd/0", process.pid)).ok()?;
    let name = input.to_str()?.strip_prefix("/dev/")?;
    (process.status.is_present() && name.starts_with(['p', 't'])).then(|| name.to_owned())
}

/// The pane of a process on this host, which tmux names in the environment of each process that it starts.
pub fn tmux_pane(process: &Process) -> Option<TmuxPane> {
    of(process)?;
    let variable = |name| super::process::variable(process.pid, name);
    // The variable is the server's socket, its pid and a session's number.
    let socket_of = |value: &str| value.rsplitn(3, ',').nth(2).map(str::to_owned);
    let socket = socket_of(&variable("TMUX")?)?;
    let own = std::env::var("TMUX").ok().and_then(|value| socket_of(&value));
    let is_own_server = own.as_ref() == Some(&socket);
    let is_usual =
        socket == format!("/tmp/tmux-{}/default", nix::unistd::getuid()) && own.is_none();
    let socket = Some(socket).filter(|_| !is_own_server && !is_usual);
    Some(TmuxPane { pane: variable("TMUX_PANE")?, socket, is_own_server })
}
