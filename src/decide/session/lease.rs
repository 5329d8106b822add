//! Whether a lease still holds, and if not, who ended it.

use crate::decide::run::owner::held_by;
use crate::model::*;

/// The audit actions by which a worker ends its own lease.
pub const GIVING_UP: [Action; 2] = [Action::Release, Action::Finish];

pub fn is_held(lease: &LeaseId, facts: &Facts) -> bool {
    facts.token() == lease.token && facts.is_leased()
}

/// `was_given_up` says whether the audit log has one of the `GIVING_UP` actions for this lease.
pub fn status(lease: &LeaseId, facts: &Facts, was_given_up: bool) -> LeaseStatus {
    if is_held(lease, facts) {
        return LeaseStatus::Held;
    }
    if was_given_up || left_in_plain_sql(lease, facts) {
        return LeaseStatus::GivenUp;
    }
    let held = held_by(facts);
    let state = facts.row.state.text_or("NULL");
    LeaseStatus::Lost(lease.lost(&format!("{state} at token {}{held}", facts.token())))
}

/// The incarnation and interval with which `worker` takes up the heartbeats of a held lease again.
/// Only the client that claimed the run may do so, since it is the process on record.
pub fn heartbeat_terms(
    facts: &Facts,
    worker: &WorkerId,
    client: Option<&Process>,
) -> Result<(Incarnation, Span)> {
    let owner = facts.recorded_owner();
    let is_other_client = owner.client.zip(client).is_some_and(|(it, ours)| !it.is_same_as(ours));
    let is_ours = owner.worker.as_ref() == Some(worker) && owner.command.is_none();
    let terms = owner.incarnation.zip(owner.promise.and_then(HeartbeatPromise::interval));
    terms.filter(|_| is_ours && !is_other_client).ok_or_else(|| {
        Error::refused(format!("run {} was not claimed by this client", facts.row.id))
            .hint("attach from the process that claimed it, under the same --worker")
    })
}

/// Whether the lease's own worker seems to have ended it in plain SQL. Such a write names no
/// author, so this goes by the state and token that a worker would leave.
fn left_in_plain_sql(lease: &LeaseId, facts: &Facts) -> bool {
    let is_unraised = facts.token() == lease.token;
    let is_next = Some(facts.token()) == lease.token.next() && facts.ended_lease().is_none();
    match facts.state() {
        Some(State::Succeeded | State::Failed) => is_unraised || is_next,
        Some(State::Queued | State::Unknown) => is_unraised,
        _ => false,
    }
}

#[cfg(test)]
mod tests;
