//! Bounds how long a short-lived process waits for a database.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Runs `work` on a thread, and returns the last value that it sent before it finished or timed
/// out. Work that times out keeps running, so the process should exit soon.
///
/// CPU time does not count towards `limit`, so a large input is not mistaken for a locked database.
pub fn last_value_within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce(&dyn Fn(T)) + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    let (began, computed_before) = (Instant::now(), processor_time());
    thread::spawn(move || work(&|value| drop(sender.send(value))));
    let mut last = None;
    loop {
        let waited = began.elapsed().saturating_sub(processor_time() - computed_before);
        let Some(left) = limit.checked_sub(waited) else { return last };
        match receiver.recv_timeout(left) {
            Ok(value) => last = Some(value),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return last,
        }
    }
}

fn processor_time() -> Duration {
    let micros = getrusage(UsageWho::RUSAGE_SELF)
        .map_or(0, |usage| (usage.user_time() + usage.system_time()).num_microseconds());
    Duration::from_micros(micros.unsigned_abs())
}
