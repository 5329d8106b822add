use crate::cli::context::Context;
use crate::cli::flags::input;
use crate::cli::flags::target::RequeueArgs;
use crate::model::*;

/// Requeue a PAUSED run, or a BLOCKED one that has no owner
///
/// Its counts of claims and recoveries start again. With an open effect it becomes UNKNOWN
/// instead, until that is reconciled. An agent's session is not requeued: it goes on with its
/// next prompt.
///
/// On a mapped source it also takes back a `cancel` that only dismissed the run.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch resume deploy-81 --reason 'prompt fixed'
  runwatch resume deploy-81 --expect 43:17 --answer true --reason 'approved'
  runwatch resume --verdict parked --limit 10 --reason 'rate limit lifted'")]
pub struct Args {
    /// For a run that asked a question; handed to the workers that claim it: JSON, @FILE or -
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Vouch that doing an applied effect again is harmless; needed if that effect has no key
    #[arg(long)]
    retry_safe: bool,
    /// Instead move a QUEUED run to this version of the application, on an engine such as DBOS
    /// whose workers take only the runs of their own version
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["answer", "retry_safe"])]
    app_version: Option<Label>,
    #[command(flatten)]
    target: RequeueArgs,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    if let Some(version) = args.app_version {
        return args.target.execute(context, OperatorAct::SetVersion(version));
    }
    let answer = input::json("--answer", args.answer.as_deref())?;
    // The answer is stored with the run and passed in an environment variable, so it must be small.
    if answer.as_ref().is_some_and(|answer| answer.as_json().len() > TEXT_BYTES) {
        return Err(Error::usage(format!("--answer may hold {TEXT_BYTES} bytes"))
            .hint("store it elsewhere, and pass its address"));
    }
    args.target.execute(context, OperatorAct::Resume { answer, retry_safe: args.retry_safe })
}
