//! Vercel Workflow, which is read in place of the job queue that it embeds.

use super::super::{EngineFixture, configure, fixtures};
use super::Engine;

/// The recording with only the run of one story, or `None` without PostgreSQL.
fn with_only(story: &str) -> Option<Engine> {
    let engine = Engine::of("vercel-workflow", "workflow")?;
    let run = engine.recorded.run_that(&format!("| {story}:"));
    engine.sql(&format!("DELETE FROM workflow_runs WHERE id <> '{run}'"));
    Some(engine)
}

#[test]
fn failing_runs_are_found_though_the_embedded_queue_is_idle() {
    let Some(engine) = with_only("failed") else { return };
    engine.is_quiet();
    engine.sql(
        "INSERT INTO workflow_runs (id, deployment_id, status, name, created_at, updated_at)
         SELECT id || n, deployment_id, status, name, created_at, updated_at FROM workflow_runs, generate_series(1, 5) n",
    );
    engine.shows(&["runs_failing"]);
}

#[test]
fn long_runs_that_fail_are_found_behind_many_that_began_later() {
    let Some(engine) = with_only("failed") else { return };
    engine.sql(
        "INSERT INTO workflow_runs (id, deployment_id, status, name, created_at, updated_at)
         SELECT 'wrun_1' || number, 'd', status 'completed', 'other', timestamp ago(60), timestamp ago(59) FROM {many}
         UNION ALL SELECT 'wrun_0' || n, 'd', 'failed', 'slow', ago(9000), ago(1) FROM generate_series(1, 5) n;
         INSERT INTO workflow_events (id, type, run_id) SELECT 'wevt_2' || n, 'run_failed', 'wrun_0' || n FROM generate_series(1, 5) n",
    );
    engine.shows(&["runs_failing"]);
}

#[test]
fn other_jobs_in_the_embedded_queue_are_not_passed_over_in_silence() {
    for (file, queue, add_job) in [
        ("dump.sql", "graphile-worker", "graphile_worker.add_job('sync_workflows')"),
        ("beta.sql", "pg-boss", r#"pgboss.create_queue('mail', '{"policy": "standard"}')"#),
    ] {
        let file = fixtures().join("vercel-workflow").join(file);
        let Some(engine) = EngineFixture::from(&file).map(EngineFixture::stop_clock) else {
            return;
        };
        let is_complete =
            |flags| engine.run(&format!("stalled -o json {flags}")).json()["complete"].take();
        let is_mapped = || engine.run("map").stdout.contains(&format!("preset = \"{queue}\""));
        assert_eq!((is_complete(""), is_mapped()), (true.into(), false));

        engine.sql(&format!("SELECT {add_job}"));
        assert_eq!((is_complete(""), is_mapped()), (false.into(), true));
        engine.run("stalled").says(queue).says("jobs besides the engine's own");
        assert_eq!(engine.status(engine.run_that("| asking:"))["verdict"], "waiting");
        engine.write("both.toml", engine.run("map").stdout);
        assert_eq!(is_complete("--config both.toml"), true);
        configure(&engine, "preset = 'vercel-workflow'");
        assert_eq!(is_complete(""), true);
    }
}

#[test]
fn a_live_run_of_version_5_is_unreadable_and_its_failures_still_count() {
    let Some(engine) = Engine::of("vercel-workflow", "workflow") else { return };
    let recorded = &engine.recorded;
    let [sleeping, failed, older] =
        ["| sleeping:", "| failed:", "| asking:"].map(|story| recorded.run_that(story));
    engine.sql(&format!(
        "UPDATE workflow_runs SET spec_version = 4 WHERE id IN ('{sleeping}', '{failed}')"
    ));
    recorded.run(&format!("status {sleeping}")).exits(3).says("workflow 5");
    let at = recorded.header("at")[0];
    let earlier = recorded.run(&format!("status {sleeping} --at {at} -o json")).json();
    assert_eq!(earlier["run"]["verdict"], "unreadable");
    assert_eq!(recorded.run("stalled -o json").json()["complete"], false);
    assert_eq!(recorded.status(failed)["state"], "FAILED");
    assert_eq!(recorded.status(older)["verdict"], "waiting");
}

#[test]
fn a_role_needs_no_access_to_the_embedded_queue() {
    let Some(engine) = EngineFixture::of("vercel-workflow") else { return };
    engine.sql(
        "CREATE ROLE workflow_reader LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA workflow TO workflow_reader;
         GRANT SELECT ON ALL TABLES IN SCHEMA workflow TO workflow_reader",
    );
    let url = engine.db.replace("admin", "workflow_reader:pw");
    assert_eq!(engine.run(&format!("stalled -o json --db '{url}'")).json()["complete"], true);
    engine.run(&format!("map --db '{url}'")).exits(0);
}

#[test]
fn the_times_that_the_server_fills_in_may_be_in_any_zone() {
    for hours in ["-5", "5.5"] {
        let Some(engine) = with_only("healthy") else { return };
        let shift = format!("created_at = created_at + interval '{hours} h'");
        engine.sql(&format!(
            "UPDATE workflow_runs SET {shift}, started_at = ago(60); UPDATE workflow_events SET {shift};
             UPDATE workflow_steps SET {shift}, status = 'completed'"
        ));
        engine.is_quiet();
        engine.sql(
            "UPDATE workflow_events SET created_at = created_at - interval '30 min';
             UPDATE workflow_steps SET completed_at = completed_at - interval '30 min'",
        );
        engine.shows(&["stalled"]);
    }
}

#[test]
fn a_run_shows_its_step_and_its_hook_but_no_webhooks_token() {
    let Some(engine) = Engine::of("vercel-workflow", "workflow") else { return };
    let screen =
        |story| engine.recorded.run(&format!("status {}", engine.recorded.run_that(story)));
    screen("| hung:").says("order 83");
    screen("| failed:").says("card declined for order 81");
    screen("| half-answered:").says("the hook second-opinion");
    engine.sql("UPDATE workflow_hooks SET is_webhook = true");
    assert!(!screen("| asking:").says("a webhook").stdout.contains("refund-asking"));
}
