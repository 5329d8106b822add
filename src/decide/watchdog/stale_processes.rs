//! Which processes outlived a lease that was taken from them, and what they are sent.

use std::collections::BTreeSet;

use crate::decide::fleet::view::SourceView;
use crate::model::*;

/// TERM, then KILL. One that survives both is stuck in the kernel, and more would not help.
const MOST_SIGNALS: u32 = 2;
/// The actions that end a run for good and may leave its process behind.
pub const ENDINGS: [Action; 2] = [Action::Cancel, Action::Reconcile];

pub type ProcessId = (i32, Option<u64>);

fn identity(process: &Process) -> ProcessId {
    (process.pid, process.start_ticks)
}

/// A process that lost one lease may hold another, and is then left alone.
pub fn leased_processes(views: &[SourceView]) -> Vec<ProcessId> {
    let leases = views.iter().flat_map(|view| &view.runs).filter_map(|run| run.facts.lease());
    leases.flat_map(|lease| lease.owner.processes()).map(identity).collect()
}

/// The processes that still run under a lease that was taken from them. One that gave its lease
/// up may be a worker that has gone on to other things. A client of `worker serve` or of the Rust
/// library is never among them: it learns of the loss at its next call, and takes other work.
pub fn of_run(facts: &Facts) -> impl Iterator<Item = &Process> {
    let revoked = facts.record.ended.iter().filter(|ended| ended.revoked).map(|ended| &ended.owner);
    let superseded =
        facts.record.lease.iter().filter(|lease| lease.token != facts.token() && facts.is_leased());
    let holders = revoked.chain(superseded.map(|lease| &lease.owner));
    holders.flat_map(Owner::dedicated_processes).filter(|process| process.status.is_present())
}

/// Each stray of `runs` once, with its run and the signals that it has had.
pub fn to_end<'a>(
    runs: impl Iterator<Item = &'a Facts>,
    policies: &Policies,
    leased: &[ProcessId],
    earlier: &[SignalledProcess],
) -> Vec<(&'a Facts, &'a Process, SignalledProcess)> {
    let (mut found, mut spared) = (Vec::new(), BTreeSet::from_iter(leased.iter().copied()));
    for facts in runs.filter(|facts| policies.of(&facts.row).watch_terminate) {
        for process in of_run(facts).filter(|process| spared.insert(identity(process))) {
            let known =
                earlier.iter().find(|known| (known.pid, known.start_ticks) == identity(process));
            let times = known.map_or(0, |known| known.times);
            let (pid, start_ticks) = identity(process);
            found.push((facts, process, SignalledProcess { pid, start_ticks, times }));
        }
    }
    found
}

/// Whether the next signal kills; `None` where no more are sent.
pub fn next_kills(signalled: &SignalledProcess) -> Option<bool> {
    (signalled.times < MOST_SIGNALS).then_some(signalled.times > 0)
}
