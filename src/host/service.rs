//! Life as a service: a clean stop on a signal, and systemd's notify protocol.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::model::{escape, excerpt};

const NAP: Duration = Duration::from_millis(50);

pub struct Service {
    stop: Arc<AtomicBool>,
    /// How often systemd wants to hear that the process is not hung.
    reassure_every: Option<Duration>,
}

impl Service {
    pub fn start() -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT] {
            // A second signal ends it at once. Registering fails only for signals that cannot be caught.
            let _ = signal_hook::flag::register_conditional_default(signal, Arc::clone(&stop));
            let _ = signal_hook::flag::register(signal, Arc::clone(&stop));
        }
        notify("READY=1");
        Self { stop, reassure_every: patience().map(|limit| limit / 2) }
    }

    /// `status` is escaped to one line: each further line would be a command to systemd.
    pub fn report(&self, status: &str) {
        notify(&format!("WATCHDOG=1\nSTATUS={}", excerpt(&escape(status), 500)));
    }

    /// False once it is time to stop.
    pub fn sleep_until(&self, wake: Instant) -> bool {
        let mut reassured = Instant::now();
        while !self.stop.load(Ordering::Relaxed) {
            let left = wake.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return true;
            }
            if self.reassure_every.is_some_and(|every| reassured.elapsed() >= every) {
                notify("WATCHDOG=1");
                reassured = Instant::now();
            }
            std::thread::sleep(left.min(NAP));
        }
        notify("STOPPING=1");
        false
    }
}

/// systemd's `WatchdogSec`. With no `WATCHDOG_PID` it is meant for whoever sees it.
fn patience() -> Option<Duration> {
    let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    number("WATCHDOG_USEC").filter(|_| is_ours).map(Duration::from_micros)
}

/// By hand, since the sd-notify crate cannot reach a socket in the abstract namespace.
fn notify(message: &str) {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let send = || -> io::Result<usize> {
        let address = match name.as_bytes().strip_prefix(b"@") {
            #[cfg(target_os = "linux")]
            Some(name) => SocketAddr::from_abstract_name(name),
            _ => SocketAddr::from_pathname(&name),
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(Duration::from_secs(1)))?;
        socket.send_to_addr(format!("{message}\n").as_bytes(), &address?)
    };
    // That systemd does not listen is no reason to stop watching.
    let _ = send();
}

/// Where a watchdog keeps what no watched database can: systemd's `StateDirectory`, or the user's.
pub fn state_folder() -> Option<PathBuf> {
    let from_systemd = std::env::var_os("STATE_DIRECTORY")
        .and_then(|folders| std::env::split_paths(&folders).next());
    from_systemd
        .or_else(|| Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("runwatch")))
}
