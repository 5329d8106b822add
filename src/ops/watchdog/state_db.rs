//! The databases that keep incidents and are none of the sources.
//!
//! The ledger takes those that no adopted source can. A spare stands in while the ledger cannot be
//! used, or every pass would page anew.

use crate::ops::read::outbox::backlog;
use std::path::Path;

use crate::decide::watchdog::outbox;
use crate::decide::watchdog::scopes::WatchedSources;
use crate::host::home::absolute;
use crate::host::service;
use crate::model::*;
use crate::ops::ledger;
use crate::ops::read::sources::Sources;
use crate::store::{Intent, Store, Tx};

const SPARE_FILE: &str = "watchdog-spare.db";

/// In the order in which they are used. `temp_folder` is a folder for the life of one process.
pub fn locations(sources: &Sources, temp_folder: Option<&Path>) -> Vec<LedgerPlace> {
    let file = LedgerPlace::file;
    let named = sources
        .list
        .found
        .iter()
        .filter_map(|source| source.ledger.clone())
        .find(|place| place.is_configured);
    let spares = service::state_folder().into_iter().chain(temp_folder.map(Path::to_owned));
    let all = named
        .or_else(|| service::own_database().map(file))
        .into_iter()
        .chain(spares.map(|folder| file(folder.join(SPARE_FILE))));
    // A source that is also the ledger keeps its incidents as a source.
    all.filter(|place| sources.list.found.iter().all(|source| source.location != place.location))
        .collect()
}

/// Reads each of `places` that has been made.
pub fn read<T>(
    locations: &[LedgerPlace],
    intent: Intent,
    clock: &Clock,
    read: impl Fn(&Source, &Tx) -> Result<T>,
) -> (Vec<T>, Vec<Problem>) {
    let (mut answers, mut problems) = (Vec::new(), Vec::new());
    for place in locations
        .iter()
        .filter(|place| !matches!(&place.location, Location::File(path) if !path.exists()))
    {
        let (source, is_server) =
            (ledger::source(place), !matches!(place.location, Location::File(_)));
        let opened = Store::open(&source, intent, clock)
            .and_then(|store| store.require_writable().map(|()| store));
        match opened.and_then(|store| store.read(|tx| read(&source, tx))) {
            Ok(answer) => answers.push(answer),
            Err(error)
                if error.code == Code::NotAdopted
                    || (is_server && error.code == Code::NotARunDatabase) => {}
            Err(error) if matches!(error.code, Code::Damaged | Code::NotARunDatabase) => {
                let hint =
                    "it is the watchdog's ledger: restore it, or move it away to begin a new one";
                problems.push(Problem::new(&source.name, error.hint(hint)))
            }
            Err(error) => problems.push(Problem::new(&source.name, error)),
        }
    }
    (answers, problems)
}

pub fn watched(sources: &Sources, scope: WatchScope) -> WatchedSources {
    let place = |source: &Source| {
        let location = absolute(&source.location);
        // Two mappings of one database may give one id to different runs.
        let entry = source.mapping.as_ref().and(source.entry.as_ref());
        (
            source.name.clone(),
            SourceDigest(digest(format!("{location} {entry:?}"))[..10].to_owned()),
        )
    };
    WatchedSources::new(scope, sources.list.found.iter().map(place).collect())
}

/// For a command that is no watchdog.
pub fn unscoped(sources: &Sources) -> WatchedSources {
    watched(sources, WatchScope(String::new()))
}

/// What waits in the ledgers to be told of these sources, and a note for each that could not be read.
pub fn undelivered(
    sources: &Sources,
    temp_folder: Option<&Path>,
) -> (Vec<Undelivered>, Vec<String>) {
    let backlog = |_: &Source, tx: &Tx| backlog(tx, Some(&unscoped(sources)));
    let (found, problems) =
        read(&locations(sources, temp_folder), Intent::Read, &sources.clock, backlog);
    let all = outbox::total(found.into_iter().flatten());
    let note = |problem: &Problem| {
        format!("undelivered notices are not counted in the ledger {}", problem.to_error())
    };
    (all, problems.iter().map(note).collect())
}
