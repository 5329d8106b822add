//! `doctor`'s checks of a SQLite file or a PostgreSQL server.

use crate::model::CheckSubject::{Durability, File, Lock, Ownership, Wal};
use crate::model::*;

/// SQLite checkpoints the WAL at about 4 MiB, unless an open read transaction prevents it.
const LARGE_WAL_BYTES: u64 = 256 << 20;

pub fn storage_checks(storage: &Storage, capabilities: Capabilities) -> Vec<Check> {
    match storage {
        // No worker writes to a snapshot, so only its integrity matters.
        Storage::File(file) if capabilities.is_snapshot() => vec![integrity(file)],
        Storage::File(file) => {
            let lock = lock(file.lock, |pid| {
                format!(
                    "look at it with `ps -fp {pid}`, then let it go on or end it; its open transaction rolls back"
                )
            });
            [vec![integrity(file)], journal(file), vec![ownership(file), lock]].concat()
        }
        Storage::Hosted => Vec::new(),
        Storage::Server(server) => vec![
            durability(server),
            lock(server.lock, |pid| {
                format!(
                    "end it with `SELECT pg_terminate_backend({pid})`, and set idle_in_transaction_session_timeout"
                )
            }),
        ],
    }
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

fn integrity(file: &FileFacts) -> Check {
    if !file.is_checked {
        File.note("its integrity was not checked, since that would hold up its engine's writes")
            .fixed_by("run doctor on a snapshot, taken at a quiet time")
    } else if file.damage.any() {
        File.problem(
            format!("the file is damaged: {}", file.damage),
            "stop the workers, then restore the file from a backup, or salvage it with `.recover` in the sqlite3 shell",
        )
    } else {
        File.ok(format!("{}, and it passes SQLite's integrity check", mebibytes(file.bytes)))
    }
}

fn journal(file: &FileFacts) -> Vec<Check> {
    let Some(bytes) = file.wal_bytes else {
        let note = Wal.note("it uses a rollback journal, so a long read holds up writers");
        let fix = "on a local disk, `PRAGMA journal_mode = WAL` lets them work side by side";
        return vec![note.fixed_by(fix)];
    };
    let size = match file.medium {
        FileSystemKind::Network => Wal.problem(
            "the file is on a network file system, where a WAL does not work",
            "move it to a local disk, or use PostgreSQL",
        ),
        _ if bytes > LARGE_WAL_BYTES => Wal.problem(
            format!("the WAL has grown to {}", mebibytes(bytes)),
            "end the reader that holds a transaction open, then run `PRAGMA wal_checkpoint(TRUNCATE)`",
        ),
        _ => Wal.ok(format!("the WAL holds {}", mebibytes(bytes))),
    };
    let bug = Wal
        .note("SQLite 3.7.0 to 3.51.2 can lose committed WAL writes when connections share a file; runwatch's own has the fix")
        .fixed_by("workers that write plain SQL should see 3.51.3 or later from `SELECT sqlite_version()`");
    vec![size, bug]
}

fn ownership(file: &FileFacts) -> Check {
    let (owner, foreign) = (file.owner, &file.foreign_files);
    if foreign.any() {
        Ownership.problem(
            format!(
                "user {owner} owns the database but not its {foreign}, so that user's writes may fail"
            ),
            format!("`chown {owner}` those files; do not delete them, since they may hold commits"),
        )
    } else if file.is_world_writable {
        Ownership
            .note("every user may write the file, and so get round any fence")
            .fixed_by("`chmod o-w` the file")
    } else {
        Ownership.ok(format!("user {owner} owns it, and no other user's journal is in the way"))
    }
}

fn durability(server: &ServerFacts) -> Check {
    if !server.volatile.any() {
        return Durability.ok(format!("PostgreSQL {} syncs each commit", server.version));
    }
    Durability.problem(
        format!("a crash can undo a commit, and so issue a token twice: {}", server.volatile),
        "turn those settings on, and `ALTER TABLE ... SET LOGGED` any unlogged table",
    )
}

fn lock(lock: Option<HeldLock>, fix: impl Fn(i64) -> String) -> Check {
    match lock {
        Some(HeldLock { pid, held }) => Lock.problem(
            format!("process {pid} has held a write lock for at least {held} without committing, which blocks recovery"),
            fix(pid),
        ),
        None => Lock.ok("no writer was seen to sit on a lock"),
    }
}
