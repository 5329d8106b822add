//! A notice that is still to be delivered.

use serde::Deserialize;

use super::{Channel, Notice, Time, WatchScope};

pub struct PendingNotice {
    pub id: i64,
    pub channel: Channel,
    /// `None` where it cannot be read. It may be a later release's, and is left for it.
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

/// Stored beside the notice's own members, and never sent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeliveryState {
    /// Of the watchdog that posted it.
    pub scope: Option<WatchScope>,
    pub error: Option<String>,
    pub refusals: u32,
    /// A short digest of the settings that were refused. With others it is tried again.
    pub refused_with: Option<String>,
    /// The receiver asked to be sent nothing until then.
    pub hold_until: Option<Time>,
}

impl DeliveryState {
    pub fn of(scope: &WatchScope) -> Self {
        Self { scope: Some(scope.clone()), ..Self::default() }
    }
}

/// What a person does about notices that were not delivered.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum BacklogOrder {
    /// Have the next pass try them all again
    Resend,
    /// Remove them unsent
    Discard,
}
