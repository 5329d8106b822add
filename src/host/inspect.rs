//! Checks which of the processes recorded for a run are still running on this host.

use super::{descendants, process};
use crate::model::*;

/// Fills in the status of every process that is recorded for a run.
pub fn processes(facts: &mut Facts) {
    if !facts.may_have_processes() {
        return;
    }
    for process in facts.processes_mut() {
        process.status = process::status(process);
    }
    // A command counts as running for as long as any of its descendants runs.
    let (held, record) = (facts.is_leased().then(|| facts.token()), facts.record.to_mut());
    let is_unknown =
        |effect: &&mut Effect| effect.status == EffectStatus::Open && effect.token != held;
    let unknown = facts.effects.to_mut().iter_mut().filter(is_unknown);
    let callers = unknown.filter_map(|effect| effect.owner.as_mut()).flat_map(Owner::processes_mut);
    let current = record.lease.iter_mut().flat_map(|lease| &mut lease.owner.command);
    let revoked = record.ended.iter_mut().filter(|ended| ended.revoked);
    let revoked = revoked.flat_map(|ended| &mut ended.owner.command);
    for process in callers.chain(current).chain(revoked) {
        if process.status.has_ended() && !descendants::of(process).is_empty() {
            process.status = ProcessStatus::Running;
        }
    }
}
