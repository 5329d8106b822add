//! Errors: a code for scripts, a cause and a next step for people.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use super::SourceName;

/// The result of an operation that can fail with runwatch's `Error`.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The machine-readable kind of an error. It decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The operator answered no.
    Declined,
    CommandFailed,
    Usage,
    Config,
    AmbiguousRun,
    Missing,
    NotARunDatabase,
    Damaged,
    Locked,
    Permission,
    NewerSchema,
    TimedOut,
    Unreadable,
    Unavailable,
    /// A write may or may not have been committed.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    OutcomeUnknown,
    Incomplete,
    Fenced,
    NoSuchRun,
    NothingToClaim,
    NotAdopted,
    Refused,
}

/// The exit code of the runwatch process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Attention = 1,
    Usage = 2,
    CouldNotSee = 3,
    Fenced = 4,
    NotFound = 5,
    Refused = 6,
}

impl Code {
    /// Whether the database could not be read or written. A refusal is an answer, not a fault.
    pub fn is_fault(self) -> bool {
        self.exit() == Exit::CouldNotSee
    }

    /// Whether the fault may clear by itself, as a restart, a lock or a file that is being restored does.
    pub fn is_transient(self) -> bool {
        self.is_fault() && !matches!(self, Self::Damaged | Self::NewerSchema)
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Declined | Self::CommandFailed => Exit::Attention,
            Self::Usage | Self::Config | Self::AmbiguousRun => Exit::Usage,
            Self::Missing | Self::NotARunDatabase | Self::Damaged => Exit::CouldNotSee,
            Self::Locked | Self::Permission | Self::NewerSchema => Exit::CouldNotSee,
            Self::TimedOut | Self::Unreadable => Exit::CouldNotSee,
            Self::Unavailable | Self::OutcomeUnknown | Self::Incomplete => Exit::CouldNotSee,
            Self::Fenced => Exit::Fenced,
            Self::NoSuchRun | Self::NothingToClaim => Exit::NotFound,
            Self::NotAdopted | Self::Refused => Exit::Refused,
        }
    }
}

/// An error: a code for scripts, and a message and next step for people.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// The message without the source name that `at` put before it. `None` until `at` is called.
    #[serde(skip)]
    pub cause: Option<Box<str>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, cause: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Code::Usage, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Code::Refused, message)
    }

    /// Prefixes the message with the source that the error came from, unless that was done already.
    #[must_use]
    pub fn at(self, source: &SourceName) -> Self {
        if self.cause.is_some() {
            return self;
        }
        Self {
            message: format!("{}: {self}", source.before_colon()),
            cause: Some(self.message.into()),
            ..self
        }
    }

    /// Puts `prefix`, which says what failed, before the message.
    #[must_use]
    pub fn prefixed(self, prefix: impl fmt::Display) -> Self {
        Self { message: format!("{prefix}{self}"), cause: None, ..self }
    }

    /// Adds the next step.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
