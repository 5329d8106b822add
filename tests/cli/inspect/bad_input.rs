//! Files that are not run databases, damaged rows, mistyped ids and wrong usage.

use std::fs;

use serde_json::json;

use crate::support::{HOUR, Plain, Run, Shape, World, assert_has, each};

const COMMANDS: [&str; 9] = [
    "status",
    "status r",
    "stalled",
    "reconcile",
    "lease show",
    "policy show",
    "enqueue r",
    "worker claim --worker w",
    "cancel r --reason drill --yes",
];

#[test]
fn what_is_no_run_database_is_named_and_left_as_it_is() {
    let world = World::new();
    world.write("empty.db", "");
    world.write("notes.db", "not a database\n".repeat(100));
    world.write("folder/kept", "");
    let foreign = rusqlite::Connection::open(world.path("foreign.db")).unwrap();
    foreign.execute_batch("CREATE TABLE invoices (id)").unwrap();
    let narrow = rusqlite::Connection::open(world.path("narrow.db")).unwrap();
    narrow.execute_batch("CREATE TABLE agent_runs (run_id, state)").unwrap();
    Plain::at(&world, "whole.db", Shape::FULL).add(Run::executing("r", 0));
    world.write("cut.db", &fs::read(world.path("whole.db")).unwrap()[..5000]);
    let everything = || {
        let paths = fs::read_dir(world.path("")).unwrap().map(|entry| entry.unwrap().path());
        paths
            .map(|path| (path.clone(), fs::read(path).ok()))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = everything();
    for (name, cause) in [
        ("missing.db", "no such file"),
        ("empty.db", "empty"),
        ("notes.db", "not a SQLite database"),
        ("folder", "directory"),
        ("foreign.db", "agent_runs"),
        ("narrow.db", "lease_token"),
        ("cut.db", "damaged"),
    ] {
        for command in COMMANDS {
            let error = world.json(3, &format!("{command} --db {name}"))["error"].take();
            let message = error["message"].as_str().unwrap();
            assert!(message.contains(name) && message.contains(cause), "{command}: {message}");
            assert!(error["hint"].is_string(), "{command}: {error}");
        }
        assert!(
            !world.run(&format!("stalled --db {name}")).exits(3).says(cause).stdout.contains("OK")
        );
    }
    for name in ["notes.db", "folder", "foreign.db", "narrow.db", "cut.db"] {
        world.json(3, &format!("init --db {name}"));
    }
    assert!(everything() == before, "a file was made or changed");
}

#[test]
fn a_locked_database_is_reported_to_readers_and_writers() {
    let world = World::new();
    let plain = Plain::new(&world);
    world.ok("init");
    plain.execute("BEGIN EXCLUSIVE");
    let running =
        ["stalled", "enqueue"].map(|name| (name, world.spawn(name, &format!("{name} --json"))));
    for (name, mut process) in running {
        assert_eq!(process.wait(), Some(3));
        let answer = serde_json::from_str(&world.read(&format!("{name}.out"))).unwrap();
        assert_has(&answer, json!({ "complete": false, "error": { "code": "locked" } }));
    }
    plain.execute("COMMIT");
    assert_eq!(world.ok("status")["runs"], json!([]));
}

#[test]
fn one_bad_row_hides_no_other() {
    for spoil in [
        "state = 'EXPLODED'",
        "state = NULL",
        "state = x'ff00fe'",
        "progress_seq = 'many'",
        "progress_at = 'soon'",
        "progress_at = 9e99",
        "progress_at = '2099-01-01 00:00:00'",
        "progress_at = NULL, updated_at = NULL",
        "run_id = NULL",
    ] {
        let world = World::new();
        let plain = Plain::at(&world, "runs.db", Shape::BARE);
        plain.add(Run::executing("bad", 0));
        plain.add(Run::executing("stuck", HOUR));
        plain.execute(&format!("UPDATE agent_runs SET {spoil} WHERE run_id = 'bad'"));
        let answer = world.json(3, "stalled");
        assert_eq!(each(&answer["runs"], "verdict"), ["unreadable", "stalled"], "{spoil}");
        assert_eq!(answer["complete"], false);
        world.run("status").exits(3).says("INCOMPLETE");
        assert_eq!(world.status("stuck")["verdict"], "stalled");
    }
}

#[test]
fn a_mistyped_id_suggests_the_near_ones() {
    let world = World::initialised();
    world.ok("enqueue deploy-81");
    for command in ["status", "lease show", "reconcile", "pause --reason drill --yes"] {
        world.run(&format!("{command} depoly-81")).exits(5).says("did you mean deploy-81?");
    }
    world.run("status \"x' OR 1=1 --\"").exits(5).says("runwatch status");
}

#[test]
fn wrong_usage_exits_2_in_json_too_and_writes_nothing() {
    let world = World::initialised();
    world.start("r", "w", "");
    let before = world.ok("status")["runs"].take();
    for line in [
        "worker progress r --token 1 --kind diff_validated --detail '{broken'",
        "worker progress r --token one --kind diff_validated",
        "enqueue other --payload @missing.json",
        "enqueue ''",
        "status r --stall-after 10",
        "lease extend r --for -5m --reason drill --yes",
        "cancel r --yes",
        "reconcile r --then requeue --reason drill --yes",
        "cancel r --reason ' ' --yes",
        "cancel r --reason drill",
        "cancel r --reason drill --expect 1",
        "policy set stall_after=1m stal_after=2m",
    ] {
        assert_has(&world.json(2, line), json!({ "schema": 1, "error": { "code": "usage" } }));
    }
    assert_eq!(world.ok("status")["runs"], before);
}
