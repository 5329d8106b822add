//! Removes rows in short transactions, with room for the workers between them.

use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::model::*;
use crate::ops::snapshot::cannot_create;
use crate::store::prune::Archiver;
use crate::store::{Store, Tx};

/// How far a `prune` has got, for its progress display.
#[derive(Clone, Copy, Debug)]
pub enum PruneProgress {
    Runs { seen: u64, of: u64 },
    Beats { removed: u64 },
}

/// One pass of `prune` over a database: its cut-off time, its archive and its progress callback.
pub struct Sweep<'a> {
    pub store: &'a Store,
    pub before: Time,
    pub dry_run: bool,
    pub archive: Option<Archive>,
    pub report: &'a dyn Fn(PruneProgress),
}

impl Sweep<'_> {
    /// Runs `body` in one transaction. The rows that it removes are archived on disk before it commits.
    pub fn batch<T>(&self, body: impl FnOnce(&Tx, Archiver) -> Result<T>) -> Result<T> {
        let mut started = Instant::now();
        let value = self.store.write(|tx| {
            started = Instant::now();
            self.archiving(|archiver| body(tx, archiver))
        })?;
        // SQLite's lock has no queue, so a pause is needed to let other writers in.
        std::thread::sleep(started.elapsed());
        Ok(value)
    }

    /// Runs `body`, and returns only when the rows that it archived are on disk.
    pub fn archiving<T>(&self, body: impl FnOnce(Archiver) -> Result<T>) -> Result<T> {
        let Some(archive) = &self.archive else { return body(None) };
        let value = body(Some(&|row| archive.add(&row)))?;
        archive.sync().map(|()| value)
    }
}

/// The file of JSON lines to which `prune --archive` writes each row that it removes.
pub struct Archive {
    path: PathBuf,
    file: RefCell<BufWriter<File>>,
}

impl Archive {
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
            let absolute = std::path::absolute(path)?;
            File::open(absolute.parent().unwrap_or(&absolute))?.sync_all()?;
            io::Result::Ok(file)
        };
        let file = create().map_err(|error| cannot_create(path, &error))?;
        Ok(Self { path: path.to_owned(), file: RefCell::new(BufWriter::new(file)) })
    }

    fn add(&self, row: &ArchivedRow) -> Result<()> {
        self.write(|file| {
            serde_json::to_writer(&mut *file, row)?;
            file.write_all(b"\n")
        })
    }

    fn sync(&self) -> Result<()> {
        self.write(|file| file.flush().and_then(|()| file.get_ref().sync_data()))
    }

    fn write(&self, act: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
        act(&mut self.file.borrow_mut()).map_err(|error| cannot_create(&self.path, &error))
    }
}
