use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::context::Context;
use crate::cli::flags::fleet::FleetArgs;
use crate::cli::flags::global::Format;
use crate::cli::flags::read::ReadArgs;
use crate::cli::{terminal, textfile};
use crate::model::*;
use crate::ops::board::Listing;
use crate::render;
use crate::render::monitor::{nagios, prometheus};

/// List what needs attention, worst first; made for cron and monitors
///
/// A run needs attention when it is needs_reconcile (an effect's outcome is unknown), unreadable,
/// dead (no heartbeats and no progress), parked (paused by the watchdog), looping (it repeats itself),
/// stalled (no progress), churning (claimed again and again), overdue (it has waited too long) or
/// over_budget (past max_age, max_steps, max_tokens or max_subruns). Findings about the whole fleet are listed
/// too.
///
/// Exits 0 if everything was read and nothing needs attention, 1 if something does, and 3 if
/// anything could not be read. With -o nagios the codes are a plugin's: 0 OK, 1 WARNING,
/// 2 CRITICAL, and 3 UNKNOWN for a partial read or any error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch stalled --db runs.db
  runwatch stalled --db agents:
  runwatch stalled --db 'repos/*/runs.db' --min-sources 6 --slots 8
  runwatch stalled --stall-after 30m -o json
  runwatch stalled -o nagios
  runwatch stalled -o prometheus --textfile /var/lib/metrics/runwatch.prom")]
pub struct Args {
    /// With -o prometheus, replace this .prom file in one step instead of printing
    #[arg(long, value_name = "FILE", value_parser = textfile::parse)]
    textfile: Option<PathBuf>,
    #[command(flatten)]
    fleet: FleetArgs,
    #[command(flatten)]
    options: ReadArgs,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let is_metrics = context.format == Format::Prometheus;
    if args.textfile.is_some() && !is_metrics {
        return Err(Error::usage("--textfile holds metrics").hint("add -o prometheus"));
    }
    if is_metrics && !args.fleet.filter.filter().is_empty() {
        return Err(Error::usage("metrics cover the whole fleet, so they take no filter")
            .hint("select by the source, queue and verdict labels in your query"));
    }
    let (answer, layout) =
        args.fleet.read(context, &args.options.options(), Listing::NeedingAttention)?;
    match (context.format, &args.textfile) {
        (Format::Nagios, _) => {
            terminal::print(&nagios::report(&answer, layout.most))?;
            return Ok(ExitCode::from(answer.severity() as u8));
        }
        (Format::Prometheus, file) => {
            let metrics = prometheus::report(&answer);
            match file {
                Some(file) => textfile::write(file, &metrics)?,
                None => drop(terminal::print(&metrics)?),
            }
            // The metrics show only that the read was incomplete, so print the reason as well.
            context.print_stderr(|screen| screen.caveats(&answer.read_status));
        }
        _ => {
            context
                .answer_fleet(&answer, |screen| render::board::stalled(screen, &answer, &layout))?;
        }
    }
    Ok(answer.read_status.exit(answer.needs_attention()).into())
}
