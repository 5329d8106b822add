//! The databases in which a watchdog keeps its incidents.
//!
//! An adopted source keeps its own. Those about the fleet, or about a source that cannot be
//! written, go to the first source that can; if there is none, to the ledger.

use std::collections::BTreeSet;

use tempfile::TempDir;

use super::pass::WatchdogOptions;
use crate::host::service;
use crate::model::*;
use crate::ops::ledger;
use crate::ops::read::sources::Sources;
use crate::store::MemoryPart;
use crate::store::Store;

#[derive(Default)]
pub struct Ledgers {
    /// The sources that this pass tended, and what it remembers of each.
    pub watched: Vec<(Store, Memory)>,
    /// The same of the mapped ones, which keep no incident.
    pub probed: Vec<(SourceName, Memory)>,
    pub local: Option<Store>,
}

/// The ledger that the configuration names, or else the one in the state folder.
fn place(sources: &Sources) -> Option<LedgerPlace> {
    let named = sources
        .list
        .found
        .iter()
        .filter_map(|source| source.ledger.clone())
        .find(|place| place.is_configured);
    named.or_else(|| {
        Some(LedgerPlace {
            location: Location::File(service::own_database()?),
            is_configured: false,
        })
    })
}

/// If it has ever been needed.
pub fn local_source(sources: &Sources) -> Option<Source> {
    let is_there =
        |place: &LedgerPlace| !matches!(&place.location, Location::File(path) if !path.exists());
    // A source that is also the ledger keeps its incidents as a source.
    let is_apart = |place: &LedgerPlace| {
        sources.list.found.iter().all(|source| source.location != place.location)
    };
    place(sources).filter(is_there).filter(is_apart).as_ref().map(ledger::source)
}

impl Ledgers {
    pub fn all(&self) -> impl Iterator<Item = &Store> {
        self.watched.iter().map(|(store, _)| store).chain(&self.local)
    }

    pub fn tended(&self) -> impl Iterator<Item = &SourceName> {
        self.watched.iter().map(|(store, _)| &store.source().name)
    }

    pub fn memory(&self, source: &SourceName) -> Option<&Memory> {
        let own = self.watched.iter().map(|(store, memory)| (&store.source().name, memory));
        own.chain(self.probed.iter().map(|(name, memory)| (name, memory)))
            .find(|(name, _)| *name == source)
            .map(|(_, memory)| memory)
    }

    /// `spare` stands in, for the life of the process, for a state folder that cannot be written.
    pub fn open_local(
        &mut self,
        options: &WatchdogOptions,
        sources: &Sources,
        spare: &mut Option<TempDir>,
    ) {
        let clock = &sources.clock;
        let create = |place: LedgerPlace| ledger::create(&place, clock).ok();
        if spare.is_none() {
            self.local = local_source(sources)
                .and_then(|source| Store::open(&source, options.intent(), clock).ok());
        }
        if self.local.is_some() || options.dry_run || (spare.is_none() && !self.watched.is_empty())
        {
            return;
        }
        self.local = place(sources).filter(|_| spare.is_none()).and_then(create).or_else(|| {
            *spare = spare.take().or_else(|| TempDir::new().ok());
            let location = Location::File(spare.as_ref()?.path().join(service::OWN_FILE));
            create(LedgerPlace { location, is_configured: false })
        });
    }

    /// A database that has left its glob would otherwise just drop out of every count.
    pub fn miss_departed(&self, options: &WatchdogOptions, reading: &mut Reading) {
        let mut stored: Vec<(_, BTreeSet<SourceName>)> = Vec::new();
        for store in self.all() {
            match store.read(|tx| tx.recall(&options.name, MemoryPart::Sources)) {
                Ok(names) => stored.push((store, names.unwrap_or_default())),
                // Taken for an empty list, it would be written over and its sources forgotten.
                Err(error) => reading.miss(Problem::new(&store.source().name, error)),
            }
        }
        let mut known: BTreeSet<_> = stored.iter().flat_map(|(_, names)| names.clone()).collect();
        known.retain(|name| !options.forget.contains(name));
        for name in known.iter().filter(|name| !reading.sources.contains(name)).collect::<Vec<_>>()
        {
            let hint = format!(
                "if it was removed on purpose, add --forget {} to this command",
                shell_word(name.as_str())
            );
            let message = "it was watched before, and is no longer among the sources";
            reading.miss(Problem::new(name, Error::new(Code::Missing, message).hint(hint)));
        }
        known.extend(reading.sources.iter().cloned());
        for (store, _) in stored.iter().filter(|(_, names)| *names != known && !options.dry_run) {
            if let Err(error) =
                store.write(|tx| tx.remember(&options.name, MemoryPart::Sources, &known))
            {
                reading.miss(Problem::new(&store.source().name, error));
            }
        }
    }
}
