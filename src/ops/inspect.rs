//! `status RUN`, `lease show RUN`, and the list of unknown effects.

use std::collections::BTreeSet;

use super::read::locate;
use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use super::read::work as read_work;
use super::{board, import};
use crate::decide::family::lineage;
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::{account, sessions};
use crate::decide::run::{chain, work};
use crate::model::*;
use crate::store::Store;

/// Reads one run from the only source that holds it. `report` is given that source while it is open.
fn find<T: Send + 'static>(
    sources: &Sources,
    id: &RunId,
    options: &ReadOptions,
    report: fn(&Store, &mut SourceView) -> T,
) -> Result<(ReadStatus, SourceView, T)> {
    let importing = sources.importing(options.import_scope(Some(id)));
    let (wanted, options) = (id.clone(), options.clone());
    let (mut read_status, mut views) = importing.gather(move |store| {
        let mut view = view::one(store, &wanted, &options)?;
        let reported = (!view.runs.is_empty()).then(|| report(store, &mut view));
        Ok((view, reported))
    });
    sessions::keep_one_run_each(views.iter_mut().map(|(view, _)| view));
    let past = views.iter().filter(|(view, _)| view.is_past).map(|(view, _)| view.now).max();
    views.retain(|(view, _)| !view.runs.is_empty());
    let views = views.into_iter().filter_map(|(view, reported)| Some((view, reported?))).collect();
    let found = locate::only(sources, &read_status, id, views, |(view, _)| &view.source);
    let (view, reported) = found.map_err(|error| match past {
        Some(at) if error.code == Code::NoSuchRun => {
            Error::new(error.code, format!("there was no run {id} at {}", at.to_second()))
                .hint("`runwatch history RUN` shows when a run began")
        }
        _ => error,
    })?;
    account::for_run(&mut read_status, &view);
    Ok((read_status, view, reported))
}

pub fn run(sources: &Sources, id: &RunId, options: &ReadOptions) -> Result<RunAnswer> {
    let (read_status, view, run) = find(sources, id, options, report_with_work)?;
    let family = view.runs[0].facts.family.as_ref().map(|family| family.tree.clone());
    Ok(RunAnswer { read_status, run, family: family.unwrap_or_default() })
}

/// The status of the view's only run.
fn report_with_work(store: &Store, view: &mut SourceView) -> RunReport {
    let run = &view.runs[0];
    let mut report = view.report(run);
    report.session.iter_mut().filter(|_| !view.is_past).for_each(read_work::add_way_to_reach);
    match read_work::read(store, view, run) {
        Ok(found) => work::add_to_run(&mut report, &run.facts, found),
        Err(error) => view.notes.push(read_work::unreadable_note(&report.run_id, &error)),
    }
    report
}

/// The unsettled effects of the view's runs that `is_listed`, each with what its run was doing.
fn effects_with_work(
    store: &Store,
    view: &mut SourceView,
    is_listed: fn(&EffectReport) -> bool,
) -> Vec<EffectReport> {
    let (mut listed, mut note) = (Vec::new(), None);
    for run in &view.runs {
        let mut effects = view.effects(run);
        effects.retain(is_listed);
        match (!effects.is_empty()).then(|| read_work::read(store, view, run)) {
            Some(Ok(found)) => {
                effects.iter_mut().for_each(|effect| effect.work = Some(Box::new(found.clone())))
            }
            Some(Err(error)) => {
                note = note.or(Some(read_work::unreadable_note(&run.facts.row.id, &error)))
            }
            None => {}
        }
        listed.extend(effects);
    }
    view.notes.extend(note);
    listed
}

/// A run and all of its descendants, finished or not, with the source that holds them.
pub fn family(sources: &Sources, id: &RunId) -> Result<(Source, BTreeSet<RunId>)> {
    let SourceView { source, runs, .. } = find(sources, id, &ReadOptions::default(), |_, _| ())?.1;
    let store = import::open_to_read(&source, &sources.clock)?;
    let links = store.read(|tx| tx.links_below(chain::ids(&runs[0].facts)))?;
    let earlier = chain::earlier_runs(&runs[0].facts).into_iter();
    let links = chain::relink(links, &earlier.map(|run| (run, id.clone())).collect());
    Ok((source, lineage::descendants(&lineage::subruns(&links), id).into_iter().cloned().collect()))
}

/// One run's unsettled effects or, without `id`, every effect that needs reconciling.
pub fn effects(sources: &Sources, id: Option<&RunId>) -> Result<EffectsAnswer> {
    let options = ReadOptions::default();
    let (read_status, mut effects) = match id {
        Some(id) => {
            let all =
                |store: &Store, view: &mut SourceView| effects_with_work(store, view, |_| true);
            find(sources, id, &options, all).map(|(status, _, effects)| (status, effects))?
        }
        None => {
            let unknown = |store: &Store, view: &mut SourceView| {
                effects_with_work(store, view, EffectReport::needs_settling)
            };
            let (status, _, effects) = board::view_and_report(sources, &options, unknown);
            (status, effects.concat())
        }
    };
    effects.sort_by_key(|effect| (!effect.conflict, effect.began_at));
    Ok(EffectsAnswer { read_status, effects })
}
