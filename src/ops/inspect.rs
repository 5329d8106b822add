//! `status RUN`, `lease show RUN`, and the list of unknown effects.

use std::collections::BTreeSet;

use super::board;
use super::read::locate;
use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use crate::decide::family::lineage;
use crate::decide::fleet::account;
use crate::decide::fleet::survey::Survey;
use crate::model::*;
use crate::store::read::family::Subruns;
use crate::store::{Intent, Store};

fn find(sources: &Sources, id: &RunId, options: &ReadOptions) -> Result<(Reading, Survey)> {
    let (wanted, options) = (id.clone(), options.clone());
    let (mut reading, mut surveys) =
        sources.gather(move |store| survey::one(store, &wanted, &options));
    let past = surveys.iter().filter(|survey| survey.is_past).map(|survey| survey.now).max();
    surveys.retain(|survey| !survey.runs.is_empty());
    let found = locate::only(sources, &reading, id, surveys, |survey| &survey.source);
    let survey = found.map_err(|error| match past {
        Some(at) if error.code == Code::NoSuchRun => {
            Error::new(error.code, format!("there was no run {id} at {}", at.to_second()))
                .hint("`runwatch history RUN` shows when a run began")
        }
        _ => error,
    })?;
    account::for_run(&mut reading, &survey);
    Ok((reading, survey))
}

pub fn run(sources: &Sources, id: &RunId, options: &ReadOptions) -> Result<RunAnswer> {
    let (reading, survey) = find(sources, id, options)?;
    let run = &survey.runs[0];
    let family = run.facts.family.as_ref().map(|family| family.tree.clone()).unwrap_or_default();
    Ok(RunAnswer { reading, run: survey.report(run), family })
}

/// A run and all of its descendants, finished or not, with the source that holds them.
pub fn family(sources: &Sources, id: &RunId) -> Result<(Source, BTreeSet<RunId>)> {
    let source = find(sources, id, &ReadOptions::default())?.1.source;
    let links =
        Store::open(&source, Intent::Read, &sources.clock)?.read(|tx| tx.parents(Subruns::All))?;
    Ok((source, lineage::descendants(&lineage::subruns(&links), id).into_iter().cloned().collect()))
}

/// One run's unsettled effects, or every effect whose outcome no lease can still report.
pub fn effects(sources: &Sources, id: Option<&RunId>) -> Result<EffectsAnswer> {
    let (reading, surveys) = match id {
        Some(id) => find(sources, id, &ReadOptions::default())
            .map(|(reading, survey)| (reading, vec![survey]))?,
        None => board::survey_all(sources, &ReadOptions::default()),
    };
    let of_runs =
        surveys.iter().flat_map(|survey| survey.runs.iter().map(|run| survey.effects(run)));
    let mut effects: Vec<_> = of_runs.flatten().collect();
    effects.retain(|effect| id.is_some() || effect.needs_settling());
    effects.sort_by_key(|effect| (!effect.conflict, effect.began_at));
    Ok(EffectsAnswer { reading, effects })
}
