//! What `worker exec` and `worker effect run` share: starting the command that they wrap.

use std::ffi::OsString;
use std::time::Duration;

use crate::host::supervise::{ProcessGroup, Program, SignalRelay};
use crate::model::*;

/// What `worker exec` or `worker effect run` reports: the run afterwards, and whether to exit with success.
pub struct WrappedAnswer {
    /// The run's state after the command ended.
    pub answer: WriteAnswer,
    pub succeeded: bool,
}

/// The absolute path or full URL of `source`. It may contain a password, so never print it.
pub fn address(source: &Source) -> Result<OsString> {
    match &source.location {
        Location::File(path) => std::path::absolute(path).map(Into::into).map_err(cannot_prepare),
        Location::Postgres(url) | Location::D1(url) => Ok(url.secret().into()),
        agents @ Location::Agents(_) => Ok(agents.to_string().into()),
    }
}

pub fn relay() -> Result<SignalRelay> {
    SignalRelay::install().map_err(cannot_prepare)
}

pub fn cannot_prepare(error: std::io::Error) -> Error {
    Error::new(Code::Unavailable, format!("the worker could not be set up: {error}"))
        .hint("check this host's limits on processes and files, and its temporary folder")
}

/// Starts a command that is held at its gate. An error proves that it never ran.
pub fn start(group: &mut ProcessGroup, program: &Program, relay: &mut SignalRelay) -> Result<()> {
    if !relay.idle(Duration::ZERO) {
        return Err(Error::new(Code::CommandFailed, "interrupted before the command started")
            .hint("nothing was done, so it is safe to run again"));
    }
    group.start().map_err(|error| {
        let name = program.argv.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        Error::usage(format!("{name} could not be started: {error}"))
            .hint("check its path and that it is executable; a line of shell needs sh -c '...'")
    })
}
