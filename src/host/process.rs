//! Identifies processes, and checks whether a recorded process still runs.

use std::fs;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, User, gethostname, getppid, getuid};
use procfs_core::FromRead;
use procfs_core::process::Stat;

use crate::model::*;

/// The host, boot and pid namespace that runwatch runs in, which decide whether it can check a worker's recorded pid.
struct PidScope {
    host: Option<String>,
    boot: Option<String>,
    pid_namespace: Option<String>,
}

static HERE: LazyLock<PidScope> = LazyLock::new(|| PidScope {
    host: gethostname().ok().map(|name| name.to_string_lossy().into_owned()),
    boot: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned()),
    pid_namespace: fs::read_link("/proc/self/ns/pid").ok().map(|link| link.display().to_string()),
});

pub fn host_name() -> &'static str {
    HERE.host.as_deref().unwrap_or("unknown-host")
}

/// The user's login name. Under `sudo` it is the person who ran that, not root.
pub fn login_name() -> Actor {
    let variables = ["SUDO_USER", "USER", "LOGNAME"];
    let from_env = variables.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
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

/// The identity and status of the process that has `pid` at this moment.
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

/// Whether a recorded process still runs. That can be known only in its own pid namespace and boot.
pub fn status(process: &Process) -> ProcessStatus {
    // A different boot id does not prove a reboot: two machines may share a host name.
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
        // /proc can hide other users' processes, so only ESRCH proves that one is gone.
        (None, _) if kill(Pid::from_raw(process.pid), None) == Err(Errno::ESRCH) => {
            ProcessStatus::Gone
        }
        _ => ProcessStatus::CannotTell,
    }
}
