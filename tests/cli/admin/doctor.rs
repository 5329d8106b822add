//! `doctor`: each fault that it must find, and a healthy database that it must pass.

use std::os::unix::fs::FileExt;

use serde_json::Value;

use super::{column, finish};
use crate::support::{HOUR, MINUTE, Plain, Run, Shape, WORK, World, each};

/// Each problem as `check: message`.
fn problems(answer: &Value) -> Vec<String> {
    let checks = answer["databases"][0]["checks"].as_array().unwrap();
    let found = checks.iter().filter(|check| check["status"] == "problem");
    found
        .inspect(|check| assert!(check["fix"].is_string(), "{check}"))
        .map(|check| {
            format!("{}: {}", check["check"].as_str().unwrap(), check["message"].as_str().unwrap())
        })
        .collect()
}

fn reply<'a>(answer: &'a Value, question: &str) -> &'a Value {
    let questions = answer["databases"][0]["questions"].as_array().unwrap();
    &questions.iter().find(|asked| asked["question"] == question).unwrap()["answer"]
}

#[test]
fn a_healthy_database_with_no_watchdog_is_clean() {
    let world = World::initialised();
    let empty = world.ok("doctor");
    assert_eq!(reply(&empty, "fenced"), "cannot_tell");
    finish(&world, "r1");
    world.start("r2", "w2", "");
    let answer = world.ok("doctor");
    for (question, expected) in
        [("fenced", "yes"), ("boundaries", "yes"), ("restart_safe", "yes"), ("retry_loop", "no")]
    {
        assert_eq!(reply(&answer, question), expected, "{question}");
    }
    world.run("doctor").exits(0).says("3.51.3").says("no problems found");
    world.ok("snapshot copy.db");
    assert!(world.ok("doctor --db copy.db")["as_of"].is_string());
}

#[test]
fn a_database_with_no_log_lists_what_cannot_be_checked() {
    let world = World::new();
    Plain::at(&world, "runs.db", Shape::BARE).add(Run::executing("r1", MINUTE));
    let answer = world.ok("doctor");
    for (question, expected) in [
        ("fenced", "cannot_tell"),
        ("progress_kinds", "cannot_tell"),
        ("retry_loop", "yes"),
        ("boundaries", "no"),
    ] {
        assert_eq!(reply(&answer, question), expected, "{question}");
    }
}

#[test]
fn faults_are_named_in_finished_runs_too() {
    let world = World::new();
    let plain = Plain::new(&world);
    for id in ["behind", "ahead", "gap", "back", "sound"] {
        plain.add(Run::executing(id, MINUTE).in_state("SUCCEEDED"));
    }
    plain.add(Run::executing("lost", MINUTE).in_state("UNKNOWN"));
    plain.execute("DELETE FROM run_progress WHERE (run_id, progress_seq) IN (VALUES ('behind', 3), ('gap', 2))");
    plain.event("ahead", 4, 0, WORK, "{}");
    plain.append("back", HOUR, WORK, "{}");
    plain.beat("w1", -HOUR, "");
    let answer = world.json(1, "doctor");
    assert_eq!(
        problems(&answer),
        [
            "log: the log is behind the row: behind (row 3, log 2)",
            "log: the log is ahead of the row: ahead (row 3, log 4)",
            "gaps: logs with gaps: gap (1 of 3 missing)",
            "clocks: dated in the future: a heartbeat of w1 (1h ahead)",
            "clocks: dated before the event that they follow: event 4 of back (by 59m)",
            "effects: runs with an effect whose outcome is unknown: lost",
        ]
    );
    assert_eq!(reply(&answer, "boundaries"), "no");
}

#[test]
fn it_finds_reused_tokens_and_a_dropped_trigger() {
    let world = World::on_system_clock();
    let plain = Plain::new(&world);
    plain.add(Run::executing("back", 0));
    plain.add(Run::queued("same", 0));
    world.ok("init");
    plain.execute("UPDATE agent_runs SET lease_token = 7 WHERE run_id = 'back'");
    plain.execute("UPDATE agent_runs SET state = 'EXECUTING' WHERE run_id = 'same'");
    plain.execute("DROP TRIGGER runwatch_on_delete");
    let answer = world.json(1, "doctor");
    assert_eq!(
        problems(&answer),
        [
            "schema: some of what init added is gone: runwatch_on_delete",
            "tokens: tokens that went back: back (42 to 7)",
            "tokens: claims that kept the old token: same",
        ]
    );
    assert_eq!(reply(&answer, "fenced"), "no");
    world.ok("init");
    assert_eq!(problems(&world.json(1, "doctor")).len(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn it_names_the_process_that_holds_the_write_lock() {
    let world = World::initialised();
    let holder = world.sqlite();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let found = problems(&world.json(1, "doctor"));
    assert!(found[0].starts_with(&format!("lock: process {} ", std::process::id())), "{found:?}");
}

#[test]
fn a_silent_watchdog_is_a_problem() {
    let world = World::initialised();
    let sql = "INSERT INTO runwatch_ticks (source, name, interval_ms, last_tick_at, watching_since) \
               VALUES ('', 'night', 30000, '2026-08-18T04:00:00Z', '2026-08-18T04:00:00Z')";
    world.sqlite().execute(sql, []).unwrap();
    world.run("doctor").exits(0).says("running: night");
    world.advance(HOUR);
    assert!(problems(&world.json(1, "doctor"))[0].starts_with("watchdog: silent"));
}

#[test]
fn a_damaged_or_missing_file_never_passes() {
    let world = World::initialised();
    finish(&world, "r1");
    world.ok("init --db sound.db");
    let answer = world.json(3, "doctor --db sound.db --db absent.db");
    assert_eq!(each(&answer["databases"], "source"), ["sound.db"]);

    // The damage goes into a page that no verdict reads.
    let query = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'runwatch_payloads'";
    let offset = column(&world, query)[0].parse().unwrap();
    world.sqlite().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file = std::fs::OpenOptions::new().write(true).open(world.path("runs.db")).unwrap();
    file.write_all_at(&[0xff; 512], offset).unwrap();
    let said = world.run("doctor").exits(3).says("damaged");
    assert!(!said.stdout.contains("no problems"));
}
