//! Progress events.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::num::NonZeroU64;
use std::str::FromStr;

use arcstr::ArcStr;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{Detail, Queue, Seq, Stamp, Time};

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
    /// In a log that someone else wrote.
    #[strum(default)]
    Other(ArcStr),
}

/// What an event proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventClass {
    /// Activity only.
    Ignored,
    /// A wait or an end. It shows that someone was there, and is no progress.
    Noted,
    /// No progress, but a step of a loop.
    Failed,
    /// A boundary that a reconciliation made.
    Reconciled,
    /// A boundary that a worker made: the fleet moved.
    Work,
}

impl Kind {
    pub const UNNAMED: Self = Self::Other(ArcStr::new());

    /// How plain workers that log their claims name them.
    pub fn is_claim(&self) -> bool {
        matches!(self, Self::Other(name) if name.eq_ignore_ascii_case("claimed"))
    }

    pub fn is_reconciliation(&self) -> bool {
        matches!(self, Self::EffectReconciled | Self::ReconciliationAttempted)
    }

    pub fn named(name: &str) -> Self {
        Self::from_str(name.trim()).unwrap_or_else(|_| Self::Other(name.into()))
    }

    /// For clap, which wants a `Result`.
    pub fn parse(name: &str) -> Result<Self, Infallible> {
        Ok(Self::named(name))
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub seq: Seq,
    pub kind: Kind,
    pub at: Stamp,
    pub detail: Option<Detail>,
    /// A hash of the stored detail where that is not UTF-8, so that `detail` has lost some of it.
    #[serde(skip)]
    pub bytes_hash: Option<NonZeroU64>,
}

impl Event {
    pub fn new(seq: Seq, kind: Kind, at: Stamp, detail: Option<Detail>) -> Self {
        Self { seq, kind, at, detail, bytes_hash: None }
    }

    pub fn mark(&self) -> EventHeader {
        EventHeader { seq: self.seq, kind: self.kind.clone(), at: self.at.clone() }
    }
}

/// An event without its detail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventHeader {
    pub seq: Seq,
    pub kind: Kind,
    pub at: Stamp,
}

/// The newest movement that was seen in each queue.
pub type Movements = BTreeMap<Option<Queue>, Time>;

/// An event of any run, or a row's own progress, as the search for movement sees it.
pub struct Activity<'a> {
    pub run_id: Cow<'a, str>,
    pub queue: Option<Queue>,
    pub kind: Option<Kind>,
    pub at: Option<Time>,
}
