//! Several processes share a database while it is migrated.

use serde_json::json;

use super::answers::assert_same;
use super::fixture::{Case, Fixture, extend_lease};
use crate::common::cluster::client;
use crate::support::{MINUTE, Running, WORK, assert_has, wait_until};
use crate::worker::serve::Client;

test_each! {
    racing_migrations_happen_once: Own | Adopted | DefaultLedger | NamedLedger;
    running_readers_follow_the_migration: Adopted | DefaultLedger | NamedLedger;
    running_writers_follow_the_migration: Adopted;
}

/// Starts the writes while the test holds the write lock on the old records, so that each of
/// them sees version 1 before any of them can migrate it.
fn start_together(fixture: &Fixture, writes: &[String]) -> Vec<Running> {
    let start = || -> Vec<_> {
        writes
            .iter()
            .enumerate()
            .map(|(index, line)| fixture.spawn(&format!("write-{index}"), line))
            .collect()
    };
    let records = fixture.records();
    if records.is_postgres() {
        let mut holder = client(&records.location);
        holder.batch_execute("BEGIN; LOCK TABLE runwatch_meta IN EXCLUSIVE MODE").unwrap();
        let processes = start();
        let waiting = "SELECT count(*) >= 2 FROM pg_stat_activity \
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";
        wait_until("two writers wait", || records.value(waiting) == "true");
        processes
    } else {
        let holder = rusqlite::Connection::open(&records.location).unwrap();
        holder.execute_batch("BEGIN IMMEDIATE").unwrap();
        let mut processes = start();
        // SQLite sleeps between its tries for a lock.
        let is_waiting = |process: &mut Running| {
            let activity = std::fs::read_to_string(format!("/proc/{}/wchan", process.0.id()));
            process.0.try_wait().unwrap().is_some()
                || activity.map_or(true, |it| it.contains("nanosleep"))
        };
        wait_until("two writers wait", || {
            processes.iter_mut().map(is_waiting).filter(|it| *it).count() >= 2
        });
        processes
    }
}

fn racing_migrations_happen_once(case: Case) {
    let fixture = case.load().with_spare_jobs();
    let before = fixture.key_answers();
    let mut writes = fixture.harmless_writes();
    if case.is_mapped() {
        writes.push(extend_lease("spare-2", "billing"));
    } else {
        writes.extend(["init", "policy set max_probes=9 --queue spare"].map(String::from));
    }
    for (index, mut process) in start_together(&fixture, &writes).into_iter().enumerate() {
        let code = process.wait();
        assert_eq!(
            code,
            Some(0),
            "{}: {}",
            writes[index],
            fixture.read(&format!("write-{index}.err"))
        );
    }
    fixture.assert_migrated();
    assert_same(&fixture.key_answers(), &before);

    // No record was copied twice, and no write was lost.
    let one_by_one = case.load().with_spare_jobs();
    for write in &writes {
        one_by_one.ok(write);
    }
    let row_counts = |fixture: &Fixture| -> Vec<_> {
        fixture.contents().into_iter().map(|(table, rows)| (table, rows.len())).collect()
    };
    assert_eq!(row_counts(&fixture), row_counts(&one_by_one));
}

fn running_readers_follow_the_migration(case: Case) {
    let fixture = case.load();
    let (source, run) = if case.is_mapped() { ("billing", "j5") } else { ("runs", "stalled") };
    let readers = [
        ("status", format!("status {run} --watch --interval 100ms -o json")),
        ("history", "history --follow -o jsonl".to_owned()),
    ];
    let mut processes = readers
        .each_ref()
        .map(|(name, line)| fixture.spawn(name, &format!("{line} --db {source}")));
    let output = |name: &str| fixture.read(&format!("{name}.out"));
    wait_until("both have read version 1", || {
        readers.iter().all(|(name, _)| output(name).contains(run) || output(name).contains("j1"))
    });

    fixture.advance(MINUTE);
    fixture.ok(&format!("lease revoke {run} --db {source} --reason after-migration --yes"));
    wait_until("status shows the write", || output("status").contains("needs_reconcile"));
    wait_until("history shows the write", || output("history").contains("after-migration"));
    for ((name, _), process) in readers.iter().zip(&mut processes) {
        assert_eq!(process.0.try_wait().unwrap(), None, "{}", fixture.read(&format!("{name}.err")));
    }
    assert!(
        !output("status").replace(' ', "").contains(r#""complete":false"#),
        "{}",
        output("status")
    );
    let history = output("history");
    let distinct: std::collections::BTreeSet<_> = history.lines().collect();
    assert_eq!(distinct.len(), history.lines().count(), "an event was printed twice");
}

fn running_writers_follow_the_migration(case: Case) {
    let fixture = case.load();
    let mut server = Client::of(fixture.command("worker serve --worker w"));
    let parent_of = |server: &mut Client, run| {
        server.ask(json!({"command": "status", "run": run}))["run"]["parent_run_id"].take()
    };
    assert_eq!(parent_of(&mut server, "grandchild"), "child");
    let _watchdog = fixture.spawn("watchdog", "watch --dry-run --interval 100ms");
    wait_until("the watchdog has made a pass", || !fixture.read("watchdog.out").is_empty());

    fixture.ok("enqueue later --parent parent");
    fixture.assert_migrated();
    assert_eq!(parent_of(&mut server, "grandchild"), "child");
    assert_eq!(parent_of(&mut server, "later"), "parent");
    server.claim("later");
    let progress =
        json!({"command": "progress", "run": "later", "token": 1, "kind": WORK, "key": "k"});
    assert_has(&server.ask(progress.clone()), json!({"changed": true}));
    assert_has(&server.ask(progress), json!({"changed": false}));

    fixture.operate(0, "lease revoke later --force");
    wait_until("the watchdog sees the new run", || fixture.read("watchdog.out").contains("later"));
    assert!(
        !fixture.read("watchdog.out").contains("COULD NOT SEE"),
        "{}",
        fixture.read("watchdog.out")
    );
}
