//! What `policy suggest` proposes.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CommandLine, Queue, ReadStatus};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SuggestAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub queues: Vec<QueueSuggestions>,
    /// The commands that would store the suggestions.
    pub next: Vec<CommandLine>,
    /// In place of `next`, where the policy is kept in the configuration: the TOML to add to it.
    pub configuration: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QueueSuggestions {
    pub queue: Option<Queue>,
    pub finished: usize,
    /// How many of its newest runs that succeeded were measured.
    pub measured: usize,
    pub suggestions: Vec<Suggestion>,
    /// Why a suggestion is missing, or what to know before storing one.
    pub note: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Suggestion {
    pub key: &'static str,
    pub present: TriedValue,
    pub suggested: TriedValue,
    /// The most that any measured run needed.
    pub largest: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TriedValue {
    pub value: String,
    /// How many of the measured runs it would have flagged, though they went on to succeed.
    pub flagged: usize,
}
