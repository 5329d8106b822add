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
