//! Reads many databases side by side, so that one that hangs or fails hides no other.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::host::sources::SourceList;
use crate::host::{clock, threads};
use crate::model::*;
use crate::ops::import;
use crate::store::Store;

pub const DEFAULT_TIMEOUT: Span = Span::seconds(20);

/// The sources whose read timed out. Each pointer stays alive for as long as its thread hangs.
static TIMED_OUT: Mutex<Vec<Weak<Source>>> = Mutex::new(Vec::new());

/// A command that reads again and again must not pile up threads on a source that hangs.
fn is_still_hung(name: &SourceName) -> bool {
    let mut timed_out = TIMED_OUT.lock().unwrap_or_else(PoisonError::into_inner);
    timed_out.retain(|source| source.strong_count() > 0);
    timed_out.iter().filter_map(Weak::upgrade).any(|source| source.name == *name)
}

/// The databases that a command reads, with the clock and the timeout to read them with.
#[derive(Clone)]
pub struct Sources {
    pub list: SourceList,
    pub clock: Clock,
    /// How long the work on one source may take.
    pub timeout: Span,
}

impl Sources {
    /// Opens each source for reading and runs `read` on it. Answers keep the sources' order.
    pub fn gather<T: Send + 'static>(
        &self,
        read: impl Fn(&Store) -> Result<T> + Send + Sync + 'static,
    ) -> (ReadStatus, Vec<T>) {
        let clock = self.clock.clone();
        let results = self.each(move |source| read(&import::open_to_read(source, &clock)?));
        let mut read_status = self.read_status();
        let mut answers = Vec::new();
        for (source, result) in self.list.found.iter().zip(results) {
            match result {
                Ok(answer) => answers.push(answer),
                Err(error) => read_status.add_problem(Problem::new(&source.name, error)),
            }
        }
        (read_status, answers)
    }

    /// The same sources, of which those that are imported will load the runs of `scope`.
    #[must_use]
    pub fn importing(&self, scope: ImportScope) -> Self {
        let (mut sources, scope) = (self.clone(), Arc::new(scope));
        sources.list.found.iter_mut().for_each(|source| source.scope = Arc::clone(&scope));
        sources
    }

    /// A status that so far holds only the problems of listing the sources.
    pub fn read_status(&self) -> ReadStatus {
        let names = self.list.found.iter().map(|source| source.name.clone()).collect();
        let mut read_status = ReadStatus::new((self.clock)(), names);
        let has_no_clock =
            self.list.found.iter().any(|source| !matches!(source.location, Location::Postgres(_)));
        read_status.notes.extend(clock::note().filter(|_| has_no_clock));
        self.list.problems.iter().for_each(|problem| read_status.add_problem(problem.clone()));
        read_status
    }

    /// Calls `work` on every source in parallel, each within the timeout.
    pub fn each<T: Send + 'static>(
        &self,
        work: impl Fn(&Source) -> Result<T> + Send + Sync + 'static,
    ) -> Vec<Result<T>> {
        let message = format!("no answer within {}", self.timeout.exact());
        let timed_out = Error::new(Code::TimedOut, message)
            .hint("check its disk or server; --timeout allows longer");
        let sources: Vec<_> = self.list.found.iter().cloned().map(Arc::new).collect();
        let pointers: Vec<_> = sources.iter().map(Arc::downgrade).collect();
        let results = threads::with_timeout(sources, self.timeout.as_duration(), move |source| {
            (!is_still_hung(&source.name)).then(|| work(&source))
        });
        let answer = |(result, source): (std::io::Result<_>, _)| match result {
            Ok(Some(answer)) => answer,
            Ok(None) => Err(timed_out.clone()),
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                TIMED_OUT.lock().unwrap_or_else(PoisonError::into_inner).push(source);
                Err(timed_out.clone())
            }
            Err(error) => {
                Err(Error::new(Code::Unavailable, format!("no thread to read it with: {error}")))
            }
        };
        results.into_iter().zip(pointers).map(answer).collect()
    }
}
