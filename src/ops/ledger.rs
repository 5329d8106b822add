//! Makes a ledger when it is first written to.

use super::init;
use crate::model::*;
use crate::store::{InitOptions, Intent, Store};
use std::os::unix::fs::DirBuilderExt;

pub fn nowhere() -> Error {
    Error::new(Code::Config, "there is no state folder for a ledger")
        .hint("set `ledger` in the configuration")
}

pub fn source(place: &LedgerPlace) -> Source {
    Source { location: place.location.clone(), ..Source::at(&place.location.to_string()) }
}

/// That of a mapped source, unless it is there.
pub fn make(store: &Store) -> Result<()> {
    match (store.ledger().zip(store.ledger_clock()), store.read_watchdog_state(|_| Ok(()))?) {
        (Some((place, clock)), None) => {
            create(place, clock).and_then(|_| store.write_watchdog_state(|_| Ok(())))
        }
        _ => Ok(()),
    }
}

pub fn create(place: &LedgerPlace, clock: &Clock) -> Result<Store> {
    let source = source(place);
    if let Location::File(path) = &place.location {
        // `init` says what is wrong if this fails.
        let mode = if place.is_configured { 0o777 } else { 0o700 };
        let _ = path
            .parent()
            .map(|folder| std::fs::DirBuilder::new().recursive(true).mode(mode).create(folder));
    }
    init::init(&source, InitOptions::default(), clock).map_err(|error| Error {
        message: format!("the ledger {error}"),
        cause: None,
        ..error
    })?;
    Store::open(&source, Intent::Write, clock)
}
