//! Adds a run.

use super::draft::{Draft, unchanged};
use crate::model::*;

/// Safe to repeat: the same run again changes nothing, and a different one under its id is refused.
pub fn enqueue(draft: &mut Draft, new: &NewRun, lookups: &Lookups) -> Result<Answer> {
    let facts = draft.before;
    if let Some(payload) = &lookups.existing {
        if new.inherits.is_some() {
            return Err(Error::refused(format!("its successor {} exists already", facts.row.id))
                .hint("look at that run, and retry it if it failed"));
        }
        // A retry delegates what its first run did, and that work must not be done again.
        let is_same_parent = facts.row.parent == new.parent || lookups.is_parent_retried;
        let is_same_queue = facts.row.queue == new.queue || lookups.has_default_queue;
        if !is_same_queue || *payload != new.payload || !is_same_parent {
            let message = format!(
                "run {} already exists, with another queue or payload, or another parent",
                facts.row.id
            );
            return Err(Error::refused(message).hint("give the new run an id of its own"));
        }
        return unchanged(format!(
            "already exists, and is {}",
            facts.row.state.text_or("unreadable")
        ));
    }
    if new.parent.as_ref() == Some(&facts.row.id) {
        return Err(Error::refused("a run cannot be its own parent")
            .hint("give --parent the run that delegates to it"));
    }
    draft.actor = Some(new.actor.clone());
    draft.writes.payload = Some(new.payload.clone());
    let row = &mut draft.after.row;
    (row.seq, row.token) = (Stored::Valid(Seq(0)), Stored::Valid(Token(0)));
    (row.queue, row.retry_count) = (new.queue.clone(), Some(0));
    row.parent = new.parent.clone();
    row.created_at = Stored::Valid(draft.now);
    row.not_before =
        new.not_before.as_ref().map(|when| when.resolve(draft.now, Direction::Future)).into();
    draft.set_state(State::Queued);
    if let Some(Inheritance { origin, reason, answer, applied }) = new.inherits.clone() {
        draft.evidence = Some(Detail::of(&serde_json::json!({ "retry_of": origin.first })));
        (draft.reason, draft.writes.inherited) = (reason, applied);
        (draft.after.record.retry_of, draft.after.record.answer) = (Some(Box::new(origin)), answer);
    }
    // An earlier run had this id, and its tokens must not be issued again.
    if facts.changes.top_token > Token(0) {
        draft.raise_token()?;
    }
    draft.done(Action::Enqueue, "enqueued")
}
