//! Graphile Worker, whose private tables are under row security and whose public view is not.

use super::{EngineFixture, configure};

/// The recorded database, as `role` reads it with only USAGE and SELECT.
fn read_by(role: &str) -> Option<(EngineFixture, String)> {
    let engine = EngineFixture::of("graphile-worker")?;
    engine.sql(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA graphile_worker TO {role};
         GRANT SELECT ON ALL TABLES IN SCHEMA graphile_worker TO {role}"
    ));
    let url = engine.db.replace("admin", &format!("{role}:pw"));
    Some((engine, url))
}

#[test]
fn a_reading_role_sees_every_job_and_only_the_owner_sees_payloads() {
    let Some((engine, url)) = read_by("graphile_reader") else { return };
    engine.sql(r#"UPDATE graphile_worker._private_jobs SET payload = '{"order": 81}'"#);
    let hung = engine.run_that("hung:");
    assert_eq!(engine.json(1, &format!("stalled --db '{url}'"))["complete"], true);
    assert!(engine.status(&format!("{hung} --db '{url}'"))["input"].is_null());
    assert_eq!(engine.status(hung)["input"]["order"], 81);
    engine.ok(&format!("snapshot copy.db --db '{url}'"));
}

#[test]
fn a_view_that_does_not_escape_row_security_makes_the_read_incomplete() {
    let Some((engine, url)) = read_by("graphile_tenant") else { return };
    let is_refused = || engine.run(&format!("stalled --db '{url}'")).exits(3).says("_private_jobs");
    engine.sql(
        "CREATE ROLE graphile_viewer; ALTER VIEW graphile_worker.jobs OWNER TO graphile_viewer;
         GRANT SELECT ON ALL TABLES IN SCHEMA graphile_worker TO graphile_viewer",
    );
    is_refused();
    engine.sql("ALTER VIEW graphile_worker.jobs OWNER TO admin");
    if engine.value("current_setting('server_version_num')::int >= 150000").starts_with('t') {
        engine.sql("ALTER VIEW graphile_worker.jobs SET (security_invoker = on)");
        is_refused();
    }
}

#[test]
fn a_mapping_that_also_reads_the_private_table_is_incomplete() {
    let Some((mut engine, url)) = read_by("graphile_mapper") else { return };
    engine.world.db = url;
    configure(&engine, "preset = 'graphile-worker'\nlive = 'SELECT id FROM _private_jobs'");
    engine.run("stalled").exits(3).says("may hide rows of _private_jobs");
}

#[test]
fn a_job_that_was_unlocked_on_its_last_attempt_says_why_it_failed() {
    let Some(engine) = EngineFixture::of("graphile-worker") else { return };
    engine.sql("UPDATE graphile_worker._private_jobs SET locked_at = NULL, max_attempts = 1");
    let failure = |story| engine.status(engine.run_that(story))["failure"].take();
    assert_eq!(failure("killed:"), "it was unlocked with no attempt left");
    assert_eq!(failure("failed:"), "card declined");
}
