use crate::cli::context::Context;
use crate::model::*;
use crate::ops::worker::beat::{self, NewBeat};
use crate::store::Intent;

/// Say that a worker is alive; this is never progress
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker beat --worker w1
  runwatch worker beat --worker w1 --incarnation boot7 --seq 12 --state 'page 3'")]
pub struct Args {
    /// The worker that is alive
    #[arg(long)]
    worker: WorkerId,
    /// A heartbeat whose number is not above the incarnation's last is ignored [default: the next]
    #[arg(long, value_name = "N")]
    seq: Option<i64>,
    /// The same as on the claim
    #[arg(long, value_name = "ID")]
    incarnation: Option<Incarnation>,
    /// The work in hand; the next worker is told it if this one dies
    #[arg(long, value_name = "TEXT")]
    state: Option<Note>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Args { worker, seq, incarnation, state } = args;
    let state = state.map(|state| state.to_string());
    let new = NewBeat { worker, incarnation, seq, state, interval: None };
    let answer = beat::beat(&context.store(Intent::Write)?, &new)?;
    let what = if answer.changed { "recorded" } else { "ignored, since it is not above the last" };
    context.done_line(&answer, &format!("{}: heartbeat {} {what}", answer.worker, answer.seq))
}
