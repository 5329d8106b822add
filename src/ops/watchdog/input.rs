//! The first stages of a pass: it reads every database, acts on the sources, and makes sure of a state database.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tempfile::TempDir;

use super::pass::{Pass, WatchdogOptions};
use super::state_db;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::{account, sessions};
use crate::decide::watchdog::stale_processes::leased_processes;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::ledger;
use crate::ops::read::sources::Sources;
use crate::ops::read::view::{self, ReadOptions};
use crate::store::{Tx, mark_as_used};

/// What one watchdog pass has read from all databases: judged runs, incidents and saved state. It holds none open.
pub struct PassInput {
    pub read_status: ReadStatus,
    pub views: Vec<SourceView>,
    /// The databases that store incidents: the writable sources, then the state databases.
    pub homes: Vec<IncidentStore>,
    /// The watchdog's state for each source in which this pass has ticked.
    pub states: BTreeMap<SourceName, SourceState>,
}

impl PassInput {
    /// Reads incidents before runs, so that no incident is resolved by a view that is older than it.
    pub fn read(options: &WatchdogOptions, sources: &Sources, temp_folder: Option<&Path>) -> Self {
        let scope = options.scope.clone();
        let read = |source: &Source, tx: &Tx| tx.incident_store(source, &scope);
        let (state_dbs, problems) = state_db::read(sources, temp_folder, options.intent(), read);
        let (mut read_status, found) = sources.gather(move |store| {
            let read = || store.read(|tx| tx.incident_store(store.source(), &scope));
            let home = store.capabilities().can_write().then(read);
            Ok((home, view::whole(store, &ReadOptions::default())?))
        });
        let (own, mut views): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        sessions::keep_one_run_each(&mut views);
        account::for_fleet(&mut read_status, &views);
        let state_db_source = state_db::among_sources(sources).map(|source| &source.name);
        let mut homes = Vec::new();
        for (home, view) in own.into_iter().zip(&views) {
            let is_state_db = state_db_source == Some(&view.source.name);
            match home {
                // A source counts as writable once this pass has ticked in it.
                Some(Ok(home)) => homes.push(IncidentStore {
                    is_source: true,
                    is_state_db,
                    is_writable: false,
                    ..home
                }),
                Some(Err(error)) => read_status.add_problem(Problem::new(&view.source.name, error)),
                None => {}
            }
        }
        problems.into_iter().for_each(|problem| read_status.add_problem(problem));
        homes.extend(state_dbs);
        Self { read_status, views, homes, states: BTreeMap::new() }
    }

    /// Ticks in each source and acts on its runs, in parallel. The watch on the sources in
    /// `interrupted` begins again. `unsaved` is the state that the last pass of a dry run left.
    pub(super) fn process_sources(
        &mut self,
        pass: &mut Pass,
        mut unsaved: BTreeMap<SourceName, SourceState>,
        interrupted: &BTreeSet<SourceName>,
    ) {
        let Self { read_status, views, homes, states } = self;
        let (_, findings) = measure(views, pass.options.slots, read_status);
        let leased = leased_processes(views);
        let with_state =
            views.iter_mut().filter(|view| view.capabilities.can_write() || view.has_ledger());
        let work = with_state.map(|view| (pass.fork(), unsaved.remove(&view.source.name), view));
        let outcomes = side_by_side(Vec::from_iter(work), |(mut pass, unsaved, view)| {
            let is_continued = !interrupted.contains(&view.source.name);
            (pass.process_source(view, &findings, &leased, unsaved, is_continued), pass, &*view)
        });
        for (outcome, forked, view) in outcomes {
            let name = &view.source.name;
            pass.join(forked);
            match outcome {
                Ok(processed) => {
                    let home = homes.iter_mut().find(|it| it.is_source && it.source.name == *name);
                    if let Some(home) = home {
                        home.is_writable = true;
                        home.now = view.now;
                        home.pending_actions = processed.pending_actions;
                    }
                    if let Some(fault) = processed.fault {
                        read_status.add_problem(Problem::new(name, fault));
                    }
                    states.insert(name.clone(), processed.state);
                }
                // An engine is still watched when the state folder cannot be written.
                Err(_)
                    if view.has_ledger()
                        && view.fault.is_none()
                        && view.source.ledger.as_ref().is_some_and(|it| !it.is_configured) => {}
                Err(error) => read_status.add_problem(Problem::new(name, error)),
            }
        }
    }

    /// Makes sure that `homes` has a writable state database, by creating the first that can be created.
    pub(super) fn ensure_state_db(&mut self, pass: &mut Pass, temp_folder: &mut Option<TempDir>) {
        let (sources, homes) = (pass.sources, &mut self.homes);
        if homes.iter().any(|home| home.is_source && home.is_state_db && home.is_writable) {
            return;
        }
        if pass.options.dry_run {
            return homes.push(IncidentStore::empty(Source::at(""), (sources.clock)()));
        }
        let create = |location: &SideLocation| {
            let store = ledger::create(location, &sources.clock)?;
            store.read(|tx| tx.incident_store(store.source(), &pass.options.scope))
        };
        for location in state_db::locations(sources, temp_folder.as_ref().map(TempDir::path)) {
            let name = ledger::source(&location).name;
            if !homes.iter().any(|home| home.source.location == location.location) {
                match self.read_status.is_whole(&name).then(|| create(&location)) {
                    Some(Ok(home)) => homes.insert(homes.partition_point(|it| it.is_source), home),
                    // Other hosts may rely on a named database, so a spare must not replace it unnoticed.
                    Some(Err(error)) if location.is_configured => {
                        self.read_status.add_problem(Problem::new(&name, error));
                        continue;
                    }
                    Some(Err(_)) | None => continue,
                }
            }
            return mark_as_used(&location.location, &location.marker_files);
        }
        *temp_folder = TempDir::new().ok();
        let spare = temp_folder.as_ref().map(|folder| state_db::spare_in(folder.path()));
        homes.extend(spare.iter().flat_map(create));
        let why = "no state database can be written, so incidents are forgotten when this process ends, and are then paged again; set `ledger` in the configuration";
        pass.report(WatchdogAction::Note, None, None, Err(why.to_owned()));
    }
}
