//! Incidents: conditions that last, and the few notices that each one sends.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Ack, Channel, FindingCode, Label, PendingAction, RunId, Seq, Source, SourceName, Span, Time,
    Verdict,
};

/// A run's verdict, a finding's code, `source_unreadable`, `storm` or `test`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Trouble")]
pub enum ConditionCode {
    SourceUnreadable,
    /// Stands, at a pager, for many runs that went wrong at once.
    Storm,
    Test,
    #[serde(untagged)]
    #[strum(transparent)]
    Run(Verdict),
    #[serde(untagged)]
    #[strum(transparent)]
    Fleet(FindingCode),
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boundary_kind: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boundary_at: Option<Time>,
    /// The queue, effect, watchdog or receiver that a finding is about.
    pub about: Option<String>,
    /// With the numbers to check it by.
    pub message: String,
    /// The watchdog has nothing left to try.
    pub needs_person: bool,
    pub next: Vec<String>,
}

impl Condition {
    /// One that is about nothing in particular, and needs a person.
    pub fn new(code: ConditionCode, message: String) -> Self {
        Self {
            code,
            source: None,
            run_id: None,
            label: None,
            boundary_seq: None,
            boundary_kind: None,
            boundary_at: None,
            about: None,
            message,
            needs_person: true,
            next: Vec::new(),
        }
    }

    pub fn incident_key(&self) -> IncidentKey {
        IncidentKey {
            source: self.source.clone(),
            code: Some(self.code).filter(|code| !matches!(code, ConditionCode::Run(_))),
            run_id: self.run_id.clone(),
            about: self.about.clone(),
        }
    }
}

/// What one incident is about. A run has one, however its verdict or its boundary moves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IncidentKey {
    pub source: Option<SourceName>,
    /// `None` for a run's own.
    pub code: Option<ConditionCode>,
    pub run_id: Option<RunId>,
    pub about: Option<String>,
}

/// A digest of the sources that a watchdog was asked to watch, as they were named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchScope(pub String);

/// A digest of where a source is, however it was named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceDigest(pub String);

/// What the watchdogs of one scope last said of themselves, in a ledger that holds their incidents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScopeRecord {
    pub at: Time,
    pub interval: Span,
    /// Whether another pass was to follow.
    #[serde(rename = "goes_on")]
    pub expects_next_pass: bool,
    #[serde(rename = "places")]
    pub sources: BTreeSet<SourceDigest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// `None` until it is stored.
    #[serde(skip)]
    pub id: Option<i64>,
    /// The same in all of its notices, so that a pager takes them for one alert.
    #[serde(rename = "key")]
    pub dedup_key: String,
    pub condition: Condition,
    /// `None` where it is about the database that stores it.
    pub scope: Option<WatchScope>,
    /// Of its source, where that is another database.
    #[serde(rename = "place")]
    pub source_digest: Option<SourceDigest>,
    pub opened_at: Time,
    /// Since when the condition has been absent.
    pub clear_since: Option<Time>,
    /// It does not stand announced. It is kept a while longer, in case it comes back.
    pub is_resolved: bool,
    pub is_flapping: bool,
    /// It has never been announced.
    #[serde(default)]
    pub is_new: bool,
    /// The last pass saw a loop, which is announced if the next sees it too.
    #[serde(default)]
    pub is_loop_seen: bool,
    /// The other codes under which it has been announced.
    #[serde(default)]
    pub earlier_codes: BTreeSet<ConditionCode>,
    /// The storm that stands for it at a pager.
    pub storm: Option<String>,
    pub ack: Option<Ack>,
    /// The channels that have been sent a notice of it.
    pub notified: BTreeSet<Channel>,
}

impl Incident {
    pub fn is_acknowledged(&self, now: Time) -> bool {
        self.ack.as_ref().is_some_and(|ack| now < ack.until)
    }
}

/// A database that stores incidents (their "home"), as one pass read it before it read any run.
#[derive(Clone, Debug)]
pub struct IncidentStore {
    pub source: Source,
    /// Whether it is one of the watched sources.
    pub is_source: bool,
    /// Whether it takes new incidents that are about the fleet or about other databases.
    pub is_state_db: bool,
    pub is_writable: bool,
    /// The time by this database's clock.
    pub now: Time,
    pub open: Vec<Incident>,
    /// The highest id of any incident, open or closed.
    pub newest_id: i64,
    pub scopes: BTreeMap<WatchScope, ScopeRecord>,
    /// Every source that the watchdog's scope has had, if this database holds a copy of that list.
    pub known_sources: Option<BTreeSet<SourceName>>,
    /// Whether its outbox holds any notice.
    pub has_notices: bool,
    pub pending_actions: Vec<PendingAction>,
}

impl IncidentStore {
    /// A state database that holds nothing.
    pub fn empty(source: Source, now: Time) -> Self {
        Self {
            source,
            is_source: false,
            is_state_db: true,
            is_writable: true,
            now,
            open: Vec::new(),
            newest_id: 0,
            scopes: BTreeMap::new(),
            known_sources: None,
            has_notices: false,
            pending_actions: Vec::new(),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "UPPERCASE")]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Turn")]
pub enum NoticeKind {
    Opened,
    Escalated,
    /// The watchdog did something to a run, and no other notice tells of it.
    Acted,
    Resolved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub event: NoticeKind,
    pub at: Time,
    /// For `ack`. Null in a dry run, and for an act on a run that has no incident.
    pub incident: Option<i64>,
    /// With `source`, the same in every notice of one incident. Numbers repeat across databases.
    pub key: String,
    pub opened_at: Time,
    /// It came back soon after it was resolved, so its next end is announced only once it lasts.
    pub flapping: bool,
    /// What the watchdog has done to the run since the last notice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub did: Vec<String>,
    /// It is closed only because no watchdog looks at it any more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unwatched: bool,
    /// Where it is resolved because its run is over: the final state, or else `ended`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    #[serde(flatten)]
    pub condition: Condition,
}
