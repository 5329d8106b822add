//! A clean stop on TERM or INT.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

const NAP: Duration = Duration::from_millis(50);

pub struct StopSignal(Arc<AtomicBool>);

impl StopSignal {
    /// A second signal ends the process at once, in case it hangs.
    pub fn catch() -> Self {
        let has_come = Arc::default();
        for signal in [SIGTERM, SIGINT] {
            // Registering fails only for signals that cannot be caught.
            let _ = flag::register_conditional_default(signal, Arc::clone(&has_come));
            let _ = flag::register(signal, Arc::clone(&has_come));
        }
        Self(has_come)
    }

    /// Waits for no longer than it takes.
    pub fn comes_within(&self, limit: Duration) -> bool {
        let (started, has_come) = (Instant::now(), || self.0.load(Ordering::Relaxed));
        while !has_come() && started.elapsed() < limit {
            std::thread::sleep(NAP.min(limit.saturating_sub(started.elapsed())));
        }
        has_come()
    }
}
