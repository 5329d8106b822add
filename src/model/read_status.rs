//! Which sources a read covered, and what it could not read. The answer of every read includes this.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Code, Error, Exit, SourceName, Time, prefixed};

/// An error that kept all or part of one database from being read. Answers list it to say why they are incomplete.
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

/// Part of every read command's answer: which databases it read and when, and whether any could not be read in full.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReadStatus {
    pub observed_at: Time,
    /// True if `problems` is empty.
    complete: bool,
    pub sources: Vec<SourceName>,
    problems: Vec<Problem>,
    /// The time that the answer describes, if that is not now: for `--at`, a snapshot or a standby.
    pub as_of: Option<Time>,
    /// Remarks for the reader that do not make the read incomplete.
    pub notes: Vec<String>,
}

impl ReadStatus {
    pub fn new(observed_at: Time, sources: Vec<SourceName>) -> Self {
        let (problems, notes) = (Vec::new(), Vec::new());
        Self { observed_at, complete: true, sources, problems, as_of: None, notes }
    }

    /// Records something that could not be read, which makes the read incomplete.
    pub fn add_problem(&mut self, problem: Problem) {
        self.complete = false;
        self.problems.push(problem);
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether all of `source` was read.
    pub fn is_whole(&self, source: &SourceName) -> bool {
        self.problems.iter().all(|problem| problem.source != *source)
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// ` in NAME`, to follow a run's name. It is empty if only one source was read.
    pub fn in_source(&self, name: impl fmt::Display) -> String {
        prefixed(" in ", (self.sources.len() > 1).then_some(name))
    }

    /// The time from which ages are measured.
    pub fn moment(&self) -> Time {
        self.as_of.unwrap_or(self.observed_at)
    }

    /// An incomplete read decides the exit code, whatever was found in the rest.
    pub fn exit(&self, needs_attention: bool) -> Exit {
        match (self.complete, needs_attention) {
            (false, _) => Exit::CouldNotSee,
            (true, true) => Exit::Attention,
            (true, false) => Exit::Done,
        }
    }

    /// The error to report if no source could be read at all.
    pub fn total_failure(&self) -> Option<Error> {
        let fatal = || self.problems.iter().filter(|problem| problem.code != Code::Unreadable);
        let failed = |source: &SourceName| fatal().any(|problem| problem.source == *source);
        self.problems.first().filter(|_| self.sources.iter().all(failed)).map(Problem::to_error)
    }

    /// The first few problems, joined for use in a sentence.
    pub fn gaps(&self) -> String {
        const NAMED: usize = 3;
        let named = self.problems.iter().take(NAMED).map(|problem| problem.to_error().message);
        let more = self.problems.len().checked_sub(NAMED).filter(|more| *more > 0);
        named.chain(more.map(|more| format!("and {more} more"))).collect::<Vec<_>>().join("; ")
    }
}

/// A headline or a finding's message in `status`, with a caveat if some data could not be read. In JSON, one string.
#[derive(Clone, Debug, Default)]
pub struct PartialSummary {
    pub text: String,
    pub gaps: Option<String>,
}

impl fmt::Display for PartialSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.text, prefixed("; not read: ", self.gaps.as_ref()))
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
