use crate::cli::context::Context;
use crate::cli::flags::target::TreeArgs;
use crate::model::*;

/// Hold a run until someone resumes it
///
/// Its worker is fenced out. Unless the run is retry-safe, or its worker said that it was
/// PLANNING, it may have acted without recording that, so an unnamed effect is opened; see
/// `reconcile`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch pause deploy-81 --reason 'it repeats the same search'
  runwatch pause deploy-81 --expect 42:17 --reason 'read-only job' --retry-safe
  runwatch pause --queue deploys --reason 'change freeze'")]
pub struct Args {
    /// Vouch that doing the interrupted work again is harmless
    #[arg(long)]
    retry_safe: bool,
    #[command(flatten)]
    target: TreeArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    args.target.execute(context, OperatorAct::Pause { retry_safe: args.retry_safe })
}
