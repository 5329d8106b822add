//! Takes a snapshot. The file is created atomically, and never replaces another.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempPath;

use crate::host::scratch::ScratchFolder;
use crate::model::*;
use crate::store::Store;

pub fn snapshot(store: &Store, file: &Path) -> Result<SnapshotAnswer> {
    let failed = |error| cannot_create(file, &error);
    // SQLite would apply a leftover journal of that name to the new file.
    for suffix in ["", "-wal", "-journal"] {
        let name = companion(file, suffix);
        if fs::symlink_metadata(&name).is_ok() {
            return Err(cannot_create(&name, &io::ErrorKind::AlreadyExists.into()));
        }
    }
    let target = std::path::absolute(file).map_err(failed)?;
    let folder = target.parent().unwrap_or(&target);
    let scratch = ScratchFolder::new(folder, ".runwatch-snapshot-").map_err(failed)?;
    let copy = scratch.path().join("copy.db");
    let taken_at = store.snapshot_to(&copy).map_err(|error| error.at(&store.source().name))?;
    let bytes = publish(&copy, &target).map_err(failed)?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
    let file = file.to_string_lossy().into_owned();
    let next = vec![CommandLine::new("status").option("--db", &file)];
    let beats = store.source().beats_from.as_ref();
    let beats =
        beats.map(|location| format!("its heartbeats are in {location}, and not in the copy"));
    let (source, notes) = (store.source().name.clone(), Vec::from_iter(beats));
    Ok(SnapshotAnswer { changed: true, source, file, taken_at, bytes, next, notes, run: () })
}

/// Moves the copy to `target`, and returns its size. It holds payloads and results, so only its owner may read it.
fn publish(copy: &Path, target: &Path) -> io::Result<u64> {
    let file = File::open(copy)?;
    let metadata = file.metadata()?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    file.sync_all()?;
    TempPath::try_from_path(copy)?.persist_noclobber(target).map_err(|failure| failure.error)?;
    Ok(metadata.len())
}

/// Why a new file could not be made or written.
pub(super) fn cannot_create(file: &Path, error: &io::Error) -> Error {
    let file = file.display();
    match error.kind() {
        io::ErrorKind::AlreadyExists => Error::refused(format!("{file} already exists"))
            .hint("choose a new name; runwatch never overwrites a file"),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            Error::new(Code::Missing, format!("there is no folder for {file}"))
                .hint("make the folder, or correct the name")
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            Error::new(Code::Permission, format!("no permission to write {file}"))
                .hint("choose a folder that you can write to")
        }
        _ => Error::new(Code::Unavailable, format!("{file} could not be written: {error}"))
            .hint("check the name, and the free space on its disk"),
    }
}
