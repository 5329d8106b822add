//! Operating system processes that work on runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// The recorded process of a worker or agent, to check later whether it lives. A reused pid is never mistaken for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: i32,
    pub host: Option<String>,
    pub boot: Option<String>,
    pub pid_namespace: Option<String>,
    /// Clock ticks from boot to the start of the process.
    pub start_ticks: Option<u64>,
    /// The status when it was last checked. A stored value is ignored.
    #[serde(skip_deserializing)]
    pub status: ProcessStatus,
}

impl Process {
    /// Whether both identify the same process, whatever their statuses.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { status: self.status, ..other.clone() }
    }
}

/// Whether a worker's or agent's recorded process still exists on this host. It is evidence of whether a run is dead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum ProcessStatus {
    Running,
    Stopped,
    Zombie,
    Gone,
    /// The process is on another host, or too little was recorded to identify it.
    #[default]
    #[strum(serialize = "cannot tell")]
    CannotTell,
}

impl ProcessStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Zombie | Self::Gone)
    }

    pub fn is_present(self) -> bool {
        matches!(self, Self::Running | Self::Stopped)
    }
}

/// The tmux pane in which a coding agent runs.
#[derive(Clone, Debug, PartialEq)]
pub struct TmuxPane {
    /// Its id, such as `%3`.
    pub pane: String,
    /// The socket of its server, unless `tmux` would use that anyway.
    pub socket: Option<String>,
    /// Whether runwatch runs in a pane of the same server.
    pub is_own_server: bool,
}
