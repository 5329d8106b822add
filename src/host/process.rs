//! Identifies processes, and checks whether a recorded process still runs.

use std::fs;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, User, gethostname, getppid, getuid};
use procfs_core::process::Stat;
use procfs_core::{FromRead, Uptime};

use super::clock;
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

fn stat(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// The words of a process's command line, beginning with the program.
pub(super) fn arguments(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split('\0').map(str::to_owned).collect()
}

/// The value that a variable had when a process started.
pub(super) fn variable(pid: i32, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut pairs = environment.split(|byte| *byte == 0);
    let value = pairs.find_map(|it| str::from_utf8(it).ok()?.strip_prefix(name)?.strip_prefix('='));
    value.map(str::to_owned)
}

/// Whether this host's processes can be listed at all.
pub(super) fn can_list() -> bool {
    HERE.boot.is_some()
}

/// Every process that can be seen from here and has not exited.
pub(super) fn live() -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = entries.filter_map(|entry| stat(entry.file_name().to_str()?.parse().ok()?));
    all.filter(|stat| !has_exited(stat))
}

fn has_exited(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

/// Whether a process has this pid, even one that cannot be seen.
pub(super) fn exists(pid: i32) -> bool {
    pid > 0 && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH)
}

/// When a process started, by the clock that dates files.
pub(super) fn started_at(stat: &Stat) -> Option<Time> {
    // The kernel shows every program this many ticks in a second, however many it counts itself.
    const TICKS_PER_SECOND: f64 = 100.0;
    let uptime = Uptime::from_file("/proc/uptime").ok()?.uptime;
    Some(clock::system() - Span::from_seconds(uptime - stat.starttime as f64 / TICKS_PER_SECOND))
}

/// Whether a pid of this `SYSTEM:MACHINE:NAMESPACE`, as Claude Code writes it, means the same process here.
pub(super) fn is_own_pid_domain(domain: &str) -> bool {
    let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    domain.contains(machine.trim())
        && HERE.pid_namespace.as_ref().is_none_or(|own| domain.ends_with(own))
}

/// This process's parent, then the parent's parent, and so on.
pub(super) fn ancestors() -> impl Iterator<Item = Stat> {
    std::iter::successors(stat(getppid().as_raw()), |child| stat(child.ppid))
}

/// The identity and status of the process that has `pid` at this moment.
pub fn identify(pid: i32) -> Process {
    identify_started(pid, None)
}

/// As [`identify`], for the process that got `pid` at `start_ticks` if that is given. Another may have it now.
pub(super) fn identify_started(pid: i32, start_ticks: Option<u64>) -> Process {
    let mut process = Process {
        pid,
        host: HERE.host.clone(),
        boot: HERE.boot.clone(),
        pid_namespace: HERE.pid_namespace.clone(),
        start_ticks: start_ticks.or_else(|| stat(pid).map(|stat| stat.starttime)),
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
            _ if has_exited(&stat) => ProcessStatus::Zombie,
            'T' | 't' => ProcessStatus::Stopped,
            _ => ProcessStatus::Running,
        },
        // /proc can hide other users' processes, so only ESRCH proves that one is gone.
        (None, _) if !exists(process.pid) => ProcessStatus::Gone,
        _ => ProcessStatus::CannotTell,
    }
}
