//! `runs_failing` by a rate of failure, for a queue or a job type.

use serde_json::json;

use super::engine_rows::Engine;
use super::findings;
use crate::support::{MINUTE, Plain, Run, World, assert_has};

/// An engine whose runs of `mail` ended as `outcomes` says, oldest first: `F` failed and `.` succeeded.
fn ended(outcomes: &str) -> Engine {
    let engine = Engine::new();
    engine.add(
        "r",
        outcomes.len(),
        "SUCCEEDED",
        "queue = 'mail'; updated_at = ago(60 - i); last_error = 'HTTP 503'",
    );
    engine.sql(&format!(
        "UPDATE jobs SET state = 'FAILED' WHERE substr('{outcomes}', rowid, 1) = 'F'"
    ));
    engine
}

#[test]
fn half_of_the_newest_twenty_is_failing_until_five_succeed() {
    for (outcomes, is_failing) in [
        ("F.F.F.F.F.F.F.F.F.F.", true),
        ("..F.F.F.F.F.F.F.F.F.", false),
        ("FFFF.FFFF.FFFF.FFFF....", true),
        ("FFFF.FFFF.FFFF.FFFF.....", false),
        ("FFFF.FFFF.FFFF.FFFF.....F", false),
        ("F.F.F.", false),
        ("...............FFFFF", true),
    ] {
        assert_eq!(ended(outcomes).findings() == ["runs_failing"], is_failing, "{outcomes}");
    }
    let engine = ended("FFFF.FFFF.FFFF.FFFF.");
    assert!(engine.only("runs_failing").contains("16 of the last 20 runs to end FAILED"));
    assert_has(
        &engine.world.ok("status")["findings"][0],
        json!({"failed": 16, "ended": 20, "reason": "HTTP 503"}),
    );
}

#[test]
fn a_failing_type_is_found_behind_thousands_of_successes_in_its_queue() {
    for (every, codes) in [(5, vec!["runs_failing"]), (1, vec![])] {
        let engine = Engine::new();
        engine.add(
            "refund",
            40,
            "FAILED",
            "queue = 'main'; job_type = 'refund'; updated_at = ago(60 + i)",
        );
        engine.sql(&format!(
            "UPDATE jobs SET state = 'SUCCEEDED' WHERE rowid % {every} = 0 AND rowid > 1"
        ));
        engine.add(
            "ping",
            3000,
            "SUCCEEDED",
            "queue = 'main'; job_type = 'ping'; updated_at = ago(i / 60.0)",
        );
        assert_eq!(engine.findings(), codes);
    }
}

#[test]
fn failures_are_found_behind_thousands_of_successes_in_own_tables() {
    let world = World::initialised();
    for number in 0..5 {
        world.ok(&format!("enqueue r{number} --queue refunds"));
        let token = world.claim(&format!("r{number}"), "w", "");
        world.ok(&format!("worker finish r{number} --token {token} --outcome failed"));
    }
    let others = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000) \
        INSERT INTO agent_runs (run_id, state, queue, updated_at) SELECT i, 'SUCCEEDED', 'pings', '2026-08-18 04:00:00' FROM n";
    world.sqlite().execute(others, []).unwrap();
    assert_eq!(findings(&world, ""), ["runs_failing"]);
    world.advance(241 * MINUTE);
    assert_eq!(findings(&world, ""), [""; 0]);
}

#[test]
fn an_owners_table_may_name_its_job_types() {
    let world = World::new();
    let db = Plain::new(&world);
    for number in 0..30 {
        let state = if number % 5 == 0 { "FAILED" } else { "SUCCEEDED" };
        db.add(Run::executing(&number.to_string(), (30 - number) * MINUTE).in_state(state));
    }
    assert_eq!(findings(&world, ""), [""; 0]);
    db.execute("ALTER TABLE agent_runs ADD COLUMN job_type TEXT");
    db.execute("UPDATE agent_runs SET job_type = iif(state = 'FAILED', 'refund', 'ping')");
    assert_has(
        &world.json(1, "stalled")["findings"][0],
        json!({"code": "runs_failing", "job_type": "refund"}),
    );
}

#[test]
fn a_cancel_by_the_engine_is_a_failure_and_a_persons_is_not() {
    let engine = Engine::new();
    engine.add("r", 8, "CANCELLED", "updated_at = ago(i); last_error = 'no slot'");
    engine.assert_quiet();
    let message = engine.sql("UPDATE jobs SET cancelled_by_engine = 1").only("runs_failing");
    assert!(
        message.contains("cancelled by their engine") && message.contains("no slot"),
        "{message}"
    );
}

#[test]
fn adoption_does_not_hide_the_failures_from_before_it() {
    let world = World::new();
    let db = Plain::new(&world);
    let add = |count, state: &str, queue: &str, age| {
        db.execute(&format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) \
             INSERT INTO agent_runs (run_id, state, queue, updated_at) SELECT '{queue}' || i, '{state}', '{queue}', '{}' FROM n",
            db.ago(age)
        ))
    };
    add(6, "FAILED", "refunds", 10 * MINUTE);
    add(2100, "SUCCEEDED", "pings", MINUTE);
    assert_eq!(findings(&world, ""), ["runs_failing"]);
    world.ok("init");
    assert_eq!(findings(&world, ""), ["runs_failing"]);
}
