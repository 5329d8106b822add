//! Finds stale processes, which still run after their lease was taken from them, and chooses their signals.

use std::collections::BTreeSet;

use crate::decide::fleet::view::SourceView;
use crate::model::*;

/// TERM, then KILL. A process that survives both is stuck in the kernel, and more signals would not help.
const MOST_SIGNALS: u32 = 2;
/// The actions that end a run for good and may leave its process behind.
pub const ENDINGS: [Action; 2] = [Action::Cancel, Action::Reconcile];

/// A pid and start time, by which the watchdog identifies a process that still runs after losing its lease.
pub type ProcessId = (i32, Option<u64>);

fn identity(process: &Process) -> ProcessId {
    (process.pid, process.start_ticks)
}

/// The processes that hold a lease. They are never signalled, even if they have lost another.
pub fn leased_processes(views: &[SourceView]) -> Vec<ProcessId> {
    let leases = views.iter().flat_map(|view| &view.runs).filter_map(|run| run.facts.lease());
    leases.flat_map(|lease| lease.owner.processes()).map(identity).collect()
}

/// A run's stale processes. A process that released its lease is not one, since it may have gone on to other
/// work. Nor is a client of `worker serve` or of the Rust library, which learns of the loss at its next
/// call.
pub fn of_run(facts: &Facts) -> impl Iterator<Item = &Process> {
    let revoked = facts.record.ended.iter().filter(|ended| ended.revoked).map(|ended| &ended.owner);
    let superseded =
        facts.record.lease.iter().filter(|lease| lease.token != facts.token() && facts.is_leased());
    let holders = revoked.chain(superseded.map(|lease| &lease.owner));
    holders.flat_map(Owner::dedicated_processes).filter(|process| process.status.is_present())
}

/// Each stale process of `runs` once, with its run and the count of signals that it has been sent.
pub fn to_end<'a>(
    runs: impl Iterator<Item = &'a Facts>,
    policies: &Policies,
    leased: &[ProcessId],
    earlier: &[SignalledProcess],
) -> Vec<(&'a Facts, &'a Process, SignalledProcess)> {
    let (mut found, mut spared) = (Vec::new(), BTreeSet::from_iter(leased.iter().copied()));
    for facts in runs.filter(|facts| policies.of(&facts.row).watch_terminate) {
        for process in of_run(facts).filter(|process| spared.insert(identity(process))) {
            let (pid, start_ticks) = identity(process);
            let known = earlier.iter().find(|it| (it.pid, it.start_ticks) == (pid, start_ticks));
            let times = known.map_or(0, |known| known.times);
            found.push((facts, process, SignalledProcess { pid, start_ticks, times }));
        }
    }
    found
}

/// Whether the next signal is KILL, or `None` if no more are sent.
pub fn next_kills(signalled: &SignalledProcess) -> Option<bool> {
    (signalled.times < MOST_SIGNALS).then_some(signalled.times > 0)
}
