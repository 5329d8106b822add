//! The states of a run, and the words for how it is doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
#[derive(EnumMessage, IntoStaticStr, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Queued,
    Planning,
    Executing,
    Verifying,
    // Stored by someone else's watchdog; runwatch never writes it. It counts as EXECUTING.
    Stalled,
    Blocked,
    Unknown,
    Paused,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    pub const FINAL: [Self; 3] = [Self::Succeeded, Self::Failed, Self::Cancelled];

    /// Other people's names that can mean only one thing. `pending` and `active` are not among them.
    pub const SYNONYMS: [(&str, Self); 15] = [
        ("ENQUEUED", Self::Queued),
        ("RUNNING", Self::Executing),
        ("IN_PROGRESS", Self::Executing),
        ("IN-PROGRESS", Self::Executing),
        ("IN PROGRESS", Self::Executing),
        ("PROCESSING", Self::Executing),
        ("COMPLETED", Self::Succeeded),
        ("COMPLETE", Self::Succeeded),
        ("SUCCESS", Self::Succeeded),
        ("SUCCESSFUL", Self::Succeeded),
        ("DONE", Self::Succeeded),
        ("ERROR", Self::Failed),
        ("ERRORED", Self::Failed),
        ("FAILURE", Self::Failed),
        ("CANCELED", Self::Cancelled),
    ];

    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    pub fn is_working(self) -> bool {
        self.phase().is_some()
    }

    /// What a stored text means, in any letter case and with any padding.
    pub fn read(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        let synonym = || Self::SYNONYMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        text.parse().ok().or_else(|| Some(synonym()?.1))
    }

    /// `Some` for the working states.
    pub fn phase(self) -> Option<Phase> {
        match self {
            Self::Planning => Some(Phase::Planning),
            Self::Executing | Self::Stalled => Some(Phase::Executing),
            Self::Verifying => Some(Phase::Verifying),
            Self::Queued | Self::Blocked | Self::Unknown | Self::Paused => None,
            Self::Succeeded | Self::Failed | Self::Cancelled => None,
        }
    }
}

/// A working state.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Deciding what to do
    Planning,
    /// Doing it
    Executing,
    /// Checking what was done
    Verifying,
}

impl From<Phase> for State {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Planning => Self::Planning,
            Phase::Executing => Self::Executing,
            Phase::Verifying => Self::Verifying,
        }
    }
}

/// Whether the owner's process answers. Says nothing about its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter)]
#[strum(serialize_all = "snake_case")]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    Alive,
    Late,
    Suspect,
    Down,
    Unknown,
}

/// How a run is doing. Ordered worst first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumMessage,
)]
#[strum(serialize_all = "snake_case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NeedsReconcile,
    Unreadable,
    Dead,
    Parked,
    Looping,
    Stalled,
    Churning,
    Overdue,
    OverBudget,
    Waiting,
    Ok,
    Queued,
    Done,
}

impl Verdict {
    /// Work that is lost or going nowhere, as against work that is held safely.
    pub fn is_critical(self) -> bool {
        matches!(self, Self::NeedsReconcile | Self::Dead | Self::Looping | Self::Stalled)
    }

    pub fn needs_attention(self) -> bool {
        self < Self::Waiting
    }
}
