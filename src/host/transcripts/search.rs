//! Lists transcripts without opening them, so that thousands of old sessions cost little.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::model::*;

/// How many characters the UUID at the end of a transcript's name has.
const UUID_CHARACTERS: usize = 36;

/// A transcript as its folder lists it.
#[derive(Clone)]
pub struct Listed {
    pub path: PathBuf,
    pub written_at: Time,
}

impl Listed {
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(path.to_owned(), &fs::metadata(path).ok()?))
    }

    fn of(path: PathBuf, file: &Metadata) -> Self {
        let millis =
            file.mtime().saturating_mul(1000).saturating_add(file.mtime_nsec() / 1_000_000);
        Self { path, written_at: Time::from_millis(millis) }
    }

    /// The id of a session or a subagent that the file's name gives.
    pub fn id(&self) -> &str {
        let name = self.path.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
        let after_time = || name.get(name.len().checked_sub(UUID_CHARACTERS)?..);
        let id =
            if name.starts_with("rollout-") { after_time() } else { name.strip_prefix("agent-") };
        id.unwrap_or(name)
    }

    pub fn into_session(self, agent: Agent, process: AgentProcess) -> FoundSession {
        FoundSession {
            agent,
            id: self.id().to_owned(),
            folder: None,
            began_at: None,
            transcript: Some(self.path),
            written_at: self.written_at,
            subagents: Vec::new(),
            process,
        }
    }
}

/// A search for coding agents' sessions: which are wanted, and the folders and files that could not be read.
pub struct Search {
    /// A session that no process runs is wanted only if it was written after this time.
    pub since: Time,
    /// If set, the wanted sessions are those whose id begins with it, however old.
    pub id: Option<String>,
    pub problems: Vec<Error>,
}

impl Search {
    pub fn since(since: Time) -> Self {
        Self { since, id: None, problems: Vec::new() }
    }

    pub(super) fn wants(&self, id: &str, written_at: Time, presence: Presence) -> bool {
        match &self.id {
            Some(wanted) => id.starts_with(wanted),
            None => presence == Presence::Running || written_at >= self.since,
        }
    }

    /// The entries of `folder`. It has none if it does not exist.
    pub(super) fn entries(&mut self, folder: &Path) -> Vec<fs::DirEntry> {
        let listing = fs::read_dir(folder).and_then(Iterator::collect);
        self.unless_absent(folder, listing).unwrap_or_default()
    }

    /// The transcripts in `folder`, and in the folders up to `depth` levels below it.
    pub(super) fn transcripts(&mut self, folder: &Path, depth: usize) -> Vec<Listed> {
        let mut found = Vec::new();
        for entry in self.entries(folder) {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "jsonl") {
                let file = self.unless_absent(&path, entry.metadata());
                found.extend(file.map(|file| Listed::of(path, &file)));
            } else if depth > 0 {
                found.extend(self.transcripts(&path, depth - 1));
            }
        }
        found
    }

    /// The value that was read from `path`. An error is kept as a problem, unless it only says that nothing is there.
    pub(super) fn unless_absent<T>(&mut self, path: &Path, read: io::Result<T>) -> Option<T> {
        let code = match read.as_ref().map_err(io::Error::kind) {
            Ok(_) | Err(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return read.ok();
            }
            Err(io::ErrorKind::PermissionDenied) => Code::Permission,
            Err(_) => Code::Unavailable,
        };
        let error = Error::new(code, format!("{} cannot be read: {}", path.display(), read.err()?));
        self.problems
            .push(error.hint("sessions there are not counted; run this as the user who owns it"));
        None
    }
}
