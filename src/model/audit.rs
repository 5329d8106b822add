//! The audit log records who did what to a run, and why. Nothing in it counts as progress.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Action, Actor, Detail, Effect, Note, Record, Row, RowChanges, Seq, State, Stored, Token,
    WorkerId,
};

/// A run's state and fencing token, before or after an action in the audit log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct StateAndToken {
    #[serde(serialize_with = "Stored::as_text")]
    #[schemars(with = "Option<String>")]
    pub state: Stored<State>,
    pub token: Option<Token>,
}

/// A copy of a run after a write. The audit log stores it so that `--at` can rebuild that moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunImage {
    pub row: Row,
    #[serde(rename = "trail")]
    pub changes: RowChanges,
    pub record: Record,
}

/// A row that is about to be written to the audit log.
#[derive(Clone, Debug, PartialEq)]
pub struct Audit {
    pub action: Action,
    pub actor: Option<Actor>,
    pub reason: Option<Note>,
    /// The worker whose lease the action concerns.
    pub worker: Option<WorkerId>,
    /// The sequence number of the last progress before the action.
    pub seq: Seq,
    pub before: StateAndToken,
    pub after: StateAndToken,
    pub evidence: Option<Detail>,
    /// The side effect that the action changed, as it was afterwards.
    pub effect: Option<Effect>,
}
