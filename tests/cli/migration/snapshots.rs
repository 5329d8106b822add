//! Snapshots of version 1, which are never migrated, and databases that are restored from them.

use serde_json::json;

use super::answers::{self, Answers, assert_same};
use super::fixture::{Case, Fixture, Kind};
use crate::common::database::{Database, changed_tables};
use crate::support::{Store, assert_has, each};

test_each! {
    a_snapshot_reads_alike_before_and_after_migrating: Own | Adopted;
    a_snapshot_of_a_mapped_source_carries_its_records: DefaultLedger | NamedLedger;
}

/// The fixtures that include a snapshot which version 0.1 took.
const WITH_OLD_SNAPSHOT: [Case; 2] = [
    Case { store: Store::Sqlite, kind: Kind::Own },
    Case { store: Store::Postgres, kind: Kind::Adopted },
];

/// The answers of `copy.db` to the commands that `make.sh` recorded.
fn answers_of_copy(fixture: &Fixture) -> Answers {
    let commands = answers::recorded(fixture.case).into_keys();
    answers::collect(commands, |line| fixture.run(&format!("{line} --db copy.db")))
}

fn take_snapshot(fixture: &Fixture, flags: &str) {
    let _ = std::fs::remove_file(fixture.path("copy.db"));
    fixture.ok(&format!("snapshot copy.db {flags}"));
}

fn load_old_snapshot(fixture: &Fixture) -> Database {
    let copy = Store::Sqlite.create(fixture, "copy");
    copy.execute(&fixture.case.read("snapshot.sql"));
    copy
}

fn a_snapshot_reads_alike_before_and_after_migrating(case: Case) {
    let fixture = case.load();
    take_snapshot(&fixture, "");
    assert_eq!(fixture.records().schema_version(), "1");
    let before = answers_of_copy(&fixture);
    for (command, recorded) in answers::recorded(case) {
        for member in ["state", "verdict", "parent_run_id", "retry_of", "fence"] {
            let pointer = format!("/answer/run/{member}");
            if let Some(expected) = recorded.pointer(&pointer) {
                assert_eq!(before[&command].pointer(&pointer), Some(expected), "{command}");
            }
        }
    }
    fixture.migrate();
    take_snapshot(&fixture, "");
    assert_same(&answers_of_copy(&fixture), &before);
}

fn a_snapshot_of_a_mapped_source_carries_its_records(case: Case) {
    let fixture = case.load().with_spare_jobs();
    let mapping = "[sources.copy]\ndb = 'copy.db'\nstates = { held = 'CANCELLED' }\n\
        runs = 'SELECT id AS run_id, status AS state, worker AS lease_owner, started_at AS leased_at FROM jobs'";
    fixture.write("copy.toml", mapping);
    let check = || {
        take_snapshot(&fixture, "--db billing");
        let state =
            |run| fixture.ok(&format!("status {run} --config copy.toml"))["run"]["state"].take();
        assert_eq!(["j1", "j2", "j7"].map(state), ["UNKNOWN", "SUCCEEDED", "PAUSED"]);
        // The other source's open effect is on j2.
        assert_eq!(each(&fixture.ok("reconcile --config copy.toml")["effects"], "run_id"), ["j1"]);
    };
    check();
    fixture.migrate();
    check();
}

#[test]
fn an_old_snapshot_reads_like_a_new_one_and_is_never_migrated() {
    for case in WITH_OLD_SNAPSHOT.into_iter().filter(|case| case.store.is_installed()) {
        let fixture = case.load();
        let copy = load_old_snapshot(&fixture);
        let contents = copy.contents();
        let mut old = answers_of_copy(&fixture);
        fixture.operate(6, "cancel stalled --db copy.db");
        fixture.json(6, "init --db copy.db");
        fixture.run("watch --once --db copy.db");
        assert_eq!(changed_tables(&contents, &copy.contents()), [""; 0]);

        // The watchdog's pass over the snapshot has opened incidents in the state folder.
        fixture.shell("rm -rf .local").exits(0);
        fixture.migrate();
        take_snapshot(&fixture, "");
        // The old snapshot's incidents suggest commands for the folder in which it was made.
        old.remove("ack");
        assert_same(&answers_of_copy(&fixture), &old);
    }
}

#[test]
fn an_old_snapshot_is_restored_whole_into_either_store() {
    for store in [Store::Sqlite, Store::Postgres].into_iter().filter(|store| store.is_installed()) {
        for case in WITH_OLD_SNAPSHOT.into_iter().filter(|case| case.store.is_installed()) {
            let fixture = case.load();
            let copy = load_old_snapshot(&fixture);
            let contents = copy.contents();
            let restored = store.create(&fixture, "restored");
            let ok = |line: &str| fixture.ok(&format!("{line} --db '{}'", restored.location));
            ok("init --from copy.db");
            assert_eq!(restored.schema_version(), "2");
            assert_eq!(changed_tables(&contents, &copy.contents()), [""; 0]);

            assert_eq!(ok("status grandchild")["run"]["parent_run_id"], "child");
            assert_has(
                &ok("policy show --queue mail")["policy"],
                json!({"stall_after": "20m", "max_failures": "7", "max_age": "2d", "hold": "true"}),
            );
            assert_eq!(ok("enqueue pruned")["changed"], false);
            ok("policy unset hold");
            assert_eq!(
                ok("worker claim --worker w --run answered")["answer"],
                json!({"approved": true})
            );
            let token = ok("worker claim --worker w --run payment.retry-2")["token"].take();
            assert_has(
                &ok(&format!("worker effect begin payment.retry-2 --token {token} --key charge")),
                json!({"skip": true, "result": {"charge": "ch_1"}}),
            );
        }
    }
}
