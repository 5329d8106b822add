//! The channels that notices are sent to, and the outcome of sending.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Label, RunId, Span, Time, Verdict, composed};

/// The name of a destination for notices: a configured receiver, or `command` for the `notify` command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Channel(String);

impl Channel {
    pub const COMMAND: &str = "command";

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

/// The kind of service that receives notices, which decides their format.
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

/// Why a receiver did not accept a notice, and whether a retry could help.
#[derive(Clone, Debug, PartialEq)]
pub struct SendFailure {
    /// A phrase that follows the channel's name, such as "timed out". It holds no secret.
    pub why: String,
    /// Whether the same request would be rejected again, as after HTTP 403.
    pub is_refusal: bool,
    pub retry_after: Option<Span>,
}

impl From<String> for SendFailure {
    fn from(why: String) -> Self {
        Self { why, is_refusal: false, retry_after: None }
    }
}

/// Something that a watchdog did to a run and has not yet reported in a notice. It is stored in the same
/// transaction as the change, so a crash cannot leave the change unreported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingAction {
    /// `None` for an action on an engine's run, which is not stored.
    #[serde(skip)]
    pub id: Option<i64>,
    pub at: Time,
    pub run_id: RunId,
    pub label: Option<Label>,
    /// The run's verdict before the action. `summary` describes it.
    pub verdict: Verdict,
    pub summary: String,
    pub message: String,
}

/// The backlog of alerts that the watchdog could not yet deliver to one receiver, as `status` and `watch` report it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Undelivered {
    pub receiver: Channel,
    pub undelivered: usize,
    /// How many of them were refused so often that they are rarely tried again.
    pub given_up: usize,
    pub oldest_age_s: Span,
    pub last_error: Option<String>,
}
