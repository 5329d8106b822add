//! The outbox, where notices wait to be delivered.

use serde::Deserialize;

use super::{Channel, Notice, Time, WatchScope};

/// An alert in the watchdog's outbox table, kept there until it has been delivered to one receiver.
pub struct PendingNotice {
    pub id: i64,
    pub channel: Channel,
    /// `None` if the stored notice is damaged. It is then reported, and kept until someone discards it.
    pub notice: Option<Notice>,
    pub attempts: u32,
    pub due_at: Option<Time>,
    pub delivery: DeliveryState,
}

impl PendingNotice {
    /// The key of the notice's incident, or nothing if the notice is damaged.
    pub fn key(&self) -> &str {
        self.notice.as_ref().map_or("", |notice| &notice.key)
    }
}

/// The errors and refusals so far in sending one alert, from which the watchdog decides whether and when to retry.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeliveryState {
    /// The scope of the watchdog that posted the notice.
    pub scope: Option<WatchScope>,
    pub error: Option<String>,
    pub refusals: u32,
    /// A digest of the receiver's settings at the last refusal. If they change, the notice is tried again.
    pub refused_with: Option<String>,
    /// The end of the receiver's `Retry-After`.
    pub hold_until: Option<Time>,
}

impl DeliveryState {
    pub fn of(scope: &WatchScope) -> Self {
        Self { scope: Some(scope.clone()), ..Self::default() }
    }
}

/// What `watch --backlog` does with the undelivered notices.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum BacklogAction {
    /// Have the next pass try them all again
    Resend,
    /// Remove them unsent
    Discard,
}
