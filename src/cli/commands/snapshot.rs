use std::path::PathBuf;

use crate::cli::context::Context;
use crate::model::*;
use crate::ops::snapshot;
use crate::render;
use crate::store::Intent;

/// Copy a live database to a file that remembers when it was taken
///
/// The copy is one consistent SQLite file that only you can read, with only the tables that
/// runwatch reads. Every read command takes it as --db, and judges it as of the moment when it was
/// taken, however much later that is. runwatch does not write to a snapshot, and never overwrites a
/// file.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch snapshot incident.db --db runs.db
  runwatch stalled --db incident.db")]
pub struct Args {
    /// The file to make; it must not exist
    file: PathBuf,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let answer = snapshot::snapshot(&context.store(Intent::Read)?, &args.file)?;
    context.done(&answer, |screen| render::admin::snapshot(screen, &answer))
}
