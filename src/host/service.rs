//! Running as a service: a clean stop on a signal, systemd's notify protocol, and the state folder.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use etcetera::BaseStrategy;

use super::stop::StopSignal;
use crate::model::*;

/// A pass that shows no activity for this long, beyond its time-outs, is hung.
const LONGEST_STEP: Duration = Duration::from_secs(180);

/// When the current watchdog pass last made progress. systemd gets keep-alives only while that is recent.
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

/// The watchdog process as a service: it catches the stop signal, and sends systemd its status and keep-alives.
pub struct Service {
    stop: StopSignal,
    /// How often to send systemd a keep-alive, if it asks for them.
    keepalive_every: Option<Duration>,
}

impl Service {
    pub fn start() -> Self {
        let stop = StopSignal::catch();
        notify("READY=1");
        Self { stop, keepalive_every: timeout().map(|limit| limit / 2) }
    }

    /// Sends systemd `status`, escaped to one line, because it would read each further line as a command.
    pub fn report(&self, status: &str) {
        notify(&format!("WATCHDOG=1\nSTATUS={}", excerpt(&escape(status), 500)));
    }

    /// Runs `pass`, and sends keep-alives for as long as it shows activity. `timeouts` is its longest
    /// time-out.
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

    /// Sleeps until `wake`. Returns false at once if a signal asks the process to stop.
    pub fn sleep_until(&self, wake: Instant) -> bool {
        let left = || wake.saturating_duration_since(Instant::now());
        while !self.stop.wait_timeout(left().min(self.keepalive_every.unwrap_or(Duration::MAX))) {
            if left().is_zero() {
                return true;
            }
            notify("WATCHDOG=1");
        }
        notify("STOPPING=1");
        false
    }
}

/// systemd's `WatchdogSec`, unless `WATCHDOG_PID` names another process.
fn timeout() -> Option<Duration> {
    let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    number("WATCHDOG_USEC").filter(|_| is_ours).map(Duration::from_micros)
}

/// Sends systemd a message. The sd-notify crate is not used, because it cannot reach an abstract socket.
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
    // The watchdog carries on even if systemd is not listening.
    let _ = send();
}

/// The folder for what runwatch remembers on this host: systemd's `StateDirectory`, or else the user's state folder.
pub fn state_folder() -> Option<PathBuf> {
    let from_systemd = std::env::var_os("STATE_DIRECTORY")
        .and_then(|folders| std::env::split_paths(&folders).next());
    from_systemd
        .or_else(|| Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("runwatch")))
}

/// Creates `folder` and its missing parents, closed to other users.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The watchdog's state database, unless the configuration names one.
pub fn default_state_db() -> Option<PathBuf> {
    Some(state_folder()?.join("watchdog.db"))
}
