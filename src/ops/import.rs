//! Opens a source for reading. One that is not a database is imported: it fills a database in memory, which is then
//! read like any other. Every read imports anew, so there is no cache to go stale.

mod database;
mod sessions;

use self::database::{Import, Importer};
use self::sessions::SessionImporter;
use crate::host::sources::DEFAULT_FILE;
use crate::host::transcripts;
use crate::model::*;
use crate::store::{Intent, Store};

pub fn open_to_read(source: &Source, clock: &Clock) -> Result<Store> {
    match &source.location {
        Location::Agents(home) => import(source, clock, &SessionImporter { home: home.as_deref() }),
        _ => Store::open(source, Intent::Read, clock).map_err(|error| or_agents(source, error)),
    }
}

fn import(source: &Source, clock: &Clock, importer: &dyn Importer) -> Result<Store> {
    let filled = Import::new(source, clock).and_then(|mut import| {
        importer.fetch(&source.scope, &mut import)?;
        Ok(import.finish())
    });
    filled.map_err(|error| error.at(&source.name))
}

/// Someone who has no database may be asking about their coding agents.
fn or_agents(source: &Source, error: Error) -> Error {
    if error.code == Code::Missing && source.argument == "agents" {
        return error.hint("for your coding agents' sessions, add a colon: `--db agents:`");
    }
    if error.code != Code::Missing || source.argument != DEFAULT_FILE || !transcripts::exist() {
        return error;
    }
    let otherwise = prefixed("; otherwise ", error.hint.as_ref());
    error.hint(format!("for your coding agents' sessions, add `--db agents:`{otherwise}"))
}
