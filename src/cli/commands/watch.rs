use std::time::Instant;

use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::cli::flags::fleet::SourceArgs;
use crate::cli::flags::global::Format;
use crate::cli::terminal;
use crate::host::service::{LastActivity, Service};
use crate::model::*;
use crate::ops::watchdog::pass::{self, WatchdogOptions};
use crate::ops::watchdog::{self, Watchdog, channels};
use crate::render::{self, jsonl};

const DEFAULT_INTERVAL: Span = Span::seconds(30);

/// Run the watchdog: recover what is safe, and page for the rest
///
/// It opens one incident for each thing that is wrong, and takes a lease only on proof. It revokes
/// the lease of a worker whose process is gone or whose heartbeats have stopped. It parks a run
/// that keeps retrying, looping or dying. A run that is only quiet is marked and paged, and keeps
/// its lease. It never retries a side effect.
///
/// After its start, a gap or a clock jump it takes no lease until it has itself seen the run stand
/// still for the down window, so a first --once only reports. `policy show` lists its switches.
///
/// The configuration's `watch` table names its commands, which get JSON on standard input
/// (probe_worker, repoll, probe_effect, notify), and `ping`, an address that it GETs while all
/// is watched. Each [[watch.receivers]] has a `url` and a `kind`: slack, discord, ntfy,
/// alertmanager, webhook, or pagerduty, which takes a `routing_key` instead. It may have a
/// `name` and a bearer `token`. A secret may be written as { file = "PATH" } or { env = "NAME" }.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch watch --db 'repos/*/runs.db'
  runwatch watch --once --interval 1m        From cron, every minute
  runwatch watch --once --dry-run
  runwatch watch --test --config watch.toml
  runwatch watch --name old-host-3fa21c --retire

A receiver:
  [[watch.receivers]]
  kind = \"slack\"
  url = { env = \"SLACK_URL\" }")]
pub struct Args {
    /// Make one pass and exit: 0, or 3 if anything could not be read or written
    #[arg(long)]
    once: bool,
    /// The time between passes [default: 30s]. --once learns it from its earlier passes; give it
    /// there to have `stalled` report a schedule that has stopped
    #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
    interval: Option<Span>,
    /// Say what would be done; write nothing, run no command and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Its name in the database [default: this host, and a digest of its sources]
    #[arg(long)]
    name: Option<Actor>,
    /// Stop missing a source that was removed on purpose; repeatable
    #[arg(long, value_name = "SOURCE")]
    forget: Vec<SourceName>,
    /// Remove the record of a watchdog that will not come back, and exit
    #[arg(long, requires = "name", conflicts_with_all = ["once", "interval", "dry_run"])]
    retire: bool,
    /// Send each receiver a test notification, say what came back, and exit: 0, or 3 if any failed
    #[arg(long, conflicts_with_all = ["once", "interval", "dry_run", "retire"])]
    test: bool,
    /// Deal with the notifications that were not delivered, and exit
    #[arg(long, value_name = "WHAT", value_parser = choice::<BacklogAction>(), conflicts_with_all = ["once", "interval", "dry_run", "retire", "test"])]
    backlog: Option<BacklogAction>,
    /// With --backlog, only those of this receiver
    #[arg(long, value_name = "NAME", requires = "backlog")]
    receiver: Option<String>,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let config = context.config()?;
    let scope = pass::scope(&context.wanted()?, config);
    let name = args.name.as_ref().map_or_else(|| pass::default_name(&scope), ToString::to_string);
    if args.retire {
        let answer = watchdog::retire(&args.sources.sources(context)?, &name)?;
        let what = if answer.changed { "is retired" } else { "is not on record" };
        return context.done_line(&answer, &format!("watchdog {name} {what}"));
    }
    if args.test {
        let answer = channels::test(&config.watch, (context.clock)())?;
        context.answer(&answer, |screen| render::watchdog::receiver_tests(screen, &answer))?;
        let is_accepted = answer.receivers.iter().all(|it| it.accepted);
        return Ok(if is_accepted { Exit::Done } else { Exit::CouldNotSee });
    }
    if let Some(action) = args.backlog {
        let channel = args.receiver.map(Channel::new);
        let answer = channels::backlog(&args.sources.sources(context)?, action, channel.as_ref());
        context.answer(&answer, |screen| render::watchdog::backlog(screen, &answer, action))?;
        return Ok(answer.read_status.exit(false));
    }
    if !args.dry_run {
        let faults = channels::check(&config.watch)?;
        faults.iter().for_each(|fault| context.warn(&format!("warning: {fault}")));
    }
    let interval = args.interval.unwrap_or(DEFAULT_INTERVAL);
    let mut watchdog = Watchdog::new(WatchdogOptions {
        name,
        scope,
        interval,
        slots: args.sources.slots(context)?,
        learns_interval: args.once && args.interval.is_none(),
        dry_run: args.dry_run,
        forget: args.forget.clone(),
        config: config.watch.clone(),
    });
    if args.once {
        let answer = watchdog.pass(&args.sources.sources(context)?, &LastActivity::default());
        print(context, &answer, true)?;
        return Ok(answer.read_status.exit(false));
    }
    let service = Service::start();
    let mut was_complete = None;
    loop {
        let started = Instant::now();
        let sources = args.sources.sources(context)?;
        let timeout = sources.timeout.max(pass::call_timeout(&config.watch));
        let answer = service.during(timeout, |activity| watchdog.pass(&sources, activity));
        let is_complete = answer.read_status.is_complete();
        // A log that cannot be written is no reason to stop watching.
        let _ = print(context, &answer, was_complete.replace(is_complete) != Some(is_complete));
        service.report(&answer.summary);
        if !service.sleep_until(started + interval.as_duration()) {
            let stopped = watchdog.stop(&sources);
            context.print_stderr(|screen| screen.caveats(&stopped));
            return Ok(Exit::Done);
        }
    }
}

/// A pass in which nothing happened prints nothing, unless `with_summary`.
fn print(context: &Context, answer: &PassAnswer, with_summary: bool) -> Result<()> {
    match context.format {
        _ if !with_summary && answer.actions.is_empty() && answer.notices.is_empty() => Ok(()),
        Format::Jsonl => terminal::print(&jsonl::pass(answer, with_summary)).map(drop),
        _ => context.answer(answer, |screen| render::watchdog::lines(screen, answer, with_summary)),
    }
}
