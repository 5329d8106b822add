//! `snapshot`, `prune` and `doctor` on a server.

use serde_json::json;

use super::StoreWorld;
use crate::support::{HOUR, WORK, assert_has, wait_until};

fn with_a_finished_run() -> Option<StoreWorld> {
    let bench = StoreWorld::postgres()?;
    bench.ok("init");
    let token = bench.start("old", "w1", "");
    for verb in [
        "effect begin --key mail",
        "effect end --key mail --outcome applied",
        &format!("progress --kind {WORK} --detail 1"),
        "finish --outcome succeeded",
    ] {
        bench.ok(&format!("worker {verb} old --token {token}"));
    }
    bench.start("live", "w2", "");
    Some(bench)
}

#[test]
fn a_snapshot_of_a_server_is_a_sqlite_file() {
    let Some(bench) = with_a_finished_run() else { return };
    let taken_at = bench.ok("snapshot copy.db")["taken_at"].take();
    assert_has(
        &bench.ok("status live --db copy.db"),
        json!({"as_of": taken_at, "run": {"verdict": "ok", "lease_owner": "w2"}}),
    );
    bench.ok("doctor --db copy.db");
}

#[test]
fn prune_archives_and_keeps_ids_and_the_heartbeats_around_gaps() {
    let Some(bench) = with_a_finished_run() else { return };
    // These times have microseconds, so a time that was rounded to milliseconds would not match its row.
    bench.sql(&format!(
        "INSERT INTO heartbeats (worker_id, ts, seq) SELECT 'gone', CAST({} AS timestamptz) \
         + n * interval '10.000123 s', n FROM generate_series(1, 4500) n",
        bench.ago(48 * HOUR)
    ));
    let done = bench.ok("prune --older-than 1ms --archive old.jsonl --yes");
    assert_has(&done, json!({"removed": {"runs": 1, "beats": 4498}}));
    let kept = "SELECT string_agg(CAST(seq AS TEXT), ',' ORDER BY seq) FROM heartbeats WHERE worker_id = 'gone'";
    assert_eq!(bench.value(kept), "1,4500");
    assert_eq!(bench.read("old.jsonl").matches(r#""table":"heartbeats""#).count(), 4498);
    bench.json(5, "status old");
    assert_eq!(bench.ok("enqueue old")["changed"], false);
    bench.json(6, "worker claim --worker w3 --run old");
}

#[test]
fn doctor_finds_a_gap_an_unlogged_table_and_an_idle_writer() {
    let Some(bench) = with_a_finished_run() else { return };
    let sound =
        bench.run("doctor").says("every table, index and trigger is there").says("none missing");
    // The throwaway server runs with `fsync` off.
    assert_eq!(
        sound.stdout.matches("PROBLEM").count(),
        sound.stdout.matches("PROBLEM  durability").count()
    );
    bench.sql(
        "DELETE FROM run_progress WHERE progress_seq = 1; ALTER TABLE run_progress SET UNLOGGED",
    );
    bench.run("doctor").exits(1).says("logs with gaps: old").says("run_progress is unlogged");
    let mut idle = bench.client();
    let pid: i32 = idle.query_one("SELECT pg_backend_pid()", &[]).unwrap().get(0);
    idle.batch_execute("BEGIN; UPDATE agent_runs SET retry_count = 1").unwrap();
    wait_until("the writer is named", || {
        bench.run("doctor").stdout.contains(&format!("process {pid} "))
    });
}

#[test]
fn a_snapshot_of_a_mapped_server_is_still_mapped() {
    let Some(bench) = StoreWorld::postgres() else { return };
    bench.sql("CREATE TABLE jobs AS SELECT 'a' AS id, now() AS touched");
    let runs = "SELECT id AS run_id, 'EXECUTING' AS state, 1 AS progress_seq, NULL AS progress_kind, \
        touched AS progress_at, touched AS updated_at, NULL AS lease_token FROM jobs";
    bench.write("jobs.toml", format!("[sources.jobs]\ndb = '{}'\nruns = \"{runs}\"", bench.db));
    bench.ok("snapshot copy.db --config jobs.toml");
    bench.ok("doctor --db copy.db");
    bench.run("init --db new.db --from copy.db").exits(6).says("mapped");
}
