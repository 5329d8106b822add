//! Remembers which of a glob's databases had live runs when they were last read, in the state folder.
//!
//! Each database has a small file of its own, so that reads at the same time do not undo each other. A read must
//! work without a state folder, so a failure here only means that less is remembered.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::home::absolute;
use super::{service, text_file};
use crate::model::*;

/// A database that had live runs, with the name that it had in that read.
#[derive(Serialize, Deserialize)]
pub struct Remembered {
    pub name: SourceName,
    pub path: String,
}

/// What is remembered for one glob.
pub struct GlobMemory {
    folder: PathBuf,
}

impl GlobMemory {
    pub fn of(glob: &str, state_folder: &Path) -> Self {
        Self { folder: state_folder.join("globs").join(digest(glob)) }
    }

    /// The remembered databases that are neither among `found` nor on the disk.
    pub fn absent(&self, found: &[Source]) -> Vec<Remembered> {
        let present: HashSet<_> =
            found.iter().map(|it| self.file(&absolute(&it.location))).collect();
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let read = |file: PathBuf| {
            let database: Remembered = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
            // One that is still on the disk was found under another name.
            (file == self.file(&database.path) && !Path::new(&database.path).is_file())
                .then_some(database)
        };
        files.filter(|file| !present.contains(file)).filter_map(read).collect()
    }

    pub fn remember(&self, source: &Source) {
        let database = Remembered { name: source.name.clone(), path: absolute(&source.location) };
        let file = self.file(&database.path);
        if !file.exists() {
            let _ = service::create_private_folder(&self.folder);
            let _ =
                text_file::replace(&file, &serde_json::to_string(&database).unwrap_or_default());
        }
    }

    /// `path` must be absolute.
    pub fn forget(&self, path: &str) {
        let _ = fs::remove_file(self.file(path));
    }

    fn file(&self, path: &str) -> PathBuf {
        self.folder.join(digest(path))
    }
}
