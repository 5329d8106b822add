//! Prunes a mapped source's ledger: the records of runs that ended long ago and have nothing unsettled.

use super::sweep::Sweep;
use crate::decide::history::prune;
use crate::model::*;
use crate::ops::ledger;
use crate::store::Tx;

pub fn sweep_entries(sweep: &Sweep, answer: &mut PruneAnswer) -> Result<()> {
    let old = sweep.store.read(|tx| old_entries(tx, sweep.before, answer))?;
    if !sweep.dry_run && !old.is_empty() {
        ledger::prepare(sweep.store)?;
    }
    for (id, entry, audit_rows) in old {
        if sweep.dry_run || remove(sweep, &id, &entry)? {
            answer.removed.runs += 1;
            answer.removed.audit_events += audit_rows;
        }
    }
    Ok(())
}

/// The entries that may go, each with the number of its audit rows. Counts in `answer` those that must stay.
fn old_entries(
    tx: &Tx,
    before: Time,
    answer: &mut PruneAnswer,
) -> Result<Vec<(RunId, LedgerEntry, u64)>> {
    let mut old = Vec::new();
    for (id, entry) in tx.read_records(|records| records.entries(None))?.unwrap_or_default() {
        let row = tx.row(&id)?.map(|run| run.facts);
        if row.as_ref().is_some_and(|facts| !facts.is_final()) {
            continue;
        }
        let audited = tx.read_records(|records| {
            Ok((records.last_audited_at(&id)?.valid(), records.count_audit_rows(&id)?))
        })?;
        let (audited_at, audit_rows) = audited.unwrap_or_default();
        let touched_at = audited_at.max(row.and_then(|facts| facts.row.updated_at.valid()));
        answer.kept_unsettled += u64::from(entry.is_open());
        answer.kept_undated += u64::from(touched_at.is_none());
        if prune::may_prune(entry.is_open(), touched_at, before) {
            old.push((id, entry, audit_rows));
        }
    }
    Ok(old)
}

/// Removes the run's records. Returns false, and removes nothing, if its entry has changed since `seen` was read.
fn remove(sweep: &Sweep, id: &RunId, seen: &LedgerEntry) -> Result<bool> {
    sweep.store.write_ledger(|tx| {
        tx.in_ledger(|records| {
            if records.entries(Some(id))?.get(id) != Some(seen) {
                return Ok(false);
            }
            sweep.archiving(|archiver| records.remove_entry(id, archiver))?;
            records.note_entries_pruned(sweep.before).map(|()| true)
        })
    })
}
