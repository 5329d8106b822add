//! `policy suggest`: measures the runs that succeeded, to propose thresholds for each queue.

use std::collections::BTreeMap;

use super::read::facts::{LoadPurpose, Loader};
use crate::decide::fleet::suggest::{self, FEWEST_RUNS, RunUsage};
use crate::decide::run::usual;
use crate::model::*;
use crate::render;
use crate::store::Store;
use crate::store::read::finished::RunSelection;
use crate::store::read::groups::keep_newest;

/// How many of each queue's newest successful runs are measured. Its job types share them, so that a rare one is seen.
const MEASURED: usize = 1000;

/// One queue's successful runs, by job type.
type ByType = BTreeMap<Option<JobType>, Vec<FinishedRun>>;

pub fn suggest(store: &Store, only: Option<&Queue>) -> Result<SuggestAnswer> {
    store.read(|tx| {
        let policies = tx.policies_now()?;
        let loader = Loader::now(tx, &policies)?;
        let mut found: BTreeMap<Option<Queue>, (usize, ByType)> = BTreeMap::new();
        found.extend(only.map(|queue| (Some(queue.clone()), Default::default())));
        let among = only.map_or(RunSelection::All, |queue| RunSelection::Queue(Some(queue)));
        tx.ended(among, None, |run| {
            let (finished, by_type) = found.entry(run.queue.clone()).or_default();
            *finished += 1;
            let succeeded = by_type.entry(run.dispatch.job_type.clone()).or_default();
            succeeded.extend((run.state == State::Succeeded).then_some(run));
            if succeeded.len() > 2 * MEASURED {
                keep_newest(succeeded, MEASURED);
            }
        })?;
        let mut queues = Vec::new();
        for (queue, (finished, mut by_type)) in found {
            let share = (MEASURED / by_type.len().max(1)).max(usual::MEASURED);
            by_type.values_mut().for_each(|succeeded| keep_newest(succeeded, share));
            let runs = by_type.values().flatten().filter(|_| finished >= FEWEST_RUNS);
            let needs = runs.filter_map(|run| needs(&loader, &run.id).transpose());
            let needs = needs.collect::<Result<Vec<_>>>()?;
            queues.push(suggest::for_queue(queue, finished, &needs, &policies));
        }
        let (source, is_mapped) = (store.source(), store.capabilities().is_run_by_engine);
        let next = if is_mapped {
            Vec::new()
        } else {
            suggest::commands(&queues, source, store.capabilities())
        };
        let is_named = source.name.as_str() != source.location.to_string();
        let name = if is_named { source.name.as_str() } else { "NAME" };
        let configuration = is_mapped.then(|| render::mapping::policy(name, &queues));
        let configuration = configuration.filter(|text| !text.is_empty());
        let read_status = ReadStatus::new(loader.now, vec![source.name.clone()]);
        Ok(SuggestAnswer { read_status, queues, next, configuration })
    })
}

/// Measures the thresholds that one run needed in order not to be flagged.
fn needs(loader: &Loader, id: &RunId) -> Result<Option<RunUsage>> {
    let Some(run) = loader.one(id, LoadPurpose::Verdict)? else { return Ok(None) };
    let record = loader.record_of(&run, usize::MAX)?;
    Ok(Some(suggest::usage(&run.facts, &record, loader.tx.capabilities())))
}
