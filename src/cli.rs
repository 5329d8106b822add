//! The command line: parses the arguments, runs one command, and picks the exit code.

mod args;
mod commands;
mod context;
mod flags;
mod spinner;
mod terminal;
mod textfile;
mod usage;

use std::process::ExitCode;

use self::context::Context;
use crate::model::*;

/// Runs the command that the process's arguments name, and returns its exit code.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let (cli, matches) = match args::parse(&arguments) {
        Ok(parsed) => parsed,
        Err(error) => return usage::report(&error, &arguments),
    };
    let context = Context::new(cli.global, &matches, args::definition);
    let outcome = cli.command.check_format(context.format).and_then(|()| cli.command.run(&context));
    outcome.unwrap_or_else(|error| context.fail(&error))
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
