use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::map;

/// Print the mapping by which a database is read, or draft one for tables of your own
///
/// The output is a configuration that can be saved as it is. For an engine that runwatch knows,
/// it is that engine's preset. For other tables it is a draft from their names, keys and values,
/// with each guess marked. Nothing is written to the database.
///
/// A draft is checked against the rows. If it could miss a stuck or a failed run, it lists why
/// under `unresolved`. Reads through it are incomplete (exit 3) until you have dealt with each
/// entry and deleted it.
///
/// The least that a mapping needs is a query that yields run_id, state and one time:
/// runs = "SELECT id AS run_id, status AS state, started AS leased_at FROM jobs"
///
/// It may also yield progress_at (when work was last finished), heartbeat_at, lease_owner, queue,
/// label, input, attempts, last_error, created_at, updated_at, not_before, wakes_at, priority, parent_run_id
/// and job_type (the task's name, by which usual times and failures are compared). Your names for
/// states go under [sources.NAME.states], as in: crunching = "EXECUTING"
///
/// runwatch writes to your table only with statements that you give under [sources.NAME.actions],
/// named requeue, cancel, hold, succeed and fail:
/// requeue = "UPDATE jobs SET status = 'queued' WHERE id = :run_id"
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch map --db app.db > runwatch.toml
  runwatch stalled --config runwatch.toml
  runwatch map --db postgres://monitor@db/app --table background_jobs")]
pub struct Args {
    /// Draft from this table [default: the likeliest]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let answer = map::map(&context.source()?, args.table.as_deref(), &context.clock)?;
    if context.is_json() {
        context.answer(&answer, |_| {})?;
    } else {
        let lines = answer.configuration.lines().map(|line| format!("{}\n", escape(line)));
        terminal::print(&lines.collect::<String>())?;
        // The configuration usually goes to a file, where nobody would see these.
        for doubt in &answer.unresolved {
            context.warn(&format!("the mapping is not ready: {doubt}"));
        }
    }
    Ok(Exit::Done)
}
