//! The worker's simple writes: progress, step, block, unblock, release and finish.

use super::lease::LeaseArgs;
use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::cli::flags::input;
use crate::host::process;
use crate::model::*;

/// A subcommand of `runwatch worker` that makes one write under a lease.
#[derive(clap::Subcommand)]
pub enum WriteCommand {
    /// Record confirmed work: a boundary that the run could resume from
    ///
    /// PLANNING accepts plan_committed. EXECUTING accepts tool_outcome_confirmed, diff_validated,
    /// child_result_received and delivery_confirmed. VERIFYING accepts verifier_result_persisted.
    /// An event with the detail of a recent one, less its noise, or with the same `fingerprint` in
    /// it, is a repeat. Three repeats in a row are no progress.
    #[command(after_help = "\
Examples:
  runwatch worker progress r1 --token 1 --kind plan_committed --to executing
  runwatch worker progress r1 --token 1 --kind tool_outcome_confirmed \\
    --key call-7 --detail '{\"tool\": \"fetch\", \"page\": 3}'")]
    Progress {
        #[command(flatten)]
        lease: LeaseArgs,
        /// What was confirmed
        #[arg(long)]
        kind: Kind,
        /// JSON, @FILE or -
        #[arg(long, value_name = "JSON")]
        detail: Option<String>,
        /// Makes it safe to send twice: the same event under the same key is stored once
        #[arg(long)]
        key: Option<ProgressKey>,
        /// Move to this working state as well
        #[arg(long, value_name = "STATE", ignore_case = true, value_parser = choice::<Phase>())]
        to: Option<Phase>,
    },
    /// Say what the run is doing now; this is never progress
    #[command(after_help = "\
Examples:
  runwatch worker step r1 --token 1 --tool fetch --retry
  runwatch worker step r1 --token 1 --tool build --deadline 25m --pid $!")]
    Step {
        #[command(flatten)]
        lease: LeaseArgs,
        /// What is being called
        #[arg(long, value_name = "NAME")]
        tool: Tool,
        /// The same call failed, and this is another try. The watchdog parks a stalled run that has
        /// reported more than retry_budget of these, so leave it out when polling
        #[arg(long)]
        retry: bool,
        /// The step may take this long before the run is stalled
        #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
        deadline: Option<Span>,
        /// The process that does it, on this host
        #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
        pid: Option<i32>,
    },
    /// Wait for someone, keeping the lease
    #[command(after_help = "\
Examples:
  runwatch worker block r1 --token 1 --reason 'needs approval' \\
    --next-action 'approve change 12'")]
    Block {
        #[command(flatten)]
        lease: LeaseArgs,
        /// What it waits for
        #[arg(long, value_name = "TEXT")]
        reason: Note,
        /// What someone must do
        #[arg(long, value_name = "TEXT")]
        next_action: Note,
        /// The run that it waits for; it is stalled if it does not go on once that has ended
        #[arg(long, value_name = "RUN")]
        on: Option<RunId>,
        /// Once the worker has released it, it resumes only with `resume --answer`
        #[arg(long)]
        needs_answer: bool,
    },
    /// Go back to work after a block
    #[command(after_help = "Examples:\n  runwatch worker unblock r1 --token 1")]
    Unblock {
        #[command(flatten)]
        lease: LeaseArgs,
    },
    /// Give the run back for a later try
    ///
    /// With an open effect it becomes UNKNOWN instead of QUEUED. A BLOCKED run stays BLOCKED.
    #[command(
        after_help = "Examples:\n  runwatch worker release r1 --token 1 --reason 'rate limit' --retry-in 30m"
    )]
    Release {
        #[command(flatten)]
        lease: LeaseArgs,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: Note,
        /// Hold it back for this long
        #[arg(long, value_name = "DURATION")]
        retry_in: Option<Span>,
    },
    /// End the run
    ///
    /// With an open effect it cannot succeed, and a failure makes it UNKNOWN.
    #[command(after_help = "Examples:\n  runwatch worker finish r1 --token 1 --outcome succeeded")]
    Finish {
        #[command(flatten)]
        lease: LeaseArgs,
        /// How it ended
        #[arg(long, ignore_case = true, value_parser = choice::<Ending>())]
        outcome: Ending,
        /// JSON, @FILE or -
        #[arg(long, value_name = "JSON")]
        detail: Option<String>,
    },
}

pub fn run(context: &Context, command: WriteCommand) -> Result<Exit> {
    let json = |detail: Option<String>| input::json("--detail", detail.as_deref());
    let (lease, act) = match command {
        WriteCommand::Progress { lease, kind, detail, key, to } => {
            (lease, WorkerAct::Progress { kind, detail: json(detail)?, key, to })
        }
        WriteCommand::Step { lease, tool, retry, deadline, pid } => {
            (lease, WorkerAct::Step { tool, retry, deadline, child: pid.map(process::identify) })
        }
        WriteCommand::Block { lease, reason, next_action, on, needs_answer } => {
            (lease, WorkerAct::Block { needs_answer, reason, next_action, on })
        }
        WriteCommand::Unblock { lease } => (lease, WorkerAct::Unblock),
        WriteCommand::Release { lease, reason, retry_in } => {
            (lease, WorkerAct::Release { reason, retry_in })
        }
        WriteCommand::Finish { lease, outcome, detail } => {
            (lease, WorkerAct::Finish { ending: outcome, detail: json(detail)? })
        }
    };
    lease.write(context, act)
}
