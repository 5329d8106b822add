//! Inspects the file or server that holds a database, for `doctor`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::model::*;
use crate::store::Store;
use crate::store::driver::sqlite::lock_holder;

/// A lock held for this long is reported, since no worker's write takes so long.
const HELD: Span = Span::seconds(2);

impl Store {
    pub fn storage(&self) -> Result<Storage> {
        match &self.source.location {
            Location::File(path) => self.file_facts(path).map(Storage::File),
            Location::Postgres(_) => self.server_facts().map(Storage::Server),
            Location::D1(_) | Location::Agents(_) => Ok(Storage::Hosted),
        }
    }

    fn file_facts(&self, path: &Path) -> Result<FileFacts> {
        let gone = |error: std::io::Error| Error::new(Code::Missing, error.to_string());
        let path = fs::canonicalize(path).map_err(gone)?;
        let file = fs::metadata(&path).map_err(gone)?;
        let beside = |suffix| fs::metadata(companion(&path, suffix)).ok();
        let is_foreign = |suffix: &&'static str| {
            beside(suffix).is_some_and(|other| {
                let is_shared = other.gid() == file.gid() && other.mode() & 0o020 != 0;
                file.uid() != 0 && other.uid() != file.uid() && !is_shared
            })
        };
        let pragma = |sql| self.read(|tx| tx.driver.all(sql, &[], |[text]| text.or_null()));
        // The check reads the whole file in one statement, which could block the engine's writers.
        let damage =
            if self.yields_to_writers { Vec::new() } else { pragma("PRAGMA integrity_check(20)")? };
        let damage = damage.iter().flat_map(|text| text.lines());
        let is_wal = pragma("PRAGMA journal_mode")? == ["wal"];
        Ok(FileFacts {
            bytes: file.len(),
            is_checked: !self.yields_to_writers,
            damage: damage.filter(|line| *line != "ok" && !line.starts_with("***")).collect(),
            wal_bytes: beside("-wal").map(|wal| wal.len()).or(is_wal.then_some(0)),
            owner: file.uid(),
            foreign_files: COMPANIONS.into_iter().filter(is_foreign).collect(),
            is_world_writable: file.mode() & 0o002 != 0,
            medium: file_system_kind(&path),
            lock: held_lock(&path, || pragma("PRAGMA data_version"))?,
        })
    }

    fn server_facts(&self) -> Result<ServerFacts> {
        self.read(|tx| {
            let texts = |sql: &str| tx.driver.all(sql, &[], |[text]| text.or_null());
            let off = "SELECT name || ' is off' FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') \
                       AND reset_val = 'off' ORDER BY name";
            let ours = "c.relkind = 'r' AND pg_table_is_visible(c.oid) AND \
                        (c.relname IN ('agent_runs', 'run_progress') OR left(c.relname, 9) = 'runwatch_')";
            let unlogged =
                format!("SELECT c.relname || ' is unlogged' FROM pg_class c WHERE c.relpersistence = 'u' AND {ours}");
            let volatile = texts(off)?.into_iter().chain(texts(&unlogged)?).collect();
            let idle = format!(
                "SELECT CAST(a.pid AS BIGINT), CAST(extract(epoch FROM clock_timestamp() - a.state_change) * 1000 AS BIGINT) \
                 FROM pg_stat_activity a JOIN pg_locks l ON l.pid = a.pid JOIN pg_class c ON c.oid = l.relation \
                 WHERE a.datname = current_database() AND a.state = 'idle in transaction' \
                 AND l.mode <> 'AccessShareLock' AND {ours} ORDER BY a.state_change"
            );
            let lock = tx.driver.first(&idle, &[], |[pid, held]| Some(HeldLock { pid: pid.int()?, held: Span::millis(held.int()?) }))?;
            Ok(ServerFacts {
                version: texts("SELECT current_setting('server_version')")?.concat(),
                volatile,
                lock: lock.filter(|lock| lock.held >= HELD),
            })
        })
    }
}

/// Finds a process that holds the write lock without committing. It only watches, and never takes the lock.
fn held_lock<V: PartialEq>(
    path: &Path,
    version: impl Fn() -> Result<V>,
) -> Result<Option<HeldLock>> {
    let Some(pid) = lock_holder(path) else { return Ok(None) };
    let (started, first) = (Instant::now(), version()?);
    while started.elapsed() < HELD.as_duration() {
        std::thread::sleep(Duration::from_millis(50));
        if lock_holder(path) != Some(pid) || version()? != first {
            return Ok(None);
        }
    }
    Ok(Some(HeldLock { pid: pid.into(), held: HELD }))
}

#[cfg(target_os = "linux")]
fn file_system_kind(path: &Path) -> FileSystemKind {
    use nix::sys::statfs::{self, FsType};
    const CIFS: FsType = FsType(0xFF53_4D42_u32 as _);
    const SMB2: FsType = FsType(0xFE53_4D42_u32 as _);
    match statfs::statfs(path).map(|system| system.filesystem_type()) {
        Ok(statfs::TMPFS_MAGIC) => FileSystemKind::Memory,
        Ok(statfs::NFS_SUPER_MAGIC | statfs::SMB_SUPER_MAGIC | CIFS | SMB2) => {
            FileSystemKind::Network
        }
        Ok(statfs::FUSE_SUPER_MAGIC) | Err(_) => FileSystemKind::Unknown,
        Ok(_) => FileSystemKind::Disk,
    }
}

#[cfg(not(target_os = "linux"))]
fn file_system_kind(_path: &Path) -> FileSystemKind {
    FileSystemKind::Unknown
}
