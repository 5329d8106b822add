//! The one write path: lock, read the clock, decide, apply, commit.

use super::read::locate;
use crate::decide::change;
use crate::decide::run::advice::RunSource;
use crate::decide::run::report;
use crate::host::inspect;
use crate::model::{
    Command, Decision, Error, Facts, Lookups, Policies, Result, RunId, RunReport, Time, WorkerAct,
    WriteAnswer,
};
use crate::store::{Depth, Loaded, Store, Tx};

/// What a command would do, and the run as it stands without it.
pub struct Preview {
    pub before: RunReport,
    pub answer: WriteAnswer,
}

/// Commits before it answers, so a refusal's audit event is kept too.
pub fn change(store: &Store, id: &RunId, command: &Command) -> Result<WriteAnswer> {
    let outcome = store.write(|tx| {
        let policies = tx.policies(&[], None)?;
        tx.lock_run(id, false)?;
        let Some(plan) = Plan::make(tx, id, command, &policies)? else { return Ok(None) };
        tx.apply(&plan.run, &plan.decision, plan.now)?;
        Ok(Some(plan.answer(store, &policies)))
    });
    outcome?.unwrap_or_else(|| Err(absent(store, id)))
}

/// The same decision, with no lock and no writes.
pub fn preview(store: &Store, id: &RunId, command: &Command) -> Result<Preview> {
    let outcome = store.require_writable().and_then(|()| {
        store.read(|tx| {
            let policies = tx.policies(&[], None)?;
            Ok(Plan::make(tx, id, command, &policies)?.map(|plan| {
                let before = report(store, &plan.run.facts, plan.now, &policies);
                let answer =
                    WriteAnswer { changed: false, dry_run: true, ..plan.answer(store, &policies)? };
                Ok(Preview { before, answer })
            }))
        })
    });
    outcome?.unwrap_or_else(|| Err(absent(store, id)))
}

/// After the transaction, so that no writer waits on the search for a near id.
pub(super) fn absent(store: &Store, id: &RunId) -> Error {
    let known = store.read(|tx| tx.known_ids(true)).unwrap_or_default();
    locate::no_such_run(id, &known, std::slice::from_ref(store.source()))
}

pub(super) fn report(store: &Store, facts: &Facts, now: Time, policies: &Policies) -> RunReport {
    report::run(
        RunSource { source: store.source(), access: store.access() },
        facts,
        now,
        &policies.of(&facts.row),
    )
}

pub(super) struct Plan {
    pub run: Loaded,
    pub decision: Decision,
    pub now: Time,
}

impl Plan {
    /// In a write, call it with the run locked: the clock must be read after the wait.
    pub fn make(
        tx: &Tx,
        id: &RunId,
        command: &Command,
        policies: &Policies,
    ) -> Result<Option<Self>> {
        let now = tx.now()?;
        let Some(mut run) = tx.run(id, Depth::Verdict, policies, now)? else { return Ok(None) };
        let mut lookups = Lookups::default();
        if let Some(choice) = command.effect() {
            tx.read_chosen_effect(&mut run.facts, &choice)?;
        }
        if let Command::Worker { act: WorkerAct::Progress { key: Some(key), .. }, .. } = command {
            lookups.seen_digest = tx.seen_digest(id, key)?;
        }
        for effect in run.facts.effects.iter().filter(|_| command.reconciliation().is_some()) {
            if let Some((owner, worker)) =
                effect.owner.as_ref().and_then(|owner| Some((owner, owner.worker.as_ref()?)))
            {
                lookups
                    .pulses
                    .push((effect.key.clone(), tx.pulse(worker, owner.incarnation.as_ref(), now)?));
            }
        }
        inspect::processes(&mut run.facts);
        let decision =
            change::decide(&run.facts, &lookups, command, now, &policies.of(&run.facts.row));
        Ok(Some(Self { run, decision, now }))
    }

    pub fn answer(&self, store: &Store, policies: &Policies) -> Result<WriteAnswer> {
        let answer = self.decision.answer.clone()?;
        let run = report(store, &self.decision.after, self.now, policies);
        Ok(WriteAnswer {
            changed: answer.changed,
            dry_run: false,
            message: answer.message,
            run,
            skip: answer.skip,
        })
    }
}
