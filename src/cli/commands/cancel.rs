use crate::cli::context::Context;
use crate::cli::flags::target::TreeArgs;
use crate::model::*;

/// End a run for good
///
/// Its worker is fenced out. An open effect stays listed until it is reconciled.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch cancel deploy-81 --reason 'no longer wanted'
  runwatch cancel deploy-81 --reason 'duplicate' --dry-run
  runwatch cancel research-4 --tree --reason 'the question was withdrawn'
  runwatch cancel --queue nightly --state queued --reason 'superseded'")]
pub struct Args {
    #[command(flatten)]
    target: TreeArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    args.target.execute(context, OperatorAct::Cancel)
}
