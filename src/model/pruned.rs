//! What `prune` keeps of a finished run, so that its id never runs again.

use serde::{Deserialize, Serialize};

use super::{Detail, Queue, RetryOrigin, RunId, State, Time, digest};

/// What `prune` keeps of a run that it removed, so that the id never runs again. Every field is `None` for a run that
/// version 0.1 pruned, since that kept only the id and its highest token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tombstone {
    pub state: Option<State>,
    pub ended_at: Option<Time>,
    pub queue: Option<Queue>,
    pub parent: Option<RunId>,
    pub payload_digest: Option<String>,
    pub retry_of: Option<RetryOrigin>,
}

impl Tombstone {
    /// Whether it records what the run was enqueued with.
    pub fn is_complete(&self) -> bool {
        self.state.is_some()
    }
}

/// A digest that is equal for equal payloads. `None` if there is no payload.
pub fn payload_digest(payload: Option<&Detail>) -> Option<String> {
    payload.map(|payload| digest(payload.canonical()))
}
