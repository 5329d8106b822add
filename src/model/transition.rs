//! The actions and state changes that the audit log records.

use strum::{Display, EnumString, IntoStaticStr};

use super::{Actor, Seq, State, Time};

/// The kind of action that a row of the audit log records.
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
    /// The hook told an agent that it loops.
    Nudge,
    /// A write was refused because its token or fence was stale.
    Refused,
    LateResult,
    Revoke,
    Extend,
    Pause,
    Resume,
    Cancel,
    /// A retry of the run was enqueued.
    Retry,
    Reconcile,
    Amend,
    /// An effect changed on a run of which this one is a retry.
    EarlierEffect,
    /// The watchdog revoked a dead owner's lease.
    Recover,
    MarkStalled,
    ClearStalled,
    Park,
    Probe,
    Terminate,
    /// A person silenced an incident about the run.
    Ack,
    /// `init --from` raised the token.
    Restore,
    /// Written to a ledger before a statement or command is sent to an engine.
    Intent,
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

/// A run's past claim or state change, from the audit log, used to count claims and recoveries that made no progress.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    /// The sequence number of the last progress before the change.
    pub seq: Seq,
    pub at: Time,
    pub action: Action,
    pub before: Option<State>,
    pub after: Option<State>,
    pub reason: Option<String>,
}

/// Who last changed a run's state or token and why, from the audit log, to explain a refusal or a retried run's end.
#[derive(Clone, Debug, PartialEq)]
pub struct LastChange {
    pub at: Time,
    pub action: Action,
    pub before: Option<State>,
    pub actor: Option<Actor>,
    pub reason: Option<String>,
}
