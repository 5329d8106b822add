//! Carries out a decision on another system's database, and in its ledger.
//!
//! Where the ledger is in the engine's own database, a statement commits together with its record.
//! Otherwise there are four steps: the statement runs under the row's lock, the intent commits in the ledger, the
//! engine commits, and the ledger confirms. If this is interrupted, the next read finds the intent, and works out the
//! outcome from the engine's row.

use super::locked::{WriteStop, Writer, within};
use crate::decide::engine::{self, COMMAND_TIME, overlay, steps};
use crate::host::shell;
use crate::model::*;
use crate::ops::read::lookups;
use crate::store::{LoadedRun, Store, Tx};

/// A change to a run of a workflow engine (a mapped source): the request to the engine, and what the ledger records.
struct EngineWrite {
    facts: Facts,
    after: Facts,
    audit: Audit,
    request: EngineRequest,
    /// The ledger's entry while the write is unconfirmed; `None` if the two committed together.
    pending: Option<LedgerEntry>,
    report: RunReport,
}

pub fn change(store: &Store, id: &RunId, command: &Command) -> Result<WriteAnswer, WriteStop> {
    // A database may find row 7 as `007`, and the ledger must know it under one id.
    let id = &store.read(|tx| tx.row(id))?.map_or_else(|| id.clone(), |run| run.facts.row.id);
    let begun = store.write_through_mapping(|tx, may_send| {
        if may_send {
            tx.lock_in_engine(id)?;
        }
        within(store, tx, |writer| begin(writer, id, command))
    });
    let (mut answer, write) = begun??;
    let sent = write.as_ref().map(|write| write.request.clone());
    let decided_state = write.as_ref().and_then(|write| write.after.state());
    let mut unconfirmed = None;
    if let Some(write @ EngineWrite { pending: Some(pending), .. }) = &write {
        run_command(write)?;
        unconfirmed = store.write_ledger(|tx| confirm(tx, write, pending)).err();
    }
    let answer = store.read(|tx| {
        let writer = Writer::new(store, tx)?;
        let (mut facts, now) = match writer.load(id)? {
            Some((mut run, now)) => {
                lookups::add_for_advice(tx, &mut run)?;
                (run.facts, now)
            }
            None => (tx.without_row(id).facts, tx.now()?),
        };
        // The row is gone, so the engine deletes runs that have ended.
        if facts.engine.is_none() {
            let if_gone = overlay::state_if_gone(tx.deletes_finished());
            let ending = decided_state.filter(|state| state.is_final());
            facts.row.state = Stored::Valid(ending.unwrap_or(if_gone));
        }
        let is_pending =
            |it: &&EngineRequest| engine::is_end_pending(it, decided_state, facts.state());
        if let Some(request) = sent.as_ref().filter(is_pending) {
            answer.message = engine::pending_end_message(request, &facts);
        }
        if let Some(error) = &unconfirmed {
            answer.message +=
                &format!("; the engine has it, but the ledger could not confirm that ({error})");
        }
        if engine::stopped_only_in_ledger(&facts, &answer, sent.is_some()) {
            answer.message += "; its own row is unchanged, and no worker was stopped";
        }
        Ok(WriteAnswer { sent, ..writer.answer(answer, &facts, now) })
    })?;
    Ok(answer)
}

/// What must be sent to the engine to make `run` match `after`. The mapping's own check may refuse it.
pub fn request(
    tx: &Tx,
    run: &LoadedRun,
    after: &Facts,
    command: &Command,
) -> Result<Option<EngineRequest>, WriteStop> {
    let request = engine::request_for(&run.facts, after, command).map_err(WriteStop::Refused)?;
    let Some(request) = request else { return Ok(None) };
    tx.refusal_of(&request, run)?.map_or(Ok(Some(request)), |error| Err(WriteStop::Refused(error)))
}

fn row_now(tx: &Tx, id: &RunId) -> Result<Option<EngineRow>> {
    Ok(tx.row(id)?.map(|run| EngineRow::from(&run.facts.row)))
}

fn begin(
    writer: &Writer,
    id: &RunId,
    command: &Command,
) -> Result<(CommandReply, Option<EngineWrite>), WriteStop> {
    let tx = writer.tx;
    let (mut run, now) = writer.load(id)?.ok_or_else(|| WriteStop::Absent(id.clone()))?;
    let Decision { mut after, writes, answer } = writer.decide(&mut run, command, now)?;
    let facts = &run.facts;
    let Some(EngineFacts { row, entry: seen, .. }) = facts.engine.as_deref() else {
        return Err(WriteStop::Refused(Error::refused("it is not a mapped source")));
    };
    let request = match &answer {
        Ok(_) => request(tx, &run, &after, command)?,
        Err(_) => None,
    };
    let Some(audit) = writes.audit else {
        return answer.map(|answer| (answer, None)).map_err(WriteStop::Refused);
    };
    let put = |entry: &LedgerEntry, audit: &Audit| {
        if tx.put_in_ledger(id, seen.as_deref(), entry, audit, false)? {
            return Ok(());
        }
        let message = "someone else wrote to the run meanwhile; nothing was changed";
        Err(Error::new(Code::Fenced, message).hint("look again with `runwatch status`"))
    };
    let Some(request) = request else {
        // A write that leaves the fence alone keeps the entry as it is, so that it does not clear a pending intent.
        let kept = seen.as_deref().filter(|_| after.fence() == facts.fence()).cloned();
        let entry = kept.unwrap_or_else(|| engine::entry(facts, &after, row.clone()));
        put(&entry, &engine::audit(facts, &audit, row, None))?;
        return answer.map(|answer| (answer, None)).map_err(WriteStop::Refused);
    };
    let mut left = row.clone();
    if request.sql.is_some() {
        tx.send_statements(&request, &run)?;
        let written = tx.row(id)?.map(|run| run.facts);
        if let Some(written) =
            written.as_ref().filter(|_| request.operation == Operation::RecordStep)
        {
            steps::note_stored_at(&mut after, written.seq());
        }
        let row = written.map(|facts| EngineRow::from(&facts.row));
        engine::check_result(request.operation, &after, row.as_ref())?;
        left = row.unwrap_or_default();
    }
    let done = engine::entry(facts, &after, left);
    let pending = if request.sql.is_some() && tx.commits_with_ledger() {
        put(&done, &engine::audit(facts, &audit, &done.row, Some(&request)))?;
        None
    } else {
        let pending = engine::pending_entry(facts, &request, done, audit.actor.clone(), now);
        let intent = Audit {
            action: Action::Intent,
            after: audit.before.clone(),
            effect: None,
            evidence: None,
            ..audit.clone()
        };
        put(&pending, &engine::audit(facts, &intent, row, Some(&request)))?;
        Some(pending)
    };
    let report = writer.report(facts, now);
    let write = EngineWrite { facts: *run.facts, after, audit, request, pending, report };
    Ok((answer.map_err(WriteStop::Refused)?, Some(write)))
}

/// Runs the write's shell command, if it has one. No lock is held, since the command needs the row.
fn run_command(EngineWrite { request, report, .. }: &EngineWrite) -> Result<()> {
    let Some(command) = &request.command else { return Ok(()) };
    let ran = shell::run_with(command, &request.values, shell::json_line(report), COMMAND_TIME);
    ran.map(drop).map_err(|why| {
        Error::new(Code::OutcomeUnknown, format!("the `{}` command {why}", request.operation))
            .hint("its intent is in the ledger; look at the run in its engine before you repeat it")
    })
}

/// Replaces the `pending` entry, now that the engine has the write.
fn confirm(tx: &Tx, write: &EngineWrite, pending: &LedgerEntry) -> Result<()> {
    let EngineWrite { facts, after, audit, request, .. } = write;
    let id = &facts.row.id;
    // Use the row that the statement left under the lock, since a worker may have claimed the run by now.
    let done = match pending.intent.as_ref().filter(|intent| !intent.is_command) {
        Some(intent) => engine::entry(facts, after, intent.then.row.clone()),
        None => {
            let row = row_now(tx, id)?.unwrap_or_default();
            engine::without_hold_if_ended(engine::entry(facts, after, row))
        }
    };
    let mut audit = engine::audit(facts, audit, &done.row, Some(request));
    if engine::is_end_pending(request, after.state(), done.row.state.valid()) {
        audit.after.state = done.row.state.clone();
    }
    tx.put_in_ledger(id, Some(pending), &done, &audit, true).map(drop)
}
