//! Ends the processes that outlived a lease which was taken from them.

use super::pass::{Pass, about};
use crate::decide::fleet::survey::Survey;
use crate::decide::watchdog::strays::{self, ProcessId};
use crate::host::{inspect, terminate};
use crate::model::*;
use crate::store::Store;

impl Pass<'_> {
    pub(super) fn end_strays(
        &mut self,
        store: &Store,
        survey: &Survey,
        leased: &[ProcessId],
        observations: &mut Observations,
    ) -> Result<()> {
        let mut ended: Vec<Facts> = store.read(|tx| {
            let rows = tx
                .lately_ended(&strays::ENDINGS)?
                .into_iter()
                .filter_map(|id| tx.row(&id).transpose());
            rows.map(|run| Ok(run?.facts)).collect()
        })?;
        ended.iter_mut().for_each(inspect::processes);
        let earlier = std::mem::take(&mut observations.signalled);
        let runs = survey.runs.iter().map(|run| &run.facts).chain(&ended);
        for (facts, stray, mut signalled) in
            strays::to_end(runs, &survey.policies, leased, &earlier)
        {
            if !terminate::may_end(stray) {
                continue;
            }
            // Recorded first: the signal follows only a commit under the fence.
            if let Some(kills) = strays::next_kills(&signalled)
                && self.write(store, facts, WatchdogAct::Terminated(stray.clone()))?
            {
                if let Err(why) = terminate::end(stray, kills) {
                    let message = format!("process {} took no signal: {why}", stray.pid);
                    self.report(WatchdogAction::Terminate, about(store, facts), Err(message));
                }
                signalled.times += 1;
            }
            observations.signalled.push(signalled);
        }
        Ok(())
    }
}
