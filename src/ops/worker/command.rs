//! What the wrappers of a command share.

use std::ffi::OsString;
use std::time::Duration;

use crate::host::supervise::{Group, Program, Relay};
use crate::model::*;

/// What came of a wrapped command.
pub struct Ran {
    /// The run as it was left.
    pub answer: WriteAnswer,
    pub succeeded: bool,
}

/// Names `source` from any directory. It holds a server's password, so it is never printed.
pub fn address(source: &Source) -> Result<OsString> {
    match &source.location {
        Location::File(path) => std::path::absolute(path).map(Into::into).map_err(cannot_prepare),
        Location::Postgres(url) | Location::D1(url) => Ok(url.secret().into()),
    }
}

pub fn relay() -> Result<Relay> {
    Relay::install().map_err(cannot_prepare)
}

pub fn cannot_prepare(error: std::io::Error) -> Error {
    Error::new(Code::Unavailable, format!("the worker could not be set up: {error}"))
        .hint("check this host's limits on processes and files, and its temporary folder")
}

/// Lets a held command go. An error proves that it never ran.
pub fn start(group: &mut Group, program: &Program, relay: &mut Relay) -> Result<()> {
    if !relay.idle(Duration::ZERO) {
        return Err(Error::new(Code::CommandFailed, "interrupted before the command started")
            .hint("nothing was done, so it is safe to run again"));
    }
    group.start().map_err(|error| {
        let name = program.words.first().map(|word| word.to_string_lossy()).unwrap_or_default();
        Error::usage(format!("{name} could not be started: {error}"))
            .hint("check its path and that it is executable; a line of shell needs sh -c '...'")
    })
}
