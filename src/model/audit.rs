//! The audit log: who did what to a run, and why. None of it is progress.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use super::{
    Actor, Detail, Effect, Note, Record, Row, RowChanges, Seq, State, Stored, Token, WorkerId,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Enqueue,
    Claim,
    /// `worker exec` started its command.
    Start,
    Step,
    /// Progress that also changed the phase.
    Move,
    EffectBegin,
    EffectEnd,
    Block,
    Unblock,
    Release,
    Finish,
    /// A write with a stale token or fence.
    Refused,
    LateResult,
    Revoke,
    Extend,
    Pause,
    Resume,
    Cancel,
    Reconcile,
    Amend,
    /// The watchdog revoked a dead owner's lease.
    Recover,
    MarkStalled,
    ClearStalled,
    Park,
    Probe,
    Terminate,
    /// A person silenced an incident about the run.
    Ack,
    /// Written by a trigger: plain SQL added the row.
    SqlInsert,
    /// Written by a trigger: plain SQL took a new token and a working state.
    SqlClaim,
    /// Written by a trigger: plain SQL changed the state or the token in another way.
    SqlChange,
}

impl Action {
    pub fn is_plain_sql(self) -> bool {
        matches!(self, Self::SqlInsert | Self::SqlClaim | Self::SqlChange)
    }

    pub fn is_claim(self) -> bool {
        matches!(self, Self::Claim | Self::SqlClaim)
    }
}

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
