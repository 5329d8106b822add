//! Turns SQLite's errors into a cause and a next step.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use nix::sys::stat::{major, minor};
use procfs_core::{FromRead, LockKind, Locks};
use rusqlite::{ErrorCode, ffi};

use crate::model::*;

/// How long to wait for a lock.
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(6);

pub fn is_busy(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

pub fn explain(error: rusqlite::Error, path: Option<&Path>) -> Error {
    if is_busy(&error) {
        return locked(path.and_then(lock_holder));
    }
    let cause = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    };
    let extended_code = error.sqlite_error().map(|error| error.extended_code.get());
    if extended_code == Some(ffi::SQLITE_READONLY_ROLLBACK) {
        let message = "a writer crashed and left a journal that a reader may not roll back";
        return Error::new(Code::Locked, message).hint(
            "any write, or opening the file with the sqlite3 shell as its owner, recovers it",
        );
    }
    let because = |what: &str| format!("{what} ({cause})");
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => {
            Error::new(Code::NotARunDatabase, "not a SQLite database, or its header is damaged")
                .hint("check --db, or restore the file from a snapshot")
        }
        Some(ErrorCode::DatabaseCorrupt) => {
            Error::new(Code::Damaged, because("the database is damaged")).hint(
                "restore it from a snapshot, or salvage it with `.recover` in the sqlite3 shell",
            )
        }
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
            let message = because("no access to the file, its folder or its -wal and -shm files");
            Error::new(Code::Permission, message)
                .hint("run as the database's owner; a writer needs to write the folder too")
        }
        Some(ErrorCode::DiskFull) => Error::new(Code::Unavailable, "the disk is full")
            .hint("free some space; nothing was recorded"),
        Some(ErrorCode::SystemIoFailure) => Error::new(Code::Unavailable, cause)
            .hint("check the disk: it may be full, failing or a network mount"),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => Error::refused(because(
            "a rule of the database's owner refused the write",
        ))
        .hint("nothing was changed; the owner's tables must accept the public columns and states"),
        _ => Error::new(Code::Unreadable, cause)
            .hint("`runwatch doctor` checks the file and its schema"),
    }
}

fn locked(holder: Option<i32>) -> Error {
    let waited = LOCK_TIMEOUT.as_secs();
    match holder {
        Some(pid) => Error::new(Code::Locked, format!("the database is locked by process {pid} (waited {waited}s)"))
            .hint(format!("look at it with `ps -fp {pid}`; a writer that is paused inside a transaction blocks all others")),
        None => Error::new(Code::Locked, format!("the database is locked (waited {waited}s)"))
            .hint("try again; if it lasts, look for a process that holds a transaction open"),
    }
}

/// The pid of the process that holds the database's write lock, if `/proc/locks` shows one.
pub fn lock_holder(path: &Path) -> Option<i32> {
    let path = fs::canonicalize(path).ok()?;
    let files = [path.clone(), companion(&path, "-shm")];
    let inodes: Vec<_> = files
        .iter()
        .filter_map(|file| fs::metadata(file).ok())
        .map(|it| (major(it.dev()), minor(it.dev()), it.ino()))
        .collect();
    let locks = Locks::from_file("/proc/locks").ok()?;
    let writers = locks.0.into_iter().filter(|lock| {
        matches!(lock.kind, LockKind::Write)
            && inodes.contains(&(lock.devmaj.into(), lock.devmin.into(), lock.inode))
    });
    writers.filter_map(|lock| lock.pid).find(|pid| u32::try_from(*pid) != Ok(std::process::id()))
}
