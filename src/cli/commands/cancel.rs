use crate::cli::context::Context;
use crate::cli::flags::target::TreeArgs;
use crate::model::*;

/// End a run for good
///
/// Its worker is fenced out. An open effect stays listed until it is reconciled.
///
/// On an engine that has no way to cancel a run, such as LangGraph, the run is only dismissed: it
/// is no longer listed until it moves again, and no worker is stopped. `resume` takes that back.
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
