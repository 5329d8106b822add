//! The worker's side of the command line.

mod beat;
mod claim;
mod client;
mod effect;
mod exec;
mod hook;
mod lease;
mod serve;
mod verbs;
mod wrapped;

use std::process::ExitCode;

use crate::cli::context::Context;
use crate::model::*;

/// Record a worker's claims, beats, progress and effects
///
/// Every write to a run carries the token of its claim. Exit 4 means that the lease is lost, and
/// the worker must stop. Exit 3 means that nothing was recorded, and the worker must not go on
/// as if it had been.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker exec --worker w1 --run deploy-81 -- ./deploy.sh
  runwatch worker claim --worker w1 --phase executing -o json
  runwatch worker progress deploy-81 --token 1 --kind tool_outcome_confirmed
  runwatch worker finish deploy-81 --token 1 --outcome succeeded")]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

impl Args {
    pub fn is_hook(&self) -> bool {
        matches!(self.verb, Verb::Hook(_))
    }
}

#[derive(clap::Subcommand)]
enum Verb {
    Exec(exec::Args),
    Hook(hook::Args),
    Serve(serve::Args),
    Client(client::Args),
    Claim(claim::Args),
    Beat(beat::Args),
    #[command(flatten)]
    Plain(verbs::Verb),
    Effect(effect::Args),
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    match args.verb {
        Verb::Exec(args) => exec::run(context, args),
        Verb::Hook(args) => Ok(hook::run(context, &args)),
        Verb::Serve(args) => serve::run(context, args),
        Verb::Client(args) => client::run(&args),
        Verb::Claim(args) => claim::run(context, args),
        Verb::Beat(args) => beat::run(context, args),
        Verb::Plain(verb) => verbs::run(context, verb),
        Verb::Effect(args) => effect::run(context, args),
    }
}
