//! A decision, as data for the store to apply.

use super::{
    Audit, Beat, Detail, Effect, Error, Event, Facts, NewRun, PendingAction, ProgressKey, RunId,
    Try,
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
    /// A new run's effects, which the run before it applied.
    pub inherited: Vec<Effect>,
    /// A run to enqueue in the same transaction.
    pub successor: Option<(RunId, NewRun)>,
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
