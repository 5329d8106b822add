//! The `procrastinate` preset's awkward cases. Its own triggers write the events, as they do under a real worker.

use serde_json::json;

use super::EngineFixture;
use crate::support::{assert_has, each};

fn kinds(engine: &EngineFixture, job: &str) -> Vec<String> {
    each(&engine.ok(&format!("history {job} --type state"))["events"], "kind")
}

#[test]
fn each_attempt_of_a_job_is_on_record() {
    let Some(engine) = EngineFixture::of("procrastinate").map(EngineFixture::stop_clock) else {
        return;
    };
    let job = engine.run_that("| churning |");
    assert_has(
        &engine.status(&format!("{job} --at 60s")),
        json!({"verdict": "queued", "claims": 1}),
    );
    assert_has(&engine.status(&format!("{job} --at 10s")), json!({"verdict": "churning"}));
    let events = engine.ok(&format!("history {job}"))["events"].take();
    assert_has(&events[2], json!({"kind": "queued", "event": "deferred_for_retry"}));
    assert!(events[2]["wakes_at"].as_str() > events[2]["at"].as_str());
}

#[test]
fn a_job_that_is_ended_in_its_queue_was_never_started() {
    let Some(engine) = EngineFixture::of("procrastinate") else { return };
    let [cancelled, overtaken] = ["waiting:", "queued:"].map(|words| engine.run_that(words));
    engine.sql(&format!(
        "SELECT procrastinate_cancel_job_v1({cancelled}, true, false);
         SELECT procrastinate_finish_job_v1({overtaken}, 'succeeded', false)"
    ));
    assert_eq!(kinds(&engine, cancelled), ["created", "cancelled"]);
    assert_eq!(kinds(&engine, overtaken), ["created", "succeeded"]);
}

#[test]
fn a_failed_job_is_retried_once_and_its_attempt_is_counted_once() {
    let Some(engine) = EngineFixture::of("procrastinate") else { return };
    let job = engine.run_that("failed:");
    engine.operate(0, &format!("retry {job}"));
    engine.operate(0, &format!("retry {job}"));
    assert_has(&engine.status(job), json!({"state": "QUEUED", "retry_count": 1, "input": {}}));
    assert_eq!(kinds(&engine, job), ["created", "started", "failed"]);
    assert_eq!(
        engine.value("SELECT count(*) FROM procrastinate_events WHERE type = 'retried'"),
        "1"
    );
}

#[test]
fn in_version_2_a_job_that_ignores_an_abort_is_live() {
    let Some(engine) = EngineFixture::of("procrastinate").map(EngineFixture::stop_clock) else {
        return;
    };
    let [hung, finished] = ["hung:", "finished:"].map(|words| engine.run_that(words));
    engine.sql(&format!(
        "ALTER TABLE procrastinate_jobs DROP worker_id, DROP abort_requested CASCADE; DROP TABLE procrastinate_workers;
         UPDATE procrastinate_jobs SET status = 'aborting' WHERE id = {hung};
         UPDATE procrastinate_jobs SET status = 'aborted' WHERE id = {finished}"
    ));
    let listed = each(&engine.json(1, "stalled --stall-after 45s")["runs"], "run_id");
    assert!(listed.contains(&hung.to_owned()) && !listed.contains(&finished.to_owned()));
}
