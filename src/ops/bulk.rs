//! Applies one operator's action to many runs, each in its own transaction. Each write is fenced on
//! its preview, except when a whole family is being stopped.

use std::collections::{BTreeMap, BTreeSet};

use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use super::read::{locate, misspelt};
use super::{board, inspect, write};
use crate::decide::change::operator;
use crate::decide::family::lineage;
use crate::decide::fleet::view::{newest_finished, worst_first};
use crate::model::*;
use crate::store::{Intent, Store};

/// How often a family is read again for subruns that were added while it was being stopped.
const TREE_ROUNDS: usize = 5;

/// The runs that match `filter` and that `act` applies to: worst first, or for a retry newest
/// first.
pub fn select(
    sources: &Sources,
    filter: &RunFilter,
    act: &OperatorAct,
    since: Option<&TypedTime>,
) -> Result<(ReadStatus, Vec<RunReport>)> {
    let is_retry = matches!(act, OperatorAct::Retry { .. });
    let (runs, since) = (filter.clone(), since.cloned());
    let finished = is_retry.then_some(FinishedFilter { runs, since, most: usize::MAX });
    let (mut read_status, views) =
        board::view_all(sources, &ReadOptions { finished, ..ReadOptions::default() });
    misspelt::check_filter(sources, &views, filter, &mut read_status)?;
    let mut chosen = if is_retry {
        newest_finished(&views, usize::MAX)
    } else {
        worst_first(&views, |run| filter.admits(&run.facts, run.judgement.verdict))
    };
    chosen.retain(|(_, run)| operator::is_for(act, &run.facts));
    Ok((read_status, chosen.into_iter().map(|(view, run)| view.report(run)).collect()))
}

/// `root` and its live descendants. Parents come first, so each is stopped before it can add more.
pub fn select_tree(
    sources: &Sources,
    root: &RunId,
    act: &OperatorAct,
) -> Result<(ReadStatus, Vec<RunReport>)> {
    let source = locate::source_of(sources, root)?;
    let store = Store::open(&source, Intent::Read, &sources.clock)?;
    let view = view::whole(&store, &ReadOptions::default())?;
    let links = lineage::links(view.runs.iter().map(|run| &*run.facts));
    let live: BTreeMap<_, _> = view.runs.iter().map(|run| (&run.facts.row.id, run)).collect();
    let family = lineage::descendants(&lineage::subruns(&links), root);
    let runs = family.into_iter().filter_map(|id| live.get(id));
    let runs = runs.filter(|run| operator::is_for(act, &run.facts));
    let runs: Vec<_> = runs.map(|run| view.report(run)).collect();
    if runs.is_empty() {
        // This fails with the usual error if the run does not exist.
        inspect::run(sources, root, &ReadOptions::default())?;
    }
    Ok((ReadStatus::new(view.now, vec![source.name]), runs))
}

/// Reports a refused run as unchanged if it ended by itself while its family was being stopped.
fn excuse_ended_runs(results: &mut [BulkResult], live: &[RunReport]) {
    let live: BTreeSet<_> = live.iter().map(|run| &run.run_id).collect();
    for result in results.iter_mut().filter(|result| !live.contains(&result.run_id)) {
        if result.error.take_if(|error| error.code == Code::Refused).is_some() {
            (result.result, result.message) = (BulkOutcome::Unchanged, "it ended meanwhile".into());
        }
    }
}

/// One of the runs that an operator's bulk command selected, with the fence that refuses the write if it has changed.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub source: &'a SourceName,
    pub id: &'a RunId,
    pub fence: Option<Fence>,
}

impl<'a> From<&'a RunReport> for Target<'a> {
    fn from(run: &'a RunReport) -> Self {
        Self { source: &run.source, id: &run.run_id, fence: run.fence }
    }
}

/// Applies an operator's command, such as `cancel`, to many runs: one connection per database, one transaction per run.
pub struct Batch<'a> {
    sources: &'a Sources,
    pub operator: Operator,
    intent: Intent,
    /// Whether a run is left alone if it has moved since it was chosen.
    is_fenced: bool,
    stores: BTreeMap<SourceName, Result<Store>>,
}

impl<'a> Batch<'a> {
    pub fn new(sources: &'a Sources, operator: Operator, intent: Intent) -> Self {
        Self { sources, operator, intent, is_fenced: true, stores: BTreeMap::new() }
    }

    /// Turns fencing off, for stopping a family. Progress does not change which family a run is in.
    pub fn for_tree(self) -> Self {
        Self { is_fenced: false, ..self }
    }

    pub fn preview(&mut self, target: Target, act: &OperatorAct) -> BulkResult {
        self.send(target, act, |store, command| {
            let preview = write::preview(store, target.id, command)?;
            let outcome = if preview.would_change {
                BulkOutcome::WouldChange
            } else {
                BulkOutcome::Unchanged
            };
            Ok((outcome, preview.answer))
        })
    }

    pub fn write(&mut self, target: Target, act: &OperatorAct) -> BulkResult {
        self.send(target, act, |store, command| {
            let answer = write::change(store, target.id, command)?;
            Ok((if answer.changed { BulkOutcome::Changed } else { BulkOutcome::Unchanged }, answer))
        })
    }

    /// Writes to the runs whose preview showed a change. The rest keep their preview as their
    /// result.
    pub fn write_previewed(
        &mut self,
        runs: &[RunReport],
        previews: Vec<BulkResult>,
        act: &OperatorAct,
    ) -> Vec<BulkResult> {
        let write = |(run, preview): (&RunReport, BulkResult)| match preview.result {
            BulkOutcome::WouldChange => self.write(run.into(), act),
            _ => preview,
        };
        runs.iter().zip(previews).map(write).collect()
    }

    /// Also writes to the subruns that joined `root`'s family while `results` were being written.
    pub fn write_new_subruns(
        &mut self,
        root: &RunId,
        act: &OperatorAct,
        results: &mut Vec<BulkResult>,
    ) -> Result<()> {
        for round in 0..=TREE_ROUNDS {
            let tried: BTreeSet<_> = results.iter().map(|result| result.run_id.clone()).collect();
            let (_, mut runs) = select_tree(self.sources, root, act)?;
            excuse_ended_runs(results, &runs);
            runs.retain(|run| !tried.contains(&run.run_id));
            if runs.is_empty() {
                break;
            }
            results.extend(runs.iter().map(|run| match round {
                TREE_ROUNDS => self.send(run.into(), act, |_, _| {
                    Err(Error::refused("it joined the family meanwhile, as more keep doing")
                        .hint("stop what enqueues them, and run this again"))
                }),
                _ => self.write(run.into(), act),
            }));
        }
        Ok(())
    }

    /// Builds the command for `target`, passes it to `deliver`, and turns any error into a result.
    fn send(
        &mut self,
        target: Target,
        act: &OperatorAct,
        deliver: impl FnOnce(&Store, &Command) -> Result<(BulkOutcome, WriteAnswer)>,
    ) -> BulkResult {
        let operator =
            Operator { expect: target.fence.filter(|_| self.is_fenced), ..self.operator.clone() };
        let outcome = self.store(target.source).and_then(|store| {
            let message = "its token or sequence is not a number, so it has no fence";
            target.fence.ok_or_else(|| Error::refused(message).hint("correct the row"))?;
            deliver(store, &Command::Operator(operator, act.clone()))
        });
        let answer = outcome.as_ref().ok().map(|(_, answer)| answer);
        let sent = answer.and_then(|answer| answer.sent.clone());
        let consequence = answer.and_then(|answer| answer.consequence.clone());
        let (result, message, error, run) = match outcome {
            Ok((outcome, answer)) => (outcome, answer.message, None, Some(answer.run)),
            Err(error) => (BulkOutcome::Failed, error.message.clone(), Some(error), None),
        };
        // Remember a lock timeout, so that the other runs in that database do not each wait for it.
        if let Some(error) = error.as_ref().filter(|error| error.code == Code::Locked) {
            self.stores.insert(target.source.clone(), Err(error.clone()));
        }
        let (source, run_id, fence) = (target.source.clone(), target.id.clone(), target.fence);
        BulkResult {
            source,
            run_id,
            fence,
            result,
            message,
            error,
            probed: None,
            sent,
            consequence,
            run,
        }
    }

    fn store(&mut self, name: &SourceName) -> Result<&Store> {
        let open = || {
            let source = self.sources.list.found.iter().find(|source| source.name == *name);
            let source =
                source.ok_or_else(|| Error::new(Code::Missing, format!("{name} is gone")))?;
            Store::open(source, self.intent, &self.sources.clock)
        };
        self.stores.entry(name.clone()).or_insert_with(open).as_ref().map_err(Error::clone)
    }
}
