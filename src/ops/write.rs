//! The one write path: lock, read the clock, load, decide, apply, commit.
//!
//! A run is changed only by sending a command to a [`LockedRun`]. On another system's database the same
//! decision is carried out by `engine`.

mod engine;
mod locked;
pub mod pace;

use self::locked::within;
pub use self::locked::{LockedRun, WriteStop, Writer};
use super::ledger;
use super::read::{locate, usual};
use crate::decide::engine::consequence;
use crate::model::*;
use crate::store::Store;

/// The result of a dry run: what a command would do, and the run as it is beforehand.
pub struct Preview {
    pub before: RunReport,
    pub would_change: bool,
    pub answer: WriteAnswer,
}

pub fn change(store: &Store, id: &RunId, command: &Command) -> Result<WriteAnswer> {
    if command.is_intervention() {
        store.prefetch_owner_beats(id)?;
        usual::prefetch(store, id, command)?;
    }
    if store.capabilities().writes_through_engine() && !matches!(command, Command::Enqueue(_)) {
        return change_on_engine(store, id, command);
    }
    transact(store, |writer| {
        let redirected = writer.redirect(id, command)?;
        let (id, command) =
            redirected.as_ref().map_or((id, command), |(id, command)| (id, command));
        let mut run = match command {
            Command::Enqueue(_) => writer.lock_for_enqueue(id)?,
            _ => writer.lock(id)?,
        };
        run.send(command).map(|answer| run.answer(answer))
    })
}

fn change_on_engine(store: &Store, id: &RunId, command: &Command) -> Result<WriteAnswer> {
    let mut personal = None;
    if store.ledger_to_create() != Ok(None) {
        if matches!(command, Command::Ack(_)) {
            personal = ledger::with_personal_ledger(store).transpose()?;
        } else if let Err(error) = preview(store, id, command)
            && error.code != Code::Fenced
        {
            // No ledger is created for a write that is refused, unless the refusal is one that is audited.
            return Err(error);
        }
    }
    let store = personal.as_ref().unwrap_or(store);
    ledger::prepare(store)?;
    engine::change(store, id, command).map_err(|stop| explain(store, stop))
}

/// Applies a worker's change without building a report on the run, which would cost more than the write.
pub fn change_without_report(
    store: &Store,
    lease: &LeaseId,
    act: &WorkerAct,
) -> Result<CommandReply> {
    let command = Command::Worker { token: lease.token, act: act.clone() };
    if store.capabilities().writes_through_engine() {
        let WriteAnswer { changed, skip, result, begun, message, .. } =
            change(store, &lease.run, &command)?;
        return Ok(CommandReply { changed, skip, result, begun, message });
    }
    transact(store, |writer| writer.lock(&lease.run)?.send(&command))
}

/// Fails unless an operator's write can be recorded: in the database itself, or in its ledger.
pub fn require_recoverable(store: &Store) -> Result<()> {
    if store.capabilities().writes_through_engine() { Ok(()) } else { store.require_writable() }
}

/// Decides a command as `change` would, but takes no lock and writes nothing.
pub fn preview(store: &Store, id: &RunId, command: &Command) -> Result<Preview> {
    require_recoverable(store)?;
    let outcome = store.read(|tx| {
        within(store, tx, |writer| {
            let load = |id: &RunId| writer.load(id)?.ok_or_else(|| WriteStop::Absent(id.clone()));
            let (mut run, now) = load(id)?;
            let decision = match writer.redirect(id, command)? {
                Some((earlier, command)) => writer.decide(&mut load(&earlier)?.0, &command, now)?,
                None => writer.decide(&mut run, command, now)?,
            };
            let answer =
                writer.answer(decision.answer.map_err(WriteStop::Refused)?, &decision.after, now);
            let sent = engine::request(tx, &run, &decision.after, command)?;
            let (before, would_change) = (writer.report(&run.facts, now), answer.changed);
            let consequence = tx.engine_title().filter(|_| would_change).and_then(|title| {
                consequence::describe(&title, &run.facts, &decision.after, command, sent.as_ref())
            });
            let answer = WriteAnswer { changed: false, dry_run: true, sent, consequence, ..answer };
            Ok(Preview { before, would_change, answer })
        })
    });
    let mut preview = outcome?.map_err(|stop| explain(store, stop))?;
    if let Some(place) = store.ledger_to_create()?.filter(|_| preview.would_change) {
        preview.answer.message += &format!("; this creates the ledger, {place}");
    }
    Ok(preview)
}

/// What is still known of a pruned run, for a worker that asks how its subrun ended.
pub fn pruned_report(store: &Store, id: &RunId) -> Result<Option<RunReport>> {
    store.read(|tx| {
        let (writer, now) = (Writer::new(store, tx)?, tx.now()?);
        Ok(tx.pruned(id)?.map(|run| writer.report(&run.facts, now)))
    })
}

/// Runs `body` in a write transaction, which commits unless `body` returns [`WriteStop::Failed`].
pub fn transact<T>(store: &Store, body: impl FnOnce(&Writer) -> Result<T, WriteStop>) -> Result<T> {
    store.write(|tx| within(store, tx, body))?.map_err(|stop| explain(store, stop))
}

/// Turns a `WriteStop` into an error. Call it after the transaction, so that no writer waits on the search for similar ids.
fn explain(store: &Store, stop: WriteStop) -> Error {
    match stop {
        WriteStop::Refused(error) | WriteStop::Failed(error) => error,
        WriteStop::Absent(id) => {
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
