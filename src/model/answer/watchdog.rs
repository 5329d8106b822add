//! The answers of `watch` and `ack`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{
    Ack, Channel, ChannelKind, Condition, Notice, ReadStatus, RunId, SourceName, Time,
};

/// Labels each line that `watch` prints with what the watchdog did, such as recover a run or deliver a notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, JsonSchema)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum WatchdogAction {
    Note,
    Probe,
    Recover,
    MarkStalled,
    ClearStalled,
    Repoll,
    Park,
    EndSession,
    Terminate,
    Reconcile,
    Deliver,
    Ping,
    ThinBeats,
}

/// One line in the output of `watch`: something that the watchdog did in a pass, or in a dry run would do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActionReport {
    pub at: Time,
    pub action: WatchdogAction,
    pub source: Option<SourceName>,
    pub run_id: Option<RunId>,
    pub failed: bool,
    pub message: String,
}

/// What `watch` prints after one round of checking every source: the actions that it took, and its notifications.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PassAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub watchdog: String,
    pub dry_run: bool,
    pub summary: String,
    /// Whether a write failed after `summary` was made, so that `summary` does not mention it.
    #[serde(skip)]
    pub has_late_problems: bool,
    pub actions: Vec<ActionReport>,
    pub notices: Vec<Notice>,
}

/// The answer of `watch --retire`, which forgets a watchdog that is gone for good, so that it is not reported silent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RetireAnswer {
    pub changed: bool,
    pub watchdog: String,
    /// Always null.
    pub run: (),
}

/// One of the watchdog's open incidents, as `ack` shows it: what is wrong, since when, and who acknowledged it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IncidentReport {
    pub incident: i64,
    pub opened_at: Time,
    #[serde(flatten)]
    pub condition: Condition,
    pub ack: Option<Ack>,
}

/// The answer of `ack` with no incident named: the watchdog's open incidents, which a person may acknowledge.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IncidentsAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub incidents: Vec<IncidentReport>,
}

/// The answer of `ack INCIDENT`, by which a person silences an incident's notifications for a while.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AckAnswer {
    pub changed: bool,
    /// How many incidents were silenced. The other fields describe the last of them.
    pub count: usize,
    #[serde(flatten)]
    pub incident: IncidentReport,
    /// Always null.
    pub run: (),
}

/// The answer of `watch --test`: whether each receiver of alerts, such as Slack, accepted a test notification.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceiverTestAnswer {
    pub receivers: Vec<ReceiverTest>,
}

/// In the answer of `watch --test`: whether one receiver of alerts accepted the test notification.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceiverTest {
    pub receiver: Channel,
    pub kind: ChannelKind,
    pub accepted: bool,
    /// The receiver's answer, or why the request failed.
    pub message: String,
}

/// The answer of `watch --backlog`, which resends or discards undelivered alerts: how many, and for which receivers.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BacklogAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    /// How many notices were made due again, or discarded.
    pub notices: usize,
    pub receivers: Vec<crate::model::Undelivered>,
}
