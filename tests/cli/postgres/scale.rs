//! Reads that take another path when there is much data, on both stores.

use serde_json::json;

use super::StoreWorld;
use crate::support::{WORK, assert_has};

on_both_stores!(
    a_boundary_is_found_behind_any_noise,
    a_gap_among_ignored_events_is_seen_and_may_be_filled,
    a_step_behind_a_long_search_hides_nothing,
    each_of_many_runs_is_judged_by_its_own_events,
    silent_owners_each_keep_their_own_last_beat,
    a_window_keeps_its_first_moment_and_misses_no_undated_event
);

fn a_boundary_is_found_behind_any_noise(bench: &StoreWorld) {
    bench.ok("init");
    bench.start("r", "w", "");
    bench.ok(&format!("worker progress r --token 1 --kind {WORK}"));
    let log = |last: usize, kind: &str| {
        bench.sql(&format!(
            "WITH RECURSIVE c(n) AS (SELECT CAST(progress_seq + 1 AS BIGINT) FROM agent_runs UNION ALL SELECT n + 1 FROM c WHERE n < {last}) \
             INSERT INTO run_progress (run_id, progress_seq, kind, recorded_at) SELECT 'r', n, '{kind}', (SELECT progress_at FROM agent_runs) FROM c; \
             UPDATE agent_runs SET progress_seq = {last}, progress_kind = '{kind}'"
        ))
    };
    let boundary = || bench.ok("worker step r --token 1 --tool x")["run"]["boundary"]["seq"].take();
    log(1000, "llm_token");
    log(2000, "heartbeat");
    assert_eq!(boundary(), 1);
    log(2001, "page_read");
    log(3000, "llm_token");
    assert_eq!(boundary(), 2001);
    assert_has(&bench.status("r"), json!({"warnings": [], "boundary": {"kind": "page_read"}}));
    log(9000, "llm_token");
    assert_eq!(boundary(), 2001);

    // A change to one event among the ignored ones is noticed.
    bench.sql("UPDATE run_progress SET kind = 'page_read' WHERE progress_seq = 2500");
    log(20_000, "heartbeat");
    assert_eq!(boundary(), 2500);
}

fn a_step_behind_a_long_search_hides_nothing(bench: &StoreWorld) {
    bench.ok("init");
    let insert = |run: &str, kind: &str, which: &str| {
        bench.sql(&format!(
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 20000) \
             INSERT INTO run_progress (run_id, progress_seq, kind, recorded_at) \
             SELECT run_id, n, '{kind}', updated_at FROM c CROSS JOIN agent_runs WHERE run_id = '{run}' AND {which}; \
             UPDATE agent_runs SET progress_seq = 20000 WHERE run_id = '{run}'"
        ))
    };
    let step = |run: &str| {
        bench.run(&format!("worker step {run} --token 1 --tool x")).exits(0).says("step x noted");
    };
    bench.start("whole", "w", "");
    insert("whole", "page_read", "n = 1");
    insert("whole", "llm_token", "n > 1");
    step("whole");
    assert_has(&bench.status("whole"), json!({"warnings": [], "boundary": {"seq": 1}}));

    bench.start("gap", "w", "");
    insert("gap", "llm_token", "n <> 11552");
    step("gap");
    insert("gap", "page_read", "n = 11552");
    assert_has(&bench.status("gap"), json!({"boundary": {"seq": 11_552}}));
}

fn silent_owners_each_keep_their_own_last_beat(bench: &StoreWorld) {
    bench.ok("init");
    for (run, flags) in
        [("a", ""), ("b", "--incarnation one"), ("c", "--incarnation two"), ("d", "")]
    {
        bench.start(run, if flags.is_empty() { run } else { "twice" }, flags);
    }
    bench.sql(
        "DELETE FROM heartbeats; INSERT INTO heartbeats (worker_id, ts, incarnation) VALUES ('a', '2020-01-01 00:00:00Z', NULL), \
         ('a', '2020-01-02 00:00:00Z', NULL), ('twice', '2020-01-03 00:00:00Z', 'one'), ('twice', '2020-01-04 00:00:00Z', 'two')",
    );
    let runs = bench.ok("status")["runs"].take();
    for (run, day) in [
        ("a", Some("2020-01-02")),
        ("b", Some("2020-01-03")),
        ("c", Some("2020-01-04")),
        ("d", None),
    ] {
        let listed =
            runs.as_array().unwrap().iter().find(|listed| listed["run_id"] == run).unwrap();
        assert_eq!(listed["heartbeat_at"].as_str().map(|at| &at[..10]), day, "{listed}");
    }
}

fn a_window_keeps_its_first_moment_and_misses_no_undated_event(bench: &StoreWorld) {
    bench.sql(
        "CREATE TABLE agent_runs (run_id TEXT, state TEXT, progress_seq BIGINT, progress_kind TEXT, progress_at TEXT, updated_at TEXT, lease_token BIGINT); \
         CREATE TABLE run_progress (run_id TEXT, progress_seq BIGINT, kind TEXT, detail_json TEXT, recorded_at TIMESTAMP); \
         INSERT INTO run_progress VALUES ('r', 1, 'early', NULL, '2020-01-01 02:59:59'), ('r', 2, 'first', NULL, '2020-01-01 03:00:00'), ('r', 3, 'undated', NULL, NULL)",
    );
    let answer = bench.json(3, "history --since '2020-01-01 03:00'");
    assert_eq!(crate::support::each(&answer["events"], "kind"), ["first"]);
    assert!(answer["problems"].to_string().contains("1 event left out"), "{answer}");
}

fn each_of_many_runs_is_judged_by_its_own_events(bench: &StoreWorld) {
    bench.ok("init");
    bench.start("model", "w", "");
    bench.sql(
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1200) \
         INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, lease_token, lease_owner) \
         SELECT 'r' || n, 'EXECUTING', 9, (SELECT updated_at FROM agent_runs), n, 'w' FROM c; \
         WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 9) \
         INSERT INTO run_progress (run_id, progress_seq, kind, detail_json, recorded_at) \
         SELECT run_id, n, 'page_read', '[' || CASE WHEN lease_token % 400 = 0 THEN 0 ELSE n END || ']', updated_at \
         FROM c CROSS JOIN agent_runs WHERE run_id <> 'model'",
    );
    let answer = bench.json(1, "stalled");
    assert_eq!(crate::support::each(&answer["runs"], "run_id"), ["r1200", "r400", "r800"]);
    assert_has(&answer["fleet"]["verdicts"], json!({"looping": 3, "ok": 1198}));
}

fn a_gap_among_ignored_events_is_seen_and_may_be_filled(bench: &StoreWorld) {
    for (run, missing) in [("near", 395), ("far", 100)] {
        bench.ok("init");
        bench.start(run, "w", "");
        let insert = |kind: &str, which: &str| {
            bench.sql(&format!(
            "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 400) \
             INSERT INTO run_progress (run_id, progress_seq, kind, recorded_at) \
             SELECT run_id, n, '{kind}', updated_at FROM c CROSS JOIN agent_runs WHERE run_id = '{run}' AND {which}; \
             UPDATE agent_runs SET progress_seq = 400 WHERE run_id = '{run}'"
        ))
        };
        insert("page_read", "n = 1");
        insert("llm_token", &format!("n > 1 AND n <> {missing}"));
        let step = || bench.ok(&format!("worker step {run} --token 1 --tool x"))["run"].take();
        step();
        assert_eq!(crate::support::each(&step()["warnings"], "code"), ["log_gap"], "{run}");
        insert("page_read", &format!("n = {missing}"));
        assert_has(&step(), json!({"warnings": [], "boundary": {"seq": missing}}));
    }
}
