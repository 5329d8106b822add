use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::host::process;
use crate::model::*;
use crate::ops::read::misspelt;
use crate::ops::{policy, suggest};
use crate::render;
use crate::store::Intent;

/// Show or change the thresholds by which runs are judged
///
/// The policy is stored in the database, so every reader and the watchdog agree. A setting for a
/// queue outranks one for a state, and that outranks one for all runs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch policy show
  runwatch policy suggest
  runwatch policy set stall_after=20m
  runwatch policy set stall_after=2h --queue builds --state verifying")]
pub struct Args {
    #[command(subcommand)]
    command: PolicyCommand,
}

/// A subcommand of `runwatch policy`.
#[derive(clap::Subcommand)]
enum PolicyCommand {
    /// List the stored settings, and then every key with its value and meaning
    #[command(
        after_help = "Examples:\n  runwatch policy show\n  runwatch policy show --queue builds"
    )]
    Show(ScopeArgs),
    /// Propose stall_after and the budgets from the runs that succeeded; changes nothing
    ///
    /// For each queue with 30 or more finished runs, it measures the newest 1,000 that succeeded.
    /// Beside each value, and the present one, it says how many of them would have been flagged.
    #[command(
        after_help = "Examples:\n  runwatch policy suggest\n  runwatch policy suggest --queue builds"
    )]
    Suggest {
        /// Only for this queue
        #[arg(long)]
        queue: Option<Queue>,
    },
    /// Store settings
    #[command(after_help = "\
Examples:
  runwatch policy set stall_after=20m beat_every=30s
  runwatch policy set retry_safe=true --queue search")]
    Set {
        /// One or more settings; `policy show` lists the keys
        #[arg(required = true, value_name = "KEY=VALUE")]
        settings: Vec<Setting>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Remove stored settings, so that the wider or default value holds again
    #[command(after_help = "Examples:\n  runwatch policy unset stall_after --queue builds")]
    Unset {
        /// One or more keys
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

/// The flags that limit a policy setting to one queue or state.
#[derive(clap::Args)]
struct ScopeArgs {
    /// For the runs of this queue
    #[arg(long)]
    queue: Option<Queue>,
    /// For runs in this state
    #[arg(long, ignore_case = true, value_parser = choice::<State>())]
    state: Option<State>,
}

/// The flags of `policy set` and `policy unset`: the scope of the change, and who makes it.
#[derive(clap::Args)]
struct ChangeArgs {
    #[command(flatten)]
    scope: ScopeArgs,
    /// Who changes it [default: your login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<Actor>,
}

impl From<ScopeArgs> for Scope {
    fn from(args: ScopeArgs) -> Self {
        Self { queue: args.queue, state: args.state }
    }
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.command {
        PolicyCommand::Show(scope) => {
            let answer = policy::show(&context.store(Intent::Read)?, &scope.into())?;
            context.done(&answer, |screen| render::admin::policy(screen, &answer.values))
        }
        PolicyCommand::Suggest { queue } => {
            let store = context.store(Intent::Read)?;
            misspelt::check_queue(&store, queue.as_ref())?;
            let answer = suggest::suggest(&store, queue.as_ref())?;
            context.done(&answer, |screen| render::suggest::suggestions(screen, &answer))
        }
        PolicyCommand::Set { settings, change } => {
            let changes = settings.iter().map(|setting| (setting.key(), Some(setting.value())));
            store(context, change, changes.collect())
        }
        PolicyCommand::Unset { keys, change } => {
            let keys: Vec<_> = keys.iter().map(|typed| Policy::key(typed)).collect();
            store(context, change, keys.iter().map(|key| (key.as_str(), None)).collect())
        }
    }
}

/// Stores each key's new value, or removes the key if it has none, and prints the result.
fn store(context: &Context, args: ChangeArgs, changes: Vec<(&str, Option<&str>)>) -> Result<Exit> {
    let actor = args.actor.unwrap_or_else(process::login_name);
    let answer =
        policy::change(&context.store(Intent::Write)?, &args.scope.into(), &changes, &actor)?;
    let keys: Vec<_> = changes.iter().map(|(key, _)| *key).collect();
    context.done(&answer, |screen| render::admin::policy_change(screen, &answer.values, &keys))
}
