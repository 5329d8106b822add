//! Answers that depend on rows far back in a table.

use super::findings;
use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, WORK, World};

/// The rows 1 to `count` of a table `n` with the column `i`.
fn numbers(count: usize) -> String {
    format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}

#[test]
fn a_busy_queue_does_not_hide_the_progress_of_a_quiet_one() {
    for (age, is_starved) in [(5 * MINUTE, false), (HOUR, true)] {
        let world = World::new();
        let db = Plain::new(&world);
        db.add(Run { queue: Some("quiet"), ..Run::queued("waiting", 5 * HOUR) });
        db.add(Run { queue: Some("quiet"), ..Run::executing("done", age).in_state("FAILED") });
        db.add(Run { queue: Some("busy"), ..Run::executing("flood", SECOND) });
        db.execute(&format!(
            "{} INSERT INTO run_progress SELECT 'flood', 3 + i, 'step', i, '{}' FROM n",
            numbers(200_100),
            db.ago(SECOND)
        ));
        db.execute("UPDATE agent_runs SET progress_seq = 200103 WHERE run_id = 'flood'");
        assert_eq!(findings(&world, "--slots 4") == ["queue_starved"], is_starved);
    }
}

#[test]
fn many_runs_that_ended_in_loops_do_not_pass_for_progress() {
    for is_looping in [true, false] {
        let world = World::new();
        let db = Plain::new(&world);
        db.add(Run::queued("waiting", HOUR));
        let ids: Vec<_> = (0..12).map(|number| format!("r{number}")).collect();
        ids.iter().for_each(|id| db.add(Run::executing(id, HOUR).in_state("CANCELLED")));
        for (id, number) in ids.iter().zip(0..) {
            for step in 0..12 {
                let detail = format!(r#"{{"call":{}}}"#, if is_looping { 3 } else { 4 + step });
                db.append(id, 5 * MINUTE - (12 * number + step) * SECOND, WORK, &detail);
            }
        }
        assert_eq!(findings(&world, "").contains(&"fleet_stalled".to_owned()), is_looping);
    }
}

#[test]
fn a_deleted_run_is_missed_without_the_index_of_live_runs() {
    let world = World::initialised();
    world.ok("enqueue early");
    let others = "INSERT INTO runwatch_runs (run_id, state) SELECT i, 'SUCCEEDED' FROM n";
    let sql = format!("DROP INDEX runwatch_runs_live; {} {others}", numbers(2100));
    world.sqlite().execute_batch(&sql).unwrap();
    world.ok("stalled");
    world.sqlite().execute_batch("DELETE FROM agent_runs").unwrap();
    world.run("stalled").exits(3).says("early");
}

#[test]
fn replays_past_the_loaded_heartbeats_are_not_taken_for_life() {
    for (seq, quiet, verdict) in
        [("7", 8 * MINUTE, "unreadable"), ("7", SECOND, "ok"), ("i", 8 * MINUTE, "ok")]
    {
        let world = World::new();
        let db = Plain::new(&world);
        db.add(Run { owner: Some("w"), ..Run::executing("r", quiet) });
        let beats = format!(
            "{} INSERT INTO heartbeats \
             SELECT 'w', datetime('{}', i || ' seconds'), {seq}, NULL FROM n; \
             ALTER TABLE heartbeats ADD COLUMN incarnation TEXT DEFAULT 'first'",
            numbers(480),
            db.ago(8 * MINUTE)
        );
        db.sql.execute_batch(&beats).unwrap();
        let answer = world.run("status -o json").json();
        assert_eq!(answer["runs"][0]["verdict"], verdict, "{seq} {quiet}");
    }
}

#[test]
fn steps_that_are_too_large_to_compare_are_not_taken_for_progress() {
    for (growth, code) in [(0, 3), (1000, 0)] {
        let world = World::new();
        let db = Plain::new(&world);
        db.add(Run::executing("r", SECOND));
        db.execute(&format!(
            "UPDATE run_progress SET detail_json = zeroblob((64 << 20) + 1 + progress_seq * {growth}) \
             WHERE progress_seq > 1"
        ));
        world.run("stalled").exits(code);
    }
}

#[test]
fn a_flood_of_failures_does_not_hide_an_older_failed_run_that_goes_on() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("billing", 30 * MINUTE).in_state("FAILED"));
    db.event("billing", 4, 6 * MINUTE, WORK, "[4]");
    db.event("billing", 5, 5 * MINUTE, WORK, "[5]");
    db.execute(&format!(
        "{} INSERT INTO agent_runs (run_id, state, progress_seq, updated_at) SELECT i, 'FAILED', 0, '{}' FROM n",
        numbers(600),
        db.ago(10 * MINUTE)
    ));
    db.add(Run { seq: 1500, ..Run::executing("busy", 0) });
    assert!(findings(&world, "").contains(&"work_after_end".to_owned()));
}
