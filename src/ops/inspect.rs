//! `status RUN`, `lease show RUN`, and the list of unknown effects.

use std::collections::BTreeSet;

use super::board;
use super::read::locate;
use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use crate::decide::family::lineage;
use crate::decide::fleet::account;
use crate::decide::fleet::view::SourceView;
use crate::decide::run::chain;
use crate::model::*;
use crate::store::read::family::Subruns;
use crate::store::{Intent, Store};

/// Reads one run from the only source that holds it.
fn find(sources: &Sources, id: &RunId, options: &ReadOptions) -> Result<(ReadStatus, SourceView)> {
    let (wanted, options) = (id.clone(), options.clone());
    let (mut read_status, mut views) =
        sources.gather(move |store| view::one(store, &wanted, &options));
    let past = views.iter().filter(|view| view.is_past).map(|view| view.now).max();
    views.retain(|view| !view.runs.is_empty());
    let found = locate::only(sources, &read_status, id, views, |view| &view.source);
    let view = found.map_err(|error| match past {
        Some(at) if error.code == Code::NoSuchRun => {
            Error::new(error.code, format!("there was no run {id} at {}", at.to_second()))
                .hint("`runwatch history RUN` shows when a run began")
        }
        _ => error,
    })?;
    account::for_run(&mut read_status, &view);
    Ok((read_status, view))
}

pub fn run(sources: &Sources, id: &RunId, options: &ReadOptions) -> Result<RunAnswer> {
    let (read_status, view) = find(sources, id, options)?;
    let run = &view.runs[0];
    let family = run.facts.family.as_ref().map(|family| family.tree.clone()).unwrap_or_default();
    Ok(RunAnswer { read_status, run: view.report(run), family })
}

/// A run and all of its descendants, finished or not, with the source that holds them.
pub fn family(sources: &Sources, id: &RunId) -> Result<(Source, BTreeSet<RunId>)> {
    let SourceView { source, runs, .. } = find(sources, id, &ReadOptions::default())?.1;
    let links =
        Store::open(&source, Intent::Read, &sources.clock)?.read(|tx| tx.parents(Subruns::All))?;
    let earlier = chain::earlier_runs(&runs[0].facts).into_iter();
    let links = chain::relink(links, &earlier.map(|run| (run, id.clone())).collect());
    Ok((source, lineage::descendants(&lineage::subruns(&links), id).into_iter().cloned().collect()))
}

/// One run's unsettled effects or, without `id`, every effect that needs reconciling.
pub fn effects(sources: &Sources, id: Option<&RunId>) -> Result<EffectsAnswer> {
    let options = ReadOptions::default();
    let (read_status, views) = match id {
        Some(id) => find(sources, id, &options).map(|(status, view)| (status, vec![view]))?,
        None => board::view_all(sources, &options),
    };
    let of_runs = views.iter().flat_map(|view| view.runs.iter().map(|run| view.effects(run)));
    let mut effects: Vec<_> = of_runs.flatten().collect();
    effects.retain(|effect| id.is_some() || effect.needs_settling());
    effects.sort_by_key(|effect| (!effect.conflict, effect.began_at));
    Ok(EffectsAnswer { read_status, effects })
}
