//! Conditions that the watchdog sees, the incidents that track them, and the notices that incidents send.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Ack, Channel, FindingCode, Label, PendingAction, RunId, Seq, Source, SourceName, Span, Time,
    Verdict,
};

/// What a watchdog's alert is about: a run's verdict, a finding's code, `source_unreadable`, `storm` or `test`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ConditionCode {
    SourceUnreadable,
    /// Many runs went wrong at once, and a pager gets one alert for them all.
    Storm,
    Test,
    #[serde(untagged)]
    #[strum(transparent)]
    Run(Verdict),
    #[serde(untagged)]
    #[strum(transparent)]
    Fleet(FindingCode),
}

/// A problem that the watchdog found with a run, a source or the fleet: the content of an incident and its alerts.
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
    /// Other queues, job types or schedules that have the same problem for the same reason. They share this incident.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub also_about: BTreeSet<Option<String>>,
    /// For failing runs: a hash of their commonest reason, by which a later finding is known to have the same cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason_digest: Option<String>,
    /// Another condition explains this one, and pages in its place. An incident that has paged already stays open.
    #[serde(skip)]
    pub is_explained: bool,
    /// What is wrong, with the numbers that let a person check it.
    pub message: String,
    /// The watchdog has nothing left to try.
    pub needs_person: bool,
    /// Commands that a person could run next.
    pub next: Vec<String>,
}

impl Condition {
    /// Makes a condition that names no source or run, and needs a person.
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
            also_about: BTreeSet::new(),
            reason_digest: None,
            is_explained: false,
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

/// Identifies what an incident is about, so that a condition finds its open incident. A run has one key,
/// however its verdict changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IncidentKey {
    pub source: Option<SourceName>,
    /// `None` if the incident is about a run's verdict.
    pub code: Option<ConditionCode>,
    pub run_id: Option<RunId>,
    pub about: Option<String>,
}

/// A digest of the set of databases that a watchdog watches. It marks incidents and notices as that fleet's, so
/// that watchdogs of different fleets can share one state database.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WatchScope(pub String);

/// A hash of a database's location. It ties an incident to that database whatever name a watchdog gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceDigest(pub String);

/// The last pass of the watchdogs of one scope. Other watchdogs read it to tell whether that scope's
/// incidents are abandoned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScopeRecord {
    pub at: Time,
    pub interval: Span,
    /// False for a `watch --once` that was given no interval.
    #[serde(rename = "goes_on")]
    pub expects_next_pass: bool,
    #[serde(rename = "places")]
    pub sources: BTreeSet<SourceDigest>,
}

/// The watchdog's stored record of one problem, from first sight to closing, which tracks who was alerted and any ack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// `None` until it is stored.
    #[serde(skip)]
    pub id: Option<i64>,
    /// Sent with each of the incident's notices, so that a pager takes them for one alert.
    #[serde(rename = "key")]
    pub dedup_key: String,
    pub condition: Condition,
    /// The scope of the watchdog that opened it. `None` if the incident is stored in the source that it is
    /// about.
    pub scope: Option<WatchScope>,
    /// The source that the incident is about, if it is stored in another database.
    #[serde(rename = "place")]
    pub source_digest: Option<SourceDigest>,
    pub opened_at: Time,
    /// Since when the condition has been absent.
    pub clear_since: Option<Time>,
    /// Whether the incident is resolved, or not yet announced. A resolved one stays open for a while in case
    /// it comes back.
    pub is_resolved: bool,
    pub is_flapping: bool,
    /// It has sent no notice, because a finding explains its run. It is stored so that the run can be acknowledged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_folded: bool,
    /// Whether the incident has never been announced.
    #[serde(default)]
    pub is_new: bool,
    /// Whether the last pass saw a loop. A loop is announced only when two passes in a row see it.
    #[serde(default)]
    pub is_loop_seen: bool,
    /// The codes under which the incident was announced before. Going back to one is no escalation.
    #[serde(default)]
    pub earlier_codes: BTreeSet<ConditionCode>,
    /// The id of the storm that pagers were sent instead of this incident.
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

/// One database's open incidents and other alerting state, as the watchdog loaded them at the start of a pass.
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

/// The change in an incident that a notice announces.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "UPPERCASE")]
#[serde(rename_all = "lowercase")]
pub enum NoticeKind {
    Opened,
    Escalated,
    /// The watchdog did something to a run, and no other notice reports it.
    Acted,
    Resolved,
}

/// A notification about an incident, as receivers get it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub event: NoticeKind,
    pub at: Time,
    /// The incident's number, for `ack`. Null in a dry run, and for an action on a run that has no incident.
    pub incident: Option<i64>,
    /// Together with `source`, identifies the incident in all of its notices. Incident numbers repeat across
    /// databases.
    pub key: String,
    pub opened_at: Time,
    /// The incident came back soon after it was resolved, so it is resolved again only once it stays clear.
    pub flapping: bool,
    /// What the watchdog has done to the run since the last notice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub did: Vec<String>,
    /// The incident is closed only because no watchdog checks it any more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unwatched: bool,
    /// Set if the incident is resolved because its run is over: the run's final state, or `ended` if that is
    /// not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    #[serde(flatten)]
    pub condition: Condition,
}
