//! Ends the processes that outlived a lease which was taken from them.

use super::Pass;
use crate::decide::fleet::survey::Survey;
use crate::decide::watchdog::plan;
use crate::host::{inspect, terminate};
use crate::model::{Facts, Observations, Process, Result, Signalled, WatchdogAct, WatchdogAction};
use crate::store::Store;

/// TERM, then KILL. One that survives both is stuck in the kernel, and more would not help.
const MOST_SIGNALS: u32 = 2;

pub type ProcessId = (i32, Option<u64>);

fn identity(process: &Process) -> ProcessId {
    (process.pid, process.start_ticks)
}

/// A process that lost one lease may hold another, and is then left alone.
pub fn leased_processes(surveys: &[Survey]) -> Vec<ProcessId> {
    let leases = surveys.iter().flat_map(|survey| &survey.runs).filter_map(|run| run.facts.lease());
    leases.flat_map(|lease| lease.owner.processes()).map(identity).collect()
}

impl Pass<'_> {
    pub(super) fn end_strays(
        &mut self,
        store: &Store,
        survey: &Survey,
        leased: &[ProcessId],
        observations: &mut Observations,
    ) -> Result<()> {
        let mut ended: Vec<Facts> = store.read(|tx| {
            let rows = tx.lately_ended()?.into_iter().filter_map(|id| tx.row(&id).transpose());
            rows.map(|run| Ok(run?.facts)).collect()
        })?;
        ended.iter_mut().for_each(inspect::processes);
        let earlier = std::mem::take(&mut observations.signalled);
        let runs = survey.runs.iter().map(|run| &run.facts).chain(&ended);
        for facts in runs.filter(|facts| survey.policies.of(&facts.row).watch_terminate) {
            for stray in plan::strays(facts)
                .filter(|stray| !leased.contains(&identity(stray)) && terminate::may_end(stray))
            {
                let is_it = |known: &&Signalled| (known.pid, known.start_ticks) == identity(stray);
                if observations.signalled.iter().any(|known| is_it(&known)) {
                    continue;
                }
                let mut times = earlier.iter().find(is_it).map_or(0, |known| known.times);
                // Recorded first: the signal follows only a commit under the fence.
                if times < MOST_SIGNALS
                    && self.write(store, facts, WatchdogAct::Terminated(stray.clone()))?
                {
                    if let Err(why) = terminate::end(stray, times > 0) {
                        let place = Some((&survey.source.name, Some(&facts.row.id)));
                        self.report(
                            WatchdogAction::Terminate,
                            place,
                            Err(format!("process {} took no signal: {why}", stray.pid)),
                        );
                    }
                    times += 1;
                }
                observations.signalled.push(Signalled {
                    pid: stray.pid,
                    start_ticks: stray.start_ticks,
                    times,
                });
            }
        }
        Ok(())
    }
}
