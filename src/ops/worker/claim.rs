//! Gives a worker a run.

use crate::model::{Claim, ClaimAnswer, Code, Command, Error, Policies, Queue, Result, RunId};
use crate::ops::write::{Plan, absent};
use crate::store::{Store, Tx};

/// Claims `run`, or else the next one that is due in `queue`, or in any queue.
pub fn claim(
    store: &Store,
    claim: &Claim,
    queue: Option<&Queue>,
    run: Option<&RunId>,
) -> Result<ClaimAnswer> {
    let command = Command::Claim(claim.clone());
    let outcome = store.write(|tx| {
        let policies = tx.policies(&[], None)?;
        let candidates = match run {
            Some(id) => vec![id.clone()],
            None => tx.claimable(queue, tx.now()?)?,
        };
        for id in candidates {
            let is_locked =
                if run.is_some() { tx.lock_run(&id, false)? } else { tx.lock_if_queued(&id)? };
            if !is_locked {
                continue;
            }
            let Some(plan) = Plan::make(tx, &id, &command, &policies)? else { continue };
            if queue.is_some_and(|queue| Some(queue) != plan.run.facts.row.queue.as_ref()) {
                return Ok(Some(Err(Error::refused(format!("run {id} is not in that queue"))
                    .hint("leave out --queue"))));
            }
            match &plan.decision.answer {
                Ok(_) => return take(store, tx, &plan, &policies).map(|answer| Some(Ok(answer))),
                Err(error) if run.is_some() => return Ok(Some(Err(error.clone()))),
                // One run that cannot be claimed must not block those behind it.
                Err(_) => {}
            }
        }
        Ok(None)
    });
    outcome?.unwrap_or_else(|| match run {
        Some(id) => Err(absent(store, id)),
        None => {
            let place = queue.map(|queue| format!(" in queue {queue}")).unwrap_or_default();
            Err(Error::new(Code::NothingToClaim, format!("no run is queued and due{place}"))
                .hint("try again later"))
        }
    })
}

fn take(store: &Store, tx: &Tx, plan: &Plan, policies: &Policies) -> Result<ClaimAnswer> {
    tx.apply(&plan.run, &plan.decision, plan.now)?;
    let after = &plan.decision.after;
    Ok(ClaimAnswer {
        write: plan.answer(store, policies)?,
        token: after.token(),
        payload: tx.payload(&after.row.id)?,
        applied_effects: tx.applied_effects(&after.row.id)?,
        last_known_state: after.record.last_known_state.clone(),
    })
}
