//! Huge and deep values, under a cap on memory and processor time.

use serde_json::json;

use super::progress;
use crate::support::{CommandOutput, MINUTE, Plain, Run, World, assert_has, each};

const HUGE: usize = 100_000_000;
/// The memory limit, which is less than one huge value takes.
const MEMORY_MIB: usize = 64;

fn capped(world: &World, memory_mib: usize, line: &str) -> CommandOutput {
    world.shell(&format!("ulimit -d {}; ulimit -t 20; exec runwatch {line}", memory_mib * 1024))
}

/// A world in which the run `big` has a huge value in each of `cells`, beside the stalled run `small`.
fn with_huge(cells: &[(&str, &str)]) -> World {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.sql.execute_batch("PRAGMA journal_mode = OFF").unwrap();
    plain.add(Run::executing("big", MINUTE).held_by("w1"));
    plain.add(Run::executing("small", 30 * MINUTE).held_by("w2"));
    plain.beat("w1", 0, "big");
    plain.beat("w2", 0, "small");
    plain.execute("ALTER TABLE agent_runs ADD current_tool");
    let huge = "x".repeat(HUGE);
    for (table, column) in cells {
        // The newest of the three events of `big`, and the first row elsewhere.
        let row = if *table == "run_progress" { 3 } else { 1 };
        let update = format!("UPDATE {table} SET {column} = ?1 WHERE rowid = {row}");
        plain.sql.execute(&update, [&huge]).unwrap();
    }
    drop(plain);
    world
}

/// Asserts that every kind of read exits with `code`, and still reports the run `small`.
#[track_caller]
fn assert_reads(world: &World, memory_mib: usize, code: i32) {
    for line in ["status", "status -o json", "status --at now"] {
        let ran = capped(world, memory_mib, line).exits(code).says("small").says("stalled");
        assert!(ran.stdout.len() < 10_000, "{line}");
    }
    capped(world, memory_mib, "history -o jsonl").exits(0).says("small");
    let doctor = capped(world, memory_mib, "doctor");
    assert!(doctor.code == Some(code) || doctor.code == Some(1), "{doctor:?}");
}

#[test]
fn a_hook_event_of_many_small_values_takes_little_memory() {
    let world = World::initialised();
    let rows = vec![r#"{"a":1}"#; 250_000].join(",");
    for (name, member) in [("PreToolUse", "tool_input"), ("PostToolUse", "tool_response")] {
        let event =
            format!(r#"{{"session_id":"s","hook_event_name":"{name}","{member}":[{rows}]}}"#);
        world.write("event.json", event);
        assert_eq!(capped(&world, 2 * MEMORY_MIB, "worker hook < event.json").exits(0).stdout, "");
    }
    assert_eq!(world.status("s")["progress_seq"], 1);
}

#[test]
fn a_huge_detail_or_kind_is_reported_by_its_size() {
    let world = with_huge(&[("run_progress", "detail_json"), ("run_progress", "kind")]);
    assert_reads(&world, MEMORY_MIB, 0);
    let boundary =
        json!({ "kind": "(100000000 bytes omitted)", "detail": { "omitted_bytes": HUGE } });
    let answer = capped(&world, MEMORY_MIB, "status big -o json").exits(0).json();
    assert_has(&answer["run"], json!({ "verdict": "ok", "boundary": boundary }));
}

#[test]
fn a_huge_tool_or_beat_changes_no_verdict_and_stops_no_recovery() {
    let world = with_huge(&[("agent_runs", "current_tool"), ("heartbeats", "state")]);
    assert_reads(&world, MEMORY_MIB, 0);
    let answer = capped(&world, MEMORY_MIB, "status big -o json").exits(0).json();
    assert_has(&answer["run"], json!({ "verdict": "ok", "liveness": "alive" }));
    capped(&world, MEMORY_MIB, "init").exits(0);
    capped(&world, MEMORY_MIB, "lease revoke small --yes --reason drill").exits(0);
}

#[test]
fn a_huge_state_makes_one_run_unreadable() {
    let world = with_huge(&[("agent_runs", "state")]);
    assert_reads(&world, MEMORY_MIB, 3);
    let answer = capped(&world, MEMORY_MIB, "stalled -o json").exits(3).json();
    assert_eq!(each(&answer["runs"], "verdict"), ["unreadable", "stalled"]);
}

#[test]
fn no_oversized_cell_reaches_an_answer() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("big", MINUTE).held_by("w1"));
    plain.beat("w1", 0, "big");
    let large = "x".repeat(100_000);
    let cells = "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c \
                 WHERE m.type = 'table'";
    let mut cells = plain.sql.prepare(cells).unwrap();
    let cells = cells.query_map([], |row| <(String, String)>::try_from(row)).unwrap();
    for (table, column) in cells.map(Result::unwrap).collect::<Vec<_>>() {
        let name = format!("{table}-{column}.db");
        std::fs::copy(world.path("runs.db"), world.path(&name)).unwrap();
        let update = format!(
            "UPDATE {table} SET {column} = ?1 WHERE rowid = (SELECT max(rowid) FROM {table})"
        );
        rusqlite::Connection::open(world.path(&name)).unwrap().execute(&update, [&large]).unwrap();
        let ran = world.run(&format!("status -o json --db {name}"));
        assert!(matches!(ran.code, Some(0 | 3)) && ran.stdout.len() < 10_000, "{name}");
    }
}

#[test]
fn absurd_nesting_is_refused_as_input_and_shown_as_text_once_stored() {
    let world = World::initialised();
    let token = world.start("r1", "w1", "");
    let deep = "[".repeat(300_000) + &"]".repeat(300_000);
    world.write("deep.json", &deep);
    world.write("deep.toml", format!("slots = {deep}"));
    // A debug build would need most of the hook's two seconds for the whole of `deep`.
    let response = &deep[280_000..320_000];
    let event = format!(
        r#"{{"hook_event_name":"PostToolUse","session_id":"s1","tool_name":"Read","tool_response":{response}}}"#
    );
    world.write("event.json", event);
    let run = |line: &str| capped(&world, MEMORY_MIB, line);
    let write = progress("r1", token);
    run(&format!("{write} --detail @deep.json")).exits(2).says("nested deeper than 100");
    run("enqueue r2 --payload @deep.json").exits(2).says("nested deeper than 100");
    run(&format!("{write} --detail - < /dev/zero")).exits(2);
    run("status --config deep.toml").exits(2);
    run("status --config /dev/zero").exits(2);
    run("worker hook < event.json").exits(0);

    world.ok(&write);
    world.sqlite().execute("UPDATE run_progress SET detail_json = ?1", [&deep]).unwrap();
    assert_eq!(run("status r1 -o json").exits(0).json()["run"]["boundary"]["detail"], deep);
    for line in ["status r1", "history r1", "history r1 -o markdown", "doctor"] {
        run(line).exits(0);
    }
    world.sqlite().execute("UPDATE runwatch_runs SET record = ?1", [&deep]).unwrap();
    run("stalled").exits(3).says("damaged");
}
