//! `reconcile` without an outcome or a probe: lists the effects whose outcome is unknown.

use super::flags::Args;
use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::inspect;
use crate::render::screen::Screen;
use crate::render::{self, jsonl};

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let answer = inspect::effects(&context.sources()?, args.run.as_ref())?;
    let draw =
        |screen: &mut Screen| render::effects::list(screen, &answer, args.length.row_limit());
    terminal::print(&context.format_list(&answer, &answer.read_status, jsonl::effects, draw))?;
    Ok(answer.read_status.exit(false))
}
