//! Runs jobs in parallel, so that a slow one holds up no other.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

/// How many jobs run at once, not counting the slow ones. Each may have a page cache of its own.
const BUSY_JOBS: usize = 4;
/// A job that has taken this long is probably waiting, so another may start beside it.
const SLOW: Duration = Duration::from_millis(250);
/// How many jobs without a timeout run at once, slow ones included. Each may hold a few files open.
const MOST_JOBS: usize = 48;

/// A closure that a thread runs for one item of parallel work, such as reading one database.
type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Calls `work` on every item and waits for all of them. The results keep the items' order.
pub fn side_by_side<I: Send, T: Send>(items: Vec<I>, work: impl Fn(I) -> T + Sync) -> Vec<T> {
    if items.len() <= 1 {
        return items.into_iter().map(work).collect();
    }
    let work = |item| catch_unwind(AssertUnwindSafe(|| work(item)));
    let results = thread::scope(|scope| {
        schedule(items, work, MOST_JOBS, Duration::MAX, |job| {
            // If the system refuses another thread, the job runs on this one.
            let job = Arc::new(Mutex::new(Some(job)));
            let run = move || job.lock().ok()?.take().map(|job| job());
            if thread::Builder::new().spawn_scoped(scope, run.clone()).is_err() {
                run();
            }
            Ok(())
        })
    });
    let results = results.into_iter().flatten();
    results.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
}

/// Like [`side_by_side`], but an item that takes longer than `timeout` gets the error `TimedOut`.
/// Its thread is left running, because a thread that is stuck in a system call cannot be stopped.
pub fn with_timeout<I: Send + 'static, T: Send + 'static>(
    items: Vec<I>,
    timeout: Duration,
    work: impl Fn(I) -> T + Send + Sync + 'static,
) -> Vec<io::Result<T>> {
    schedule(items, work, usize::MAX, timeout, |job| thread::Builder::new().spawn(job).map(drop))
}

fn schedule<'a, I: Send + 'a, T: Send + 'a>(
    items: Vec<I>,
    work: impl Fn(I) -> T + Send + Sync + 'a,
    most_jobs: usize,
    timeout: Duration,
    spawn: impl Fn(Job<'a>) -> io::Result<()>,
) -> Vec<io::Result<T>> {
    let work = Arc::new(work);
    let (sender, receiver) = mpsc::channel();
    let mut results: Vec<_> = items.iter().map(|_| Err(io::ErrorKind::TimedOut.into())).collect();
    let mut waiting = items.into_iter().enumerate();
    let mut running: Vec<(usize, Instant)> = Vec::new();
    while waiting.len() > 0 || !running.is_empty() {
        let busy = running.iter().filter(|(_, started)| started.elapsed() < SLOW).count();
        let free = BUSY_JOBS.saturating_sub(busy).min(most_jobs - running.len());
        for (index, item) in waiting.by_ref().take(free) {
            let (work, sender) = (Arc::clone(&work), sender.clone());
            match spawn(Box::new(move || drop(sender.send((index, work(item)))))) {
                Ok(()) => running.push((index, Instant::now())),
                Err(error) => results[index] = Err(error),
            }
        }
        match receiver.recv_timeout(timeout.min(SLOW / 4)) {
            Ok((index, result)) => {
                running.retain(|(other, _)| *other != index);
                results[index] = Ok(result);
            }
            Err(_) => running.retain(|(_, started)| started.elapsed() < timeout),
        }
    }
    results
}

#[cfg(test)]
mod tests;
