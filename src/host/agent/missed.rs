//! Keeps a note of a session's unrecorded events in the state folder, until its next event is recorded.
//!
//! Errors are ignored here, since the hook has already told the person that an event was not
//! recorded.

use std::fs;
use std::path::PathBuf;

use crate::host::service::{create_private_folder, state_folder};
use crate::model::*;

/// The local file in which `worker hook` notes a session's events that it could not record while the database was down.
pub struct MissedFile(Option<PathBuf>);

impl MissedFile {
    pub fn of(session: &str) -> Self {
        Self(state_folder().map(|folder| folder.join("missed-events").join(digest(session))))
    }

    pub fn read(&self) -> MissedEvents {
        let bytes = self.0.as_ref().and_then(|path| fs::read(path).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// With nothing missed, the file is removed.
    pub fn write(&self, missed: MissedEvents) {
        let Some(path) = &self.0 else { return };
        let _ = if missed == MissedEvents::default() {
            fs::remove_file(path)
        } else {
            let folder = path.parent().map_or(Ok(()), create_private_folder);
            folder.and_then(|()| fs::write(path, serde_json::to_vec(&missed)?))
        };
    }
}
