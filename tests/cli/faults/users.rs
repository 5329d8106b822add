//! Folders that cannot be written, and readers who do not own the database.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use nix::unistd::geteuid;

use super::progress;
use crate::support::{CommandOutput, World, binary, skip};

const OWNER: u32 = 61_001;
const ON_CALL: u32 = 61_002;
const READS: [&str; 5] = ["status", "stalled", "history r1", "reconcile", "status r1 --at now"];

/// A database in `data/` that several users can reach. It has one run, under token 1.
struct SharedDatabase(World);

impl SharedDatabase {
    fn new() -> Self {
        let mut world = World::new();
        world.db = "data/runs.db".to_owned();
        fs::create_dir(world.path("data")).unwrap();
        // Other users may have no way into the build's folder.
        let program = world.path("runwatch");
        if fs::hard_link(binary(), &program).is_err() {
            world.program("cp").arg(binary()).arg(&program).status().unwrap();
        }
        let shared = Self(world);
        for (name, mode) in [(".", 0o755), (".clock", 0o644), ("data", 0o777)] {
            shared.chmod(name, mode);
        }
        for line in ["init", "enqueue r1", "worker claim --worker w1 --phase executing"] {
            shared.run(OWNER, line).exits(0);
        }
        shared.chmod("data/runs.db", 0o644);
        shared
    }

    fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.0.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// Runs a command as `user` if the tests run as root, since permissions do not stop root. Otherwise it runs
    /// as the current user.
    fn run(&self, user: u32, line: &str) -> CommandOutput {
        let mut command = self.0.program(self.0.path("runwatch"));
        command.args(["-o", "json"]).args(line.split(' '));
        if geteuid().is_root() {
            command.uid(user).gid(user);
        }
        CommandOutput::of(command, "")
    }

    fn seq(&self, user: u32) -> serde_json::Value {
        self.run(user, "status r1").exits(0).json()["run"]["progress_seq"].take()
    }

    fn files(&self) -> usize {
        fs::read_dir(self.0.path("data")).unwrap().count()
    }
}

/// Whether the tests can switch to another user. In some containers even root cannot.
fn can_change_user() -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    geteuid().is_root() && chown(file.path(), Some(OWNER), None).is_ok()
}

#[test]
fn a_read_only_folder_is_read_and_never_written() {
    if geteuid().is_root() && !can_change_user() {
        return skip("no folder is read-only to root, and there is no other user");
    }
    let shared = SharedDatabase::new();
    shared.run(OWNER, &progress("r1", 1)).exits(0);
    shared.chmod("data", 0o555);
    let reads = READS.map(|line| shared.run(OWNER, line));
    let write = shared.run(OWNER, &progress("r1", 1));
    shared.chmod("data", 0o777);
    reads.into_iter().for_each(|read| drop(read.exits(0)));
    assert_eq!(write.exits(3).json()["error"]["code"], "permission");
    assert_eq!(shared.seq(OWNER), 1);
    shared.run(OWNER, "doctor").exits(0);
}

#[test]
fn the_owner_can_still_write_after_another_user_has_read() {
    if !can_change_user() {
        return skip("it takes root to be two users");
    }
    let shared = SharedDatabase::new();
    for line in READS.into_iter().chain(["doctor", "watch --once --dry-run"]) {
        shared.run(ON_CALL, line).exits(0);
        assert_eq!(shared.files(), 1, "{line} left a file behind");
    }
    shared.run(ON_CALL, "pause r1 --reason drill --yes").exits(3).says("permission");
    assert_eq!(shared.files(), 1);
    shared.run(OWNER, &progress("r1", 1)).exits(0);

    // While a connection is open, the newest write is in the -wal alone.
    let open = rusqlite::Connection::open(shared.0.path("data/runs.db")).unwrap();
    open.execute_batch("SELECT count(*) FROM agent_runs").unwrap();
    shared.run(OWNER, &progress("r1", 1)).exits(0);
    assert_eq!(shared.seq(ON_CALL), 2);
    drop(open);

    assert_eq!(shared.seq(0), 2);
    shared.run(OWNER, &progress("r1", 1)).exits(0);
    assert_eq!(shared.seq(ON_CALL), 3);
    shared.run(OWNER, "doctor").exits(0);
}
