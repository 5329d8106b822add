//! The client's errors, classified by what the caller must do about them.

use std::fmt;

use crate::model::{self, Code};

/// The error that a caller's closure returned to `Lease::effect`, kept as the source of the client's error.
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The category of a Rust client's [`Error`], which tells a worker whether to retry, stop or fix its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The run was taken away, and nothing was changed. Stop working on it.
    LeaseLost,
    /// The database could not be reached or written. Do not go on as if the write had been made.
    Unavailable,
    /// The connection broke during the commit, so the write may or may not have been made.
    CommitUnknown,
    /// A rule forbids the write, such as beginning an effect that is still open.
    Refused,
    /// A name, text or detail is empty or past its limit. Nothing was written.
    InvalidInput,
    /// An effect's call failed, and may have been delivered. The effect stays open.
    EffectUnknown,
    /// An effect's call failed, and certainly did nothing. It may be tried again.
    EffectNotApplied,
}

/// An error from a [`Worker`](crate::Worker) or a lease. Match on its [`kind`](Self::kind).
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
}

impl Error {
    /// What the error means for the worker.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Converts an internal error. A `From` impl would make that type part of the public API.
    pub(super) fn of(error: model::Error) -> Self {
        let kind = match error.code {
            Code::OutcomeUnknown => ErrorKind::CommitUnknown,
            // The client writes only to runs that it has claimed, so a missing run was deleted.
            Code::Fenced | Code::NoSuchRun | Code::NothingToClaim => ErrorKind::LeaseLost,
            Code::Usage | Code::Config | Code::AmbiguousRun => ErrorKind::InvalidInput,
            code if code.is_fault() => ErrorKind::Unavailable,
            _ => ErrorKind::Refused,
        };
        let hint = error.hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        Self { kind, message: error.message + &hint, cause: None }
    }

    pub(super) fn invalid(why: impl ToString) -> Self {
        Self { kind: ErrorKind::InvalidInput, message: why.to_string(), cause: None }
    }

    pub(super) fn of_call(key: &str, failure: CallError) -> Self {
        let (kind, outcome) = if failure.did_nothing {
            (ErrorKind::EffectNotApplied, "was not applied")
        } else {
            (ErrorKind::EffectUnknown, "failed, and stays open until it is reconciled")
        };
        Self { kind, message: format!("effect {key} {outcome}"), cause: Some(failure.cause) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// The error type of the closure given to [`Lease::effect`](crate::Lease::effect).
///
/// `?` turns any error into one that leaves the effect open, which is always safe.
#[derive(Debug)]
pub struct CallError {
    cause: Cause,
    pub(super) did_nothing: bool,
}

impl CallError {
    /// For a failure that proves that nothing happened, such as a refused connection.
    pub fn not_applied(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { cause: cause.into(), did_nothing: true }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for CallError {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), did_nothing: false }
    }
}
