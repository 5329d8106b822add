//! What `worker exec` and `worker effect run` share: the command, and how its end is told.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::cli::context::Context;
use crate::host::supervise::Program;
use crate::model::*;
use crate::ops::worker::command::{self, Ran};
use crate::render::screen::{Screen, Tone};

#[derive(clap::Args)]
pub struct Wrapped {
    /// The command and its arguments; no shell reads them
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Wrapped {
    pub fn program(self, context: &Context, source: &Source) -> Result<Program> {
        let mut environment = vec![("RUNWATCH_DB", Some(command::address(source)?))];
        let config = context.config()?;
        if let Some(file) = config.file.as_ref().filter(|_| config.is_named) {
            environment.push(("RUNWATCH_CONFIG", std::path::absolute(file).ok().map(Into::into)));
        }
        Ok(Program { words: self.command, environment, keep_stdout: context.is_json() })
    }
}

/// Standard output is the command's, unless JSON was asked for.
pub fn report(context: &Context, ran: &Ran) -> Result<ExitCode> {
    let Ran { answer, succeeded } = ran;
    let tone = if *succeeded { Tone::Plain } else { Tone::Warning };
    let draw = |screen: &mut Screen| {
        screen.line(tone, &format!("{}: {}", answer.run.run_id, answer.message))
    };
    match context.is_json() {
        true => context.answer(answer, draw)?,
        false => context.aside(draw),
    }
    Ok(if *succeeded { Exit::Done } else { Exit::Attention }.into())
}
