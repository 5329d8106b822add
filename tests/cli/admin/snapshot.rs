//! `snapshot` of a SQLite database.

use std::fs;

use serde_json::json;

use crate::support::{HOUR, MINUTE, Plain, Run, World, assert_has};

#[test]
fn a_week_later_it_is_judged_as_of_when_it_was_taken() {
    let world = World::initialised();
    world.start("r1", "w1", "--beat-every never");
    world.advance(3 * MINUTE);
    let taken = "2026-08-18T04:03:00.000Z";
    assert_has(&world.ok("snapshot copy.db"), json!({"file": "copy.db", "taken_at": taken}));
    world.advance(7 * 24 * HOUR);
    assert_eq!(world.status("r1")["verdict"], "stalled");
    assert_has(
        &world.ok("status r1 --db copy.db"),
        json!({"as_of": taken, "run": {"verdict": "ok", "progress_age_s": 180}}),
    );
    world.run("stalled --db copy.db").exits(0).says("snapshot");
    assert_eq!(world.ok("snapshot again.db --db copy.db")["taken_at"], taken);
    world.run("enqueue r2 --db copy.db").exits(6).says("read-only");
}

#[test]
fn it_holds_what_is_only_in_the_wal_and_nothing_uncommitted() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.sql.execute_batch("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0").unwrap();
    plain.add(Run::executing("committed", MINUTE));
    plain.execute("BEGIN IMMEDIATE");
    plain.add(Run::executing("pending", MINUTE));
    fs::create_dir(world.path("out")).unwrap();
    world.ok("snapshot out/copy.db");
    world.ok("status committed --db out/copy.db");
    world.json(5, "status pending --db out/copy.db");
    assert_eq!(fs::read_dir(world.path("out")).unwrap().count(), 1);
}

#[test]
fn it_never_overwrites_and_leaves_nothing_when_it_fails() {
    let world = World::initialised();
    world.write("notes.txt", "keep me");
    world.write("old.db-wal", "left over");
    std::os::unix::fs::symlink("nowhere", world.path("link.db")).unwrap();
    for name in ["notes.txt", "runs.db", "old.db", "link.db", "."] {
        world.run(&format!("snapshot {name}")).exits(6).says("already exists");
    }
    assert_eq!(world.read("notes.txt"), "keep me");
    world.run("snapshot absent/copy.db").exits(3).says("no folder");
    world.run("snapshot copy.db --db notes.txt").exits(3);
    assert!(!world.path("copy.db").exists());
}

#[test]
fn it_holds_only_the_tables_that_are_read() {
    let unrelated =
        "CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, api_key TEXT UNIQUE);
        INSERT INTO users (api_key) VALUES ('private-key');
        CREATE VIEW all_users AS SELECT * FROM users;
        CREATE VIRTUAL TABLE search USING fts5(body); INSERT INTO search VALUES ('private');
        ANALYZE";
    let leaks = |world: &World| {
        let copy = fs::read(world.path("copy.db")).unwrap();
        ["private", "api_key", "all_users"].map(|it| String::from_utf8_lossy(&copy).contains(it))
    };
    let own = World::initialised();
    own.start("r1", "w1", "");
    own.sqlite().execute_batch(unrelated).unwrap();
    own.ok("snapshot copy.db");
    assert_eq!(own.ok("status r1 --db copy.db")["run"]["state"], "EXECUTING");
    own.ok("doctor --db copy.db");
    assert_eq!(leaks(&own), [false; 3]);

    // The query names a column `users`, and reaches its tables only through a view.
    let mapped = World::new();
    let tables = "CREATE TABLE jobs (id, state, at, users); CREATE TABLE wanted (id);
        INSERT INTO jobs VALUES ('j1', 'QUEUED', '2026-08-18 04:00', 3); INSERT INTO wanted VALUES ('j1');
        CREATE VIEW wanted_jobs AS SELECT jobs.* FROM jobs JOIN wanted USING (id)";
    mapped.sqlite().execute_batch(&format!("{tables}; {unrelated}")).unwrap();
    let runs = "SELECT id AS run_id, state, at AS updated_at FROM wanted_jobs WHERE users > 0";
    mapped.write("app.toml", format!("[sources.app]\ndb = 'runs.db'\nruns = '{runs}'"));
    mapped.ok("snapshot copy.db --config app.toml");
    assert_eq!(mapped.ok("status j1 --db copy.db")["run"]["state"], "QUEUED");
    assert_eq!(leaks(&mapped), [false; 3]);
}
