//! Reads the changes of state of a mapped source's runs, as entries of the timeline.

use std::sync::Arc;

use crate::decide::engine::overlay;
use crate::decide::history::{state_changes, state_events};
use crate::model::*;
use crate::store::{LoadedRun, Tx};

/// A callback that is given one run's changes of state, and the record that they come from.
type EachRun<'a> = &'a mut dyn FnMut(Vec<TimelineEntry>, EngineRecord) -> Result<()>;

/// Gives `each` the changes of `run`, or else of every run that had not finished before `since`.
/// A source that is not mapped has none: its audit log records them.
pub fn read(
    tx: &Tx,
    source: &SourceName,
    run: Option<&RunId>,
    since: Option<Time>,
    each: EachRun,
) -> Result<()> {
    if !tx.capabilities().is_run_by_engine {
        return Ok(());
    }
    let (policies, actions) =
        (tx.policies_now().unwrap_or_default(), Arc::new(tx.actions().clone()));
    let mut in_ledger = tx.read_ledger_if_able(|records| records.entries(run)).unwrap_or_default();
    let mut give = |LoadedRun { mut facts, .. }: LoadedRun, mut record: EngineRecord| {
        let id = facts.row.id.clone();
        if let Some(entry) = in_ledger.remove(&id) {
            overlay::apply_ledger(&mut facts, &actions, tx.address(), Some(entry));
            tx.add_ledger_writes(&id, &mut record);
        }
        let changes = state_changes::of(&facts, &record, &policies.of(&facts.row));
        each(state_events::entries(source, &id, &changes, &record), record)
    };
    let Some(id) = run else { return tx.engine_records(since, &mut give) };
    let Some(run) = tx.row(id)? else { return Ok(()) };
    let record = tx.engine_record(&run)?;
    give(run, record)
}
