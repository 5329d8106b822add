//! Recovery on a mapped table of an application's own, with integer ids.

use serde_json::json;

use crate::support::{World, assert_has};

/// A mapped table in which job 7 has hung. Its actions delete a job that ends.
fn hung_job() -> World {
    let world = World::new();
    let table = "CREATE TABLE jobs (id INTEGER PRIMARY KEY, status, worker, started);
                 INSERT INTO jobs VALUES (7, 'running', 'w1', '2026-08-18 01:00:00')";
    world.sqlite().execute_batch(table).unwrap();
    world.write(
        ".config/runwatch/config.toml",
        r#"[sources.jobs]
        db = "~/runs.db"
        runs = "SELECT id AS run_id, status AS state, worker AS lease_owner, started AS leased_at FROM jobs"
        deletes_finished = true
        [sources.jobs.actions]
        hold = "UPDATE jobs SET status = 'paused' WHERE id = :run_id"
        requeue = "UPDATE jobs SET status = 'queued' WHERE id = :run_id"
        succeed = "DELETE FROM jobs WHERE id = :run_id"
        cancel = "DELETE FROM jobs WHERE id = :run_id""#,
    );
    world
}

#[test]
fn an_unknown_effect_is_seen_however_the_id_is_typed() {
    for (written_as, read_as) in [("007", "7"), ("7", "007")] {
        let world = hung_job();
        world.operate(0, &format!("lease revoke {written_as}"));
        assert_has(&world.status(read_as), json!({"run_id": "7", "verdict": "needs_reconcile"}));
        world.operate(6, &format!("resume {read_as}"));
    }
}

#[test]
fn a_statement_that_deletes_the_row_leaves_the_state_that_was_asked_for() {
    for (then, state) in [("succeed", "SUCCEEDED"), ("cancel", "CANCELLED")] {
        let world = hung_job();
        world.operate(0, "lease revoke 7");
        let answer = world.operate(0, &format!("reconcile 7 --outcome applied --then {then}"));
        assert_eq!(answer["run"]["state"], state);
    }
}

#[test]
fn one_run_can_be_reconciled_by_a_probe() {
    let world = hung_job();
    world.operate(0, "lease revoke 7");
    let answer = world.operate(0, "reconcile 7 --probe 'echo applied' --then succeed");
    assert_eq!(answer["run"]["state"], "SUCCEEDED");
}
