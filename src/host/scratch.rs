//! Private temporary folders that do not outlive their process.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use tempfile::TempDir;

/// The file that stays locked while the folder is in use.
const LOCK: &str = "lock";

/// A private temporary folder in which `snapshot` builds its file. It is removed on drop, or on a fatal signal.
pub struct ScratchFolder {
    folder: TempDir,
    _lock: File,
}

impl ScratchFolder {
    /// Creates the folder, and removes any that a killed process left in `parent`.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let others = fs::read_dir(parent).into_iter().flatten().flatten();
        let others = others.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        for other in others.map(|entry| entry.path()).filter(|path| is_abandoned(path)) {
            let _ = fs::remove_dir_all(other);
        }
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let path = folder.path().to_owned();
        std::thread::Builder::new().spawn(move || {
            let signal = signals.forever().next()?;
            // Another thread may create a file in the folder while it is being emptied.
            let _ = (0..3).any(|_| fs::remove_dir_all(&path).is_ok());
            emulate_default_handler(signal).ok()
        })?;
        // The file gets its name only once it is locked, or another process could remove the folder.
        let lock = tempfile::NamedTempFile::new_in(folder.path())?;
        let _ = lock.as_file().try_lock();
        Ok(Self { _lock: lock.persist(folder.path().join(LOCK))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn is_abandoned(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
}
