//! The migrating process is killed at each step, by `strace`.
//!
//! On PostgreSQL a step is a request to the server. On SQLite it is a system call that changes a file.
//! `tests/inside/simulation/migration.rs` makes each statement fail instead.

use super::answers::{Answers, assert_same};
use super::fixture::{Case, Fixture, Kind};
use crate::common::database::Contents;
use crate::support::{CommandOutput, Store, World, binary, skip, wait_until};

test_each! {
    nothing_is_lost_and_the_next_write_migrates: Adopted | DefaultLedger | NamedLedger;
}

/// How many requests are passed over between two kills, once the write has committed something.
const SKIPPED_AFTER_COMMIT: usize = 4;

/// Runs `line`, and kills it as it enters its `nth` call of `syscall`. False if it ended before that.
fn is_killed(world: &World, line: &str, syscall: &str, nth: usize) -> bool {
    let mut command = world.program("strace");
    command.args(["-f", "-o", "/dev/null", "-e", &format!("trace={syscall}")]);
    command.args(["-e", &format!("inject={syscall}:signal=KILL:when={nth}")]);
    command.arg(binary()).args(shlex::split(line).unwrap());
    let ran = CommandOutput::of(command, "");
    assert!(matches!(ran.code, None | Some(0)), "{ran:?}");
    ran.code.is_none()
}

/// A fixture, with what it held and answered before any write.
struct Untouched {
    fixture: Fixture,
    contents: Contents,
    answers: Answers,
}

impl Untouched {
    fn load(case: Case) -> Self {
        let fixture = case.load().with_spare_jobs();
        Self { contents: fixture.contents(), answers: fixture.key_answers(), fixture }
    }

    fn is_still_so(&self) -> bool {
        self.fixture.contents() == self.contents
            && self.fixture.shell("ls *.runwatch*").stdout.is_empty()
    }
}

fn nothing_is_lost_and_the_next_write_migrates(case: Case) {
    if World::new().shell("strace -o /dev/null true").code != Some(0) {
        return skip("strace is missing, or may not trace");
    }
    let syscalls: &[(&str, usize)] = match case.store {
        // A transaction writes dozens of pages, and a kill between any two of them is much alike.
        Store::Sqlite => &[("fsync", 1), ("pwrite64", 17)],
        Store::Postgres => &[("sendto", 1)],
    };
    for &(syscall, step) in syscalls {
        let mut state = Untouched::load(case);
        let write = &state.fixture.harmless_writes()[0];
        let mut nth = 1;
        while is_killed(&state.fixture, write, syscall, nth) {
            println!("killed at {syscall} number {nth}");
            nth += step;
            wait_for_server(&state.fixture);
            if state.is_still_so() {
                continue;
            }
            // One transaction migrates one database. Only a move between two has states in between.
            if case.kind != Kind::DefaultLedger {
                state.fixture.assert_migrated();
            }
            assert_same(&state.fixture.key_answers(), &state.answers);
            state.fixture.migrate();
            assert_same(&state.fixture.key_answers(), &state.answers);
            state = Untouched::load(case);
            // From the first commit on, each kill needs a fresh fixture, which is slow on a server.
            if case.store == Store::Postgres {
                nth += SKIPPED_AFTER_COMMIT;
            }
        }
        assert!(nth > 1, "the write never called {syscall}");
        assert_same(&state.fixture.key_answers(), &state.answers);
    }
}

/// The server may still be carrying out the last request of a client that is dead.
fn wait_for_server(fixture: &Fixture) {
    let others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                  AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
    for database in fixture.databases.values().filter(|database| database.is_postgres()) {
        wait_until("the dead client's session has ended", || database.value(others) == "0");
    }
}
