use std::process::ExitCode;

use crate::cli::context::Context;
use crate::cli::flags::target::RequeueArgs;
use crate::model::*;

/// Requeue a PAUSED run, or a BLOCKED one that has no owner
///
/// Its counts of claims and recoveries start again. With an open effect it becomes UNKNOWN
/// instead, until that is reconciled.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch resume deploy-81 --reason 'prompt fixed'
  runwatch resume deploy-81 --expect 43:17 --reason 'approved'
  runwatch resume --verdict parked --limit 10 --reason 'rate limit lifted'")]
pub struct Args {
    #[command(flatten)]
    target: RequeueArgs,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    args.target.carry_out(context, OperatorAct::Resume)
}
