//! Finds the client of `worker serve`: the program that writes to its standard input.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use super::process;
use crate::model::*;

/// Programs that only forward another program's input. The real client may outlive them.
const FORWARDERS: [&str; 8] =
    ["sshd", "sshd-session", "dropbear", "socat", "nc", "ncat", "sudo", "conmon"];
const STDIN: &str = "/proc/self/fd/0";

/// The ancestor that holds the other end of standard input, if there is one.
///
/// That process's exit counts as proof that the worker has stopped, so it is not enough to take the
/// parent, which may be a launcher script or the shell that set up a pipeline.
pub fn find() -> Option<Process> {
    let kind = fs::metadata(STDIN).ok()?.file_type();
    let peer = socket_peer();
    let is_writer = |pid: i32| peer == Some(pid) || (kind.is_fifo() && holds_write_end(pid));
    // Take the farthest ancestor, since a launcher in between may have inherited the pipe.
    let writer = process::ancestors().filter(|stat| is_writer(stat.pid)).last()?;
    (!FORWARDERS.contains(&writer.comm.as_str())).then(|| process::identify(writer.pid))
}

/// The pid at the other end of standard input, if it is a socket, as Node.js gives its children.
fn socket_peer() -> Option<i32> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
        getsockopt(&std::io::stdin(), PeerCredentials).ok().map(|peer| peer.pid())
    }
    #[cfg(not(target_os = "linux"))]
    None
}

fn holds_write_end(pid: i32) -> bool {
    let Ok(pipe) = fs::read_link(STDIN) else { return false };
    // The permissions of a link in this folder are the mode in which the file was opened.
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().any(|file| {
        fs::read_link(file.path()).is_ok_and(|target| target == pipe)
            && file.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    })
}
