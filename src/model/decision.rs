//! A decision, as data for the store to apply.

use super::{
    Audit, Beat, Command, Detail, Error, Event, Facts, PendingAction, ProgressKey, RunId, Try,
};

#[derive(Clone, Debug, Default)]
pub struct Writes {
    pub event: Option<Event>,
    /// The event's idempotency key, and the digest of its content.
    pub key: Option<(ProgressKey, String)>,
    /// It carries the effect that changed, if one did.
    pub audit: Option<Audit>,
    pub beat: Option<Beat>,
    /// A new run's payload, or that it has none.
    pub payload: Option<Option<Detail>>,
    /// The run that this one now waits for.
    pub awaited: Option<RunId>,
    /// A command for the run's retry, to be sent in the same transaction.
    pub successor: Option<(RunId, Command)>,
    /// What a watchdog has to announce.
    pub pending_action: Option<PendingAction>,
}

#[derive(Clone, Debug)]
pub struct Decision {
    /// The run as it stands once the writes are applied.
    pub after: Facts,
    /// A refusal can have writes too: its audit event, or a late result.
    pub writes: Writes,
    pub answer: Result<Answer, Error>,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub changed: bool,
    /// For `effect begin`: whether the effect was already applied.
    pub skip: Option<bool>,
    /// And then what it gave.
    pub result: Option<Detail>,
    /// Or else which try this is.
    pub begun: Option<Try>,
    /// What happened, as a sentence.
    pub message: String,
}
