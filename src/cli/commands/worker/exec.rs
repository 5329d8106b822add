use super::wrapped::{self, CommandArgs};
use crate::cli::context::Context;
use crate::cli::flags::claim::ClaimArgs;
use crate::model::*;

use crate::ops::worker::exec::{self, ExecJob};
use crate::ops::worker::{ClaimRequest, Connection, command};

/// Run a command as a watched worker: claim a run, send heartbeats, and finish the run
///
/// The command gets RUNWATCH_DB, RUNWATCH_RUN and RUNWATCH_TOKEN, so the other worker commands
/// need no arguments inside it, and the payload in RUNWATCH_PAYLOAD and RUNWATCH_PAYLOAD_FILE.
/// Heartbeats are not progress: a command that records none turns `stalled`.
///
/// Its exit code ends the run: 0 succeeds, 75 releases it for a later try, and any other fails
/// it. With an effect still open the run becomes UNKNOWN. After a signal to stop, exit 0 proves
/// nothing: the run is requeued if it is retry-safe, and else UNKNOWN. If the lease is lost (exit
/// 4), or the database cannot be reached for as long as makes a worker `down` (exit 3), the command
/// is stopped.
///
/// If the command succeeds, a daemon that it started in a session of its own (setsid) is left
/// running. Everything else that it started is ended, and after any other end its daemons are too.
///
/// Its output is not stored. To record why it failed, have it run:
/// runwatch worker finish --outcome failed --detail '{"error": "429 rate limit"}'
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker exec --worker w1 --run deploy-81 -- ./deploy.sh
  runwatch worker exec --worker w1 --queue pages --loop --retry-safe \\
    -- python3 crawl.py")]
pub struct Args {
    #[command(flatten)]
    claim_args: ClaimArgs,
    /// This run, which is enqueued if it does not exist [default: the next that is due]
    #[arg(long)]
    run: Option<RunId>,
    /// If --run has to be enqueued, make it a subrun of this run
    #[arg(long, value_name = "RUN", requires = "run")]
    parent: Option<RunId>,
    /// Keep claiming, with a pause that grows to 10s while nothing succeeds, until signalled
    #[arg(long = "loop", conflicts_with = "run")]
    keep_going: bool,
    /// Hold a run back for this long after exit 75, or after its agent's rate limit
    #[arg(long, value_name = "DURATION")]
    retry_in: Option<Span>,
    /// How long the command has between TERM and KILL
    #[arg(long, value_name = "DURATION", default_value = "5s")]
    grace: Span,
    #[command(flatten)]
    command: CommandArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Args { claim_args, run, parent, retry_in, grace, .. } = args;
    let source = match &run {
        Some(id) => context.source_of(id)?,
        None => context.source()?,
    };
    let job = ExecJob {
        request: ClaimRequest { run, parent, ..claim_args.request() },
        program: args.command.program(context, &source)?,
        grace,
        retry_in,
    };
    let (mut db, mut relay) = (Connection::new(source, &context.clock), command::relay()?);
    if !args.keep_going {
        return wrapped::report(context, &exec::run_once(&mut db, &job, &mut relay)?);
    }
    exec::run_loop(&mut db, &job, &mut relay, |outcome| {
        // Each run's outcome is printed, but sets no exit code.
        match outcome {
            Ok(outcome) => wrapped::report(context, &outcome).map(drop),
            Err(error) => {
                context.fail(&error);
                Ok(())
            }
        }
    })?;
    Ok(Exit::Done)
}
