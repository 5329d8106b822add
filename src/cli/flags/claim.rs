//! The flags of the commands that claim runs and send their heartbeats.

use super::choice::choice;
use crate::model::*;
use crate::ops::worker::ClaimRequest;

/// The flags with which `worker exec` and `worker serve` claim runs.
#[derive(clap::Args)]
pub struct ClaimArgs {
    /// Who claims
    #[arg(long)]
    worker: WorkerId,
    /// Only from this queue [default: any]
    #[arg(long)]
    queue: Option<Queue>,
    /// Where a first claim starts; a later one resumes where the run left off
    #[arg(long, default_value = "executing", ignore_case = true, value_parser = choice::<Phase>())]
    phase: Phase,
    /// Vouch that the work may be interrupted and done again without harm
    #[arg(long)]
    retry_safe: bool,
    /// How often to send a heartbeat [default: the policy's beat_every]
    #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
    beat_every: Option<Span>,
}

impl ClaimArgs {
    /// A request for the next run that is due.
    pub fn request(self) -> ClaimRequest {
        let Self { worker, queue, phase: first_phase, retry_safe, beat_every } = self;
        ClaimRequest { queue, first_phase, retry_safe, beat_every, ..ClaimRequest::new(worker) }
    }
}
