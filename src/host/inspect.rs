//! Looks at the processes that a run has on record.

use super::{lineage, process};
use crate::model::*;

/// Fills in the status of every process that is recorded for a run.
pub fn processes(facts: &mut Facts) {
    for process in facts.processes_mut() {
        process.status = process::status(process);
    }
    // Who may still carry out an unknown effect: what the command started counts as much as itself.
    let held = facts.is_leased().then(|| facts.token());
    let unknown =
        facts.effects.iter_mut().filter(|effect| effect.is_open() && effect.token != held);
    for process in unknown.filter_map(|effect| effect.owner.as_mut()).flat_map(Owner::processes_mut)
    {
        if process.status.has_ended() && !lineage::of(process).is_empty() {
            process.status = ProcessStatus::Running;
        }
    }
}
