//! Opens a SQLite file without creating, deleting or damaging its `-wal` and `-shm` files.

use std::fs::{self, Metadata, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access, geteuid};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use super::errors;
use crate::model::*;
use crate::store::driver::Intent;

/// The smallest size of a `-shm` file that is in use.
const SHM_BYTES: u64 = 32 * 1024;

/// The identity of an open SQLite file, kept to detect that the file was deleted or replaced.
pub struct DatabaseFile {
    pub path: PathBuf,
    /// The file's metadata when it was opened.
    opened: Metadata,
    /// Whether it is read without locks, in which case a read is valid only if nothing wrote
    /// meanwhile.
    is_unlocked: bool,
}

fn has_wal_content(path: &Path) -> bool {
    fs::metadata(companion(path, "-wal")).is_ok_and(|wal| wal.len() > 0)
}

/// Whether `path` is missing or empty, so that `init` may create a database there.
pub fn is_missing_or_empty(path: &Path) -> bool {
    let is_missing_or_empty = match fs::metadata(path) {
        Ok(metadata) => metadata.is_file() && metadata.len() == 0,
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    };
    // SQLite would delete a `-wal` that may be all that is left of a database.
    is_missing_or_empty && !has_wal_content(path)
}

impl DatabaseFile {
    pub fn open(path: &Path, intent: Intent) -> Result<(Connection, Self)> {
        let may_create = intent == Intent::Create && is_missing_or_empty(path);
        let existing = if may_create { None } else { Some(inspect(path, intent)?) };
        let is_unlocked = intent == Intent::Read
            && existing.as_ref().is_some_and(|metadata| must_not_make_wal(path, metadata));
        if may_create {
            let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.is_dir();
            if let Some(folder) = path.parent().filter(is_missing) {
                let message = format!("there is no folder {}", folder.display());
                return Err(Error::new(Code::Missing, message).hint("make it, or correct --db"));
            }
            // If this fails, SQLite says why when it opens the file.
            let _ = create_private(path);
        }
        let mode = match intent {
            Intent::Read => OpenFlags::SQLITE_OPEN_READ_ONLY,
            _ if may_create => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            Intent::Write | Intent::Create => OpenFlags::SQLITE_OPEN_READ_WRITE,
        };
        // Always a URI, so that a file called `:memory:` or `file:x` is just a file.
        let absolute = std::path::absolute(path).map_err(|error| io_error(path, &error))?;
        let encoded = percent_encode(absolute.as_os_str().as_bytes(), NON_ALPHANUMERIC);
        let uri = format!("file:{encoded}{}", if is_unlocked { "?immutable=1" } else { "" });
        let flags = mode | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags)
            .map_err(|error| errors::explain(error, Some(path)))?;
        let opened = existing.map_or_else(|| fs::metadata(path), Ok);
        let opened = opened.map_err(|error| io_error(path, &error))?;
        Ok((connection, Self { path: absolute, opened, is_unlocked }))
    }

    /// Fails if the file was deleted or replaced. SQLite itself would silently go on using the old
    /// one.
    pub fn check_same(&self) -> Result<()> {
        let now = fs::metadata(&self.path).map_err(|error| io_error(&self.path, &error))?;
        if (now.dev(), now.ino()) != (self.opened.dev(), self.opened.ino()) {
            return Err(Error::new(Code::Missing, "the file was replaced while it was open")
                .hint("run the command again"));
        }
        let is_written =
            || now.modified().ok() != self.opened.modified().ok() || now.len() != self.opened.len();
        if self.is_unlocked && is_written() {
            let message = "the file changed during a read that could take no lock";
            let hint = "run the command again, or as the file's owner";
            return Err(Error::new(Code::Locked, message).hint(hint));
        }
        Ok(())
    }
}

/// Creates the file closed to other users, since it will hold payloads and results. SQLite gives
/// the `-wal` and `-shm` the same mode. An existing empty file keeps its group's permissions.
fn create_private(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(empty) => fs::set_permissions(path, Permissions::from_mode(empty.mode() & 0o770)),
        Err(_) => OpenOptions::new().append(true).create(true).mode(0o600).open(path).map(drop),
    }
}

/// Checks that `path` is a non-empty file that this user may open for `intent`.
fn inspect(path: &Path, intent: Intent) -> Result<Metadata> {
    let metadata = fs::metadata(path).map_err(|error| io_error(path, &error))?;
    let foreign =
        |message: &str, hint: String| Err(Error::new(Code::NotARunDatabase, message).hint(hint));
    if metadata.is_dir() {
        let folder = glob::Pattern::escape(&path.to_string_lossy());
        let glob = shell_option("--db", Path::new(&folder).join("*.db").display());
        let hint = format!("name the file, or a glob such as {glob}");
        return foreign("this is a directory, not a database file", hint);
    }
    if !metadata.is_file() {
        return foreign("this is not a regular file", "point --db at a SQLite database".to_owned());
    }
    // SQLite would open an empty file as a valid database with no tables.
    if metadata.len() == 0 {
        let hint = if has_wal_content(path) {
            "a -wal file beside it still holds data: copy both somewhere safe, then restore the database".to_owned()
        } else {
            let db = shell_option("--db", path.display());
            format!("check --db, or make it a run database with `runwatch init {db}`")
        };
        return foreign("the file is empty (0 bytes)", hint);
    }
    // Check first: SQLite would fall back to read-only, and leave files behind before it fails.
    let mut needed = AccessFlags::R_OK;
    needed.set(AccessFlags::W_OK, intent != Intent::Read);
    access(path, needed).map_err(|errno| io_error(path, &errno.into()))?;
    Ok(metadata)
}

/// Whether a reader must avoid creating the `-wal` and `-shm` files, as SQLite otherwise would. If
/// another user creates them the owner is locked out, and on a read-only or full disk it fails.
fn must_not_make_wal(path: &Path, metadata: &Metadata) -> bool {
    let user = geteuid();
    let Ok(real) = fs::canonicalize(path) else { return false };
    let is_ours = user.is_root() || user.as_raw() == metadata.uid();
    if is_ours && real.parent().is_some_and(can_create_files) {
        return false;
    }
    // A writer that found the disk full leaves a truncated `-shm`.
    let has_index = fs::metadata(companion(&real, "-shm")).is_ok_and(|shm| shm.len() >= SHM_BYTES);
    let is_in_use = companion(&real, "-wal").exists() && has_index;
    // `is_wal` comes last: closing the file drops this process's locks, but unused it has none.
    !is_in_use && !has_wal_content(&real) && is_wal(&real)
}

fn can_create_files(folder: &Path) -> bool {
    // Some file systems count no blocks at all.
    let is_full = statvfs(folder).is_ok_and(|disk| {
        let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        disk.blocks() > 0 && free < SHM_BYTES.into()
    });
    !is_full && access(folder, AccessFlags::W_OK).is_ok()
}

fn is_wal(path: &Path) -> bool {
    const READ_VERSION: usize = 19;
    let mut header = [0; READ_VERSION + 1];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header[READ_VERSION] == 2
}

fn io_error(path: &Path, error: &io::Error) -> Error {
    let shown = without_password(&path.to_string_lossy());
    match error.kind() {
        io::ErrorKind::NotFound if shown.contains("://") => {
            Error::new(Code::Missing, "no such file, and no URL that runwatch knows")
                .hint("it reads SQLite files, and postgres://, sqlite:// and d1:// URLs")
        }
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            let db = shell_option("--db", &shown);
            Error::new(Code::Missing, "no such file").hint(format!(
                "name the database with --db or RUNWATCH_DB, or make a new one with `runwatch init {db}`"
            ))
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            Error::new(Code::Permission, "permission denied")
                .hint("run as the database's owner, or as a user with access to it and its folder")
        }
        _ => Error::new(Code::Unavailable, error.to_string())
            .hint("check the path and its file system"),
    }
}
