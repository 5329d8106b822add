//! What `prune` keeps of a finished run, so that its id never runs again.

use serde::{Deserialize, Serialize};

use super::{Detail, Origin, Queue, RunId, State, Time, digest};

/// Every member is `None` for a run that version 0.1 pruned, since that kept only the id and its highest token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tombstone {
    pub state: Option<State>,
    pub ended_at: Option<Time>,
    pub queue: Option<Queue>,
    pub parent: Option<RunId>,
    pub payload_digest: Option<String>,
    pub retry_of: Option<Origin>,
}

impl Tombstone {
    /// Whether it says what the run was enqueued with.
    pub fn is_complete(&self) -> bool {
        self.state.is_some()
    }
}

/// Equal for equal payloads, and `None` for no payload.
pub fn payload_digest(payload: Option<&Detail>) -> Option<String> {
    payload.map(|payload| digest(payload.canonical()))
}
