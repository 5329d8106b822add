//! A lease as its holder sees it, and how the holder's command ended.

use strum::Display;

use super::{Code, CommandLine, Error, RunId, Token};

/// The next step for a worker that has lost its lease.
pub const STOP_WORKING: &str = "stop working on this run";

/// What a worker presents to write to a run that it claimed: the run's id, and the fencing token of its lease.
#[derive(Clone, Debug, PartialEq)]
pub struct LeaseId {
    pub run: RunId,
    pub token: Token,
}

/// Whether a worker still holds its lease, which it checks while it works so that it can stop if the run was taken.
#[derive(Clone, Debug, PartialEq)]
pub enum LeaseStatus {
    Held,
    /// The holder itself released or finished the run.
    GivenUp,
    Lost(Error),
}

impl LeaseId {
    /// Fails unless `status` says that the lease is still held.
    pub fn require(&self, status: LeaseStatus) -> Result<(), Error> {
        match status {
            LeaseStatus::Held => Ok(()),
            LeaseStatus::GivenUp => Err(self.lost("released or finished")),
            LeaseStatus::Lost(error) => Err(error),
        }
    }

    /// The error for a lost lease. `now` describes the run's present state.
    pub fn lost(&self, now: &str) -> Error {
        let Self { run, token } = self;
        let history = CommandLine::new("history").argument(run.as_str());
        Error::new(Code::Fenced, format!("lease {token} on run {run} is lost: the run is {now}"))
            .hint(format!("{STOP_WORKING}; `{history}` shows who took it, and why"))
    }
}

/// How the process that `worker exec` or `worker effect run` started has ended: by exit code, by signal or unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum CommandEnd {
    #[strum(to_string = "exited with code {0}")]
    Exited(i32),
    #[strum(to_string = "was ended by {0}")]
    Signalled(&'static str),
    /// Its exit status could not be read.
    #[strum(to_string = "ended with an unknown status")]
    Vanished,
}
