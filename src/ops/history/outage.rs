//! The fleet's outage report, built from a window of events, the watchdog's incidents, and the
//! present state of the runs.

use std::sync::Arc;

use super::{HistoryQuery, Timeline};
use crate::decide::fleet::{account, sessions};
use crate::decide::history::outage::OutageBuilder;
use crate::model::*;
use crate::ops::read::sources::Sources;
use crate::ops::read::view::{self, ReadOptions};
use crate::ops::watchdog::state_db;
use crate::store::Intent;

/// How many failed runs of one source are loaded in full. The rest are known only from their
/// events.
const MOST_FAILED: usize = 10_000;

pub fn report(sources: &Sources, query: &HistoryQuery) -> Result<OutageAnswer> {
    let (mut timeline, mut outage, policy) =
        (Timeline::open(sources, query)?, OutageBuilder::default(), Policy::default());
    let scope = ImportScope { is_whole: true, ..query.import_scope() };
    let (sources, whole) = (&sources.importing(query.import_scope()), Arc::new(scope));
    timeline.found.iter_mut().for_each(|source| source.scope = Arc::clone(&whole));
    timeline.prefers_transcripts = false;
    timeline.read(&mut |entry| {
        outage.add_entry(&entry, &policy);
        Ok(())
    })?;
    let (mut summary, filter) = (timeline.summary, &query.filter);
    let window = summary.window;
    let runs = RunFilter { states: vec![State::Failed], ..RunFilter::default() };
    let finished = Some(FinishedFilter { runs, since: query.since.clone(), most: MOST_FAILED });
    let options = ReadOptions { finished, ..query.options.clone() };
    let (mut read_status, found) = sources.gather(move |store| {
        let read_incidents = || store.read(|tx| tx.incidents_since(window.since));
        let incidents =
            if store.capabilities().has_audit_log { read_incidents()? } else { Vec::new() };
        Ok((view::whole(store, &options)?, (incidents, store.read(|tx| tx.policy_history())?)))
    });
    let (mut views, (own, changes)): (Vec<_>, (Vec<_>, Vec<_>)) = found.into_iter().unzip();
    sessions::keep_one_run_each(&mut views);
    if filter.is_empty() {
        for changes in changes {
            outage.add_policy_changes(changes, window);
        }
    }
    account::for_fleet(&mut read_status, &views);
    for problem in read_status.problems() {
        super::add_problem_once(&mut summary.read_status, problem.clone());
    }
    // A run with no event in the window can match only a filter on run ids.
    let is_by_name =
        EventFilter { runs: Patterns::default(), family: None, ..filter.clone() }.is_empty();
    let fits = |outage: &OutageBuilder, source: &SourceName, id: &RunId| {
        outage.has(source, id) || (is_by_name && filter.admits_run(id))
    };
    for view in &views {
        for run in view.runs.iter().chain(&view.finished) {
            if fits(&outage, &view.source.name, &run.facts.row.id) {
                outage.add_run(&view.report(run), window, view.now);
            }
        }
    }
    let watched = state_db::unscoped(sources);
    let (in_state_dbs, _) = state_db::read(sources, None, Intent::Read, |_, tx| {
        // Other fleets may share a state database.
        let mut scopes = tx.scopes()?;
        scopes.retain(|_, record| watched.overlaps(record));
        let mut incidents = tx.incidents_since(window.since)?;
        incidents.retain(|it| match &it.source_digest {
            Some(digest) => watched.name(Some(digest)).is_some(),
            None => it.scope.as_ref().is_some_and(|scope| scopes.contains_key(scope)),
        });
        Ok(incidents)
    });
    let own = own
        .into_iter()
        .zip(&views)
        .flat_map(|(all, view)| all.into_iter().map(|it| (it, Some(&view.source.name))));
    for (incident, home) in own.chain(in_state_dbs.into_iter().flatten().map(|it| (it, None))) {
        let by_digest = watched.name(incident.source_digest.as_ref());
        let source = if incident.scope.is_none() { home } else { by_digest };
        let is_wanted = match &incident.condition.run_id {
            Some(id) => source.is_some_and(|source| fits(&outage, source, id)),
            None => filter.is_empty(),
        };
        if is_wanted {
            outage.add_incident(incident, source, window);
        }
    }
    Ok(OutageAnswer { read_status: summary.read_status, window, outage: outage.finish() })
}
