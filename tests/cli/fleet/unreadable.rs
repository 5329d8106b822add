//! Every way in which a source can be unreadable, in every output format. The healthy source is still reported.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use super::{plain, sample};
use crate::support::{CommandOutput, MINUTE, Run, World, assert_has, binary};

/// `dbs/good/runs.db` is healthy, with one claimable run.
fn world() -> World {
    let world = World::new();
    plain(&world, "dbs/good/runs.db").add(Run::queued("due", MINUTE));
    world
}

const ALL: &str = "--db 'dbs/*/runs.db'";
const BAD: &str = "dbs/bad/runs.db";

#[track_caller]
fn no_format_looks_healthy(world: &World, flags: &str, source: &str, code: &str) {
    check(|line| world.command(line), flags, source, code);
}

/// Checks that each read reports `source` with the error `code`. The reads run in parallel, since each may wait
/// for a lock.
#[track_caller]
fn check(command: impl Fn(&str) -> Command, flags: &str, source: &str, code: &str) {
    let lines = [
        "status --verdict ok",
        "stalled",
        "stalled -o json --queue none",
        "stalled -o jsonl",
        "stalled -o nagios",
        "stalled -o prometheus --slots 4",
    ];
    let commands = lines.map(|line| command(&format!("{line} {flags}")));
    let threads = commands.map(|command| std::thread::spawn(|| CommandOutput::of(command, "")));
    let [board, stalled, json, jsonl, nagios, metrics] =
        threads.map(|thread| thread.join().unwrap().exits(3));

    for table in [board, stalled] {
        assert!(table.stdout.starts_with("INCOMPLETE"), "{table:?}");
        table.says("at least 1 claimable").says(source);
    }
    let summary: Value = serde_json::from_str(jsonl.stdout.lines().last().unwrap()).unwrap();
    for answer in [json.json(), summary] {
        assert_has(
            &answer,
            json!({"complete": false, "fleet": {"complete": false, "claimable": 1}}),
        );
        assert_eq!(answer["problems"].as_array().unwrap().len(), 1, "{answer}");
        assert_has(&answer["problems"][0], json!({"source": source, "code": code}));
    }
    assert!(nagios.stdout.starts_with("RUNWATCH UNKNOWN - INCOMPLETE"), "{nagios:?}");
    nagios.says("at least 1 claimable").says(source).says("attention=U").says("problems=1");
    for (series, value) in [
        ("read_complete", Some("0")),
        (&format!("source_read_complete{{source=\"{source}\"}}"), Some("0")),
        (&format!("claimable_runs{{source=\"{source}\",queue=\"\"}}"), None),
        (r#"source_read_complete{source="dbs/good/runs.db"}"#, Some("1")),
        (r#"claimable_runs{source="dbs/good/runs.db",queue=""}"#, Some("1")),
        (r#"findings{code="fleet_stalled",source="",queue=""}"#, None),
        ("idle_slots", None),
    ] {
        assert_eq!(sample(&metrics.stdout, series), value, "{series} in {}", metrics.stdout);
    }
    assert!(metrics.stderr.contains(source), "{metrics:?}");
}

#[test]
fn locked() {
    let world = world();
    let holder = plain(&world, BAD);
    holder.sql.execute_batch("BEGIN EXCLUSIVE").unwrap();
    no_format_looks_healthy(&world, ALL, BAD, "locked");
}

/// SQLite opens the journal to see whether it is hot, and opening a pipe never returns.
#[test]
fn hung() {
    let world = world();
    plain(&world, BAD);
    world.shell(&format!("mkfifo {BAD}-journal")).exits(0);
    no_format_looks_healthy(&world, &format!("{ALL} --timeout 5s"), BAD, "timed_out");
}

#[test]
fn damaged() {
    let world = world();
    plain(&world, BAD).add(Run::queued("hidden", MINUTE));
    let mut bytes = std::fs::read(world.path(BAD)).unwrap();
    bytes[4096..].fill(0xa5);
    world.write(BAD, bytes);
    no_format_looks_healthy(&world, ALL, BAD, "damaged");
}

#[test]
fn not_sqlite_or_empty() {
    let world = world();
    for content in ["<html>".repeat(500), String::new()] {
        world.write(BAD, content);
        no_format_looks_healthy(&world, ALL, BAD, "not_a_run_database");
    }
}

#[test]
fn foreign() {
    let world = world();
    plain(&world, BAD).execute("ALTER TABLE agent_runs RENAME TO bookmarks");
    no_format_looks_healthy(&world, ALL, BAD, "not_a_run_database");
}

#[test]
fn a_row_that_makes_no_sense() {
    let world = world();
    plain(&world, BAD).add(Run::queued("odd", MINUTE).in_state("PONDERING"));
    no_format_looks_healthy(&world, ALL, BAD, "unreadable");
}

#[test]
fn gone() {
    let world = world();
    no_format_looks_healthy(&world, &format!("{ALL} --db {BAD}"), BAD, "missing");
    no_format_looks_healthy(&world, &format!("{ALL} --db 'mnt/*.db'"), "mnt/*.db", "missing");
    no_format_looks_healthy(&world, &format!("{ALL} --min-sources 2"), "--min-sources", "missing");
    world.shell(&format!("mkdir dbs/bad && ln -s /nonexistent {BAD}")).exits(0);
    no_format_looks_healthy(&world, ALL, BAD, "missing");
}

#[test]
fn forbidden_file_or_folder() {
    let world = world();
    plain(&world, BAD);
    // Root may read anything, and another user may not reach the build folder.
    assert!(world.program("cp").arg(binary()).arg("runwatch").status().unwrap().success());
    world.shell("chmod -R a+rX .").exits(0);
    let as_stranger = |line: &str| {
        let mut command = world.program(world.path("runwatch"));
        command.args(shlex::split(line).unwrap());
        if nix::unistd::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        command
    };
    for path in [BAD, "dbs/bad"] {
        world.shell(&format!("chmod 000 {path}")).exits(0);
        check(as_stranger, ALL, path, "permission");
        world.shell(&format!("chmod 755 {path}")).exits(0);
    }
}

#[test]
fn with_nothing_read_no_count_is_zero() {
    let world = World::new();
    let answer = world.json(3, "stalled --slots 4");
    assert_has(&answer["fleet"], json!({"claimable": null, "idle_slots": null, "working": null}));
    assert_has(&answer, json!({"error": {"code": "missing"}}));
    world.run("stalled").exits(3).says("COULD NOT SEE");
}
