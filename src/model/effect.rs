//! Side effects: what a run did, or may have done, to the outside world.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, IntoStaticStr};

use super::{Actor, Detail, EffectKey, Note, Owner, RunId, Time, Token, Try};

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

/// What a worker knows after its call.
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

/// What a person or a probe found out.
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

/// What a worker says of a call that it made.
#[derive(Clone, Debug, PartialEq)]
pub struct EffectEnd {
    pub key: EffectKey,
    /// `None` means the one in flight.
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

/// One try at reconciling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: Time,
    pub actor: Actor,
    pub outcome: Conclusion,
    pub evidence: Option<Note>,
    /// The token of the lease whose call this was about.
    pub token: Option<Token>,
}

/// An outcome that a worker reported after it had lost the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LateResult {
    pub at: Time,
    pub token: Token,
    pub outcome: Outcome,
    pub detail: Option<Detail>,
}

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
    pub attempts: Vec<Attempt>,
    pub late_results: Vec<LateResult>,
    /// How many times it has been begun. `None` in a record from before tries were counted.
    #[serde(default, rename = "try", skip_serializing_if = "Option::is_none")]
    pub last_try: Option<Try>,
    /// What the call gave, for the attempts that skip it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Detail>,
    /// Of an unnamed effect of a run that was ended in mid-call. Its outcome matters only to a retry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dormant: bool,
}

impl Effect {
    pub fn is_open(&self) -> bool {
        self.status == EffectStatus::Open && !self.is_dormant
    }

    /// Someone still has to say what happened.
    pub fn is_unsettled(&self) -> bool {
        self.is_open() || self.conflict
    }

    pub fn name(&self) -> String {
        effect_name(self.key.as_ref())
    }
}

/// An effect as one run recorded it, in a chain of a run and its retries.
#[derive(Clone, Debug)]
pub struct ChainEffect {
    pub run: RunId,
    pub effect: Effect,
}

/// For a sentence: `effect pay`, or `the unnamed effect`.
pub fn effect_name(key: Option<&EffectKey>) -> String {
    key.map_or_else(|| "the unnamed effect".to_owned(), |key| format!("effect {key}"))
}
