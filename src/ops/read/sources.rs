//! Reads many databases side by side, so that one that hangs or fails hides no other.

use crate::host::clock;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::host::sources::SourceList;
use crate::model::*;
use crate::store::{Intent, Store};

/// Reads at once, each with a page cache of its own.
const SIDE_BY_SIDE: usize = 4;
/// A read this slow is probably waiting, and no longer holds up the start of the next.
const SLOW: Duration = Duration::from_millis(250);
pub const DEFAULT_TIMEOUT: Span = Span::seconds(20);

/// Threads that overran. They outlive the read that started them, so the process keeps the list.
static OVERDUE: Mutex<Vec<(SourceName, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// A command that reads again and again must not start a thread each time for a source that hangs.
fn is_still_hung(name: &SourceName) -> bool {
    let mut overdue = OVERDUE.lock().unwrap_or_else(PoisonError::into_inner);
    overdue.retain(|(_, thread)| !thread.is_finished());
    overdue.iter().any(|(hung, _)| hung == name)
}

/// The databases that a command covers, and how to reach them.
#[derive(Clone)]
pub struct Sources {
    pub list: SourceList,
    pub clock: Clock,
    /// For each source.
    pub timeout: Span,
}

impl Sources {
    /// Opens each source for reading and runs `read` on it. Answers keep the sources' order.
    pub fn gather<T: Send + 'static>(
        &self,
        read: impl Fn(&Store) -> Result<T> + Send + Sync + 'static,
    ) -> (ReadStatus, Vec<T>) {
        let clock = self.clock.clone();
        let results = self.each(move |source| read(&Store::open(source, Intent::Read, &clock)?));
        let mut read_status = self.read_status();
        let mut answers = Vec::new();
        for (source, result) in self.list.found.iter().zip(results) {
            match result {
                Ok(answer) => answers.push(answer),
                Err(error) => read_status.miss(Problem::new(&source.name, error)),
            }
        }
        (read_status, answers)
    }

    /// A reading that so far lacks only what could not be listed.
    pub fn read_status(&self) -> ReadStatus {
        let mut read_status = ReadStatus::new(
            (self.clock)(),
            self.list.found.iter().map(|source| source.name.clone()).collect(),
        );
        let has_no_clock =
            self.list.found.iter().any(|source| !matches!(source.location, Location::Postgres(_)));
        read_status.notes.extend(clock::note().filter(|_| has_no_clock));
        self.list.problems.iter().for_each(|problem| read_status.miss(problem.clone()));
        read_status
    }

    /// A thread that overruns is left behind: one stuck in a system call cannot be stopped.
    pub fn each<T: Send + 'static>(
        &self,
        work: impl Fn(&Source) -> Result<T> + Send + Sync + 'static,
    ) -> Vec<Result<T>> {
        let work = Arc::new(work);
        let (sender, receiver) = mpsc::channel();
        let timed_out =
            Error::new(Code::TimedOut, format!("no answer within {}", self.timeout.exact()))
                .hint("check its disk or server; --timeout allows longer");
        let mut results: Vec<Result<T>> =
            self.list.found.iter().map(|_| Err(timed_out.clone())).collect();
        let sources = self.list.found.iter().cloned().enumerate();
        let mut waiting = sources.filter(|(_, source)| !is_still_hung(&source.name)).peekable();
        let mut running: Vec<(usize, Instant, JoinHandle<()>)> = Vec::new();
        while waiting.peek().is_some() || !running.is_empty() {
            let busy = running.iter().filter(|(_, started, _)| started.elapsed() < SLOW).count();
            for (place, source) in waiting.by_ref().take(SIDE_BY_SIDE.saturating_sub(busy)) {
                let (work, sender) = (Arc::clone(&work), sender.clone());
                let read = move || drop(sender.send((place, work(&source))));
                match thread::Builder::new().spawn(read) {
                    Ok(thread) => running.push((place, Instant::now(), thread)),
                    Err(error) => {
                        let message = format!("no thread to read it with: {error}");
                        results[place] = Err(Error::new(Code::Unavailable, message));
                    }
                }
            }
            let timeout = self.timeout.as_duration();
            if let Ok((place, result)) = receiver.recv_timeout(timeout.min(SLOW / 4)) {
                running.retain(|(other, ..)| *other != place);
                results[place] = result;
                continue;
            }
            let late = running.extract_if(.., |(_, started, _)| started.elapsed() >= timeout);
            let late = late.map(|(place, _, thread)| (self.list.found[place].name.clone(), thread));
            OVERDUE.lock().unwrap_or_else(PoisonError::into_inner).extend(late);
        }
        results
    }
}
