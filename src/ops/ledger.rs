//! Creates the databases that hold a mapped source's records and its watchdog's state.

use super::init;
use crate::model::*;
use crate::store::{self, InitOptions, Intent, Store};

pub fn source(place: &SideLocation) -> Source {
    Source { location: place.location.clone(), ..Source::at(&place.location.to_string()) }
}

/// Creates the database that holds the watchdog's state for a mapped source, unless it exists.
pub fn ensure_state_db(store: &Store) -> Result<()> {
    match (store.ledger(), store.read_watchdog_state(|_| Ok(()))?) {
        (Some((place, clock)), None) => {
            create(place, clock).and_then(|_| store.write_watchdog_state(|_| Ok(())))
        }
        _ => Ok(()),
    }
}

/// Makes a mapped source's ledger ready for a write.
pub fn prepare(store: &Store) -> Result<()> {
    if store.ledger().is_some_and(|(place, _)| place.is_configured) {
        ensure_state_db(store)?;
    }
    store.prepare_ledger()
}

/// Opens the source with the user's own state database as its ledger, for a write that is no reason to
/// create one beside the source. The first other write moves the record there.
pub fn with_personal_ledger(store: &Store) -> Option<Result<Store>> {
    let (place, clock) = store.ledger()?;
    let ledger = Some(SideLocation { is_configured: true, ..place.clone() });
    let source = Source { ledger, ..store.source().clone() };
    Some(ensure_state_db(store).and_then(|()| Store::open(&source, Intent::Read, clock)))
}

/// Creates the database at `place`. It refuses to replace a named ledger that has gone missing.
pub fn create(place: &SideLocation, clock: &Clock) -> Result<Store> {
    let source = source(place);
    let named = |error: Error| error.prefixed("the ledger ");
    if let Ok(existing) = Store::open(&source, Intent::Write, clock) {
        return Ok(existing);
    }
    store::refuse_if_lost(&place.location, &place.marker_files)
        .map_err(|error| named(error.at(&source.name)))?;
    if let Location::File(path) = &place.location
        && let Some(folder) = path.parent()
    {
        // `init` says what is wrong if this fails.
        let _ = if place.is_configured {
            std::fs::create_dir_all(folder)
        } else {
            store::create_private_folder(folder)
        };
    }
    init::init(&source, InitOptions::default(), clock).map_err(named)?;
    Store::open(&source, Intent::Write, clock)
}
