//! A fault in an engine's database is reported, and never reads as an empty, healthy fleet.

use super::{EngineFixture, configure, fixtures};
use crate::support::each;

#[test]
fn a_column_that_is_gone_is_named_and_one_that_came_later_is_not_needed() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.sql("DROP TABLE workflow_output; ALTER TABLE operation_outputs DROP COLUMN serialization; UPDATE dbos_migrations SET version = 8");
    dbos.run("stalled --stall-after 45s").exits(1).says("version 8");
    dbos.sql("ALTER TABLE workflow_status RENAME COLUMN executor_id TO runner");
    dbos.run("stalled").exits(3).says("dbos preset").says("executor_id");
    dbos.write("mended.toml", dbos.run("map").exits(0).stdout.replace("w.executor_id", "w.runner"));
    dbos.run("stalled --stall-after 45s --config mended.toml").exits(1);
}

#[test]
fn a_new_state_is_named() {
    for (name, change) in [
        (
            "dbos-sqlite",
            &["UPDATE workflow_status SET status = 'FROZEN' WHERE workflow_uuid = 'hung'"][..],
        ),
        ("airflow-sqlite", &["UPDATE task_instance SET state = 'FROZEN' WHERE dag_id = 'hung'"]),
        (
            "prefect-sqlite",
            &["UPDATE flow_run SET state_type = 'FROZEN' WHERE state_type = 'PAUSED'"],
        ),
        ("openclaw", &["UPDATE task_runs SET status = 'FROZEN' WHERE status = 'queued'"]),
        (
            "pg-boss",
            &[
                "ALTER TYPE pgboss.job_state ADD VALUE 'FROZEN'",
                "UPDATE pgboss.job SET state = 'FROZEN' WHERE state = 'active'",
            ],
        ),
        (
            "procrastinate",
            &[
                "ALTER TYPE procrastinate_job_status ADD VALUE 'FROZEN'",
                "UPDATE procrastinate_jobs SET status = 'FROZEN' WHERE status = 'doing'",
            ],
        ),
    ] {
        let Some(engine) = EngineFixture::of(name) else { continue };
        change.iter().for_each(|sql| engine.sql(sql));
        engine.run("stalled").exits(3).says("FROZEN");
    }
}

#[test]
fn a_new_state_is_found_behind_any_number_of_newer_runs() {
    for (name, table, key, state, times, done) in [
        ("dbos-sqlite", "workflow_status", "workflow_uuid", "status", "created_at", "SUCCESS"),
        ("airflow-sqlite", "task_instance", "id", "state", "map_index", "success"),
        ("prefect-sqlite", "flow_run", "id", "state_type", "updated", "COMPLETED"),
        ("openclaw", "task_runs", "task_id", "status", "last_event_at", "succeeded"),
    ] {
        let Some(engine) = EngineFixture::of(name) else { continue };
        let later =
            if times == "updated" { "'2999-01-01'" } else { &format!("{times} + 86400000 + i") };
        let others = engine.value(&format!(
            "SELECT group_concat('\"' || name || '\"') FROM pragma_table_info('{table}') WHERE name NOT IN ('{key}', '{times}', 'idempotency_key')"
        ));
        engine.sql(&format!(
            "PRAGMA foreign_keys = OFF; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2100) \
             INSERT INTO {table} ({key}, {times}, {others}) SELECT 'z' || i, {later}, {others} \
             FROM n, (SELECT * FROM {table} WHERE {state} = '{done}' LIMIT 1)"
        ));
        assert_eq!(engine.run("stalled -o json").json()["complete"], true, "{name}");
        engine.sql(&format!(
            "UPDATE {table} SET {state} = 'frozen' WHERE {state} IN ('PENDING', 'RUNNING', 'running')"
        ));
        engine.run("stalled").exits(3).says("frozen");
    }
}

#[test]
fn two_engines_are_both_named_and_can_both_be_read() {
    let Some(both) = EngineFixture::of("pg-boss") else { return };
    both.sql(&std::fs::read_to_string(fixtures().join("procrastinate/dump.sql")).unwrap());
    both.run("stalled")
        .exits(3)
        .says("pg-boss (schema pgboss)")
        .says("procrastinate (schema public)");
    both.write("both.toml", both.run("map").exits(0).stdout);
    let sources = each(&both.ok("status --config both.toml")["runs"], "source");
    assert_eq!(
        Vec::from_iter(std::collections::BTreeSet::from_iter(sources)),
        ["pg-boss", "procrastinate"]
    );
    let mark = if both.db.contains('?') { '&' } else { '?' };
    both.ok(&format!("status --db '{}{mark}options=-csearch_path%3Dpgboss'", both.db));
    configure(&both, "preset = 'pgboss'");
    both.run("stalled").exits(3).says("did you mean `pg-boss`");
    configure(&both, "preset = 'airflow'");
    both.run("stalled").exits(3).says("task_instance");
}

#[test]
fn what_a_role_cannot_see_is_named() {
    let Some(dbos) = EngineFixture::of("dbos-postgres") else { return };
    dbos.sql("CREATE ROLE engine_reader LOGIN PASSWORD 'pw'");
    let line = format!("status --db '{}'", dbos.db.replace("admin", "engine_reader:pw"));
    dbos.run(&line).exits(3).says("may not use the schema dbos");
    dbos.sql("GRANT USAGE ON SCHEMA dbos TO engine_reader");
    dbos.run(&line).exits(3).says("permission denied");
    dbos.sql("GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO engine_reader");
    dbos.run(&line).exits(0);
    dbos.sql("ALTER TABLE dbos.workflow_status ENABLE ROW LEVEL SECURITY");
    dbos.run(&line).exits(3).says("row-level security");
}

#[test]
fn init_keeps_out_of_an_engines_schema() {
    let (Some(own), Some(apart)) =
        (EngineFixture::of("procrastinate"), EngineFixture::of("pg-boss"))
    else {
        return;
    };
    own.run("init --alongside").exits(6).says("procrastinate");
    apart.run("init").exits(6).says("--alongside");
    apart.ok("init --alongside");
    apart.run("stalled").exits(0).says("also holds pg-boss");
    // Version 0.1 did not store this row.
    apart.sql("DELETE FROM runwatch_meta WHERE name = 'alongside'");
    apart.run("stalled").exits(1).says("agent_runs is empty");
}
