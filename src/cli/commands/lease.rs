use crate::cli::context::Context;
use crate::cli::flags::fleet::FleetArgs;
use crate::cli::flags::operator::OperatorArgs;
use crate::cli::flags::read::ReadArgs;
use crate::cli::flags::target::RequeueArgs;
use crate::model::*;
use crate::ops::board::Listing;
use crate::ops::inspect;
use crate::render;

/// Show who holds a run, take it away, or give it more time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch lease show deploy-81
  runwatch lease revoke deploy-81 --expect 42:17 --reason 'host3 died'
  runwatch lease extend deploy-81 --for 30m --reason 'large migration'")]
pub struct Args {
    #[command(subcommand)]
    command: LeaseCommand,
}

/// A subcommand of `runwatch lease`.
#[derive(clap::Subcommand)]
enum LeaseCommand {
    /// Show one run's lease, or every lease that is held
    #[command(after_help = "\
Examples:
  runwatch lease show deploy-81
  runwatch lease show --worker 'host3-*'")]
    Show {
        /// The run whose lease to show [default: all]
        #[arg(conflicts_with = "FilterArgs")]
        run: Option<RunId>,
        #[command(flatten)]
        fleet: FleetArgs,
        #[command(flatten)]
        options: Box<ReadArgs>,
    },
    /// Fence the owner out and requeue the run
    ///
    /// The token rises, so every later write by the old owner changes nothing. The run becomes
    /// UNKNOWN instead of QUEUED if it has an open effect, or may have acted without recording
    /// it; `reconcile` then moves it on. That holds for every working run, unless it is
    /// retry-safe or its worker said that it was PLANNING. A BLOCKED run stays BLOCKED.
    #[command(after_help = "\
Examples:
  runwatch lease revoke deploy-81 --expect 42:17 --reason 'host3 died'
  runwatch lease revoke index-7 --retry-safe --reason 'read-only job' --yes
  runwatch lease revoke --verdict dead --worker 'host3-*' --reason 'host3 died'")]
    Revoke {
        /// Vouch that doing the interrupted work again is harmless
        #[arg(long)]
        retry_safe: bool,
        #[command(flatten)]
        target: RequeueArgs,
    },
    /// Grant a slow run a deadline, before which it is not stalled
    #[command(after_help = "\
Examples:
  runwatch lease extend deploy-81 --for 30m --reason 'large migration'")]
    Extend {
        /// The run to give more time
        run: RunId,
        /// How long from now, such as 30m
        #[arg(long = "for", value_name = "DURATION", value_parser = Span::parse_positive)]
        span: Span,
        #[command(flatten)]
        operator: OperatorArgs,
    },
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.command {
        LeaseCommand::Show { run: Some(id), fleet, options } => {
            let sources = fleet.sources(context)?;
            let answer = inspect::run(&sources, &context.expand_id(&id)?, &options.options())?;
            context.answer(&answer, |screen| render::run::lease(screen, &answer))?;
            Ok(answer.read_status.exit(false))
        }
        LeaseCommand::Show { run: None, fleet, options } => {
            let (answer, layout) = fleet.read(context, &options.options(), Listing::Leased)?;
            context
                .answer_fleet(&answer, |screen| render::board::leases(screen, &answer, &layout))?;
            Ok(answer.read_status.exit(false))
        }
        LeaseCommand::Revoke { retry_safe, target } => {
            target.execute(context, OperatorAct::Revoke { retry_safe })
        }
        LeaseCommand::Extend { run, span, operator } => {
            let id = operator.expand_id(context, &run)?;
            operator.execute(context, &id, operator.operator()?, OperatorAct::Extend(span))
        }
    }
}
