//! A process, named so that a reused pid is never taken for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Process {
    pub pid: i32,
    pub host: Option<String>,
    pub boot: Option<String>,
    pub pid_namespace: Option<String>,
    /// Clock ticks from boot to the start of the process.
    pub start_ticks: Option<u64>,
    /// Filled in by whoever looks; a stored value is never believed.
    #[serde(skip_deserializing)]
    pub status: ProcessStatus,
}

impl Process {
    /// Whether both name one process, whatever each says of its status.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { status: self.status, ..other.clone() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum ProcessStatus {
    Running,
    Stopped,
    Zombie,
    Gone,
    /// It is on another host, or was recorded without its identity.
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
