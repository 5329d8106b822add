use crate::cli::context::Context;
use crate::host::process;
use crate::model::*;
use crate::ops::{init, restore};
use crate::render;
use crate::store::InitOptions;

/// Create a run database, or adopt one that your own workers made
///
/// Reading never needs this; writing does. Adoption alters no table and changes no verdict. It
/// adds the missing public tables, runwatch_* tables, indexes, and triggers that only record.
/// It is safe to repeat. A new SQLite file can be read only by you.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch init
  runwatch init --db runs.db --dry-run
  runwatch init --db postgres://db.example.com/runs --from runs.db")]
pub struct Args {
    /// Show what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Create the run tables in a SQLite file that holds other tables
    #[arg(long)]
    alongside: bool,
    /// Load this SQLite database or snapshot into an empty database, with claims on hold, leases
    /// revoked and tokens raised
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dry_run", "alongside"])]
    from: Option<String>,
    /// Stop reporting the live runs that were deleted from agent_runs
    #[arg(long, conflicts_with_all = ["dry_run", "from"])]
    accept_deleted: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let options = InitOptions { dry_run: args.dry_run, alongside: args.alongside };
    let (source, clock) = (context.source()?, &context.clock);
    let mut answer = match &args.from {
        Some(file) => restore::load(&source, &Source::at(file), &process::login_name(), clock)?,
        None => init::init(&source, options, clock)?,
    };
    if args.accept_deleted {
        let count = init::accept_deleted(&source, clock)?;
        (answer.accepted, answer.changed) = (Some(count), answer.changed || count > 0);
    }
    context.done(&answer, |screen| render::admin::init(screen, &answer))
}
