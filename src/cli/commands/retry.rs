use crate::cli::context::Context;
use crate::cli::flags::target::TargetArgs;
use crate::model::*;

/// Enqueue a successor of a FAILED or CANCELLED run
///
/// The successor has the run's queue, payload, parent and due time. It takes over the run's
/// subruns, and skips the effects that the run applied. The run itself stays final, and is retried
/// only once, so this is safe to repeat. Selectors choose FAILED runs, newest first, unless --state
/// says otherwise. A run that was cut off in mid-call needs --retry-safe, or
/// `reconcile RUN --outcome not-applied` first.
///
/// On DBOS and Procrastinate the run itself starts again, under the same id, and DBOS skips the
/// steps that it completed. For other engines, their own command is printed.
///
/// An agent's session is never given to a worker: its retry lets the next prompt through.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch retry refund-42 --reason 'the provider is back'
  runwatch retry --queue refunds --since 2h --reason 'rate limit lifted'")]
pub struct Args {
    /// Vouch that doing the interrupted work again is harmless
    #[arg(long)]
    retry_safe: bool,
    /// Only runs that ended since then, such as 2h or "2026-08-18 03:12" (UTC)
    #[arg(long, value_name = "TIME", conflicts_with = "run", help_heading = "Choosing runs")]
    since: Option<TypedTime>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(context: &Context, mut args: Args) -> Result<Exit> {
    args.target.since = args.since;
    args.target.execute(context, OperatorAct::Retry { retry_safe: args.retry_safe })
}
