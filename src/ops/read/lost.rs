//! Notices that a glob has lost a database that had live runs.

use std::collections::BTreeSet;

use super::sources::Sources;
use crate::decide::fleet::lost_sources;
use crate::decide::fleet::view::SourceView;
use crate::host::glob_memory::GlobMemory;
use crate::host::home::absolute;
use crate::model::*;

impl Sources {
    /// Adds a problem for each database that a glob has lost. Those in `forget`, by name or path, are forgotten.
    #[must_use]
    pub fn with_lost(mut self, forget: &[SourceName]) -> Self {
        let found = &self.list.found;
        let Some(folder) = found.first().and_then(|it| it.state_folder.as_deref()) else {
            return self;
        };
        let mut problems: Vec<Problem> = Vec::new();
        for glob in BTreeSet::from_iter(found.iter().flat_map(|source| &source.globs)) {
            let memory = GlobMemory::of(glob, folder);
            let command = || Some(CommandLine::new("status").option("--db", glob));
            for database in memory.absent(found) {
                let is_its_path = |typed: &&SourceName| {
                    absolute(&Location::File(typed.as_str().into())) == database.path
                };
                let name = forget.iter().find(is_its_path).unwrap_or(&database.name);
                match lost_sources::problem(name, forget, "it had live runs", command()) {
                    Some(problem) => problems.push(problem),
                    None => memory.forget(&database.path),
                }
            }
        }
        problems.sort_by(|a, b| a.source.cmp(&b.source));
        problems.dedup_by(|a, b| a.source == b.source);
        self.list.problems.extend(problems);
        self
    }
}

/// Notes for later reads whether each database of a glob has live runs.
pub fn remember(views: &[SourceView]) {
    for view @ SourceView { source, .. } in views {
        let Some(folder) = &source.state_folder else { continue };
        for memory in source.globs.iter().map(|glob| GlobMemory::of(glob, folder)) {
            match lost_sources::has_live_runs(view) {
                Some(true) => memory.remember(source),
                Some(false) => memory.forget(&absolute(&source.location)),
                None => {}
            }
        }
    }
}
