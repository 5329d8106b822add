//! Lets a long-running command stop cleanly on TERM or INT.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const POLL: Duration = Duration::from_millis(50);

/// A flag set by TERM or INT, which long-running commands such as `watch` and `history --follow` check to stop cleanly.
pub struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    /// Installs the handlers. A second signal ends the process at once, in case the clean stop
    /// hangs.
    pub fn catch() -> Self {
        let received = Arc::default();
        for signal in [SIGTERM, SIGINT] {
            // Registering fails only for signals that cannot be caught.
            let _ = flag::register_conditional_default(signal, Arc::clone(&received));
            let _ = flag::register(signal, Arc::clone(&received));
        }
        Self(received)
    }

    /// Sleeps until a signal has come or `limit` has passed. Returns whether one has come.
    pub fn wait_timeout(&self, limit: Duration) -> bool {
        let (started, received) = (Instant::now(), || self.0.load(Ordering::Relaxed));
        while !received() && started.elapsed() < limit {
            std::thread::sleep(POLL.min(limit.saturating_sub(started.elapsed())));
        }
        received()
    }
}
