//! A decision, as data for the store to apply.

use super::{
    Audit, Beat, Command, Detail, Error, Event, Facts, PendingAction, ProgressKey, RunId, Try,
};

/// The part of a `Decision` that lists what to store besides the run itself, such as a progress event or an audit row.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    pub event: Option<Event>,
    /// The event's idempotency key, and the digest of its content.
    pub key: Option<(ProgressKey, String)>,
    /// The audit row. It carries the effect that changed, if one did.
    pub audit: Option<Audit>,
    pub beat: Option<Beat>,
    /// Set only for a new run: its payload, or `Some(None)` if it has none.
    pub payload: Option<Option<Detail>>,
    /// The run that this one has blocked on.
    pub awaited: Option<RunId>,
    /// A command for the run's retry, to be sent in the same transaction.
    pub successor: Option<(RunId, Command)>,
    /// A watchdog's action that people must be notified of.
    pub pending_action: Option<PendingAction>,
}

/// The result of applying the rules to one command: the changed run, what to store, and the reply.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The run as it stands once the writes are applied.
    pub after: Facts,
    /// A refusal can have writes too: its audit event, or a late result.
    pub writes: Writes,
    pub answer: Result<CommandReply, Error>,
}

/// What the rules tell the caller of an accepted write to a run: a message, and whether a worker should skip an effect.
#[derive(Clone, Debug, Default)]
pub struct CommandReply {
    pub changed: bool,
    /// For `effect begin`: whether the effect was already applied.
    pub skip: Option<bool>,
    /// For a skipped effect: the result that was recorded when it was applied.
    pub result: Option<Detail>,
    /// For an effect that may go ahead: the number of this try.
    pub begun: Option<Try>,
    /// What happened, as a sentence.
    pub message: String,
}
