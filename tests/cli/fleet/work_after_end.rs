//! A run that has ended, and whose worker goes on.

use super::engine_rows::Engine;
use super::findings;
use crate::support::{MINUTE, Plain, Run, WORK, World};

/// A run that ended half an hour ago, and logged events of this kind so many minutes ago.
fn ended(state: &str, kind: &str, minutes: &[i64]) -> World {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("billing", 30 * MINUTE).in_state(state));
    for (seq, age) in (4..).zip(minutes) {
        db.event("billing", seq, age * MINUTE, kind, &format!("[{seq}]"));
    }
    world
}

#[test]
fn steps_after_the_end_are_found_but_not_the_one_that_was_in_flight() {
    for state in ["CANCELLED", "FAILED", "SUCCEEDED"] {
        let message = format!("billing has been {state} for 30m, but made progress 2m ago");
        ended(state, WORK, &[6, 2]).run("stalled").exits(1).says(&message);
    }
    ended("CANCELLED", WORK, &[2]).run("stalled").exits(0);
    ended("CANCELLED", WORK, &[20, 15]).run("stalled").exits(0);
    ended("CANCELLED", "retry", &[6, 2]).run("stalled").exits(0);
    assert_eq!(findings(&ended("CANCELLED", WORK, &[20, 15]), "--at 14m"), ["work_after_end"]);
}

#[test]
fn a_busy_log_does_not_hide_the_steps_of_a_cancelled_run() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("billing", 30 * MINUTE).in_state("CANCELLED"));
    db.event("billing", 4, 6 * MINUTE, WORK, "[4]");
    db.event("billing", 5, 5 * MINUTE, WORK, "[5]");
    db.add(Run { seq: 1500, ..Run::executing("busy", 0) });
    assert_eq!(findings(&world, ""), ["work_after_end"]);
}

#[test]
fn a_worker_that_still_names_a_cancelled_run_is_found() {
    for (state, named, code) in
        [("CANCELLED", "billing", 1), ("CANCELLED", "idle", 0), ("FAILED", "billing", 0)]
    {
        let world = ended(state, WORK, &[]);
        world
            .sqlite()
            .execute("INSERT INTO heartbeats VALUES ('w', '2026-08-18 03:59:50', 1, ?)", [named])
            .unwrap();
        world.run("stalled").exits(code);
    }
}

#[test]
fn a_runs_own_heartbeats_count_once_it_has_had_time_to_stop() {
    for (times, is_found) in [
        ("updated_at = ago(30); heartbeat_at = ago(1)", true),
        ("updated_at = ago(3); heartbeat_at = ago(1)", false),
        ("updated_at = ago(30); heartbeat_at = ago(20)", false),
    ] {
        let engine = Engine::new();
        engine.add("r", 4, "CANCELLED", times);
        assert_eq!(engine.findings() == ["work_after_end"], is_found, "{times}");
    }
}
