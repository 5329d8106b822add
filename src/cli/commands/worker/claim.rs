use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::model::*;
use crate::ops::worker::claim;
use crate::store::Intent;

/// Take a queued run under a new token
///
/// A claim counts as a heartbeat, and promises more of them unless --beat-every is `never`. Exits 5 if
/// nothing is due. With -o json the answer also has the payload, the effects that are already
/// applied, the answer that it was resumed with, and the last owner's last known state.
///
/// With --session, a coding agent's session works on the run. The two take one slot, and the
/// session's progress, waits and liveness are the run's. Exits 5 while that session is at a usage
/// limit or its login has expired.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker claim --worker w1 --queue deploys -o json
  runwatch worker claim --worker w1 --run index-7 --retry-safe --beat-every 30s
  runwatch worker claim --worker w1 --queue tasks --session 1d8c1754 -o json")]
pub struct Args {
    /// Who claims
    #[arg(long)]
    worker: WorkerId,
    /// Only from this queue [default: any]
    #[arg(long)]
    queue: Option<Queue>,
    /// This run [default: the next that is due]
    #[arg(long)]
    run: Option<RunId>,
    /// Where a first claim starts; a later one resumes where the run left off. `planning` says
    /// that the worker changes nothing outside until it moves on, so the run is requeued if the
    /// worker dies. Left out, the run is PLANNING too, but is taken to have acted
    #[arg(long, ignore_case = true, value_parser = choice::<Phase>())]
    phase: Option<Phase>,
    /// Vouch that the work may be interrupted and done again without harm
    #[arg(long)]
    retry_safe: bool,
    /// How often the worker will send a heartbeat, or `never` [default: the policy's beat_every]
    #[arg(long, value_name = "DURATION")]
    beat_every: Option<HeartbeatPromise>,
    /// Names this start of the worker, so that heartbeats after a restart do not keep an old lease alive
    #[arg(long, value_name = "ID")]
    incarnation: Option<Incarnation>,
    /// The id of the agent's session that will work on the run, as `worker hook` records it
    #[arg(long, value_name = "ID", conflicts_with_all = ["beat_every", "incarnation"])]
    session: Option<RunId>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Args { worker, queue, run, phase, retry_safe, beat_every, incarnation, session } = args;
    let store = match &run {
        Some(id) => context.store_of(id, Intent::Write)?,
        None => context.store(Intent::Write)?,
    };
    let promise = if session.is_some() { Some(HeartbeatPromise::Never) } else { beat_every };
    let request = Claim {
        worker,
        incarnation,
        promise,
        first_phase: phase,
        retry_safe,
        for_session: session,
        ..Claim::default()
    };
    let answer = claim::claim(&store, &request, queue.as_ref(), run.as_ref())?;
    let line = format!("{}: {}", answer.write.run.run_id, answer.write.message);
    context.done_line(&answer, &line)
}
