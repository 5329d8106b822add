//! Adds a run.

use super::edit::{RunEdit, unchanged};
use crate::model::*;

/// Safe to repeat: the same run again changes nothing, and a different one under its id is refused.
/// This holds for a run that has finished, and after it has been pruned.
pub fn enqueue(edit: &mut RunEdit, new: &NewRun, lookups: &CommandLookups) -> Result<CommandReply> {
    let facts = edit.before;
    if let Some(payload) = &lookups.existing {
        return enqueue_again(facts, payload.as_ref(), new, lookups);
    }
    if new.parent.as_ref() == Some(&facts.row.id) {
        return Err(Error::refused("a run cannot be its own parent")
            .hint("give --parent the run that delegates to it"));
    }
    edit.actor = Some(new.actor.clone());
    edit.writes.payload = Some(new.payload.clone());
    let row = &mut edit.after.row;
    (row.seq, row.token) = (Stored::Valid(Seq(0)), Stored::Valid(Token(0)));
    (row.queue, row.retry_count) = (new.queue.clone(), Some(0));
    row.parent = new.parent.clone();
    row.created_at = Stored::Valid(edit.now);
    row.not_before =
        new.not_before.as_ref().map(|when| when.resolve(edit.now, Direction::Future)).into();
    edit.set_state(State::Queued);
    if let Some(Inheritance { origin, reason, answer }) = new.inherits.clone() {
        edit.evidence = Some(Detail::of(&serde_json::json!({ "retry_of": origin.first })));
        edit.reason = reason;
        let record = edit.after.record.to_mut();
        (record.retry_of, record.answer) = (Some(Box::new(origin)), answer);
    }
    // A deleted run, or one in the database that this one was loaded from, may have used lower tokens.
    if facts.changes.top_token > Token(0) {
        edit.raise_token()?;
    }
    edit.done(Action::Enqueue, "enqueued")
}

/// `payload` is the one that is stored for the existing run.
fn enqueue_again(
    facts: &Facts,
    payload: Option<&Detail>,
    new: &NewRun,
    lookups: &CommandLookups,
) -> Result<CommandReply> {
    let id = &facts.row.id;
    if new.inherits.is_some() {
        return Err(Error::refused(format!("its successor {id} exists already"))
            .hint("look at that run, and retry it if it failed"));
    }
    // An application that counts its own ids means new work by this one, which must not be dropped.
    if let Some(origin) = &facts.record.retry_of
        && id.as_str().parse::<i64>().is_ok()
    {
        let message = format!("run {id} already exists, as a retry of {}", origin.first);
        return Err(Error::refused(message).hint("give the new run an id of its own"));
    }
    let is_same_payload = match facts.pruned.as_deref() {
        None => payload == new.payload.as_ref(),
        Some(kept) if kept.is_complete() => {
            kept.payload_digest == payload_digest(new.payload.as_ref())
        }
        // Nothing is left to compare with, and a repeat is the safer reading.
        Some(_) => return unchanged(format!("already {}", finished_and_pruned(facts))),
    };
    // A retry enqueues the same subruns as its predecessor, and they must not run twice.
    let is_same_parent = facts.row.parent == new.parent || lookups.is_parent_retried;
    let is_same_queue = facts.row.queue == new.queue || lookups.has_default_queue;
    if !is_same_queue || !is_same_payload || !is_same_parent {
        let message =
            format!("run {id} already exists, with another queue or payload, or another parent");
        return Err(Error::refused(message).hint("give the new run an id of its own"));
    }
    unchanged(match facts.pruned {
        Some(_) => format!("already {}", finished_and_pruned(facts)),
        None => format!("already exists, and is {}", facts.row.state.text_or("unreadable")),
    })
}

/// A pruned run takes no command but a repeat of its enqueue. Nothing is written, not even to the audit log.
pub fn refuse_if_pruned(facts: &Facts, command: &Command) -> Result<()> {
    let (code, hint) = match command {
        _ if facts.pruned.is_none() => return Ok(()),
        Command::Enqueue(_) => return Ok(()),
        Command::Worker { .. } => (Code::Fenced, STOP_WORKING),
        _ => (Code::Refused, "to do the work again, enqueue a run with a new id"),
    };
    Err(Error::new(code, format!("the run {}", finished_and_pruned(facts))).hint(hint))
}

fn finished_and_pruned(facts: &Facts) -> String {
    let state = prefixed(" as ", facts.state());
    format!("finished{state}, and was pruned")
}
