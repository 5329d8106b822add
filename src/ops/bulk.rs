//! One operator's write, to many runs. Each is its own transaction, fenced on what was previewed.

use std::collections::BTreeMap;

use super::read::sources::Sources;
use super::read::survey::ReadOptions;
use super::{board, write};
use crate::decide::change::operator;
use crate::decide::fleet::survey::worst_first;
use crate::model::*;
use crate::store::{Intent, Store};

/// The runs that the filter admits and the act is meant for, worst first.
pub fn select(
    sources: &Sources,
    filter: &RunFilter,
    act: &OperatorAct,
) -> (Reading, Vec<RunReport>) {
    let (reading, surveys) = board::survey_all(sources, &ReadOptions::default());
    let chosen = worst_first(&surveys, |run| {
        filter.admits(&run.facts, run.judgement.verdict) && operator::is_for(act, &run.facts)
    });
    (reading, chosen.into_iter().map(|(survey, run)| survey.report(run)).collect())
}

/// A run, as it was seen.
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

/// Carries one order to run after run. No transaction is held between two calls.
pub struct Batch<'a> {
    sources: &'a Sources,
    operator: Operator,
    intent: Intent,
    stores: BTreeMap<SourceName, Result<Store>>,
}

impl<'a> Batch<'a> {
    pub fn new(sources: &'a Sources, operator: Operator, intent: Intent) -> Self {
        Self { sources, operator, intent, stores: BTreeMap::new() }
    }

    pub fn preview(&mut self, target: Target, act: &OperatorAct) -> BulkResult {
        self.send(target, act, |store, command| {
            let preview = write::preview(store, target.id, command)?;
            let is_same = preview.before.fence == preview.answer.run.fence;
            Ok((
                if is_same { BulkOutcome::Unchanged } else { BulkOutcome::WouldChange },
                preview.answer,
            ))
        })
    }

    pub fn write(&mut self, target: Target, act: &OperatorAct) -> BulkResult {
        self.send(target, act, |store, command| {
            let answer = write::change(store, target.id, command)?;
            Ok((if answer.changed { BulkOutcome::Changed } else { BulkOutcome::Unchanged }, answer))
        })
    }

    /// Writes what `previews` promised. What they did not is not tried, even if it would work by now.
    pub fn write_promised(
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

    fn send(
        &mut self,
        target: Target,
        act: &OperatorAct,
        deliver: impl FnOnce(&Store, &Command) -> Result<(BulkOutcome, WriteAnswer)>,
    ) -> BulkResult {
        let operator = Operator { expect: target.fence, ..self.operator.clone() };
        let outcome = self.store(target.source).and_then(|store| match target.fence {
            Some(_) => deliver(store, &Command::Operator(operator, act.clone())),
            None => {
                Err(Error::refused("its token or sequence is not a number, so it has no fence")
                    .hint("correct the row"))
            }
        });
        let (result, message, error, run) = match outcome {
            Ok((fate, answer)) => (fate, answer.message, None, Some(answer.run)),
            Err(error) => (BulkOutcome::Failed, error.message.clone(), Some(error), None),
        };
        // Forty runs behind one lock are one wait, not forty.
        if let Some(error) = error.as_ref().filter(|error| error.code == Code::Locked) {
            self.stores.insert(target.source.clone(), Err(error.clone()));
        }
        let (source, run_id, fence) = (target.source.clone(), target.id.clone(), target.fence);
        BulkResult { source, run_id, fence, result, message, error, probed: None, run }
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
