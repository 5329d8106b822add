//! Signals the processes that still run after their lease was taken from them.

use super::act::TaskRunner;
use crate::decide::watchdog::stale_processes::{self, ProcessId};
use crate::host::terminate;
use crate::model::*;
use crate::ops::read::facts::{LoadPurpose, Loader};

impl TaskRunner<'_, '_> {
    pub(super) fn end_stale_processes(
        &mut self,
        leased: &[ProcessId],
        observations: &mut Observations,
    ) -> Result<()> {
        let view = self.view;
        let ended: Vec<Facts> = self.store.read(|tx| {
            let (loader, ids) =
                (Loader::now(tx, &view.policies)?, tx.lately_ended(&stale_processes::ENDINGS)?);
            let runs = ids.iter().filter_map(|id| loader.one(id, LoadPurpose::Verdict).transpose());
            runs.map(|run| Ok(*run?.facts)).collect()
        })?;
        let earlier = std::mem::take(&mut observations.signalled);
        let runs = view.runs.iter().map(|run| &*run.facts).chain(&ended);
        let stale = stale_processes::to_end(runs, &view.policies, leased, &earlier);
        for (facts, process, mut signalled) in stale {
            if !terminate::may_end(process) {
                // Another watchdog may be ending it.
                observations.signalled.extend((signalled.times > 0).then_some(signalled));
                continue;
            }
            // The signal is sent only after its record has committed under the fence.
            if let Some(kills) = stale_processes::next_kills(&signalled)
                && self.write(facts, WatchdogAct::Terminated(process.clone()))?
            {
                if let Err(why) = terminate::end(process, kills) {
                    let message = format!("process {} took no signal: {why}", process.pid);
                    self.report(WatchdogAction::Terminate, Some(&facts.row.id), Err(message));
                }
                signalled.times += 1;
            }
            observations.signalled.push(signalled);
        }
        Ok(())
    }
}
