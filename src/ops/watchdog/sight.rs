//! The first stages of a pass: reading every source and ledger, and tending the sources.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::ledgers;
use super::pass::{Pass, WatchdogOptions};
use crate::decide::fleet::account;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::view::SourceView;
use crate::decide::watchdog::strays::leased_processes;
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
    pub ledgers: Vec<IncidentStore>,
    pub memories: BTreeMap<SourceName, Memory>,
}

fn read_ledger(
    tx: &Tx,
    source: &Source,
    is_watched: bool,
    scope: &WatchScope,
    name: &str,
) -> Result<IncidentStore> {
    let mut ledger = tx.incident_ledger(source, is_watched, scope)?;
    if ledger.sources.is_none() && name.ends_with(&scope.0) {
        ledger.sources = tx.state_part(StateOwner::Named(name), StatePart::Sources)?;
    }
    Ok(ledger)
}

/// Incidents are read before runs, so that none is ended by a view that is older than it.
pub fn look(
    options: &WatchdogOptions,
    sources: &Sources,
    last_resort: Option<&TempDir>,
) -> PassInput {
    let (scope, name) = (options.scope.clone(), options.name.clone());
    let places = ledgers::places(sources, last_resort.map(TempDir::path));
    let (apart, problems) =
        ledgers::read(&places, options.intent(), &sources.clock, |source, tx| {
            read_ledger(tx, source, false, &scope, &name)
        });
    let (mut read_status, found) = sources.gather(move |store| {
        let ledger = store
            .access()
            .can_write()
            .then(|| store.read(|tx| read_ledger(tx, store.source(), true, &scope, &name)));
        Ok((ledger, view::whole(store, &ReadOptions::default())?))
    });
    let (own, views): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    account::for_fleet(&mut read_status, &views);
    let mut ledgers = Vec::new();
    for (ledger, view) in own.into_iter().zip(&views) {
        ledgers.extend(ledger.and_then(|it| {
            it.map_err(|error| read_status.miss(Problem::new(&view.source.name, error))).ok()
        }));
    }
    problems.into_iter().for_each(|problem| read_status.miss(problem));
    ledgers.extend(apart);
    PassInput { read_status, views, ledgers, memories: BTreeMap::new() }
}

pub fn tend_all(
    pass: &mut Pass,
    sight: &mut PassInput,
    mut unsaved: BTreeMap<SourceName, Memory>,
    is_continued: &(dyn Fn(&SourceName) -> bool + Sync),
) {
    let PassInput { read_status, views, ledgers, memories } = sight;
    let ((_, findings), leased) =
        (measure(views, pass.options.slots, read_status), leased_processes(views));
    let tendable = views.iter_mut().filter(|view| view.access.can_write() || view.has_ledger());
    let work =
        tendable.map(|view| (pass.fork(), unsaved.remove(&view.source.name), view)).collect();
    let outcomes = side_by_side(work, |(mut pass, unsaved, view): (Pass, _, &mut SourceView)| {
        let is_continued = is_continued(&view.source.name);
        (pass.process_source(view, &findings, &leased, unsaved, is_continued), pass, &*view)
    });
    for (outcome, part, view) in outcomes {
        let name = &view.source.name;
        pass.join(part);
        match outcome {
            Ok(tended) => {
                if let Some(ledger) =
                    ledgers.iter_mut().find(|it| it.is_watched && it.source.name == *name)
                {
                    (ledger.is_writable, ledger.now, ledger.pending_actions) =
                        (true, view.now, tended.pending_actions);
                }
                tended
                    .fault
                    .into_iter()
                    .for_each(|fault| read_status.miss(Problem::new(name, fault)));
                memories.insert(name.clone(), tended.memory);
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
pub fn make_ledger(pass: &mut Pass, last_resort: &mut Option<TempDir>) -> Option<IncidentStore> {
    let (sources, scope) = (pass.sources, &pass.options.scope);
    let make = |place: &LedgerPlace| {
        let store = ledger::create(place, &sources.clock).ok()?;
        store.read(|tx| tx.incident_ledger(store.source(), false, scope)).ok()
    };
    if pass.options.dry_run {
        let (open, newest, scopes, known, elsewhere, has_notices, pending_actions) =
            Default::default();
        let (source, now) = (Source::at(""), (sources.clock)());
        return Some(IncidentStore {
            source,
            is_watched: false,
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
    ledgers::places(sources, None).iter().find_map(make).or_else(|| {
        *last_resort = last_resort.take().or_else(|| TempDir::new().ok());
        let why = "no ledger can be written, so incidents are forgotten when this process ends, and are then paged again; set `ledger` in the configuration";
        pass.report(WatchdogAction::Note, None, Err(why.to_owned()));
        make(ledgers::places(sources, Some(last_resort.as_ref()?.path())).last()?)
    })
}

/// Without it, what one source keeps for the others would be opened again when that source is lost.
pub fn note_elsewhere(pass: &Pass, ledgers: &[IncidentStore], elsewhere: &Elsewhere) {
    let (sources, apart) = (pass.sources, ledgers.iter().find(|ledger| !ledger.is_watched));
    if sources.list.found.len() < 2
        || apart.map_or(elsewhere.is_empty(), |it| it.elsewhere == *elsewhere)
    {
        return;
    }
    let store = match apart {
        Some(ledger) => Store::open(&ledger.source, Intent::Write, &sources.clock).ok(),
        None => ledgers::places(sources, None)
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
