//! Identifies processes, and tells what became of one that was recorded.

use std::fs;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, User, gethostname, getppid, getuid};
use procfs_core::FromRead;
use procfs_core::process::Stat;

use crate::model::*;

/// Within these a pid and its start time name one process.
struct Here {
    host: Option<String>,
    boot: Option<String>,
    pid_namespace: Option<String>,
}

static HERE: LazyLock<Here> = LazyLock::new(|| Here {
    host: gethostname().ok().map(|name| name.to_string_lossy().into_owned()),
    boot: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned()),
    pid_namespace: fs::read_link("/proc/self/ns/pid")
        .ok()
        .map(|link| link.to_string_lossy().into_owned()),
});

pub fn host_name() -> &'static str {
    HERE.host.as_deref().unwrap_or("unknown-host")
}

/// The person behind `sudo` rather than root.
pub fn login_name() -> Actor {
    let from_env = ["SUDO_USER", "USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok());
    from_env.unwrap_or_else(|| match User::from_uid(getuid()) {
        Ok(Some(user)) => Actor::new(user.name),
        _ => Actor::new(format!("uid {}", getuid())),
    })
}

pub(super) fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// The words of a process's command line, beginning with the program.
pub(super) fn arguments(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split('\0').map(str::to_owned).collect()
}

/// This process's parent, then the parent's parent, and so on.
pub(super) fn ancestors() -> impl Iterator<Item = Stat> {
    std::iter::successors(stat(getppid().as_raw()), |child| stat(child.ppid))
}

/// The process that has `pid` now.
pub fn identify(pid: i32) -> Process {
    let mut process = Process {
        pid,
        host: HERE.host.clone(),
        boot: HERE.boot.clone(),
        pid_namespace: HERE.pid_namespace.clone(),
        start_ticks: stat(pid).map(|stat| stat.starttime),
        status: ProcessStatus::CannotTell,
    };
    process.status = status(&process);
    process
}

pub fn status(process: &Process) -> ProcessStatus {
    // Another boot under the same host name may be another machine, so that proves nothing either.
    let is_here = HERE.boot.is_some()
        && (&process.host, &process.boot, &process.pid_namespace)
            == (&HERE.host, &HERE.boot, &HERE.pid_namespace);
    if !is_here || process.pid <= 0 {
        return ProcessStatus::CannotTell;
    }
    match (stat(process.pid), process.start_ticks) {
        (Some(stat), Some(start)) if stat.starttime != start => ProcessStatus::Gone,
        (Some(stat), Some(_)) => match stat.state {
            'Z' | 'X' => ProcessStatus::Zombie,
            'T' | 't' => ProcessStatus::Stopped,
            _ => ProcessStatus::Running,
        },
        // /proc can hide other users' processes, so only the kernel's word counts as gone.
        (None, _) if kill(Pid::from_raw(process.pid), None) == Err(Errno::ESRCH) => {
            ProcessStatus::Gone
        }
        _ => ProcessStatus::CannotTell,
    }
}
