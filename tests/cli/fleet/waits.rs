//! Waits that should have ended: a wake time, an answer, a schedule, and a service that runs wait for.

use serde_json::json;

use super::engine_rows::Engine;
use crate::support::{HOUR, MINUTE, World, assert_has};

#[test]
fn a_wait_is_fine_until_stall_after_past_its_wake_time() {
    let engine = Engine::new();
    engine.add("r", 1, "BLOCKED", "updated_at = ago(600); wakes_at = ago(-60)");
    assert_has(
        &engine.world.status("r1"),
        json!({"verdict": "waiting", "wakes_at": "2026-08-18T05:00:00.000Z"}),
    );
    engine.world.run("status r1").says("due to wake in 1h");
    engine.world.advance(70 * MINUTE);
    engine.assert_quiet();
    engine.world.advance(MINUTE);
    engine.world.run("stalled").exits(1).says("STALLED: due to wake 11m ago, and still waiting");
}

#[test]
fn an_answer_that_lies_unread_ends_a_wait() {
    let engine = Engine::new();
    engine.add(
        "r",
        1,
        "EXECUTING",
        "updated_at = ago(600); wakes_at = ago(-6000); answered_at = ago(9)",
    );
    engine.assert_quiet();
    engine.world.advance(2 * MINUTE);
    engine.world.run("stalled").exits(1).says("its answer arrived 11m ago, and lies unread");
}

#[test]
fn the_board_shows_the_real_time_since_a_blocked_runs_progress() {
    let world = World::initialised();
    let token = world.start("ask", "w", "--beat-every never");
    world.ok(&format!("worker progress ask --token {token} --kind diff_validated"));
    world.ok(&format!("worker block ask --token {token} --reason approval --next-action approve"));
    world.advance(2 * HOUR);
    let board = world.run("status").stdout;
    let row = board.lines().find(|line| line.contains("BLOCKED")).unwrap();
    assert!(row.contains("2h ago") && !row.contains(" 0s ago"), "{row}");
}

fn scheduled(cells: &str) -> Engine {
    let engine = Engine::new();
    engine.sql(&format!("INSERT INTO schedules (name, due_at, last_at, cron, timezone, every_s) VALUES ('digest', {cells})"));
    engine
}

#[test]
fn a_schedule_is_silent_once_it_is_stall_after_late() {
    // The clock reads 04:00 UTC, which is 06:00 in Berlin.
    for (cells, is_late) in [
        ("ago(11), NULL, NULL, NULL, NULL", true),
        ("ago(9), NULL, NULL, NULL, NULL", false),
        ("NULL, ago(20), '*/5 * * * *', NULL, NULL", true),
        ("NULL, ago(10), '*/5 * * * *', NULL, NULL", false),
        ("NULL, ago(20), '0 */5 * * * *', NULL, NULL", true),
        ("NULL, ago(1000), '0 5 * * *', 'Europe/Berlin', NULL", true),
        ("NULL, ago(1000), '0 5 * * *', NULL, NULL", false),
        ("NULL, ago(75), NULL, NULL, 3600", true),
        ("NULL, ago(65), NULL, NULL, 3600", false),
        ("NULL, ago(9000), NULL, NULL, NULL", false),
    ] {
        let engine = scheduled(cells);
        assert_eq!(engine.findings() == ["queue_silent"], is_late, "{cells}");
        engine.world.run("stalled").exits(is_late.into());
    }
}

#[test]
fn a_schedule_that_cannot_be_parsed_is_named_and_hides_no_other() {
    for cells in [
        "NULL, ago(5), 'every day', NULL, NULL",
        "NULL, ago(5), '0 0 30 2 *', NULL, NULL",
        "NULL, ago(5), '* * * * *', 'Mars/Olympus', NULL",
        "'soon', NULL, NULL, NULL, NULL",
    ] {
        let engine = scheduled(cells);
        engine.sql("INSERT INTO schedules (name, due_at) VALUES ('backup', ago(60))");
        engine
            .world
            .run("stalled")
            .exits(3)
            .says("schedule digest cannot be checked")
            .says("schedule backup");
    }
}

#[test]
fn a_service_is_down_only_if_its_beats_stopped_and_a_run_waits_for_it() {
    let engine = Engine::new();
    engine.sql("INSERT INTO services VALUES ('triggerer', ago(45), 30), ('scheduler', ago(0), 30)");
    engine.add(
        "later",
        1,
        "QUEUED",
        "updated_at = ago(50); not_before = ago(-60); service = 'triggerer'",
    );
    engine.assert_quiet();
    engine.add("deferred", 6, "BLOCKED", "updated_at = ago(50); service = 'triggerer'");
    let message = engine.only("service_down");
    assert!(
        message.contains("triggerer in app was last seen 45m ago (limit 2m), and 6 runs wait"),
        "{message}"
    );
    assert_eq!(engine.world.ok("status --at 20m")["findings"][0]["code"], "service_down");
    engine.sql("INSERT INTO services VALUES ('triggerer', ago(1), 30)");
    engine.assert_quiet();
    engine.sql("DELETE FROM services");
    assert!(engine.only("service_down").contains("no heartbeat on record"));
}

#[test]
fn a_snapshot_keeps_the_schedules() {
    let engine = scheduled("ago(60), NULL, NULL, NULL, NULL");
    engine.world.ok("snapshot copy.db");
    engine.world.run("stalled --db copy.db").exits(1).says("schedule digest");
}
