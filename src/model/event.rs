//! Progress events, and the part of a run's log that a verdict needs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::str::FromStr;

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
    /// In a log that someone else wrote.
    #[strum(default)]
    Other(String),
}

/// What an event proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Activity only.
    Ignored,
    /// Restarts the progress clock, but is nowhere to resume from.
    Noted,
    /// A boundary that a reconciliation made.
    Reconciled,
    /// A boundary that a worker made: the fleet moved.
    Work,
}

impl Kind {
    /// How plain workers that log their claims name them.
    pub fn is_claim(&self) -> bool {
        matches!(self, Self::Other(name) if name.eq_ignore_ascii_case("claimed"))
    }

    pub fn is_reconciliation(&self) -> bool {
        matches!(self, Self::EffectReconciled | Self::ReconciliationAttempted)
    }

    pub fn named(name: &str) -> Self {
        Self::from_str(name.trim()).unwrap_or_else(|_| Self::Other(name.to_owned()))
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
}

/// Tells whether two events say the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fingerprint {
    /// The worker's own `detail.fingerprint`.
    Explicit(u64),
    /// Kind and detail.
    Derived(u64),
    /// An empty detail proves no repeat.
    Distinct(Seq),
}

/// An event that is not ignored, without its detail.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub seq: Seq,
    pub at: Stamp,
    pub fingerprint: Fingerprint,
}

/// A summary of a run's log, built from its newest event back, and no further than needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogTail {
    /// The highest sequence, ignored or not.
    pub head: Option<Seq>,
    /// The lowest sequence read so far.
    pub reached: Option<Seq>,
    /// Newest first. Ends at the loop window, or where a third fingerprint rules a loop out.
    pub recent: Vec<Trace>,
    pub boundary: Option<Event>,
    /// The newest event that is not ignored, where that is a saved blocker.
    pub blocker: Option<Event>,
    /// When a worker last made a boundary.
    pub worked_at: Option<Stamp>,
    /// `claimed` events newer than the boundary, newest first.
    pub claims: Vec<Seq>,
    pub has_gap: bool,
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
