//! A lease that lasts: what its wrapper or its client knows of it.

use std::fmt;

use super::{Code, CommandLine, Error, RunId, Token};

/// One lease on one run.
#[derive(Clone, Debug, PartialEq)]
pub struct LeaseId {
    pub run: RunId,
    pub token: Token,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeaseStatus {
    Held,
    /// Its own holder released or finished the run.
    GivenUp,
    Lost(Error),
}

impl LeaseId {
    /// Fails unless it holds.
    pub fn require(&self, status: LeaseStatus) -> Result<(), Error> {
        match status {
            LeaseStatus::Held => Ok(()),
            LeaseStatus::GivenUp => Err(self.lost("released or finished")),
            LeaseStatus::Lost(error) => Err(error),
        }
    }

    /// `now` is how the run stands.
    pub fn lost(&self, now: &str) -> Error {
        let Self { run, token } = self;
        Error::new(Code::Fenced, format!("lease {token} on run {run} is lost: the run is {now}"))
            .hint(format!(
                "stop working on this run; `{}` shows who took it, and why",
                CommandLine::new("history").argument(run.as_str())
            ))
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandEnd {
    Exited(i32),
    Signalled(&'static str),
    /// Its status could not be had.
    Vanished,
}

impl fmt::Display for CommandEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by {signal}"),
            Self::Vanished => f.write_str("ended with an unknown status"),
        }
    }
}
