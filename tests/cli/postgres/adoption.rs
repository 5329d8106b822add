//! Databases that their owners made, with the types and roles that only PostgreSQL has.

use serde_json::json;

use super::StoreWorld;
use super::conformance::{assert_plain_verdicts, plain_fleet};
use crate::support::{CommandOutput, HOUR, Plain, Run, WORK, World, assert_has, each, wait_until};

const ID: &str = "0b9d5c1e-7f3a-4c2b-9a10-5e6f7a8b9c0d";

/// Checks reads and writes where times have the SQL type `time`. `written` converts a `timestamptz` named `t` to
/// that type.
fn is_read_and_written(time: &str, written: &str, detail: &str) {
    let Some(bench) = StoreWorld::postgres() else { return };
    bench.sql(&format!(
        "CREATE TYPE phase AS ENUM ('queued', 'planning', 'executing', 'succeeded', 'failed');
         CREATE TABLE agent_runs (run_id uuid PRIMARY KEY, state phase NOT NULL, progress_seq int, progress_kind varchar(40), \
           progress_at {time}, updated_at {time} NOT NULL, lease_token numeric);
         CREATE TABLE run_progress (run_id uuid REFERENCES agent_runs, progress_seq int, kind text, detail_json {detail}, recorded_at {time});
         CREATE TABLE heartbeats (worker_id text, ts {time}, seq int, state text);
         INSERT INTO agent_runs SELECT '{ID}', 'executing', 1, '{WORK}', {written}, {written}, 4 FROM (SELECT now() - interval '1 hour' AS t) at;
         INSERT INTO run_progress SELECT run_id, 1, progress_kind, '{{\"n\": 1}}', progress_at FROM agent_runs;
         INSERT INTO heartbeats SELECT 'w1', {written}, 1, '{ID}' FROM (SELECT now() AS t) at"
    ));
    let stalled =
        json!({"verdict": "stalled", "lease_owner": "w1", "boundary": {"detail": {"n": 1}}});
    assert_has(&bench.status(ID), stalled.clone());
    bench.ok("init");
    assert_has(&bench.json(1, "stalled")["runs"][0], stalled);
    bench.json(5, "status no-uuid");
    bench.run(&format!("enqueue {}", ID.to_uppercase())).exits(6).says("uuid");
    bench.run(&format!("pause {ID} --retry-safe --reason drill --yes")).exits(6).says("enum");
    bench.operate(0, &format!("lease revoke {ID} --retry-safe"));
    assert_eq!(bench.claim(ID, "w2", ""), 6);
    bench.ok(&format!("worker progress {ID} --token 6 --kind {WORK} --detail '{{\"n\":2}}'"));
    bench.ok("worker beat --worker w2");
    let working =
        json!({"verdict": "ok", "liveness": "alive", "boundary": {"seq": 2, "detail": {"n": 2}}});
    assert_has(&bench.status(ID), working);
    assert_has(&bench.ok("enqueue")["run"], json!({"verdict": "queued"}));
    assert_eq!(bench.value("SELECT count(*) FROM runwatch_audit WHERE action LIKE 'sql%'"), "0");
    assert_eq!(each(&bench.ok(&format!("history {ID}"))["events"], "type").len(), 4);
}

#[test]
fn timestamptz_and_jsonb() {
    is_read_and_written("timestamptz", "t", "jsonb");
}

#[test]
fn timestamp_and_json() {
    is_read_and_written("timestamp", "t AT TIME ZONE 'UTC'", "json");
}

#[test]
fn text_times() {
    is_read_and_written("text", "to_json(t) #>> '{}'", "text");
}

#[test]
fn epoch_times() {
    is_read_and_written("bigint", "extract(epoch FROM t) * 1000", "text");
    is_read_and_written("double precision", "extract(epoch FROM t)", "text");
}

#[test]
fn writers_go_on_while_indexes_are_built() {
    let Some(bench) = StoreWorld::postgres() else { return };
    plain_fleet(&bench);
    let mut slow = bench.client();
    slow.batch_execute("BEGIN; UPDATE agent_runs SET note = 'slow' WHERE run_id = 'gone'").unwrap();
    let mut init = bench.spawn("init", "init");
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() \
                   AND query LIKE 'CREATE INDEX%' AND wait_event_type = 'Lock'";
    wait_until("the build waits for the slow writer", || bench.value(waiting) == "1");
    bench.sql("SET lock_timeout = 1; UPDATE agent_runs SET note = 'quick' WHERE run_id = 'fine'");

    // An interrupted build leaves an invalid index, which the next `init` must replace.
    bench.value(&waiting.replace("count(*)", "pg_cancel_backend(pid)"));
    assert_eq!(init.wait(), Some(3));
    slow.batch_execute("COMMIT").unwrap();
    bench.ok("init");
    assert_eq!(bench.value("SELECT count(*) FROM pg_index WHERE NOT indisvalid"), "0");
    assert_plain_verdicts(&bench, "");
}

#[test]
fn the_triggers_need_no_grant_and_never_abort() {
    let Some(bench) = StoreWorld::postgres() else { return };
    plain_fleet(&bench);
    bench.ok("init");
    bench.sql(
        "CREATE ROLE plain_worker; GRANT ALL ON agent_runs TO plain_worker; SET ROLE plain_worker; SET search_path = '';
         UPDATE public.agent_runs SET lease_token = 8 WHERE run_id = 'fine'",
    );
    assert_eq!(bench.value("SELECT action FROM runwatch_audit"), "sql_claim");
    bench.sql("ALTER TABLE agent_runs ALTER lease_token TYPE bigint; TRUNCATE agent_runs");
    assert!(bench.start("stuck", "w1", "") > 41);
    bench.sql("DROP TABLE runwatch_audit; UPDATE agent_runs SET state = 'failed'");
    assert_eq!(bench.value("SELECT state FROM agent_runs"), "failed");
}

#[test]
fn a_role_that_may_only_read_sees_everything() {
    let Some(bench) = StoreWorld::postgres() else { return };
    plain_fleet(&bench);
    bench.ok("init");
    bench.sql("CREATE ROLE reader LOGIN PASSWORD 'pw'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader");
    let flags = format!("--db '{}'", bench.db.replace("admin@", "reader:pw@"));
    assert_plain_verdicts(&bench, &flags);
    bench.ok(&format!("history stuck {flags}"));
    bench.ok(&format!("snapshot copy.db {flags}"));
    assert_has(
        &bench.json(3, &format!("enqueue r1 {flags}"))["error"],
        json!({"code": "permission"}),
    );
}

#[test]
fn a_host_with_a_wrong_clock_changes_nothing() {
    let Some(bench) = StoreWorld::postgres() else { return };
    bench.ok("init");
    bench.write("clock", (bench.now() + 100 * HOUR).to_string());
    let skewed = |line: &str| {
        let mut command = bench.command(&format!("-o json {line}"));
        command.env("RUNWATCH_TEST_CLOCK", "clock");
        CommandOutput::of(command, "").exits(0).json()
    };
    skewed("enqueue r1");
    skewed("worker claim --worker w1");
    assert_has(&bench.status("r1"), json!({"verdict": "ok", "liveness": "alive", "warnings": []}));
    assert_eq!(each(&skewed("stalled")["runs"], "run_id"), [""; 0]);
    bench.ok("enqueue r2");
    let board = skewed("status");
    assert_has(&board, json!({"findings": []}));
    assert_eq!(each(&board["runs"], "verdict"), ["ok", "queued"]);
}

#[test]
fn both_stores_share_a_board() {
    let Some(bench) = StoreWorld::postgres() else { return };
    plain_fleet(&bench);
    let world: &World = &bench;
    Plain::new(world).add(Run::executing("local", HOUR));
    let mut ids = each(
        &bench.json(1, &format!("stalled --db runs.db --db '{}'", bench.db))["runs"],
        "run_id",
    );
    ids.sort();
    assert_eq!(ids, ["gone", "local", "stuck"]);
}
