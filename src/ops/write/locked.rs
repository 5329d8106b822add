//! A run that is locked, and the transaction that holds it.

use std::borrow::Cow;

use crate::decide::change;
use crate::decide::fleet::blind_spots;
use crate::decide::run::advice::RunSource;
use crate::decide::run::{chain, effects, report, scan};
use crate::host::inspect;
use crate::model::*;
use crate::ops::read::facts::{LoadPurpose, Loader};
use crate::ops::read::lookups::add_for_command;
use crate::store::write::run::RowLock;
use crate::store::{LoadedRun, Store, Tx};

/// Why a write to a run did not go ahead (refused, no such run, failed), which decides whether its transaction commits.
pub enum WriteStop {
    /// The rules refused the command. The transaction commits, so that the refusal's audit row is kept.
    Refused(Error),
    Absent(RunId),
    /// An error occurred. The transaction is rolled back.
    Failed(Error),
}

impl WriteStop {
    /// Turns a refusal into a failure, so that the writes before it are rolled back.
    pub fn undoing(self) -> Self {
        match self {
            Self::Refused(error) => Self::Failed(error),
            other => other,
        }
    }
}

impl From<Error> for WriteStop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Runs `body` with a [`Writer`]. A failure becomes the outer error, which rolls back; any other `WriteStop` is the inner.
pub(super) fn within<T>(
    store: &Store,
    tx: &Tx,
    body: impl FnOnce(&Writer) -> Result<T, WriteStop>,
) -> Result<Result<T, WriteStop>> {
    match body(&Writer::new(store, tx)?) {
        Err(WriteStop::Failed(error)) => Err(error),
        outcome => Ok(outcome),
    }
}

/// A write transaction with the policy loaded. Runs are locked and changed through it.
pub struct Writer<'a> {
    pub tx: &'a Tx<'a>,
    store: &'a Store,
    pub policies: Policies,
}

/// A run that has been locked and loaded in a write transaction, ready for a command to be decided and applied to it.
pub struct LockedRun<'a> {
    writer: &'a Writer<'a>,
    lock: RowLock<'a>,
    run: LoadedRun,
    now: Time,
    /// A command has been applied, so the next must load the run again.
    is_written: bool,
}

impl<'w> Writer<'w> {
    pub(in crate::ops) fn new(store: &'w Store, tx: &'w Tx) -> Result<Self> {
        Ok(Self { tx, store, policies: tx.policies_now()? })
    }

    pub fn lock(&self, id: &RunId) -> Result<LockedRun<'_>, WriteStop> {
        self.or_pruned(self.hold(self.tx.lock_run(id)?, id)?, id)?
            .ok_or_else(|| WriteStop::Absent(id.clone()))
    }

    /// Falls back on a pruned run, which answers commands as the finished run that it was.
    fn or_pruned<'a>(
        &'a self,
        run: Option<LockedRun<'a>>,
        id: &RunId,
    ) -> Result<Option<LockedRun<'a>>> {
        if run.is_some() || self.tx.pruned(id)?.is_none() {
            return Ok(run);
        }
        self.lock_for_enqueue(id).map(Some)
    }

    /// Locks a QUEUED run; `None` if another writer holds its lock, or has claimed it since it was listed.
    pub fn lock_if_queued(&self, id: &RunId) -> Result<Option<LockedRun<'_>>> {
        self.hold(self.tx.lock_if_queued(id)?, id)
    }

    /// Locks a run by its id. If there is no such run, no one else can add it until the commit.
    pub fn lock_by_name(&self, id: &RunId) -> Result<Option<LockedRun<'_>>> {
        self.or_pruned(self.hold(Some(self.tx.lock_run_by_name(id)?), id)?, id)
    }

    /// Locks a run for an enqueue. If it has no row yet, the result is an empty run that accepts only that command.
    pub fn lock_for_enqueue(&self, id: &RunId) -> Result<LockedRun<'_>> {
        let (lock, loader) = (self.tx.lock_run_by_name(id)?, self.loader()?);
        let run = loader.one(id, LoadPurpose::Write)?.map_or_else(|| loader.new_run(id), Ok)?;
        Ok(LockedRun { writer: self, lock, run, now: loader.now, is_written: false })
    }

    fn hold<'a>(&'a self, lock: Option<RowLock<'a>>, id: &RunId) -> Result<Option<LockedRun<'a>>> {
        let Some(lock) = lock else { return Ok(None) };
        let Some((run, now)) = self.load(id)? else { return Ok(None) };
        Ok(Some(LockedRun { writer: self, lock, run, now, is_written: false }))
    }

    pub fn loader(&self) -> Result<Loader<'_>> {
        Loader::now(self.tx, &self.policies)
    }

    pub(super) fn load(&self, id: &RunId) -> Result<Option<(LoadedRun, Time)>> {
        let loader = self.loader()?;
        let run = loader.one(id, LoadPurpose::Write)?;
        self.tx.ledger_fault().map_or(Ok(run.map(|run| (run, loader.now))), Err)
    }

    /// Reads what this one command needs beyond the facts, and asks the rules.
    pub(super) fn decide(
        &self,
        run: &mut LoadedRun,
        command: &Command,
        now: Time,
    ) -> Result<Decision> {
        add_for_command(self.tx, run, command)?;
        let loader = Loader { tx: self.tx, policies: &self.policies, now, is_past: false };
        if command.is_intervention() {
            loader.add_tokens(run)?;
        }
        let (facts, mut lookups) = (&mut run.facts, CommandLookups::default());
        let is_unread = |choice: &_| *choice != EffectChoice::Only || facts.effects.is_empty();
        if let Some(choice) = command.effect().filter(is_unread) {
            // A ledger's entry has brought all of its run's effects already.
            if let Some(records) = self.tx.own_records() {
                effects::attach(facts, records.chosen_effects(&facts.row.id, &choice)?);
            }
            inspect::processes(facts);
        }
        match command {
            Command::Enqueue(new) if run.exists || facts.pruned.is_some() => {
                lookups.has_default_queue = new.queue.is_none() && self.tx.has_default_queue()?;
                lookups.existing = Some(self.tx.payload(&facts.row.id)?);
                if let Some((old, new)) = facts.row.parent.as_ref().zip(new.parent.as_ref()) {
                    let first = |id| {
                        let run = self.tx.row_or_pruned(id);
                        run.map(|run| run.map_or(id.clone(), |run| run.facts.first_run().clone()))
                    };
                    lookups.is_parent_retried = first(old)? == first(new)?;
                }
            }
            Command::Operator(_, OperatorAct::Retry { .. })
                if self.tx.capabilities().has_audit_log =>
            {
                lookups.existing = Some(self.tx.payload(&facts.row.id)?);
                if facts.is_final() && facts.record.retried_as.is_none() {
                    lookups.unused_number = self.tx.unused_run_number(&facts.row.id)?;
                }
                lookups.last_change = self.tx.last_change(&facts.row.id)?;
                lookups.chain_effects = self.chain_effects(facts, None)?;
            }
            Command::Claim(_) if facts.record.retry_of.is_some() => {
                lookups.chain_effects = self.chain_effects(facts, None)?;
            }
            Command::Worker {
                act:
                    WorkerAct::BeginEffect { key, .. } | WorkerAct::EndEffect(EffectEnd { key, .. }),
                ..
            } if facts.record.retry_of.is_some() => {
                lookups.chain_effects = self.chain_effects(facts, Some(key))?;
            }
            Command::Watchdog { act: WatchdogAct::Park(_), .. }
                if self.tx.capabilities().has_audit_log =>
            {
                let incidents = self.tx.open_incidents_of(&facts.row.id)?;
                let is_about_verdict = |it: &&Incident| {
                    it.scope.is_none() && matches!(it.condition.code, ConditionCode::Run(_))
                };
                lookups.is_acknowledged =
                    incidents.iter().filter(is_about_verdict).any(|it| it.is_acknowledged(now));
            }
            Command::Worker { act: WorkerAct::Progress { key: Some(key), .. }, .. } => {
                lookups.seen_digest = self.tx.seen_digest(&facts.row.id, key)?;
            }
            _ => {}
        }
        let needs_beats =
            command.reconciliation().is_some_and(change::reconcile::needs_proof_of_stop);
        for effect in facts.effects.iter().filter(|_| needs_beats) {
            if let Some(Owner { worker: Some(worker), incarnation, .. }) = &effect.owner {
                let summary = loader.beat_summary(worker, incarnation.as_ref())?;
                lookups.beat_summaries.push((effect.key.clone(), summary));
            } else if self.tx.capabilities().has_audit_log {
                lookups.live_worker = loader.live_worker()?;
            }
        }
        // Row security is not checked for workers: they act only on their own runs, and write too often.
        if command.is_intervention() {
            blind_spots::hidden_rows(self.policies.base(), &self.tx.filtered_tables()?)
                .map_or(Ok(()), Err)?;
            loader.count_subruns(&mut [&mut **facts])?;
            loader.add_usual_for(command, facts)?;
        }
        Ok(change::decide(facts, &lookups, command, now, &self.policies.of(&facts.row)))
    }

    /// What the run and its predecessors recorded of the effect `key`, or of all effects. A record
    /// that cannot be read marks the run as damaged, since to leave it out could repeat the effect.
    pub fn chain_effects(
        &self,
        facts: &mut Facts,
        key: Option<&EffectKey>,
    ) -> Result<Vec<ChainEffect>> {
        let mut records = Vec::new();
        for run in chain::ids(facts) {
            for effect in self.tx.records().effects_of(&run, key)? {
                match effect {
                    Ok(effect) => records.push(ChainEffect { run: run.clone(), effect }),
                    Err(damage) => facts.damage = Some(Box::new(damage)),
                }
            }
        }
        Ok(chain::without_copies(facts, records))
    }

    /// Where a retry is asked to reconcile a call that an earlier run made: that run, and the
    /// command with that run's fence.
    pub(super) fn redirect(
        &self,
        id: &RunId,
        command: &Command,
    ) -> Result<Option<(RunId, Command)>> {
        let Command::Operator(operator, act @ OperatorAct::Reconcile(given)) = command else {
            return Ok(None);
        };
        if self.tx.row(id)?.is_none_or(|run| run.facts.record.retry_of.is_none()) {
            return Ok(None);
        }
        let Some((LoadedRun { mut facts, .. }, _)) = self.load(id)? else { return Ok(None) };
        let records = self.chain_effects(&mut facts, None)?;
        let Some(run) = chain::run_to_reconcile(&facts, &records, &given.effect) else {
            return Ok(None);
        };
        // In this order, a change to the effect is caught by one fence or the other.
        let fence = |id| self.tx.row(id).map(|run| run.and_then(|run| run.facts.fence()));
        let (earlier, own) = (fence(run)?, fence(id)?);
        let is_stale = operator.expect.is_some() && operator.expect != own;
        let operator = Operator { expect: operator.expect.and(earlier), ..operator.clone() };
        Ok((!is_stale).then(|| (run.clone(), Command::Operator(operator, act.clone()))))
    }

    pub(super) fn report(&self, facts: &Facts, now: Time) -> RunReport {
        let source = RunSource::new(self.store.source(), self.store.capabilities());
        report::run(source, facts, now, &self.policies.of(&facts.row))
    }

    pub fn answer(&self, answer: CommandReply, after: &Facts, now: Time) -> WriteAnswer {
        let CommandReply { changed, skip, result, begun, message } = answer;
        let run = self.report(after, now);
        WriteAnswer {
            changed,
            dry_run: false,
            message,
            run,
            skip,
            result,
            begun,
            sent: None,
            consequence: None,
        }
    }
}

impl LockedRun<'_> {
    /// The run as the last command left it.
    pub fn facts(&self) -> &Facts {
        &self.run.facts
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn policy(&self) -> Cow<'_, Policy> {
        self.writer.policies.of(&self.run.facts.row)
    }

    /// Sends a worker's `act` under the lease that has `token`.
    pub fn act(&mut self, token: Token, act: WorkerAct) -> Result<CommandReply, WriteStop> {
        self.send(&Command::Worker { token, act })
    }

    /// Enqueues the run with no payload, parent or due time.
    pub fn enqueue(
        &mut self,
        queue: Option<Queue>,
        actor: Actor,
    ) -> Result<CommandReply, WriteStop> {
        self.send(&Command::Enqueue(NewRun { queue, actor, ..NewRun::default() }))
    }

    /// Decides `command`, and writes the decision.
    pub fn send(&mut self, command: &Command) -> Result<CommandReply, WriteStop> {
        if std::mem::replace(&mut self.is_written, true) {
            let id = &self.run.facts.row.id;
            (self.run, self.now) =
                self.writer.load(id)?.ok_or_else(|| WriteStop::Absent(id.clone()))?;
        }
        let decision = self.writer.decide(&mut self.run, command, self.now)?;
        self.lock.apply(&self.run, &decision, self.now)?;
        match decision.writes.successor {
            // Both runs are written, or neither.
            Some((id, enqueue @ Command::Enqueue(_))) => {
                self.writer.lock_for_enqueue(&id)?.send(&enqueue).map_err(WriteStop::undoing)?;
            }
            // A changed effect is kept even if the retry is gone, or cannot be written.
            Some((id, command)) => {
                let sent = self.writer.lock(&id).and_then(|mut retry| retry.send(&command));
                if let Err(failure @ WriteStop::Failed(_)) = sent {
                    return Err(failure);
                }
            }
            None => {}
        }
        *self.run.facts = decision.after;
        // The owner's column default may have given the new run a queue.
        if !self.run.exists
            && self.facts().pruned.is_none()
            && self.writer.tx.has_default_queue()?
        {
            let id = self.facts().row.id.clone();
            self.run.facts.row.queue = self.writer.tx.row(&id)?.and_then(|run| run.facts.row.queue);
        }
        if let Some(tail) = scan::cacheable(&self.facts().log) {
            self.writer.tx.cache.keep_tail(&self.facts().row.id, tail);
        }
        decision.answer.map_err(WriteStop::Refused)
    }

    /// Adds a report on the run, as it is after the command, to `answer`.
    pub fn answer(&self, answer: CommandReply) -> WriteAnswer {
        self.writer.answer(answer, self.facts(), self.now)
    }
}
