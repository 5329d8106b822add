//! Incidents: conditions that last, and the few notices that each one sends.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{Ack, FindingCode, Label, RunId, Seq, SourceName, Time, Unknown, Verdict, digest};

/// A run's verdict, a finding's code, or `source_unreadable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Trouble")]
pub enum ConditionCode {
    SourceUnreadable,
    #[serde(untagged)]
    Run(Verdict),
    #[serde(untagged)]
    Fleet(FindingCode),
}

impl fmt::Display for ConditionCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SourceUnreadable => f.write_str("source_unreadable"),
            Self::Run(verdict) => verdict.fmt(f),
            Self::Fleet(code) => code.fmt(f),
        }
    }
}

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    pub code: ConditionCode,
    pub source: Option<SourceName>,
    pub run_id: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    pub boundary_seq: Option<Seq>,
    /// The queue, effect or watchdog that a finding is about.
    pub about: Option<String>,
    /// With the numbers to check it by.
    pub message: String,
    /// The watchdog has nothing left to try.
    pub needs_person: bool,
    pub next: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    Command,
    Webhook,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// `None` until it is stored.
    #[serde(skip)]
    pub id: Option<i64>,
    pub condition: Condition,
    /// `None` where it is about the database that stores it. Otherwise the set of sources whose
    /// watchdogs may judge it.
    pub scope: Option<String>,
    pub opened_at: Time,
    /// Since when the condition has been absent.
    pub clear_since: Option<Time>,
    /// Its end was announced. It is kept a while longer, in case it comes back.
    pub is_resolved: bool,
    pub is_flapping: bool,
    pub ack: Option<Ack>,
    pub told: BTreeSet<Channel>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Incident {
    /// Equal for the same condition, run and boundary.
    pub fn subject(&self) -> String {
        subject(&self.condition, self.scope.as_deref())
    }
}

/// A database may be named differently by each watchdog, so its own incidents leave its name out.
pub fn subject(condition: &Condition, scope: Option<&str>) -> String {
    let source = scope.and(condition.source.as_ref());
    let Condition { code, run_id, boundary_seq, about, .. } = condition;
    let parts = (code, run_id, boundary_seq, about, scope, source);
    digest(serde_json::to_string(&parts).unwrap_or_default())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize, JsonSchema)]
#[strum(serialize_all = "UPPERCASE")]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Turn")]
pub enum NoticeKind {
    Opened,
    Escalated,
    Resolved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub event: NoticeKind,
    pub at: Time,
    /// For `ack`. Null in a dry run.
    pub incident: Option<i64>,
    /// With `source`, the same in every notice of one incident. Numbers repeat across databases.
    pub key: String,
    pub opened_at: Time,
    /// It came back soon after it was resolved, so its next end is announced only once it lasts.
    pub flapping: bool,
    #[serde(flatten)]
    pub condition: Condition,
}

/// A notice in the outbox.
pub struct PendingNotice {
    pub id: i64,
    pub notice: Notice,
    pub attempts: u32,
    pub due_at: Option<Time>,
}
