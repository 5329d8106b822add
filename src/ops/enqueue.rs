//! Adds a run.

use super::write::{Plan, report};
use crate::decide::change;
use crate::model::{
    Actor, Detail, Direction, Error, Queue, Result, RunId, State, When, WriteAnswer,
};
use crate::store::{Depth, Store};

pub struct NewRun {
    pub id: RunId,
    pub queue: Option<Queue>,
    pub payload: Option<Detail>,
    pub not_before: Option<When>,
    pub actor: Actor,
}

/// A random UUID, which also fits an owner's column of that type.
pub fn fresh_id() -> RunId {
    let mut bytes = [0; 16];
    fastrand::fill(&mut bytes);
    RunId::new(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

/// Safe to repeat: the same run again changes nothing, and a different one under its id is refused.
pub fn enqueue(store: &Store, new: &NewRun) -> Result<WriteAnswer> {
    let outcome = store.write(|tx| {
        let policies = tx.policies(&[], None)?;
        tx.lock_name("run", new.id.as_str())?;
        tx.lock_run(&new.id, false)?;
        let now = tx.now()?;
        if let Some(run) = tx.run(&new.id, Depth::Verdict, &policies, now)? {
            if run.facts.row.queue != new.queue || tx.payload(&new.id)? != new.payload {
                let message =
                    format!("run {} already exists, with another queue or payload", new.id);
                return Ok(Err(Error::refused(message).hint("give the new run an id of its own")));
            }
            let run = report(store, &run.facts, now, &policies);
            let message = format!("already exists, and is {}", run.state.text_or("unreadable"));
            return Ok(Ok(WriteAnswer {
                changed: false,
                dry_run: false,
                message,
                run,
                skip: None,
            }));
        }
        let mut run = tx.blank(new.id.clone())?;
        tx.read_effects(&mut run.facts)?;
        let not_before = new.not_before.as_ref().map(|when| when.resolve(now, Direction::Future));
        let policy = policies.get(new.queue.as_ref(), Some(State::Queued));
        let decision = change::enqueue(
            &run.facts,
            new.queue.clone(),
            not_before,
            new.actor.clone(),
            now,
            &policy,
        );
        let plan = Plan { run, decision, now };
        let answer = plan.answer(store, &policies)?;
        tx.apply(&plan.run, &plan.decision, now)?;
        tx.put_payload(&new.id, new.payload.as_ref())?;
        Ok(Ok(answer))
    });
    outcome?
}
