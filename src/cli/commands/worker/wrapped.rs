//! What `worker exec` and `worker effect run` share: the wrapped command, and reporting its end.

use std::ffi::OsString;

use crate::cli::context::Context;
use crate::host::supervise::Program;
use crate::model::*;
use crate::ops::worker::command::{self, WrappedAnswer};
use crate::render::screen::Tone;

/// The command after `--` that `worker exec` or `worker effect run` wraps.
#[derive(clap::Args)]
pub struct CommandArgs {
    /// The command and its arguments; no shell reads them
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl CommandArgs {
    pub fn program(self, context: &Context, source: &Source) -> Result<Program> {
        let mut environment = vec![("RUNWATCH_DB", Some(command::address(source)?))];
        let config = context.config()?;
        if let Some(file) = config.file.as_ref().filter(|_| config.is_named) {
            environment.push(("RUNWATCH_CONFIG", std::path::absolute(file).ok().map(Into::into)));
        }
        Ok(Program { argv: self.command, environment, stdout_to_stderr: context.is_json() })
    }
}

/// Prints the outcome. Standard output belongs to the wrapped command, unless JSON was asked for.
pub fn report(context: &Context, outcome: &WrappedAnswer) -> Result<Exit> {
    let WrappedAnswer { answer, succeeded } = outcome;
    if context.is_json() {
        context.answer(answer, |_| {})?;
    } else {
        let tone = if *succeeded { Tone::Plain } else { Tone::Warning };
        let line = format!("{}: {}", answer.run.run_id, answer.message);
        context.print_stderr(|screen| screen.line(tone, &line));
    }
    Ok(if *succeeded { Exit::Done } else { Exit::Attention })
}
