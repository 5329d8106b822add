//! What a read saw and what it could not see. Every read's answer carries one.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Code, Error, Exit, SourceName, Time};

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Problem {
    pub source: SourceName,
    pub error: String,
    pub code: Code,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(source: &SourceName, error: Error) -> Self {
        let Error { code, message, hint, cause } = error;
        Self { source: source.clone(), error: cause.map_or(message, Into::into), code, hint }
    }

    pub fn to_error(&self) -> Error {
        Error { hint: self.hint.clone(), ..Error::new(self.code, &self.error) }.at(&self.source)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReadStatus {
    pub observed_at: Time,
    /// Private, so that it cannot be true beside a problem.
    complete: bool,
    pub sources: Vec<SourceName>,
    problems: Vec<Problem>,
    /// The instant that the answer is about, where that is not now: `--at`, or a snapshot.
    pub as_of: Option<Time>,
    /// What a reader should know, though nothing was missed.
    pub notes: Vec<String>,
}

impl ReadStatus {
    pub fn new(observed_at: Time, sources: Vec<SourceName>) -> Self {
        let (problems, as_of, notes) = Default::default();
        Self { observed_at, complete: true, sources, problems, as_of, notes }
    }

    pub fn miss(&mut self, problem: Problem) {
        self.complete = false;
        self.problems.push(problem);
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn is_whole(&self, source: &SourceName) -> bool {
        self.problems.iter().all(|problem| problem.source != *source)
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The moment that ages count back from.
    pub fn moment(&self) -> Time {
        self.as_of.unwrap_or(self.observed_at)
    }

    /// Not seeing outranks whatever was seen.
    pub fn exit(&self, needs_attention: bool) -> Exit {
        match (self.complete, needs_attention) {
            (false, _) => Exit::CouldNotSee,
            (true, true) => Exit::Attention,
            (true, false) => Exit::Done,
        }
    }

    /// The error to give where no source could be read at all.
    pub fn total_failure(&self) -> Option<Error> {
        let failed = |source: &SourceName| {
            self.problems
                .iter()
                .any(|problem| problem.source == *source && problem.code != Code::Unreadable)
        };
        self.problems.first().filter(|_| self.sources.iter().all(failed)).map(Problem::to_error)
    }

    /// What was not read, and why, as a clause.
    pub fn gaps(&self) -> String {
        const NAMED: usize = 3;
        let named = self.problems.iter().take(NAMED).map(|problem| problem.to_error().message);
        let more = self.problems.len().checked_sub(NAMED).filter(|more| *more > 0);
        named.chain(more.map(|more| format!("and {more} more"))).collect::<Vec<_>>().join("; ")
    }
}

/// A sentence with numbers in it, and what was not read to get them. In JSON it is one text.
#[derive(Clone, Debug, Default)]
pub struct PartialSummary {
    pub text: String,
    pub gaps: Option<String>,
}

impl fmt::Display for PartialSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.gaps.iter().try_for_each(|gaps| write!(f, "; not read: {gaps}"))
    }
}

impl Serialize for PartialSummary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<String> for PartialSummary {
    fn from(text: String) -> Self {
        Self { text, gaps: None }
    }
}
