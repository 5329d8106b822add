//! Each preset, on a database that its real engine wrote.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::past::assert_accounts;
use super::{EngineFixture, configure, fixtures};
use crate::support::{HOUR, MINUTE, assert_has, each};

fn assert_verdicts(recorded: &EngineFixture, how: &str) {
    let flags = format!("{} {how}", recorded.header("flags")[0]);
    let board = recorded.ok(&format!("status --since 2020-01-01 {flags}"));
    let verdicts: BTreeMap<_, _> =
        each(&board["runs"], "run_id").into_iter().zip(each(&board["runs"], "verdict")).collect();
    for run in recorded.header("run") {
        let [id, verdict, _] = run.split(" | ").collect::<Vec<_>>()[..] else { panic!("{run}") };
        let about = format!("{}, {how}: {run}", recorded.header("program")[0]);
        assert_eq!(verdicts.get(id).map(String::as_str), Some(verdict), "{about}\n{board:#}");
        if how.is_empty() {
            assert_eq!(recorded.status(&format!("{id} {flags}"))["verdict"], verdict, "{about}");
        }
    }
    let notes = board["notes"].to_string();
    assert!(!notes.contains("proved") && !notes.contains("not read"), "{notes}");
}

#[test]
fn every_recorded_run_gets_its_true_verdict() {
    let mut proved = BTreeSet::new();
    for file in glob::glob(fixtures().join("*/*.sql").to_str().unwrap()).unwrap().flatten() {
        let Some(recorded) = EngineFixture::from(&file) else { return };
        let recorded = recorded.stop_clock();
        assert_verdicts(&recorded, "");
        assert_eq!(recorded.run("doctor -o json").json()["complete"], true, "{file:?}");
        let changes = assert_accounts(&recorded, "");
        recorded.ok("policy suggest");
        let printed = recorded.run("map").exits(0).stdout;
        recorded.write("saved.toml", &printed);
        assert_verdicts(&recorded, "--config saved.toml");
        recorded.ok("snapshot copy.db");
        if recorded.is_server() {
            // A copy of a database that is marked as a snapshot gets no mark of its own, so the test adds one.
            let mark = format!(
                "CREATE TABLE runwatch_snapshot AS SELECT '{}' AS taken_at",
                recorded.header("at")[0]
            );
            rusqlite::Connection::open(recorded.path("copy.db"))
                .unwrap()
                .execute(&mark, [])
                .unwrap();
        }
        assert_verdicts(&recorded, "--db copy.db");
        assert_eq!(assert_accounts(&recorded, "--db copy.db"), changes, "{file:?}");
        proved.extend(
            printed
                .lines()
                .filter_map(|line| line.strip_prefix("preset = "))
                .map(|name| name.replace('"', "")),
        );
    }
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = root.join("src/store/presets").read_dir().unwrap().flatten();
    let presets: BTreeSet<_> =
        files.map(|file| file.path().file_stem().unwrap().to_string_lossy().into_owned()).collect();
    assert_eq!(
        proved, presets,
        "each preset needs a fixture; after adding one, touch src/store/presets.rs"
    );
    let manual = std::fs::read_to_string(root.join("docs/engines.md")).unwrap();
    presets.iter().for_each(|name| {
        assert!(manual.contains(&format!("| `{name}` |")), "{name} has no row in docs/engines.md")
    });
}

#[test]
fn a_dbos_wait_ends_at_its_time_limit_and_a_back_off_is_not_a_wait() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    let verdicts =
        || ["sleeping", "receiving", "retrying"].map(|run| dbos.status(run)["verdict"].take());
    let boundary = json!({"seq": 1, "kind": "step_completed", "detail": {"step": "fetch", "function_id": 1, "output": "page 0"}});
    assert_has(&dbos.status("hung")["boundary"], boundary);
    assert_has(
        &dbos.status("finished"),
        json!({"warnings": [], "boundary": {"seq": 3, "kind": "run_succeeded"}}),
    );
    assert_eq!(dbos.status("failed")["failure"], "RuntimeError: 429 rate limited");
    dbos.run("status retrying").says("last error RuntimeError: 429");
    dbos.sql("UPDATE operation_outputs SET output = output + 86400 WHERE workflow_uuid = 'retrying' AND function_name = 'DBOS.sleep'");
    dbos.advance(24 * HOUR + 5 * MINUTE);
    assert_eq!(verdicts(), ["ok", "ok", "stalled"]);
    dbos.advance(10 * MINUTE);
    assert_eq!(verdicts(), ["stalled"; 3]);
}

#[test]
fn a_workflow_that_outlives_many_restarts_is_not_churning() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.sql(&format!(
        "UPDATE workflow_status SET recovery_attempts = 9, started_at_epoch_ms = {}",
        dbos.now()
    ));
    let verdicts = ["healthy", "sleeping", "parent", "hung"]
        .map(|run| dbos.status(&format!("{run} --stall-after 45s"))["verdict"].take());
    assert_eq!(verdicts, ["ok", "ok", "ok", "churning"]);
}

#[test]
fn labels_and_errors_are_shown_beside_bare_ids() {
    let Some(boss) = EngineFixture::of("pg-boss").map(EngineFixture::stop_clock) else { return };
    let run = boss.status(boss.run_that("| churning |"));
    assert_eq!(run["last_error"], "Error: 429 rate limited");
    let name = format!("{} ({})", run["run_id"].as_str().unwrap(), run["label"].as_str().unwrap());
    for line in [
        "status",
        "stalled",
        &format!("status {}", run["run_id"]),
        &format!("history {}", run["run_id"]),
        "watch --once --dry-run",
    ] {
        boss.run(line).says(&name);
    }
}

#[test]
fn movement_is_unknown_where_successes_are_deleted() {
    let Some(worker) = EngineFixture::of("graphile-worker").map(EngineFixture::stop_clock) else {
        return;
    };
    let answer = worker.json(1, "stalled --stall-after 45s --max-failures 1");
    assert_eq!(each(&answer["findings"], "code"), ["queue_starved"]);
    assert_has(&answer["findings"][0], json!({"queue": "resize_image"}));
    assert_has(&answer["fleet"], json!({"last_movement_age_s": null}));
}

#[test]
fn a_source_amends_its_preset_and_has_a_policy() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.sql("UPDATE workflow_status SET status = 'PARKED' WHERE workflow_uuid = 'killed'");
    configure(
        &dbos,
        "preset = 'DBOS'\nstates.parked = 'PAUSED'\n[sources.app.policy]\nstall_after = '30s'\nmax_claims = 20\n[sources.app.policy.queues.serial]\nstall_after = '1h'",
    );
    let queue = dbos.status("queue_head")["queue"].take();
    dbos.sql(&format!(
        "UPDATE workflow_status SET queue_name = 'serial' WHERE queue_name = '{}'",
        queue.as_str().unwrap()
    ));
    let verdicts =
        ["hung", "queue_head", "killed", "looping"].map(|run| dbos.status(run)["verdict"].take());
    assert_eq!(verdicts, ["stalled", "ok", "waiting", "looping"]);
    assert_has(
        &dbos.ok("policy show --queue serial")["policy"],
        json!({"stall_after": "1h", "max_claims": "20"}),
    );
    dbos.ok("snapshot copy.db");
    assert_eq!(dbos.status("hung --db copy.db")["verdict"], "stalled");
    dbos.run("doctor").says("integrity was not checked");
    dbos.run("policy set stall_after=1m").exits(6).says("[sources.NAME.policy]");
    assert!(each(&dbos.ok("watch --once")["notices"], "run_id").contains(&"hung".to_owned()));
}

#[test]
fn a_queue_whose_progress_is_not_among_the_newest_rows_is_not_starved() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.advance(HOUR);
    let add = |queue: &str, count, age| {
        dbos.sql(&format!(
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {count}) \
         INSERT INTO workflow_status (workflow_uuid, status, name, application_version, queue_name, created_at, updated_at, completed_at) \
         SELECT '{queue}' || n, 'SUCCESS', name, application_version, '{queue}', 1, 1, {} FROM c, workflow_status WHERE workflow_uuid = 'queued'", dbos.now() - age))
    };
    let findings = || each(&dbos.json(1, "stalled")["findings"], "code");
    assert_eq!(findings(), ["fleet_stalled"]);
    add("busy", 3000, MINUTE);
    assert_eq!(findings(), ["queue_starved"]);
    add(dbos.status("queued")["queue"].as_str().unwrap(), 1, 5 * MINUTE);
    assert_eq!(findings(), [""; 0]);
}

#[test]
fn a_paused_dag_has_no_claimable_task() {
    let airflow = EngineFixture::of("airflow-sqlite").unwrap();
    airflow.sql("CREATE TABLE dag AS SELECT 'scheduled' dag_id, 1 is_paused");
    assert_eq!(airflow.status("scheduled/r1/fetch")["state"], "PAUSED");
}

/// With two window functions in one query, SQLite would sort every task run to find those of one flow run.
#[test]
fn the_steps_of_one_prefect_run_are_found_by_an_index() {
    let preset: toml::Table =
        include_str!("../../../src/store/presets/prefect.toml").parse().unwrap();
    let sql = format!(
        "EXPLAIN QUERY PLAN SELECT * FROM ({}) WHERE run_id = 'r'",
        preset["progress"].as_str().unwrap().replace("{step_error}", "NULL")
    );
    let prefect = EngineFixture::of("prefect-sqlite").unwrap();
    let database = prefect.sqlite();
    let mut plan = database.prepare(&sql).unwrap();
    let steps: Vec<String> =
        plan.query_map([], |row| row.get(3)).unwrap().map(Result::unwrap).collect();
    assert!(steps.iter().any(|step| step.starts_with("SEARCH task_run")), "{steps:?}");
}

/// A UUID of version 6, as LangGraph names a checkpoint that it writes at `millis`.
fn checkpoint_id(millis: i64) -> String {
    const TICKS_BEFORE_1970: i64 = 0x01B2_1DD2_1381_4000;
    let ticks = millis * 10_000 + TICKS_BEFORE_1970;
    let (high, middle, low) = (ticks >> 28, (ticks >> 12) & 0xffff, ticks & 0xfff);
    format!("{high:08x}-{middle:04x}-6{low:03x}-8000-000000000000")
}

#[test]
fn a_slow_langgraph_node_is_usual_and_a_persons_time_between_turns_is_not() {
    for (second_source, verdict) in [("loop", "ok"), ("input", "stalled")] {
        let graph = EngineFixture::of("langgraph-sqlite").unwrap();
        graph.sql("DELETE FROM checkpoints WHERE thread_id <> 'hung'");
        for thread in ["a", "b", "c"] {
            for (age, source) in [(200, "input"), (151, second_source), (150, "loop")] {
                graph.sql(&format!(
                    r#"INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, metadata)
                       VALUES ('{thread}', '', '{}', '{{"source": "{source}"}}')"#,
                    checkpoint_id(graph.now() - age * MINUTE)
                ));
            }
        }
        graph.advance(30 * MINUTE);
        assert_eq!(graph.status("hung")["verdict"], verdict);
    }
}
