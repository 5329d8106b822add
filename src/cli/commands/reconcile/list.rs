//! `reconcile` with nothing to record.

use std::process::ExitCode;

use super::flags::Args;
use crate::cli::context::Context;
use crate::cli::flags::global::Format;
use crate::cli::terminal;
use crate::model::Result;
use crate::ops::inspect;
use crate::render;
use crate::render::json;
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let answer = inspect::effects(&context.sources()?, args.run.as_ref())?;
    if context.format == Format::Jsonl {
        let effects = answer.effects.iter().map(|effect| json::line("effect", effect));
        terminal::print(
            &effects.chain([json::line("summary", &answer.reading)]).collect::<String>(),
        )?;
    } else {
        context.answer(&json::Read::new(&answer, &answer.reading), |screen| {
            render::effects::list(screen, &answer, args.length.most())
        })?;
    }
    Ok(answer.reading.exit(false).into())
}
