//! The answers of `watch` and `ack`.

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

use crate::model::{
    Ack, Channel, ChannelKind, Condition, Notice, ReadStatus, RunId, SourceName, Time,
};

/// The kind of an entry in a watchdog pass's log.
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

/// One thing that a watchdog pass did, or in a dry run would do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActionReport {
    pub at: Time,
    pub action: WatchdogAction,
    pub source: Option<SourceName>,
    pub run_id: Option<RunId>,
    pub failed: bool,
    pub message: String,
}

/// The answer of one pass of `watch`.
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

/// The answer of `watch --retire`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RetireAnswer {
    pub changed: bool,
    pub watchdog: String,
    /// Always null.
    pub run: (),
}

/// An open incident, as `ack` shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IncidentReport {
    pub incident: i64,
    pub opened_at: Time,
    #[serde(flatten)]
    pub condition: Condition,
    pub ack: Option<Ack>,
}

/// The answer of `ack` when it lists.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IncidentsAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    pub incidents: Vec<IncidentReport>,
}

/// The answer of `ack INCIDENT`.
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

/// The answer of `watch --test`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceiverTestAnswer {
    pub receivers: Vec<ReceiverTest>,
}

/// The outcome of sending one receiver a test notice.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReceiverTest {
    pub receiver: Channel,
    pub kind: ChannelKind,
    pub accepted: bool,
    /// The receiver's answer, or why the request failed.
    pub message: String,
}

/// The answer of `watch --backlog`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BacklogAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    /// How many notices were made due again, or discarded.
    pub notices: usize,
    pub receivers: Vec<crate::model::Undelivered>,
}
