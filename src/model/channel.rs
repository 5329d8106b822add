//! Where notices go, and how the sending of one has gone.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Label, RunId, Span, Time, Verdict, composed};

/// The `notify` command, or a receiver, by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Channel(String);

impl Channel {
    pub const COMMAND: &str = "command";
    pub const WEBHOOK: &str = "webhook";

    pub fn new(name: impl AsRef<str>) -> Self {
        Self(composed(name.as_ref()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, Serialize, JsonSchema,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    Command,
    Webhook,
    Slack,
    Discord,
    Ntfy,
    Pagerduty,
    Alertmanager,
}

/// Why a channel did not take a notice.
#[derive(Clone, Debug, PartialEq)]
pub struct SendFailure {
    /// Ends a sentence about the channel, and holds no secret.
    pub why: String,
    /// The same request would get the same answer.
    pub is_refusal: bool,
    pub retry_after: Option<Span>,
}

impl From<String> for SendFailure {
    fn from(why: String) -> Self {
        Self { why, is_refusal: false, retry_after: None }
    }
}

/// Something that a watchdog did to a run. It is stored with the act, and removed with its notice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingAction {
    /// `None` for one on an engine's run, which is not stored.
    #[serde(skip)]
    pub id: Option<i64>,
    pub at: Time,
    pub run_id: RunId,
    pub label: Option<Label>,
    /// With `summary`, what it saw.
    pub verdict: Verdict,
    pub summary: String,
    pub message: String,
}

/// The notices that one channel has not taken.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Undelivered {
    pub receiver: Channel,
    pub undelivered: usize,
    /// Of those, the ones that were refused so often that they are rarely tried again.
    pub given_up: usize,
    pub oldest_age_s: Span,
    pub last_error: Option<String>,
}
