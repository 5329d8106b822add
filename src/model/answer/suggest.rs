//! The answer of `policy suggest`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CommandLine, Queue, ReadStatus};

/// The answer of `policy suggest`: thresholds that fit the runs that succeeded.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SuggestAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub queues: Vec<QueueSuggestions>,
    /// The commands that would store the suggestions.
    pub next: Vec<CommandLine>,
    /// The TOML to add to the configuration, if the policy is kept there. It replaces `next`.
    pub configuration: Option<String>,
}

/// The thresholds that `policy suggest` proposes for one queue.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QueueSuggestions {
    pub queue: Option<Queue>,
    pub finished: usize,
    /// How many of the queue's newest successful runs were measured.
    pub measured: usize,
    pub suggestions: Vec<Suggestion>,
    /// Why a suggestion is missing, or what to know before storing one.
    pub note: Option<String>,
}

/// One threshold in the answer of `policy suggest`: its present value, and the value that past runs suggest.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Suggestion {
    pub key: &'static str,
    pub present: CandidateValue,
    pub suggested: CandidateValue,
    /// The largest value that any measured run needed.
    pub largest: String,
}

/// In `policy suggest`: a threshold's present or suggested value, and how many false alarms it would have raised.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CandidateValue {
    pub value: String,
    /// How many of the measured runs the value would have flagged, though they went on to succeed.
    pub flagged: usize,
}
