//! Reads what a run was doing. No verdict depends on it, so it has a transaction of its own, and a failure to read it
//! leaves the rest of the answer standing.

use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::run::work;
use crate::model::*;
use crate::store::{Store, Tx};

pub fn read(store: &Store, view: &SourceView, run: &JudgedRun) -> Result<WorkReport> {
    let (facts, policy) = (&*run.facts, view.policies.of(&run.facts.row));
    let stored = store.read(|tx| {
        Ok(StoredWork { last_call: last_call(tx, facts, &policy)?, ..tx.work(&facts.row.id)? })
    })?;
    Ok(work::report(facts, stored, &policy))
}

/// The warning for a person, if [`read`] fails.
pub fn unreadable_note(id: &RunId, error: &Error) -> String {
    format!("what run {id} was doing could not be read: {}", error.message)
}

fn last_call(tx: &Tx, facts: &Facts, policy: &Policy) -> Result<Option<Event>> {
    let Some(head) = facts.log.head else { return Ok(None) };
    let boundary = facts.log.boundary.as_ref().filter(|event| work::is_call(event, policy));
    let (mut found, mut searched) = (None, 0);
    if boundary.is_none_or(|event| event.seq < head) {
        tx.events(&tx.without_row(&facts.row.id), Some(head), |event| {
            found = event.filter(|event| work::is_call(event, policy));
            searched += 1;
            found.is_none() && searched < work::SEARCHED_EVENTS
        })?;
    }
    Ok(found.or_else(|| boundary.cloned()))
}
