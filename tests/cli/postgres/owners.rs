//! Changes that owners make to their own tables, on both stores.

use serde_json::json;

use super::StoreWorld;
use crate::support::{assert_has, each, wait_until};

on_both_stores!(
    a_live_run_that_is_deleted_is_missed,
    a_renamed_table_leaves_its_indexes_and_triggers_to_the_new_one,
    an_optional_column_can_be_dropped,
    a_default_queue_is_no_other_run,
    an_id_in_another_spelling_is_the_same_run_after_prune,
    init_says_which_states_are_refused,
    a_check_of_the_owners_own_states_is_warned_of,
    every_queued_run_gets_its_turn,
    a_retry_takes_a_number_that_no_run_has_had,
    a_retry_takes_its_number_from_the_owners_sequence,
);

fn owner_makes(bench: &StoreWorld, id: &str, more: &str) {
    let columns = "progress_seq BIGINT, progress_kind TEXT, progress_at TEXT, updated_at TEXT, lease_token BIGINT";
    bench.sql(&format!(
        "CREATE TABLE agent_runs (run_id {id} PRIMARY KEY, state VARCHAR(20), {columns}{more})"
    ));
}

fn a_retry_takes_a_number_that_no_run_has_had(bench: &StoreWorld) {
    owner_makes(bench, "INTEGER", "");
    bench.sql("INSERT INTO agent_runs (run_id, state) VALUES (7, 'FAILED')");
    bench.ok("init");
    let retry = |run: &str| bench.operate(0, &format!("retry {run}"))["run"]["retried_as"].take();
    assert_eq!([retry("7"), retry("7")], ["8", "8"]);
    bench.run("enqueue 8").exits(6).says("a retry of 7");
    for run in ["9", "10"] {
        bench.ok(&format!("enqueue {run}"));
    }
    for run in ["8", "9", "10"] {
        bench.operate(0, &format!("cancel {run}"));
    }
    bench.sql("DELETE FROM agent_runs WHERE run_id > 8");
    assert_eq!(retry("8"), "11");
    assert_has(&bench.status("11"), json!({ "state": "QUEUED", "retry_of": "7" }));
}

fn a_retry_takes_its_number_from_the_owners_sequence(bench: &StoreWorld) {
    let is_postgres = bench.db.starts_with("postgres");
    owner_makes(
        bench,
        if is_postgres { "BIGINT GENERATED ALWAYS AS IDENTITY" } else { "INTEGER" },
        "",
    );
    let owner_adds = || bench.sql("INSERT INTO agent_runs (state) VALUES ('FAILED')");
    owner_adds();
    bench.ok("init");
    assert_eq!(bench.operate(0, "retry 1 --dry-run")["run"]["retried_as"], "2");
    assert_eq!(bench.operate(0, "retry 1")["run"]["retried_as"], "2");
    owner_adds();
    assert_eq!(bench.status("3")["state"], "FAILED");
}

fn a_live_run_that_is_deleted_is_missed(bench: &StoreWorld) {
    bench.ok("init");
    ["done", "live"].iter().for_each(|run| assert_eq!(bench.start(run, "w", ""), 1));
    bench.ok("worker finish done --token 1 --outcome succeeded");
    bench.sql("DELETE FROM agent_runs");
    assert_eq!(each(&bench.json(3, "stalled")["runs"], "run_id"), ["live"]);
    bench.run("status live").exits(3).says("deleted");
    bench.run("status done").exits(5);
    bench.run("doctor").exits(3).says("deleted while it was live");
    assert_eq!(bench.ok("init --accept-deleted")["accepted"], 1);
    bench.ok("stalled");
    assert!(bench.start("live", "w", "") > 1);
}

fn a_renamed_table_leaves_its_indexes_and_triggers_to_the_new_one(bench: &StoreWorld) {
    bench.ok("init");
    bench.ok("enqueue r");
    bench.sql("ALTER TABLE agent_runs RENAME TO old; CREATE TABLE agent_runs AS SELECT * FROM old");
    bench.run("stalled").exits(0).says("was rebuilt");
    bench.run("doctor").exits(1).says("runwatch_live");
    assert_eq!([0, 1].map(|_| bench.ok("init")["changed"] == true), [true, false]);
    bench.sql("UPDATE old SET state = 'FAILED'; UPDATE agent_runs SET state = 'PAUSED'");
    assert_eq!(each(&bench.ok("history r")["events"], "action"), ["enqueue", "sql_change"]);
}

fn an_optional_column_can_be_dropped(bench: &StoreWorld) {
    owner_makes(bench, "TEXT", ", lease_owner TEXT");
    bench.ok("init");
    bench.ok("enqueue r");
    bench.sql("UPDATE agent_runs SET state = 'EXECUTING', lease_token = 1, lease_owner = 'w'");
    bench.sql("ALTER TABLE agent_runs DROP COLUMN lease_owner");
    bench.sql("UPDATE agent_runs SET state = 'FAILED'");
    let events = bench.ok("history r")["events"].take();
    assert_eq!((each(&events, "action").len(), &events[1]["worker"]), (3, &json!("w")));
}

fn a_default_queue_is_no_other_run(bench: &StoreWorld) {
    owner_makes(bench, "TEXT", ", queue TEXT NOT NULL DEFAULT 'main'");
    bench.ok("init");
    assert_eq!(bench.ok("enqueue r")["run"]["queue"], "main");
    assert_eq!(bench.ok("enqueue r")["changed"], false);
    bench.json(6, "enqueue r --queue other");
}

fn an_id_in_another_spelling_is_the_same_run_after_prune(bench: &StoreWorld) {
    bench.server.iter().for_each(|_| bench.sql("CREATE EXTENSION citext"));
    owner_makes(bench, if bench.server.is_some() { "citext" } else { "TEXT COLLATE NOCASE" }, "");
    bench.ok("init");
    let work = |id: &str| {
        bench.run(&format!("worker exec --worker w --run {id} -- sh -c 'echo $RUNWATCH_TOKEN >> tokens; runwatch worker effect run --key pay -- sh -c \"echo >> paid\"'"))
    };
    work("Order-7").exits(0);
    wait_until("it is old enough", || {
        bench.ok("prune --older-than 1ms --yes")["removed"]["runs"] == 1
    });
    work("order-7").exits(6);
    assert_eq!((bench.read("paid"), bench.read("tokens")), ("\n".to_owned(), "1\n".to_owned()));
}

fn a_check_of_the_owners_own_states_is_warned_of(bench: &StoreWorld) {
    owner_makes(
        bench,
        "TEXT",
        ", CHECK (state IN ('QUEUED', 'EXECUTING', 'DONE')), CHECK (state IN ('DONE', 'PLANNING') OR lease_token >= 0)",
    );
    let warnings = bench.ok("init")["warnings"].to_string();
    assert!(warnings.contains("SUCCEEDED") && !warnings.contains("QUEUED"), "{warnings}");
}

fn init_says_which_states_are_refused(bench: &StoreWorld) {
    let states = "'QUEUED', 'PLANNING', 'EXECUTING', 'VERIFYING', 'BLOCKED', 'SUCCEEDED', 'FAILED', 'CANCELLED'";
    owner_makes(
        bench,
        "TEXT",
        &format!(
            ", CHECK (state IN ({states})), CHECK (state NOT IN ('QUEUED', 'FAILED') OR progress_seq >= 0)"
        ),
    );
    let mut refused: Vec<String> =
        serde_json::from_value(bench.ok("init --dry-run")["refused_states"].take()).unwrap();
    refused.sort();
    assert_eq!(refused, ["PAUSED", "UNKNOWN"]);
    bench.run("init").says("does not allow");
}

fn every_queued_run_gets_its_turn(bench: &StoreWorld) {
    owner_makes(bench, "TEXT", "");
    let rows: Vec<_> =
        (0..131).map(|id| format!("('r{id}', 'QUEUED', 0, '2020-01-01 00:00:00', 0)")).collect();
    bench.sql(&format!(
        "INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, lease_token) VALUES {}",
        rows.join(", ")
    ));
    bench.ok("init");
    // The first 128 runs have been claimed and released.
    bench.sql("UPDATE agent_runs SET updated_at = '2021-01-01 00:00:00' WHERE run_id NOT IN ('r128', 'r129', 'r130')");
    for index in ["", "DROP INDEX IF EXISTS runwatch_queued"] {
        bench.sql(index);
        let claimed = bench.ok("worker claim --worker w")["run"]["run_id"].take();
        assert!(["r128", "r129", "r130"].contains(&claimed.as_str().unwrap()), "{claimed}");
    }
}

#[test]
fn a_foreign_key_that_the_owner_has_off_refuses_no_beat() {
    let bench = StoreWorld::sqlite();
    owner_makes(&bench, "INTEGER", "");
    bench.sql("CREATE TABLE workers (id TEXT PRIMARY KEY); CREATE TABLE heartbeats (worker_id TEXT REFERENCES workers, ts, seq, state)");
    bench.ok("init");
    bench.ok("worker beat --worker unlisted");
    bench.run("enqueue 007").exits(6).says("as the database prints it");
}

#[test]
fn each_form_of_a_number_is_read_and_written_as_its_owner_does() {
    for now in [
        "julianday('now', '{}')",
        "unixepoch('now', '{}') * 1000000",
        "unixepoch('now', '{}') * 1000000000",
        "strftime('%Y%m%d%H%M%S', 'now', '{}') + 0",
    ] {
        let bench = StoreWorld::sqlite();
        let at = |shift| now.replace("{}", shift);
        bench.sql("CREATE TABLE agent_runs (run_id, state, progress_seq, progress_kind, progress_at, updated_at, lease_token, not_before)");
        bench.sql(&format!("INSERT INTO agent_runs VALUES ('later', 'QUEUED', 0, NULL, 0, {0}, 0, {1}), ('due', 'QUEUED', 0, NULL, 0, {0}, 0, 0)", at("-1 hour"), at("+7 days")));
        bench.ok("init");
        assert_has(
            &bench.ok("worker claim --worker w")["run"],
            json!({"run_id": "due", "verdict": "ok"}),
        );
        bench.json(5, "worker claim --worker w");
        assert_eq!(
            bench.value(&format!(
                "SELECT count(*) FROM agent_runs WHERE updated_at BETWEEN {} AND {}",
                at("-5 minutes"),
                at("+1 minute")
            )),
            "1",
            "{now}"
        );
        bench.sql("UPDATE agent_runs SET not_before = 86400 WHERE run_id = 'later'");
        assert_eq!(bench.json(3, "status later")["run"]["verdict"], "unreadable");
    }
}
