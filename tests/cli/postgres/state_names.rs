//! A state in any letter case or padding means the same to a verdict, a claim, `prune` and `--at`.

use super::StoreWorld;
use crate::support::{HOUR, each, wait_until};

fn on_both(test: fn(&StoreWorld)) {
    for bench in [Some(StoreWorld::sqlite()), StoreWorld::postgres()].into_iter().flatten() {
        bench.ok("init");
        test(&bench);
    }
}

#[test]
fn what_status_calls_claimable_can_be_claimed() {
    on_both(|bench| {
        let (states, at) = (["QUEUED ", " queued", "Queued\t\r\n", "QUEUED"], bench.ago(HOUR));
        for (id, state) in states.iter().enumerate() {
            bench.sql(&format!("INSERT INTO agent_runs (run_id, state, updated_at) VALUES ('{id}', '{state}', {at})"));
        }
        assert_eq!(bench.ok("status")["fleet"]["claimable"], states.len());
        states.iter().for_each(|_| drop(bench.ok("worker claim --worker w")));
        bench.json(5, "worker claim --worker w");
    });
}

#[test]
fn a_padded_final_state_is_pruned() {
    on_both(|bench| {
        let at = bench.ago(HOUR);
        bench.sql(&format!(
            "INSERT INTO agent_runs (run_id, state, updated_at) VALUES ('r', 'failed ', {at})"
        ));
        assert_eq!(each(&bench.ok("status")["runs"], "run_id"), [""; 0]);
        wait_until("it is old enough", || {
            bench.ok("prune --older-than 1ms")["removed"]["runs"] == 1
        });
    });
}

#[test]
fn a_past_moment_has_the_fence_that_it_had() {
    on_both(|bench| {
        bench.start("r", "w", "");
        let progress = |seq: i64, more: &str| {
            let at = bench.ago(0);
            format!(
                "UPDATE agent_runs SET progress_seq = {seq}, progress_at = {at}{more}; \
                 INSERT INTO run_progress VALUES ('r', {seq}, 'page', NULL, {at});"
            )
        };
        let mut seen = Vec::new();
        for (step, fence) in ["1:1.1", "1:2"].into_iter().enumerate() {
            bench.sql(&match step {
                0 => progress(1, "") + "UPDATE agent_runs SET state = 'VERIFYING'",
                _ => progress(2, ", state = 'EXECUTING'"),
            });
            let answer = bench.ok("status r");
            assert_eq!(answer["run"]["fence"], fence);
            wait_until("the clock moves on", || {
                bench.ok("status r")["observed_at"] != answer["observed_at"]
            });
            seen.push((answer["observed_at"].as_str().unwrap().to_owned(), fence));
        }
        bench.operate(0, "cancel r");
        for (at, fence) in seen {
            assert_eq!(bench.ok(&format!("status r --at {at}"))["run"]["fence"], fence);
        }
    });
}
