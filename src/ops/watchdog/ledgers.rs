//! The databases in which a watchdog keeps its incidents.
//!
//! An adopted source keeps its own. Those about the fleet, or about a source that cannot be
//! written, go to the first source that can; if there is none, to a file of the watchdog's own.

use std::collections::BTreeSet;
use std::path::Path;

use tempfile::TempDir;

use super::pass::WatchdogOptions;
use crate::host::service;
use crate::model::*;
use crate::ops::init;
use crate::store::MemoryPart;
use crate::store::{InitOptions, Store};

const LOCAL_FILE: &str = "watchdog.db";

#[derive(Default)]
pub struct Ledgers {
    /// The sources that this pass tended, and what it remembers of each.
    pub watched: Vec<(Store, Memory)>,
    pub local: Option<Store>,
}

/// The watchdog's own file, if it has ever needed one.
pub fn local_source() -> Option<Source> {
    service::state_folder()
        .map(|folder| source_in(&folder))
        .filter(|source| Path::new(&source.argument).exists())
}

fn source_in(folder: &Path) -> Source {
    Source::at(&folder.join(LOCAL_FILE).to_string_lossy())
}

impl Ledgers {
    pub fn all(&self) -> impl Iterator<Item = &Store> {
        self.watched.iter().map(|(store, _)| store).chain(&self.local)
    }

    pub fn tended(&self) -> impl Iterator<Item = &SourceName> {
        self.watched.iter().map(|(store, _)| &store.source().name)
    }

    pub fn memory(&self, source: &SourceName) -> Option<&Memory> {
        self.watched
            .iter()
            .find(|(store, _)| store.source().name == *source)
            .map(|(_, memory)| memory)
    }

    /// `spare` stands in, for the life of the process, for a state folder that cannot be written.
    pub fn open_local(
        &mut self,
        options: &WatchdogOptions,
        clock: &Clock,
        spare: &mut Option<TempDir>,
    ) {
        let create = |folder: &Path| {
            std::fs::create_dir_all(folder).ok()?;
            init::init(&source_in(folder), InitOptions::default(), clock).ok()?;
            Store::open(&source_in(folder), options.intent(), clock).ok()
        };
        if spare.is_none() {
            self.local = local_source()
                .and_then(|source| Store::open(&source, options.intent(), clock).ok());
        }
        if self.local.is_some() || options.dry_run || (spare.is_none() && !self.watched.is_empty())
        {
            return;
        }
        self.local = service::state_folder()
            .filter(|_| spare.is_none())
            .and_then(|folder| create(&folder))
            .or_else(|| {
                *spare = spare.take().or_else(|| TempDir::new().ok());
                create(spare.as_ref()?.path())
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
