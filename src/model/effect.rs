//! Side effects: what a run did, or may have done, to the outside world.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, IntoStaticStr};

use super::{Actor, Detail, EffectKey, Note, Owner, RunId, Seq, Time, Token, Tool, Try};

/// Whether a side effect happened. It is `open` from its start until an outcome is recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EffectStatus {
    #[default]
    Open,
    Applied,
    NotApplied,
}

/// Whether a side effect happened, as the worker that made the call reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// It happened
    Applied,
    /// It certainly did not happen
    NotApplied,
}

/// What a person or a probe found when they looked for a side effect in the outside system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    /// It happened
    Applied,
    /// It certainly did not happen
    NotApplied,
    /// The search proved neither
    Inconclusive,
}

impl Conclusion {
    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Applied => Some(Outcome::Applied),
            Self::NotApplied => Some(Outcome::NotApplied),
            Self::Inconclusive => None,
        }
    }
}

impl From<Outcome> for EffectStatus {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Applied => Self::Applied,
            Outcome::NotApplied => Self::NotApplied,
        }
    }
}

/// A worker's report of how a side effect ended, from `worker effect end`.
#[derive(Clone, Debug, PartialEq)]
pub struct EffectEnd {
    pub key: EffectKey,
    /// The try that the report is about. `None` means the one in flight.
    pub of_try: Option<Try>,
    pub outcome: Outcome,
    pub detail: Option<Detail>,
    pub result: Option<Detail>,
}

impl EffectEnd {
    pub fn new(key: EffectKey, of_try: Option<Try>, outcome: Outcome) -> Self {
        Self { key, of_try, outcome, detail: None, result: None }
    }
}

/// One recorded attempt to reconcile a side effect: who looked for it, and what they found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReconcileAttempt {
    pub at: Time,
    pub actor: Actor,
    pub outcome: Conclusion,
    pub evidence: Option<Note>,
    /// The token of the lease whose call this was about.
    pub token: Option<Token>,
}

/// A side effect's outcome that a worker reported after losing its lease. It is kept as evidence for reconciling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LateResult {
    pub at: Time,
    pub token: Token,
    pub outcome: Outcome,
    pub detail: Option<Detail>,
}

/// The stored record of one side effect of a run, such as a payment: who began it, and its outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    /// `None` for the unnamed effect: whatever an interrupted run did without recording it.
    pub key: Option<EffectKey>,
    pub status: EffectStatus,
    /// A late result contradicts how it was settled.
    pub conflict: bool,
    pub detail: Option<Detail>,
    pub began_at: Option<Time>,
    /// The token of the lease that last began it.
    pub token: Option<Token>,
    #[serde(rename = "holder")]
    pub owner: Option<Owner>,
    pub attempts: Vec<ReconcileAttempt>,
    pub late_results: Vec<LateResult>,
    /// How many times this run has begun it. `None` in old records, which did not count tries.
    #[serde(default, rename = "try", skip_serializing_if = "Option::is_none")]
    pub last_try: Option<Try>,
    /// The call's result, which is handed to workers that skip the effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Detail>,
    /// Set on the unnamed effect of a run that ended in mid-call. It needs no attention, since its
    /// outcome matters only to a retry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dormant: bool,
    /// Set on an applied unnamed effect that was stored in the run's engine as a step, which the engine then skips.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_step: Option<Box<RecordedStep>>,
}

/// A step that `reconcile --step` stored in a run's engine. It is kept so that a wrong name or result can be corrected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedStep {
    pub name: Tool,
    /// `None` if the mapping numbers its steps by itself.
    pub number: Option<i64>,
    pub result: Detail,
    /// The run's sequence number once the step was stored.
    pub seq: Seq,
}

impl Effect {
    pub fn is_open(&self) -> bool {
        self.status == EffectStatus::Open && !self.is_dormant
    }

    /// Whether a person or a worker still has to say what happened.
    pub fn is_unsettled(&self) -> bool {
        self.is_open() || self.conflict
    }

    pub fn name(&self) -> String {
        effect_name(self.key.as_ref())
    }
}

/// A side effect and the run that recorded it, loaded so that a retry does not repeat what an earlier run already did.
#[derive(Clone, Debug)]
pub struct ChainEffect {
    pub run: RunId,
    pub effect: Effect,
}

/// An effect's name in a sentence: `effect pay`, or `the interrupted work` for the one with no key.
pub fn effect_name(key: Option<&EffectKey>) -> String {
    key.map_or_else(|| "the interrupted work".to_owned(), |key| format!("effect {key}"))
}
