use std::path::PathBuf;

use indicatif::ProgressBar;

use crate::cli::context::Context;
use crate::cli::spinner::{spinner, style};
use crate::model::*;
use crate::ops::prune::sweep::PruneProgress;
use crate::ops::prune::{self, PruneOptions};
use crate::render;
use crate::store::Intent;

/// Remove old finished runs and most old heartbeats; a preview, unless --yes
///
/// It works in small batches, so workers can go on beside it, and it is safe to interrupt. It
/// never removes an unfinished run, a run with an open effect, or a worker's newest heartbeat. Each
/// run's id and outcome are kept, so enqueueing it again does not run it again. Of old heartbeats, the
/// first and last of each unbroken stretch stay.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch prune --older-than 30d
  runwatch prune --older-than 30d --archive old-runs.jsonl --yes
  runwatch prune --older-than 2d --beats-only --yes")]
pub struct Args {
    /// Leave alone whatever happened within this long
    #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
    older_than: Span,
    /// Write each row to this new file, as JSON lines, before it is removed
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
    /// Remove only heartbeats, and leave the runs
    #[arg(long)]
    beats_only: bool,
    /// Remove them
    #[arg(short, long)]
    yes: bool,
    /// Only preview, even with --yes
    #[arg(long)]
    dry_run: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Args { older_than, archive, beats_only, yes, dry_run } = args;
    let options = PruneOptions { older_than, dry_run: dry_run || !yes, beats_only, archive };
    let store = context.store(if options.dry_run { Intent::Read } else { Intent::Write })?;
    let bar = spinner("looking for old rows");
    let answer = prune::prune(&store, &options, &|progress| show(&bar, progress))?;
    bar.finish_and_clear();
    context.done(&answer, |screen| render::admin::prune(screen, &answer))
}

fn show(bar: &ProgressBar, progress: PruneProgress) {
    match progress {
        PruneProgress::Runs { seen, of } => {
            bar.set_length(of.max(seen));
            bar.set_position(seen);
            bar.set_style(style("finished runs [{wide_bar}] {pos}/{len}, {eta} left"));
        }
        PruneProgress::Beats { removed } => {
            bar.set_position(removed);
            bar.set_style(style("{spinner} old heartbeats: {pos}"));
        }
    }
}
