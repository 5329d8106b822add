//! Progress events.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::num::NonZeroU64;
use std::str::FromStr;

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Detail, Queue, Seq, StoredTime, Time};

/// The kind of an event in a run's progress log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[serde(into = "String", from = "String")]
pub enum Kind {
    PlanCommitted,
    ToolOutcomeConfirmed,
    DiffValidated,
    ChildResultReceived,
    DeliveryConfirmed,
    VerifierResultPersisted,
    RunSucceeded,
    RunFailed,
    BlockerSaved,
    EffectReconciled,
    ReconciliationAttempted,
    /// An agent's call that ended in an error.
    CallFailed,
    /// Any other name, from a log that runwatch did not write.
    #[strum(default)]
    Other(ArcStr),
}

/// Whether an event counts as progress, and if not, what else it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventClass {
    /// Mere activity, such as a heartbeat or a retry.
    Ignored,
    /// A wait or an ending. It shows that a worker was there, but is not progress.
    Noted,
    /// A failed call. It is not progress, but it can be a step of a loop.
    Failed,
    /// A boundary that a reconciliation recorded.
    Reconciled,
    /// A boundary that a worker recorded. Only this counts as movement of the fleet.
    Work,
}

impl Kind {
    pub const UNNAMED: Self = Self::Other(ArcStr::new());

    /// Whether this is `claimed`, which some plain-SQL workers log when they claim a run.
    pub fn is_claim(&self) -> bool {
        matches!(self, Self::Other(name) if name.eq_ignore_ascii_case("claimed"))
    }

    pub fn is_reconciliation(&self) -> bool {
        matches!(self, Self::EffectReconciled | Self::ReconciliationAttempted)
    }

    /// `None` for [`Kind::UNNAMED`].
    pub fn name(&self) -> Option<String> {
        Some(self.to_string()).filter(|name| !name.is_empty())
    }

    pub fn named(name: &str) -> Self {
        Self::from_str(name.trim()).unwrap_or_else(|_| Self::Other(name.into()))
    }
}

impl From<String> for Kind {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl From<Cow<'_, str>> for Kind {
    fn from(name: Cow<str>) -> Self {
        Self::named(&name)
    }
}

impl From<Kind> for String {
    fn from(kind: Kind) -> Self {
        kind.to_string()
    }
}

/// One event in a run's progress log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: Seq,
    pub kind: Kind,
    pub at: StoredTime,
    pub detail: Option<Detail>,
    /// A hash of the stored bytes if they are not UTF-8, since `detail` has then lost some of them.
    #[serde(skip)]
    pub bytes_hash: Option<NonZeroU64>,
}

impl Event {
    pub fn new(seq: Seq, kind: Kind, at: StoredTime, detail: Option<Detail>) -> Self {
        Self { seq, kind, at, detail, bytes_hash: None }
    }

    pub fn header(&self) -> EventHeader {
        EventHeader { seq: self.seq, kind: self.kind.clone(), at: self.at.clone() }
    }
}

/// A progress event's number, kind and time without its detail, kept to mark a point such as a run's last progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventHeader {
    pub seq: Seq,
    pub kind: Kind,
    pub at: StoredTime,
}

/// When each queue last had confirmed work, which is used to tell whether a queue or the whole fleet has stalled.
pub type Movements = BTreeMap<Option<Queue>, Time>;

/// One log event or row's progress time, scanned to find when each queue last did work, and so whether it has stalled.
pub struct Activity<'a> {
    pub run_id: Cow<'a, str>,
    pub queue: Option<Queue>,
    pub kind: Option<Kind>,
    pub at: Option<Time>,
}
