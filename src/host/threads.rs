//! Work on many things side by side, so that a slow one holds up no other.

use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

/// Threads at first, and how many are added each time that `SLOW` passes with work still waiting.
const STEP: usize = 4;
const SLOW: Duration = Duration::from_millis(250);
/// Each may hold a few files open.
const MOST: usize = 48;

/// Answers keep the items' order.
pub fn side_by_side<I: Send, T: Send>(items: Vec<I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    let count = items.len();
    if count <= 1 {
        return items.into_iter().map(work).collect();
    }
    let (waiting, taken) = (Mutex::new(items.into_iter().enumerate()), Condvar::new());
    let lock = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || {
        let item = lock().next();
        taken.notify_one();
        item
    };
    let drain =
        || Vec::from_iter(std::iter::from_fn(next).map(|(place, item)| (place, work(item))));
    let mut answers = thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..MOST / STEP {
            threads.extend(
                (0..STEP.min(count))
                    .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok()),
            );
            if taken
                .wait_timeout_while(lock(), SLOW, |left| left.len() > 0)
                .is_ok_and(|(left, _)| left.len() == 0)
            {
                break;
            }
        }
        let mut answers = drain();
        answers.extend(threads.into_iter().flat_map(|thread| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }));
        answers
    });
    answers.sort_by_key(|(place, _)| *place);
    answers.into_iter().map(|(_, answer)| answer).collect()
}
