//! Reading a mapped source as part of a fleet.

use serde_json::json;

use crate::support::{HOUR, START, World, assert_has, each};

const RUNS: &str = "SELECT id AS run_id, status AS state, steps AS progress_seq, 'step' AS progress_kind, \
    touched AS progress_at, touched AS updated_at, NULL AS lease_token, host AS lease_owner FROM jobs";

fn jobs(runs: &str, more: &str) -> World {
    let world = World::new();
    let (old, new) = ((START - HOUR) / 1000, START / 1000);
    let sql = format!(
        "CREATE TABLE jobs (id, status, steps, touched, host); CREATE TABLE pings (host, at);
         INSERT INTO jobs VALUES (1, 'Running', 4, {new}, 'a'), (2, 'running', 2, {old}, 'a'),
           (3, 'running', 2, {old}, 'b'), (4, 'over', 9, {old}, 'a');
         INSERT INTO pings VALUES ('a', {new}), ('b', {old});"
    );
    world.sqlite().execute_batch(&sql).unwrap();
    let config = format!(
        "[sources.jobs]\ndb = '~/runs.db'\nruns = \"{runs}\"\n{more}\nstates.running = 'executing'"
    );
    world.write(".config/runwatch/config.toml", config);
    world
}

#[test]
fn a_mapping_gives_a_foreign_schema_verdicts_and_no_writes() {
    let more =
        "heartbeats = 'SELECT host AS worker_id, at AS ts FROM pings;'\nstates.over = 'SUCCEEDED'";
    let world = jobs(RUNS, more);
    let answer = world.ok("status");
    assert_eq!(answer["sources"], json!(["jobs"]), "mapped though it was named by its path");
    assert_eq!(each(&answer["runs"], "run_id"), ["3", "2", "1"]);
    assert_eq!(each(&answer["runs"], "verdict"), ["dead", "stalled", "ok"]);
    assert_eq!(world.status("3")["verdict"], "dead", "a numeric id can be asked for");
    let before = std::fs::read(world.path("runs.db")).unwrap();
    world.operate(6, "pause 3");
    world.operate(6, "pause --verdict dead");
    // With no statement for it, a cancel only dismisses the run in the ledger.
    world.operate(0, "cancel 3");
    world.json(6, "init");
    assert_eq!(std::fs::read(world.path("runs.db")).unwrap(), before);
}

#[test]
fn a_state_that_the_table_lacks_makes_the_read_incomplete() {
    jobs(RUNS, "").run("stalled").exits(3).says("\"over\"").says("mapping");
}

#[test]
fn errors_name_the_query_and_the_column() {
    for (runs, more, said) in [
        (&*RUNS.replace("status AS state", "status"), "", "`runs` query lacks the column state"),
        (&RUNS.replace("steps AS", "stepz AS"), "", "`runs` query failed: no such column: stepz"),
        (
            RUNS,
            "heartbeats = 'SELECT host AS worker_id FROM pings'",
            "`heartbeats` query lacks the column ts",
        ),
        ("DELETE FROM jobs", "", "it must be one SELECT"),
    ] {
        jobs(runs, more).run("stalled").exits(3).says(said);
    }
}

#[test]
fn a_snapshot_gives_the_answers_of_its_mapped_source() {
    let world = World::new();
    let (old, due) = ((START - HOUR) / 1000, (START + HOUR) / 1000);
    let sql = format!(
        "CREATE TABLE jobs (id, status, steps, touched, host); INSERT INTO jobs VALUES (1, 'executing', 2, {old}, NULL)"
    );
    world.sqlite().execute_batch(&sql).unwrap();
    let runs = RUNS.replace(" FROM", &format!(", {due} AS deadline FROM"));
    let source = |name: &str| format!("[sources.{name}]\ndb = '~/{name}.db'\nruns = \"{runs}\"\n");
    world.write(".config/runwatch/config.toml", source("runs") + &source("copy"));
    world.ok("snapshot copy.db");
    for db in ["runs", "copy"] {
        assert_eq!(world.ok(&format!("status 1 --db {db}"))["run"]["verdict"], "ok", "{db}");
        world.ok(&format!("doctor --db {db}"));
    }
}

#[test]
fn a_snapshot_of_an_engine_is_no_run_database_either() {
    let world = World::new();
    world
        .sqlite()
        .execute_batch(include_str!("../../fixtures/engines/dbos-sqlite/dump.sql"))
        .unwrap();
    world.ok("snapshot copy.db");
    let checks = |db| {
        world.run(&format!("doctor --db {db} -o json")).json()["databases"][0]["checks"].take()
    };
    let tokens =
        |db| checks(db).as_array().unwrap().iter().find(|it| it["check"] == "tokens").cloned();
    assert_has(&tokens("copy.db").unwrap(), json!({"status": "note"}));
    assert_eq!(tokens("copy.db"), tokens("runs.db"));
    for from in ["runs.db", "copy.db"] {
        world.run(&format!("init --db new.db --from {from}")).exits(6).says("mapped");
    }
}
