//! The states of a run, and the verdicts on it and on its worker.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};

use super::Stored;

/// The stage of its life cycle that a run is in, as stored in the `state` column.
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

    /// Names in other systems that can mean only one state. Ambiguous ones, such as `pending`, are left out.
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

    /// Every name for one of `states`, synonyms included.
    pub fn names_of(states: &[Self]) -> impl Iterator<Item = &'static str> {
        let synonyms = Self::SYNONYMS.into_iter().filter(|(_, state)| states.contains(state));
        states.iter().map(<&str>::from).chain(synonyms.map(|(name, _)| name))
    }

    pub fn is_final(self) -> bool {
        Self::FINAL.contains(&self)
    }

    pub fn is_working(self) -> bool {
        self.phase().is_some()
    }

    /// Parses a stored state or a synonym, ignoring letter case and padding.
    pub fn read(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        let synonym = || Self::SYNONYMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        text.parse().ok().or_else(|| Some(synonym()?.1))
    }

    /// The phase of a working state. `None` for any other state.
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

/// A state that is missing or invalid is neither working nor final.
impl Stored<State> {
    pub fn is_working(&self) -> bool {
        self.valid().is_some_and(State::is_working)
    }

    pub fn is_final(&self) -> bool {
        self.valid().is_some_and(State::is_final)
    }
}

/// The three states in which a worker is actively working on a run.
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

/// Whether a worker's heartbeats arrive on time. It says nothing about whether the worker makes progress.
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

/// runwatch's judgement of how a run is doing. Ordered worst first.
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
    /// Whether the run's work is lost or stuck, as opposed to safely on hold.
    pub fn is_critical(self) -> bool {
        matches!(self, Self::NeedsReconcile | Self::Dead | Self::Looping | Self::Stalled)
    }

    pub fn needs_attention(self) -> bool {
        self < Self::Waiting
    }
}
