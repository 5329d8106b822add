use crate::cli::context::Context;
use crate::cli::flags::input;
use crate::host::{clock, process};
use crate::model::*;
use crate::ops::write;
use crate::render::screen::Tone;
use crate::store::Intent;

/// Add a run for a worker to claim, and print its id
///
/// Safe to repeat: the same id with the same queue, parent and payload changes nothing, even after
/// that run has finished and been pruned.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch enqueue deploy-81 --queue deploys --payload '{\"sha\": \"4f2a\"}'
  runwatch enqueue --payload @task.json --not-before 30m")]
pub struct Args {
    /// The run's id [default: a new UUID]
    run: Option<RunId>,
    /// The queue to put it in
    #[arg(long)]
    queue: Option<Queue>,
    /// Make it a subrun of this run, which then waits for it
    #[arg(long, value_name = "RUN")]
    parent: Option<RunId>,
    /// Handed to the worker that claims it: JSON, @FILE or -
    #[arg(long, value_name = "JSON")]
    payload: Option<String>,
    /// Hold it for a duration, or until a time, which needs a zone unless this machine is on UTC
    #[arg(long, value_name = "WHEN", value_parser = clock::parse_schedule)]
    not_before: Option<TypedTime>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let id = args.run.unwrap_or_else(write::fresh_id);
    let new = NewRun {
        inherits: None,
        queue: args.queue,
        parent: args.parent,
        payload: input::json("--payload", args.payload.as_deref())?,
        not_before: args.not_before,
        actor: process::login_name(),
    };
    let store = context.store(Intent::Write)?;
    context.warn_if_missing(&store, new.parent.as_ref());
    let answer = write::change(&store, &id, &Command::Enqueue(new))?;
    if !answer.changed && !context.is_json() {
        context.warn(&format!("{id}: {}", answer.message));
    }
    context.done(&answer, |screen| screen.raw_line(&screen.paint_id(Tone::Plain, id.as_str())))
}
