mod redraw;

use std::num::NonZeroUsize;

use crate::cli::context::Context;
use crate::cli::flags::fleet::FleetArgs;
use crate::cli::flags::read::ReadArgs;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::board::Listing;
use crate::ops::inspect;
use crate::render::screen::Screen;
use crate::render::{self, jsonl};

/// The flags that -h shows, so that it fits on a screen.
const SHORT_HELP_FLAGS: [&str; 5] = ["run", "watch", "at", "since", "queue"];

/// Show how one run is doing and what to do next, or the whole fleet
///
/// For one run: its verdict with the numbers behind it, its last confirmed boundary, its lease
/// and heartbeat, and the next command, ready to paste. With no run: the fleet board, where
/// CLAIMABLE counts the queued runs that are due (and the longest wait), and LAST MOVED is the
/// newest confirmed work. Finished runs are listed only with --since, a final --state, or
/// --verdict done.
///
/// Exits 0 whatever the verdict, and 3 if anything could not be read. For an exit code that
/// says whether something needs attention, use `stalled`.
#[derive(clap::Args)]
#[command(mut_args = |flag| if SHORT_HELP_FLAGS.contains(&flag.get_id().as_str()) { flag } else { flag.hide_short_help(true) })]
#[command(
    after_help = "See --help for filters, thresholds and examples.",
    after_long_help = "\
Examples:
  runwatch status deploy-81
  runwatch status --db agents:              Every coding agent's session
  runwatch status ~/src/api --db agents:    The session in that folder
  runwatch status --db 'repos/*/runs.db' --slots 8
  runwatch status --verdict dead --worker 'host3-*'
  runwatch status --state failed --since 2h
  runwatch status --watch --interval 5s
  runwatch status deploy-81 -o json | jq -r .run.fence"
)]
pub struct Args {
    /// The run to show [default: the fleet board]
    #[arg(conflicts_with = "FilterArgs")]
    run: Option<RunId>,
    /// Also list the runs that finished since then, such as 2h or "2026-08-18 03:12" (UTC)
    #[arg(long, value_name = "TIME", conflicts_with = "run", help_heading = "Choosing runs")]
    since: Option<TypedTime>,
    /// The most finished runs to list, newest first
    #[arg(
        long,
        value_name = "N",
        default_value = "100",
        conflicts_with = "run",
        help_heading = "Choosing runs"
    )]
    limit: NonZeroUsize,
    /// Read again and again, and redraw in place, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// The pause between two reads of --watch
    #[arg(long, value_name = "DURATION", default_value = "2s", requires = "watch", value_parser = Span::parse_positive)]
    interval: Span,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    options: ReadArgs,
}

pub fn run(context: &Context, mut args: Args) -> Result<Exit> {
    args.run = args.run.map(|id| context.expand_id(&id)).transpose()?;
    if args.watch {
        return redraw::repeat(context, args.interval, || read(context, &args));
    }
    let (text, exit) = read(context, &args)?;
    terminal::print(&text)?;
    Ok(exit)
}

/// Reads once, and returns the text to print with the exit code.
fn read(context: &Context, args: &Args) -> Result<(String, Exit)> {
    let mut options = args.options.options();
    if let Some(id) = &args.run {
        let answer = inspect::run(&args.fleet.sources(context)?, id, &options)?;
        let text = context.format_answer(&answer, |screen| render::run::status(screen, &answer));
        return Ok((text, answer.read_status.exit(false)));
    }
    let runs = args.fleet.filter.filter();
    if runs.names_finished() || args.since.is_some() {
        options.finished =
            Some(FinishedFilter { runs, since: args.since.clone(), most: args.limit.get() });
    }
    let (answer, layout) = args.fleet.read(context, &options, Listing::NotDone)?;
    let draw = |screen: &mut Screen| render::board::status(screen, &answer, &layout);
    let text = context.format_list(&answer, &answer.read_status, jsonl::fleet, draw);
    Ok((text, answer.read_status.exit(false)))
}
