//! Claims a run for a worker.

use crate::decide::change::worker;
use crate::decide::run::{chain, session_status};
use crate::model::*;
use crate::ops::write::{self, LockedRun, WriteStop, Writer};
use crate::store::Store;

/// Claims `run`, or else the next one that is due in `queue`, or in any queue.
pub fn claim(
    store: &Store,
    claim: &Claim,
    queue: Option<&Queue>,
    run: Option<&RunId>,
) -> Result<ClaimAnswer> {
    write::transact(store, |writer| {
        let mut session = None;
        if let Some(id) = &claim.for_session {
            session = writer.loader()?.session_status(id)?;
            session_status::require_able_to_work(id, session.as_ref())
                .map_err(WriteStop::Refused)?;
        }
        let claim_locked = |run| claim_locked(writer, run, claim, queue, session.as_ref());
        if let Some(id) = run {
            return claim_locked(writer.lock(id)?);
        }
        let now = writer.tx.now()?;
        let on_offer = |queue: Option<&Queue>, due: &StoredTime| {
            worker::is_on_offer(due, now, &writer.policies.get(queue, Some(State::Queued)))
        };
        for id in worker::claim_order(writer.tx.queued(queue, on_offer)?) {
            match writer.lock_if_queued(&id)?.map(claim_locked) {
                // One run that cannot be claimed must not block those behind it.
                None | Some(Err(WriteStop::Refused(_))) => {}
                Some(outcome) => return outcome,
            }
        }
        let scope = prefixed(" in queue ", queue);
        let is_on_hold = writer.policies.get(queue, Some(State::Queued)).hold;
        let why = if is_on_hold { "claims are on hold" } else { "no run is queued and due" };
        let error = Error::new(Code::NothingToClaim, format!("{why}{scope}"));
        Err(WriteStop::Refused(error.hint("try again later")))
    })
}

fn claim_locked(
    writer: &Writer,
    mut run: LockedRun,
    claim: &Claim,
    queue: Option<&Queue>,
    session: Option<&SessionStatus>,
) -> Result<ClaimAnswer, WriteStop> {
    let Row { id, queue: own, .. } = &run.facts().row;
    if queue.is_some_and(|queue| Some(queue) != own.as_ref()) {
        let error = Error::refused(format!("run {id} is not in that queue"));
        return Err(WriteStop::Refused(error.hint("leave out --queue")));
    }
    let answer = run.send(&Command::Claim(claim.clone()))?;
    let mut after = Facts { session_status: session.cloned().map(Box::new), ..run.facts().clone() };
    Ok(ClaimAnswer {
        write: writer.answer(answer, &after, run.now()),
        token: after.token(),
        payload: writer.tx.payload(&after.row.id)?,
        applied_effects: chain::applied_keys(&writer.chain_effects(&mut after, None)?),
        last_known_state: after.record.last_known_state.clone(),
        answer: after.record.answer.clone(),
        first_run_id: after.first_run().clone(),
    })
}
