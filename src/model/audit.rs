//! The audit log: who did what to a run, and why. None of it is progress.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Action, Actor, Detail, Effect, Note, Record, Row, RowChanges, Seq, State, Stored, Token,
    WorkerId,
};

/// A run's state and token at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Standing")]
pub struct StateAndToken {
    #[serde(serialize_with = "Stored::as_text")]
    #[schemars(with = "Option<String>")]
    pub state: Stored<State>,
    pub token: Option<Token>,
}

/// A run as a write left it, from which a later reader rebuilds that moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub row: Row,
    #[serde(rename = "trail")]
    pub changes: RowChanges,
    pub record: Record,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Audit {
    pub action: Action,
    pub actor: Option<Actor>,
    pub reason: Option<Note>,
    /// The worker whose lease it concerns.
    pub worker: Option<WorkerId>,
    /// The progress that it followed.
    pub seq: Seq,
    pub before: StateAndToken,
    pub after: StateAndToken,
    pub evidence: Option<Detail>,
    /// The effect as this act left it.
    pub effect: Option<Effect>,
}
