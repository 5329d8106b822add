//! Progress events, and the part of a run's log that a verdict needs.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::{Detail, Phase, Policy, Queue, Seq, Stamp, Time};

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
    /// What `worker progress` takes in each phase.
    pub fn accepted_in(phase: Phase) -> &'static [Self] {
        match phase {
            Phase::Planning => &[Self::PlanCommitted],
            Phase::Executing => &[
                Self::ToolOutcomeConfirmed,
                Self::DiffValidated,
                Self::ChildResultReceived,
                Self::DeliveryConfirmed,
            ],
            Phase::Verifying => &[Self::VerifierResultPersisted],
        }
    }

    pub fn weight(&self, policy: &Policy) -> Weight {
        match self {
            Self::Other(name) if policy.ignore_kinds.matches(name) => Weight::Ignored,
            Self::RunFailed | Self::BlockerSaved | Self::ReconciliationAttempted => Weight::Noted,
            Self::EffectReconciled => Weight::Reconciled,
            _ => Weight::Work,
        }
    }

    /// How plain workers that log their claims name them.
    pub fn is_claim(&self) -> bool {
        matches!(self, Self::Other(name) if name.eq_ignore_ascii_case("claimed"))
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

impl Fingerprint {
    pub fn of(event: &Event) -> Self {
        let Some(detail) = &event.detail else { return Self::Distinct(event.seq) };
        let json = detail.as_json();
        if matches!(json, "{}" | "[]" | "null" | "\"\"") {
            return Self::Distinct(event.seq);
        }
        // Most details hold one member, and then the text is already canonical.
        if !json.contains(',') && !json.contains("\"fingerprint\"") {
            return Self::Derived(hash(&(&event.kind, json)));
        }
        let members = serde_json::from_str::<BTreeMap<String, Value>>(json);
        match members.as_ref().map(|members| (members, members.get("fingerprint"))) {
            Ok((_, Some(own))) if !own.is_null() && own != "" => Self::Explicit(hash(own)),
            Ok((members, _)) => Self::Derived(hash(&(&event.kind, members))),
            Err(_) => Self::Derived(hash(&(&event.kind, json))),
        }
    }
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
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

/// More fingerprints than this are no loop.
pub const LOOP_FINGERPRINTS: usize = 2;
const CLAIMS_KEPT: usize = 10_000;

impl LogTail {
    /// Takes the next older event.
    pub fn push_older(&mut self, event: Event, policy: &Policy) {
        self.head.get_or_insert(event.seq);
        self.has_gap |= self.reached.is_some_and(|newer| Some(newer) > event.seq.next());
        self.reached = Some(event.seq);
        let weight = event.kind.weight(policy);
        if weight == Weight::Ignored {
            if self.boundary.is_none() && event.kind.is_claim() && self.claims.len() < CLAIMS_KEPT {
                self.claims.push(event.seq);
            }
            return;
        }
        if self.recent.is_empty() && event.kind == Kind::BlockerSaved {
            self.blocker = Some(event.clone());
        }
        if self.may_loop(policy) {
            self.recent.push(trace(&event));
        }
        if weight == Weight::Work {
            self.worked_at.get_or_insert_with(|| event.at.clone());
        }
        if weight >= Weight::Reconciled {
            self.boundary.get_or_insert(event);
        }
    }

    /// Takes an event that runwatch is appending; those are never ignored.
    pub fn push_newer(&mut self, event: &Event, policy: &Policy) {
        self.head = Some(event.seq);
        self.recent.insert(0, trace(event));
        self.recent.truncate(policy.loop_window as usize);
        self.blocker = (event.kind == Kind::BlockerSaved).then(|| event.clone());
        let weight = event.kind.weight(policy);
        if weight == Weight::Work {
            self.worked_at = Some(event.at.clone());
        }
        if weight >= Weight::Reconciled {
            self.boundary = Some(event.clone());
            self.claims.clear();
        }
    }

    /// Whether older events could change nothing.
    pub fn is_settled(&self, policy: &Policy) -> bool {
        self.worked_at.is_some() && !self.may_loop(policy)
    }

    /// How many different fingerprints `recent` holds, counted to one past a loop's.
    pub fn fingerprints(&self) -> usize {
        let mut seen = [None; LOOP_FINGERPRINTS + 1];
        for trace in &self.recent {
            let same_or_free =
                |slot: &&mut Option<_>| slot.is_none_or(|held| held == trace.fingerprint);
            if let Some(slot) = seen.iter_mut().find(same_or_free) {
                *slot = Some(trace.fingerprint);
            }
        }
        seen.iter().flatten().count()
    }

    fn may_loop(&self, policy: &Policy) -> bool {
        self.recent.len() < policy.loop_window as usize && self.fingerprints() <= LOOP_FINGERPRINTS
    }
}

fn trace(event: &Event) -> Trace {
    Trace { seq: event.seq, at: event.at.clone(), fingerprint: Fingerprint::of(event) }
}

/// The newest movement that was seen in each queue.
pub type Movements = BTreeMap<Option<Queue>, Time>;
