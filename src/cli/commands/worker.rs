//! `runwatch worker`: the commands with which a worker records what it does.

mod beat;
mod claim;
mod client;
mod effect;
mod exec;
mod hook;
mod lease;
mod serve;
mod wrapped;
mod writes;

use std::process::ExitCode;

use crate::cli::context::Context;
use crate::model::*;

/// Record a worker's claims, heartbeats, progress and effects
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
    command: WorkerCommand,
}

impl Args {
    pub fn is_hook(&self) -> bool {
        matches!(self.command, WorkerCommand::Hook(_))
    }
}

/// A subcommand of `runwatch worker`.
#[derive(clap::Subcommand)]
enum WorkerCommand {
    Exec(exec::Args),
    Hook(hook::Args),
    Serve(serve::Args),
    Client(client::Args),
    Claim(claim::Args),
    Beat(beat::Args),
    #[command(flatten)]
    Write(writes::WriteCommand),
    Effect(effect::Args),
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let exit = match args.command {
        WorkerCommand::Exec(args) => exec::run(context, args),
        WorkerCommand::Hook(args) => return Ok(hook::run(context, &args)),
        WorkerCommand::Serve(args) => serve::run(context, args),
        WorkerCommand::Client(args) => client::run(&args),
        WorkerCommand::Claim(args) => claim::run(context, args),
        WorkerCommand::Beat(args) => beat::run(context, args),
        WorkerCommand::Write(command) => writes::run(context, command),
        WorkerCommand::Effect(args) => effect::run(context, args),
    };
    exit.map(ExitCode::from)
}
