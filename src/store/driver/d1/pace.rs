//! Keeps this process under Cloudflare's limit of 1,200 API requests in five minutes. Past it, Cloudflare blocks
//! every call of that user, from any program.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Two requests a second, which leaves half of the limit to the user's other programs.
const INTERVAL: Duration = Duration::from_millis(500);
/// How many requests may go at once after a quiet time, so that a single command need not wait.
const BURST: u32 = 200;

/// A token bucket, kept as the time at which it will be full again.
struct Pace {
    full_at: Option<Instant>,
}

impl Pace {
    /// Takes a token, and returns how long to wait before it is used.
    fn reserve(&mut self, now: Instant) -> Duration {
        let full_at = self.full_at.map_or(now, |at| at.max(now)) + INTERVAL;
        self.full_at = Some(full_at);
        (full_at - now).saturating_sub(INTERVAL * BURST)
    }
}

/// Sleeps until another request may be sent, to any D1 database.
pub fn wait_for_turn() {
    static PACE: Mutex<Pace> = Mutex::new(Pace { full_at: None });
    let wait = PACE.lock().unwrap_or_else(PoisonError::into_inner).reserve(Instant::now());
    std::thread::sleep(wait);
}

#[cfg(test)]
mod tests;
