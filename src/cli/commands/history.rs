use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::cli::flags::global::Format;
use crate::cli::flags::read::ReadArgs;
use crate::cli::terminal;
use crate::host::stop::StopSignal;
use crate::model::*;
use crate::ops::history::follow::Follower;
use crate::ops::history::spool::Spool;
use crate::ops::history::{self, HistoryQuery, Timeline};
use crate::ops::inspect;
use crate::ops::read::misspelt;
use crate::render::history::markdown;
use crate::render::history::timeline::Printer;
use crate::render::json::Read;
use crate::render::{history as render, jsonl};

/// How many of the newest events, or folded lines, a table shows without `--all`.
const DEFAULT_ROWS: usize = 200;

/// Show what happened: progress and decisions as one timeline
///
/// For one run: a picture of its heartbeats, progress, leases and effects, then its events in sequence
/// order with the last confirmed boundary marked. Silences and repeats fold into one line. On an
/// engine, these include the changes of state that the engine made. For a coding agent's
/// session, they are its prompts, calls, errors and waits. With no run: the events of every run and database, in time order.
///
/// -o jsonl takes constant memory, and ends with a line of type "summary" that says whether the
/// read was complete. -o markdown writes an incident report, of one run or of the fleet --since a
/// time; --report -o json gives the fleet's to a script. Times with no zone are UTC.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch history deploy-81
  runwatch history deploy-81 -o markdown > incident.md
  runwatch history --since 2h -o markdown      What hit the fleet, and why
  runwatch history --since 03:00 --until 04:00 --worker 'host3-*'
  runwatch history --since yesterday --kind revoke,recover -o jsonl
  runwatch history --follow --since now")]
pub struct Args {
    /// The run to show [default: every run]
    run: Option<RunId>,
    /// Show the run and all of its subruns as one timeline
    #[arg(long, requires = "run", conflicts_with = "follow")]
    tree: bool,
    /// Only events from this time on, such as 03:12, 45m or yesterday
    #[arg(long, value_name = "TIME")]
    since: Option<TypedTime>,
    /// Only events up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<TypedTime>,
    /// Go on printing events as they are recorded
    #[arg(short, long, conflicts_with_all = ["until", "at"])]
    follow: bool,
    /// Report on what hit the fleet, and list no events (-o markdown always does)
    #[arg(long, requires = "since", conflicts_with_all = ["run", "follow"])]
    report: bool,
    /// Show every event, and fold none (JSON always does)
    #[arg(long)]
    all: bool,
    /// How long to wait for each database to answer [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
    timeout: Option<Span>,
    #[command(flatten)]
    filter: EventFilterArgs,
    #[command(flatten)]
    options: ReadArgs,
}

/// The flags that select which events `history` shows.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Choosing events (repeatable; * and ? are wildcards)",
    about = None,
    long_about = None
)]
struct EventFilterArgs {
    /// Only events of these runs
    #[arg(long = "run", value_name = "PATTERN")]
    runs: Vec<String>,
    /// Only events of this worker's leases
    #[arg(long, value_name = "PATTERN")]
    worker: Vec<String>,
    /// Only acts of this operator, worker or watchdog
    #[arg(long, value_name = "PATTERN")]
    actor: Vec<String>,
    /// Only this kind of event or this action, such as failed or revoke
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    kind: Vec<String>,
    /// Only events of one log
    #[arg(long = "type", value_name = "TYPE", value_parser = choice::<EntryType>())]
    only: Option<EntryType>,
}

impl EventFilterArgs {
    fn filter(&self) -> EventFilter {
        EventFilter {
            runs: Patterns::new(&self.runs),
            workers: Patterns::new(&self.worker),
            actors: Patterns::new(&self.actor),
            kinds: Patterns::in_any_case(&self.kind),
            only: self.only,
            family: None,
        }
    }
}

pub fn run(context: &Context, mut args: Args) -> Result<Exit> {
    args.run = args.run.map(|id| context.expand_id(&id)).transpose()?;
    let (root, run) = if args.tree { (args.run.as_ref(), None) } else { (None, args.run.clone()) };
    if args.follow && matches!(context.format, Format::Json | Format::Markdown) {
        let message = format!("-o {} is one document, so it cannot be followed", context.format);
        return Err(Error::usage(message).hint("use -o jsonl"));
    }
    if context.format == Format::Markdown && args.run.is_none() && args.since.is_none() {
        return Err(Error::usage("-o markdown reports on one run, or on the fleet since a time")
            .hint("runwatch history RUN -o markdown, or runwatch history --since 2h -o markdown"));
    }
    let mut sources = context.sources_within(args.timeout)?.with_lost(&[]);
    let mut filter = args.filter.filter();
    misspelt::check_workers(&sources, &filter.workers)?;
    if let Some(root) = root {
        let (source, family) = inspect::family(&sources, root)?;
        (sources.list.found, filter.family) = (vec![source], Some(family));
    }
    let (since, until) = (args.since, args.until);
    let (options, is_for_person) = (args.options.options(), !context.is_json());
    let query = HistoryQuery { run, since, until, filter, options, is_for_person };
    let is_filtered = !query.filter.is_empty();
    if args.report || (context.format == Format::Markdown && query.run.is_none()) {
        let answer = history::outage::report(&sources, &query)?;
        if context.is_json() {
            context.answer(&Read::new(&answer, &answer.read_status), |_| {})?;
        } else {
            terminal::print(&render::outage::report(&answer, args.all, is_filtered))?;
        }
        return Ok(answer.read_status.exit(false));
    }
    let timeline = Timeline::open(&sources, &query)?;
    let most = if args.all || context.format != Format::Table { usize::MAX } else { DEFAULT_ROWS };
    let summary = match (context.format, args.follow) {
        (Format::Jsonl, _) => print_jsonl(context, timeline, args.follow)?,
        (_, true) => follow_table(context, timeline, most)?,
        (_, false) => {
            let answer = timeline.collect(most)?;
            match (context.format, query.run.as_ref().zip(answer.story.as_ref())) {
                (Format::Markdown, Some((id, story))) => {
                    let lines = history::lines(&answer, args.all);
                    let report = markdown::report(id.as_str(), &answer, story, &lines, is_filtered);
                    terminal::print(&report)?;
                }
                (Format::Json, _) => {
                    context.answer(&Read::new(&answer, &answer.summary.read_status), |_| {})?
                }
                _ => drop(print_table(context, &answer, most)?),
            }
            answer.summary
        }
    };
    Ok(summary.read_status.exit(false))
}

/// Prints the newest `most` lines as a table. Returns the printer, with which `--follow` goes on.
fn print_table(context: &Context, answer: &HistoryAnswer, most: usize) -> Result<Printer> {
    let lines = history::lines(answer, most == usize::MAX);
    let shown = &lines[lines.len().saturating_sub(most)..];
    let hidden = answer.summary.event_count - shown.iter().map(TimelineLine::events).sum::<usize>();
    let mut screen = context.screen();
    let printer = render::history(&mut screen, answer, shown, hidden);
    terminal::print(&screen.finish()).map(|_| printer)
}

/// Prints each event as a JSON line, then a `summary` line that says whether the read was complete.
fn print_jsonl(context: &Context, mut timeline: Timeline, follows: bool) -> Result<HistorySummary> {
    let (mut spool, order) = (Spool::default(), timeline.order());
    let mut keep =
        |entry: TimelineEntry| spool.push(entry.rank(order), |out| jsonl::event(&entry, out));
    let summary = if follows {
        let follower = Follower::start(timeline, &mut keep)?;
        context.print_stderr(|screen| screen.caveats(&follower.summary().read_status));
        let stop = StopSignal::catch();
        spool.drain(print_bytes)?;
        follow(context, follower, &stop, |entries| {
            let mut lines = Vec::new();
            entries.iter().for_each(|entry| jsonl::event(entry, &mut lines));
            print_bytes(&lines).map(drop)
        })?
    } else {
        timeline.read(&mut keep)?;
        spool.drain(print_bytes)?;
        timeline.summary
    };
    terminal::print(&jsonl::history_end(&summary))?;
    Ok(summary)
}

/// `--follow` as a table: prints the newest events so far, then each new one.
fn follow_table(context: &Context, timeline: Timeline, most: usize) -> Result<HistorySummary> {
    let (mut newest, policy) = (timeline.newest(most), timeline.policy.clone());
    let story = timeline.query.run.as_ref().map(|_| Story::default());
    let follower = Follower::start(timeline, &mut |entry| newest.keep(entry))?;
    let summary = follower.summary().clone();
    let answer = HistoryAnswer { policy, summary, story, events: newest.finish() };
    let stop = StopSignal::catch();
    let mut printer = print_table(context, &answer, most)?;
    follow(context, follower, &stop, |entries| {
        let mut screen = context.screen();
        for entry in entries {
            printer.line(&mut screen, &TimelineLine::Entry(entry), None);
        }
        terminal::print(&screen.finish()).map(drop)
    })
}

/// Polls for new events and prints them, until a signal, a closed pipe, or the loss of all sources.
fn follow(
    context: &Context,
    mut follower: Follower,
    stop: &StopSignal,
    mut print: impl FnMut(&[TimelineEntry]) -> Result<()>,
) -> Result<HistorySummary> {
    let mut is_stopped = false;
    while !is_stopped && follower.is_alive() && terminal::is_stdout_open() {
        // Poll once more after a signal, so that every event recorded before it is printed.
        is_stopped = stop.wait_timeout(follower.pause);
        let poll = follower.poll();
        print(&poll.entries)?;
        for problem in poll.problems {
            context.print_stderr(|screen| screen.error(&problem.to_error()));
        }
    }
    Ok(follower.finish())
}

fn print_bytes(lines: &[u8]) -> Result<bool> {
    // JSON is UTF-8, and a batch holds whole lines.
    terminal::print(str::from_utf8(lines).unwrap_or_default())
}
