//! The default ledger of a SQLite source: a file beside the database, with the same permissions.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::model::*;
use crate::store::driver::Intent;
use crate::store::driver::sqlite::Sqlite;
use crate::store::schema::migrations;

/// The ledger's path. Symbolic links are followed, so that every name of the database leads to it.
pub fn beside(database: &Path) -> PathBuf {
    companion(&database.canonicalize().unwrap_or(database.into()), LEDGER_SUFFIX)
}

/// Why this user cannot create `ledger`, if they cannot.
pub fn obstacle(ledger: &Path) -> Option<&'static str> {
    access(ledger.parent()?, AccessFlags::W_OK).err().map(|_| "its folder is not writable")
}

/// Creates the ledger file atomically, since a reader would report a half-made one as damaged.
pub fn create(ledger: &Path, database: &Path, clock: &Clock) -> io::Result<()> {
    let folder = ledger.parent().unwrap_or(ledger);
    let new = tempfile::Builder::new().suffix(LEDGER_SUFFIX).tempfile_in(folder)?.into_temp_path();
    let add_tables = || {
        let file = Sqlite::open(&new, Intent::Create, clock)?;
        file.make_single_file()?;
        file.driver().within(Intent::Create, || migrations::create_ledger(&file))
    };
    add_tables().map_err(io::Error::other)?;
    copy_access(database, &new)?;
    match new.persist_noclobber(ledger) {
        // Another process created it first.
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(failure) => Err(failure.error),
        Ok(()) => fs::File::open(folder)?.sync_all(),
    }
}

fn copy_access(from: &Path, to: &Path) -> io::Result<()> {
    let model = fs::metadata(from)?;
    // Only root may give a file away, so the owner may stay whoever created it.
    let _ = chown(to, Some(model.uid()), None);
    // The database's group permissions must not go to some other group.
    let allowed = if chown(to, None, Some(model.gid())).is_ok() { 0o666 } else { 0o606 };
    fs::set_permissions(to, Permissions::from_mode(model.mode() & allowed | 0o600))
}
