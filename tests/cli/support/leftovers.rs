//! Ends the processes that a test started indirectly, such as a killed watchdog's `notify` command.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Kills every process whose `HOME` is `folder`. Only one test's descendants have that.
pub fn kill_all(folder: &Path) {
    let mark = [b"HOME=", folder.as_os_str().as_bytes()].concat();
    let is_marked = |pid: &i32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|variable| variable == mark))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(is_marked) {
        let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
    }
}
