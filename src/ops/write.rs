//! The one write path: lock, read the clock, load, decide, apply, commit.
//!
//! A run is changed only by sending a command to a [`LockedRun`].

use std::borrow::Cow;

use super::read::facts::{Depth, Loader};
use super::read::locate;
use crate::decide::change;
use crate::decide::run::advice::RunSource;
use crate::decide::run::{effects, report};
use crate::host::inspect;
use crate::model::*;
use crate::store::Loaded;
use crate::store::write::run::RowLock;
use crate::store::{Store, Tx};

/// Why a transaction gives no answer.
pub enum Stop {
    /// The rules said no. What was written stands, such as the refusal's audit row.
    Refused(Error),
    Absent(RunId),
    /// All is undone.
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What a command would do, and the run as it stands without it.
pub struct Preview {
    pub before: RunReport,
    pub answer: WriteAnswer,
}

/// An open transaction, in which runs are locked.
pub struct Writer<'a> {
    pub tx: &'a Tx<'a>,
    store: &'a Store,
    policies: Policies,
}

/// A run that no one else can write until the commit.
pub struct LockedRun<'a> {
    writer: &'a Writer<'a>,
    lock: RowLock<'a>,
    run: Loaded,
    now: Time,
    /// A command has been applied, so the next must load the run again.
    is_written: bool,
}

pub fn change(store: &Store, id: &RunId, command: &Command) -> Result<WriteAnswer> {
    if matches!(command, Command::Operator(..) | Command::Watchdog { .. }) {
        store.hear_owner(id)?;
    }
    transact(store, |writer| {
        let mut run = match command {
            Command::Enqueue(_) => writer.lock_or_blank(id)?,
            _ => writer.lock(id)?,
        };
        run.send(command).map(|answer| run.answer(answer))
    })
}

/// The same decision, with no lock and no writes.
pub fn preview(store: &Store, id: &RunId, command: &Command) -> Result<Preview> {
    store.require_writable()?;
    let outcome = store.read(|tx| {
        within(store, tx, |writer| {
            let (mut run, now) = writer.load(id)?.ok_or_else(|| Stop::Absent(id.clone()))?;
            let decision = writer.decide(&mut run, command, now)?;
            let answer =
                writer.answer(decision.answer.map_err(Stop::Refused)?, &decision.after, now);
            let before = writer.report(&run.facts, now);
            Ok(Preview { before, answer: WriteAnswer { changed: false, dry_run: true, ..answer } })
        })
    });
    outcome?.map_err(|stop| explain(store, stop))
}

/// Commits before it answers, unless `body` failed.
pub fn transact<T>(store: &Store, body: impl FnOnce(&Writer) -> Result<T, Stop>) -> Result<T> {
    store.write(|tx| within(store, tx, body))?.map_err(|stop| explain(store, stop))
}

fn within<T>(
    store: &Store,
    tx: &Tx,
    body: impl FnOnce(&Writer) -> Result<T, Stop>,
) -> Result<Result<T, Stop>> {
    match body(&Writer { tx, store, policies: tx.policies(&[], None)? }) {
        Err(Stop::Failed(error)) => Err(error),
        outcome => Ok(outcome),
    }
}

/// After the transaction, so that no writer waits on the search for a near id.
fn explain(store: &Store, stop: Stop) -> Error {
    match stop {
        Stop::Refused(error) | Stop::Failed(error) => error,
        Stop::Absent(id) => {
            let known = store.read(|tx| tx.known_ids(true)).unwrap_or_default();
            locate::no_such_run(&id, &known, std::slice::from_ref(store.source()))
        }
    }
}

/// A random UUID, which also fits an owner's column of that type.
pub fn fresh_id() -> RunId {
    let mut bytes = [0; 16];
    fastrand::fill(&mut bytes);
    RunId::new(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

impl Writer<'_> {
    pub fn lock(&self, id: &RunId) -> Result<LockedRun<'_>, Stop> {
        self.hold(self.tx.lock_run(id)?, id)?.ok_or_else(|| Stop::Absent(id.clone()))
    }

    /// `None` if another writer holds it, or has claimed it since it was offered.
    pub fn lock_if_queued(&self, id: &RunId) -> Result<Option<LockedRun<'_>>> {
        self.hold(self.tx.lock_if_queued(id)?, id)
    }

    /// If there is no such run, no one else can add it either.
    pub fn lock_by_name(&self, id: &RunId) -> Result<Option<LockedRun<'_>>> {
        self.hold(Some(self.tx.lock_run_by_name(id)?), id)
    }

    /// A run that has no row takes an enqueue, and nothing else.
    pub fn lock_or_blank(&self, id: &RunId) -> Result<LockedRun<'_>> {
        let (lock, loader) = (self.tx.lock_run_by_name(id)?, self.loader()?);
        let run = loader.one(id, Depth::Write)?.map_or_else(|| loader.blank(id), Ok)?;
        Ok(LockedRun { writer: self, lock, run, now: loader.now, is_written: false })
    }

    fn hold<'a>(&'a self, lock: Option<RowLock<'a>>, id: &RunId) -> Result<Option<LockedRun<'a>>> {
        let Some(lock) = lock else { return Ok(None) };
        Ok(self.load(id)?.map(|(run, now)| LockedRun {
            writer: self,
            lock,
            run,
            now,
            is_written: false,
        }))
    }

    fn loader(&self) -> Result<Loader<'_>> {
        Loader::now(self.tx, &self.policies)
    }

    fn load(&self, id: &RunId) -> Result<Option<(Loaded, Time)>> {
        let loader = self.loader()?;
        Ok(loader.one(id, Depth::Write)?.map(|run| (run, loader.now)))
    }

    /// Reads what this one command needs beyond the facts, and asks the rules.
    fn decide(&self, run: &mut Loaded, command: &Command, now: Time) -> Result<Decision> {
        let (facts, mut lookups) = (&mut run.facts, Lookups::default());
        if let Some(choice) = command
            .effect()
            .filter(|choice| *choice != EffectChoice::Only || facts.effects.is_empty())
        {
            effects::attach(facts, self.tx.chosen_effects(&facts.row.id, &choice)?);
            inspect::processes(facts);
        }
        match command {
            Command::Enqueue(_) if run.exists => {
                lookups.existing = Some(self.tx.payload(&facts.row.id)?)
            }
            Command::Worker { act: WorkerAct::Progress { key: Some(key), .. }, .. } => {
                lookups.seen_digest = self.tx.seen_digest(&facts.row.id, key)?;
            }
            _ => {}
        }
        let loader = Loader { tx: self.tx, policies: &self.policies, now, is_past: false };
        for effect in facts.effects.iter().filter(|_| command.reconciliation().is_some()) {
            if let Some(Owner { worker: Some(worker), incarnation, .. }) = &effect.owner {
                lookups
                    .pulses
                    .push((effect.key.clone(), loader.pulse(worker, incarnation.as_ref())?));
            }
        }
        Ok(change::decide(facts, &lookups, command, now, &self.policies.of(&facts.row)))
    }

    fn report(&self, facts: &Facts, now: Time) -> RunReport {
        let place = RunSource { source: self.store.source(), access: self.store.access() };
        report::run(place, facts, now, &self.policies.of(&facts.row))
    }

    fn answer(
        &self,
        Answer { changed, skip, message }: Answer,
        after: &Facts,
        now: Time,
    ) -> WriteAnswer {
        WriteAnswer { changed, dry_run: false, message, run: self.report(after, now), skip }
    }
}

impl LockedRun<'_> {
    /// As the last command left it.
    pub fn facts(&self) -> &Facts {
        &self.run.facts
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn policy(&self) -> Cow<'_, Policy> {
        self.writer.policies.of(&self.run.facts.row)
    }

    pub fn send(&mut self, command: &Command) -> Result<Answer, Stop> {
        if std::mem::replace(&mut self.is_written, true) {
            let id = &self.run.facts.row.id;
            (self.run, self.now) = self.writer.load(id)?.ok_or_else(|| Stop::Absent(id.clone()))?;
        }
        let decision = self.writer.decide(&mut self.run, command, self.now)?;
        self.lock.apply(&self.run, &decision, self.now)?;
        self.run.facts = decision.after;
        decision.answer.map_err(Stop::Refused)
    }

    /// With the run as it now stands.
    pub fn answer(&self, answer: Answer) -> WriteAnswer {
        self.writer.answer(answer, self.facts(), self.now)
    }
}
