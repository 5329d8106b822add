//! The watchdog's state database, which stores the incidents and notices that no source can.
//!
//! It is the database that `ledger` names in the configuration, or else a file in the state folder.
//! A spare file stands in while it cannot be used, because otherwise every pass would page again.

use std::path::Path;

use crate::decide::watchdog::outbox;
use crate::decide::watchdog::scopes::WatchedSources;
use crate::host::home::absolute;
use crate::host::service;
use crate::model::*;
use crate::ops::ledger;
use crate::ops::read::outbox::backlog;
use crate::ops::read::sources::Sources;
use crate::store::{self, Intent, Store, Tx};

const SPARE_FILE: &str = "watchdog-spare.db";

pub fn spare_in(folder: &Path) -> SideLocation {
    SideLocation::file(folder.join(SPARE_FILE))
}

fn primary(sources: &Sources) -> Option<SideLocation> {
    let mut named = sources.list.found.iter().filter_map(|source| source.ledger.clone());
    named
        .find(|it| it.is_configured)
        .or_else(|| service::default_state_db().map(SideLocation::file))
}

/// The adopted source that doubles as the state database: the only source, or the one that `ledger` names.
pub fn among_sources(sources: &Sources) -> Option<&Source> {
    let (found, primary) = (&sources.list.found, primary(sources).map(|it| it.location));
    found.iter().find(|source| found.len() == 1 || Some(&source.location) == primary.as_ref())
}

/// The state database and its spares, in order of preference, except any that is also a source.
pub fn locations(sources: &Sources, temp_folder: Option<&Path>) -> Vec<SideLocation> {
    let spares = [service::state_folder().as_deref().map(spare_in), temp_folder.map(spare_in)];
    let all = primary(sources).into_iter().chain(spares.into_iter().flatten());
    all.filter(|it| sources.list.found.iter().all(|source| source.location != it.location))
        .collect()
}

/// Runs `read` on each of the [`locations`] that exists. A named one that has gone missing is a problem.
pub fn read<T>(
    sources: &Sources,
    temp_folder: Option<&Path>,
    intent: Intent,
    read: impl Fn(&Source, &Tx) -> Result<T>,
) -> (Vec<T>, Vec<Problem>) {
    let (mut answers, mut problems) = (Vec::new(), Vec::new());
    for place in locations(sources, temp_folder) {
        let source = ledger::source(&place);
        let outcome = open(&source, intent, &sources.clock).and_then(|opened| match opened {
            Some(store) => store.read(|tx| read(&source, tx)).map(|answer| answers.push(answer)),
            None => store::refuse_if_lost(&place.location, &place.marker_files),
        });
        let Err(mut error) = outcome else { continue };
        if matches!(error.code, Code::Damaged | Code::NotARunDatabase) {
            error = error.hint("it is the watchdog's state database: restore it, or move it away to begin a new one");
        }
        problems.push(Problem::new(&source.name, error));
    }
    (answers, problems)
}

/// Opens a state database. Returns `None` if it, or runwatch's tables in it, have not been created.
fn open(source: &Source, intent: Intent, clock: &Clock) -> Result<Option<Store>> {
    let is_server = match &source.location {
        Location::File(path) if !path.exists() => return Ok(None),
        location => !matches!(location, Location::File(_)),
    };
    match Store::open(source, intent, clock).and_then(|it| it.require_writable().map(|()| it)) {
        Err(Error { code: Code::NotAdopted, .. }) => Ok(None),
        Err(Error { code: Code::NotARunDatabase, .. }) if is_server => Ok(None),
        opened => opened.map(Some),
    }
}

/// Runs `body` on every database that can store incidents: the writable sources, then the state databases.
pub fn read_all_homes<T: Send + 'static>(
    sources: &Sources,
    body: fn(&Source, &Tx) -> Result<T>,
) -> (ReadStatus, Vec<T>) {
    let (mut read_status, own) = sources.gather(move |store| {
        let read = || store.read(|tx| body(store.source(), tx));
        store.capabilities().can_write().then(read).transpose()
    });
    let (others, problems) = read(sources, None, Intent::Read, body);
    problems.into_iter().for_each(|problem| read_status.add_problem(problem));
    (read_status, own.into_iter().flatten().chain(others).collect())
}

pub fn watched(sources: &Sources, scope: WatchScope) -> WatchedSources {
    let with_digest = |source: &Source| {
        // Two mappings of one database may give one id to different runs.
        let entry = source.mapping.as_ref().and(source.entry.as_ref());
        let digest = digest(format!("{} {entry:?}", absolute(&source.location)));
        (source.name.clone(), SourceDigest(digest[..10].to_owned()))
    };
    WatchedSources::new(scope, sources.list.found.iter().map(with_digest).collect())
}

/// The sources of a command that is not a watchdog, and so has no scope.
pub fn unscoped(sources: &Sources) -> WatchedSources {
    watched(sources, WatchScope(String::new()))
}

/// Counts the notices about `sources` that wait in the state databases, with a note for each that cannot be read.
pub fn undelivered(
    sources: &Sources,
    temp_folder: Option<&Path>,
) -> (Vec<Undelivered>, Vec<String>) {
    let count = |_: &Source, tx: &Tx| backlog(tx, Some(&unscoped(sources)));
    let (found, problems) = read(sources, temp_folder, Intent::Read, count);
    let note = |problem: &Problem| {
        let error = problem.to_error();
        format!(
            "undelivered notifications are not counted in the watchdog's state database {error}"
        )
    };
    (outbox::total(found.into_iter().flatten()), problems.iter().map(note).collect())
}
