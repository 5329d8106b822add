//! The run and token that a worker's write names.

use crate::cli::context::Context;
use crate::model::*;
use crate::ops::worker::lease;
use crate::ops::write;
use crate::store::Intent;

/// The arguments that identify the lease under which a worker writes.
#[derive(clap::Args)]
pub struct LeaseArgs {
    /// The run that the worker holds
    #[arg(env = "RUNWATCH_RUN", hide_env_values = true)]
    pub run: RunId,
    /// The token that its claim gave
    #[arg(long, env = "RUNWATCH_TOKEN", hide_env_values = true)]
    pub token: Token,
}

impl LeaseArgs {
    pub fn id(&self) -> LeaseId {
        LeaseId { run: self.run.clone(), token: self.token }
    }

    /// Writes `act` under the lease, and prints the answer.
    pub fn write(&self, context: &Context, act: WorkerAct) -> Result<Exit> {
        let store = context.store_of(&self.run, Intent::Write)?;
        if let WorkerAct::Block { on, .. } = &act {
            context.warn_if_missing(&store, on.as_ref());
        }
        // Only JSON includes a report on the run, which costs more than the write.
        if context.is_json() {
            return context.done(&lease::act(&store, &self.id(), &act)?, |_| ());
        }
        let message = write::change_without_report(&store, &self.id(), &act)?.message;
        context.done_line(&(), &format!("{}: {message}", self.run))
    }
}
