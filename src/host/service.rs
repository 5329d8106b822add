//! Life as a service: a clean stop on a signal, and systemd's notify protocol.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;

use super::stop::StopSignal;
use crate::model::*;

/// No one wait of a pass comes near this.
const LONGEST_STEP: Duration = Duration::from_secs(180);

/// When a pass last got a step further.
#[derive(Default)]
pub struct LastActivity(Mutex<Option<Instant>>);

impl LastActivity {
    pub fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn is_within(&self, limit: Duration) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|at| at.elapsed() < limit)
    }
}

pub struct Service {
    stop: StopSignal,
    /// How often systemd wants to hear that the process is not hung.
    keepalive_every: Option<Duration>,
}

impl Service {
    pub fn start() -> Self {
        let stop = StopSignal::catch();
        notify("READY=1");
        Self { stop, keepalive_every: timeout().map(|limit| limit / 2) }
    }

    /// `status` is escaped to one line: each further line would be a command to systemd.
    pub fn report(&self, status: &str) {
        notify(&format!("WATCHDOG=1\nSTATUS={}", excerpt(&escape(status), 500)));
    }

    /// Tells systemd that `pass` is not hung, for as long as it gets on. `timeouts` are those of its waits.
    pub fn during<T>(&self, timeouts: Span, pass: impl FnOnce(&LastActivity) -> T) -> T {
        let activity = &LastActivity::default();
        let Some(every) = self.keepalive_every else { return pass(activity) };
        activity.note();
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(every / 2) == Err(mpsc::RecvTimeoutError::Timeout) {
                    if activity.is_within(LONGEST_STEP + timeouts.as_duration()) {
                        notify("WATCHDOG=1");
                    }
                }
            });
            pass(activity)
        })
    }

    /// False once it is time to stop.
    pub fn sleep_until(&self, wake: Instant) -> bool {
        let left = || wake.saturating_duration_since(Instant::now());
        while !self.stop.comes_within(left().min(self.keepalive_every.unwrap_or(Duration::MAX))) {
            if left().is_zero() {
                return true;
            }
            notify("WATCHDOG=1");
        }
        notify("STOPPING=1");
        false
    }
}

/// systemd's `WatchdogSec`. With no `WATCHDOG_PID` it is meant for whoever sees it.
fn timeout() -> Option<Duration> {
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

/// The ledger, unless the configuration names one.
pub fn own_database() -> Option<PathBuf> {
    Some(state_folder()?.join("watchdog.db"))
}
