//! The first stages of a pass: reading every source and ledger, and tending the sources.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::pass::{Pass, WatchdogOptions};
use super::state_db;
use crate::decide::fleet::account;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::view::SourceView;
use crate::decide::watchdog::stale_processes::leased_processes;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::ledger;
use crate::ops::read::sources::Sources;
use crate::ops::read::view::{self, ReadOptions};
use crate::store::{Intent, StateOwner, StatePart, Store, Tx};

/// What one pass has read. No database is held open, since there may be more than the process can have files.
pub struct PassInput {
    pub read_status: ReadStatus,
    pub views: Vec<SourceView>,
    /// The sources' own come first.
    pub homes: Vec<IncidentStore>,
    pub states: BTreeMap<SourceName, SourceState>,
}

fn read_home(
    tx: &Tx,
    source: &Source,
    is_source: bool,
    scope: &WatchScope,
    name: &str,
) -> Result<IncidentStore> {
    let mut home = tx.incident_store(source, is_source, scope)?;
    if home.sources.is_none() && name.ends_with(&scope.0) {
        home.sources = tx.state_part(StateOwner::Named(name), StatePart::Sources)?;
    }
    Ok(home)
}

/// Incidents are read before runs, so that none is ended by a view that is older than it.
pub fn read_input(
    options: &WatchdogOptions,
    sources: &Sources,
    temp_folder: Option<&TempDir>,
) -> PassInput {
    let (scope, name) = (options.scope.clone(), options.name.clone());
    let places = state_db::locations(sources, temp_folder.map(TempDir::path));
    let (apart, problems) =
        state_db::read(&places, options.intent(), &sources.clock, |source, tx| {
            read_home(tx, source, false, &scope, &name)
        });
    let (mut read_status, found) = sources.gather(move |store| {
        let home = store
            .access()
            .can_write()
            .then(|| store.read(|tx| read_home(tx, store.source(), true, &scope, &name)));
        Ok((home, view::whole(store, &ReadOptions::default())?))
    });
    let (own, views): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    account::for_fleet(&mut read_status, &views);
    let mut homes = Vec::new();
    for (home, view) in own.into_iter().zip(&views) {
        homes.extend(home.and_then(|it| {
            it.map_err(|error| read_status.miss(Problem::new(&view.source.name, error))).ok()
        }));
    }
    problems.into_iter().for_each(|problem| read_status.miss(problem));
    homes.extend(apart);
    PassInput { read_status, views, homes, states: BTreeMap::new() }
}

pub fn process_sources(
    pass: &mut Pass,
    input: &mut PassInput,
    mut unsaved: BTreeMap<SourceName, SourceState>,
    is_continued: &(dyn Fn(&SourceName) -> bool + Sync),
) {
    let PassInput { read_status, views, homes, states } = input;
    let ((_, findings), leased) =
        (measure(views, pass.options.slots, read_status), leased_processes(views));
    let processable = views.iter_mut().filter(|view| view.access.can_write() || view.has_ledger());
    let work =
        processable.map(|view| (pass.fork(), unsaved.remove(&view.source.name), view)).collect();
    let outcomes = side_by_side(work, |(mut pass, unsaved, view): (Pass, _, &mut SourceView)| {
        let is_continued = is_continued(&view.source.name);
        (pass.process_source(view, &findings, &leased, unsaved, is_continued), pass, &*view)
    });
    for (outcome, part, view) in outcomes {
        let name = &view.source.name;
        pass.join(part);
        match outcome {
            Ok(processed) => {
                if let Some(home) =
                    homes.iter_mut().find(|it| it.is_source && it.source.name == *name)
                {
                    (home.is_writable, home.now, home.pending_actions) =
                        (true, view.now, processed.pending_actions);
                }
                processed
                    .fault
                    .into_iter()
                    .for_each(|fault| read_status.miss(Problem::new(name, fault)));
                states.insert(name.clone(), processed.state);
            }
            // With no state folder to write to, an engine is watched all the same.
            Err(_)
                if view.has_ledger()
                    && view.fault.is_none()
                    && view.source.ledger.as_ref().is_some_and(|it| !it.is_configured) => {}
            Err(error) => read_status.miss(Problem::new(name, error)),
        }
    }
}

/// The first that can be made. A dry run has one that is never written.
pub fn create_state_db(
    pass: &mut Pass,
    temp_folder: &mut Option<TempDir>,
) -> Option<IncidentStore> {
    let (sources, scope) = (pass.sources, &pass.options.scope);
    let make = |place: &LedgerPlace| {
        let store = ledger::create(place, &sources.clock).ok()?;
        store.read(|tx| tx.incident_store(store.source(), false, scope)).ok()
    };
    if pass.options.dry_run {
        let (open, newest, scopes, known, elsewhere, has_notices, pending_actions) =
            Default::default();
        let (source, now) = (Source::at(""), (sources.clock)());
        return Some(IncidentStore {
            source,
            is_source: false,
            is_writable: true,
            now,
            open,
            newest,
            scopes,
            sources: known,
            elsewhere,
            has_notices,
            pending_actions,
        });
    }
    state_db::locations(sources, None).iter().find_map(make).or_else(|| {
        *temp_folder = temp_folder.take().or_else(|| TempDir::new().ok());
        let why = "no ledger can be written, so incidents are forgotten when this process ends, and are then paged again; set `ledger` in the configuration";
        pass.report(WatchdogAction::Note, None, Err(why.to_owned()));
        make(state_db::locations(sources, Some(temp_folder.as_ref()?.path())).last()?)
    })
}

/// Without it, what one source keeps for the others would be opened again when that source is lost.
pub fn note_elsewhere(pass: &Pass, homes: &[IncidentStore], elsewhere: &Elsewhere) {
    let (sources, apart) = (pass.sources, homes.iter().find(|home| !home.is_source));
    if sources.list.found.len() < 2
        || apart.map_or(elsewhere.is_empty(), |it| it.elsewhere == *elsewhere)
    {
        return;
    }
    let store = match apart {
        Some(home) => Store::open(&home.source, Intent::Write, &sources.clock).ok(),
        None => state_db::locations(sources, None)
            .first()
            .and_then(|place| ledger::create(place, &sources.clock).ok()),
    };
    // A watchdog needs no state folder of its own.
    let _ = store.map(|it| {
        it.write(|tx| {
            tx.put_state_part(
                StateOwner::Scope(&pass.options.scope),
                StatePart::Elsewhere,
                elsewhere,
            )
        })
    });
}
