use serde_json::json;

use super::Engine;
use crate::support::assert_has;

/// OpenClaw with one task that runs and one that has succeeded.
fn openclaw() -> Engine {
    let openclaw = Engine::of("openclaw", "").unwrap();
    openclaw.add_tables("openclaw");
    openclaw.sql("DELETE FROM task_runs WHERE coalesce(label, '') NOT IN ('retrying', 'finished')");
    openclaw
}

#[test]
fn an_openclaw_task_that_only_retries_is_stalled_and_one_that_waited_for_a_slot_is_not() {
    let openclaw = openclaw();
    let other_ended = |age: i64| {
        openclaw.sql(&format!(
            "UPDATE task_runs SET ended_at = ms_ago({age}), last_event_at = ms_ago({age}) WHERE label = 'finished'"
        ));
    };
    openclaw.sql("UPDATE task_runs SET created_at = ms_ago(90), started_at = ms_ago(1), last_event_at = ms_ago(1)");
    other_ended(2);
    openclaw.is_quiet();
    other_ended(80);
    openclaw.shows(&["stalled"]);
    openclaw.sql("UPDATE task_runs SET tool_use_count = 7");
    openclaw.is_quiet();
}

#[test]
fn an_openclaw_automation_is_late_unless_it_is_disabled() {
    let openclaw = openclaw();
    openclaw.sql(r#"INSERT INTO cron_jobs VALUES ('digest', 0, '{"nextRunAtMs": ms_ago(60)}'), ('once', 1, '{}')"#);
    openclaw.is_quiet();
    openclaw.sql("UPDATE cron_jobs SET enabled = 1");
    assert!(openclaw.shows(&["queue_silent"]).contains("digest"));
}

#[test]
fn a_task_that_gave_no_result_has_not_succeeded() {
    let openclaw = openclaw();
    let status = || openclaw.recorded.status(openclaw.recorded.run_that("finished:"));
    assert_has(&status(), json!({"state": "SUCCEEDED", "input": "act:finish"}));
    openclaw.sql("UPDATE task_runs SET terminal_outcome = 'blocked', terminal_summary = 'Not delivered' WHERE label = 'finished'");
    assert_has(&status(), json!({"state": "FAILED", "failure": "Not delivered"}));
    openclaw.sql("UPDATE task_runs SET delivery_status = 'dismissed'");
    assert_eq!(status()["state"], "CANCELLED");
}

#[test]
fn tasks_that_a_restart_cancelled_have_failed_and_those_that_a_person_cancelled_have_not() {
    let openclaw = openclaw();
    openclaw.sql(
        "DELETE FROM task_runs;
         INSERT INTO task_runs (task_id, runtime, owner_key, scope_kind, task, status, delivery_status, notify_policy,
                                created_at, ended_at, last_event_at, error)
         SELECT id, 'cli', 'main', 'session', 'triage', 'cancelled', 'not_applicable', 'silent',
                ms_ago(9), ms_ago(1), ms_ago(1), 'Cancelled by operator.' FROM {many} LIMIT 6",
    );
    openclaw.is_quiet();
    openclaw.sql("UPDATE task_runs SET error = 'Task execution process exited before restart.'");
    openclaw.shows(&["runs_failing"]);
}

#[test]
fn an_old_version_shows_no_progress_and_is_offered_no_command() {
    let openclaw = openclaw();
    let run = openclaw.recorded.run_that("retrying:");
    let screen = || openclaw.recorded.run(&format!("status {run} --stall-after 1s")).stdout;
    assert!(screen().contains("openclaw tasks cancel"));
    openclaw.sql("UPDATE task_runs SET created_at = ms_ago(90), started_at = ms_ago(90), last_event_at = ms_ago(1), tool_use_count = 7");
    openclaw.is_quiet();
    for column in
        ["tool_use_count", "last_tool_name", "execution_owner_host", "execution_owner_pid"]
    {
        openclaw.sql(&format!("ALTER TABLE task_runs DROP COLUMN {column}"));
    }
    openclaw.shows(&["stalled"]);
    assert!(!screen().contains("openclaw tasks"));
}

#[test]
fn a_task_waits_for_an_approval_until_that_expires() {
    let openclaw = openclaw();
    openclaw.sql(
        r#"UPDATE task_runs SET created_at = ms_ago(90), started_at = ms_ago(90), last_event_at = ms_ago(25), tool_use_count = 7;
           INSERT INTO operator_approvals SELECT 'pending', run_id, ms_ago(-5), '{"commandText": "make deploy"}' FROM task_runs"#,
    );
    openclaw.is_quiet();
    let run = openclaw.recorded.status(openclaw.recorded.run_that("retrying:"));
    assert_has(&run, json!({"state": "BLOCKED", "question": "approval of make deploy"}));
    openclaw.sql("UPDATE operator_approvals SET expires_at_ms = ms_ago(15)");
    openclaw.shows(&["stalled"]);
    openclaw.sql("UPDATE operator_approvals SET status = 'allowed', expires_at_ms = ms_ago(-5)");
    openclaw.shows(&["stalled"]);
}

#[test]
fn a_subagent_has_failed_if_its_turn_has_and_not_if_it_got_past_an_error() {
    let openclaw = openclaw();
    let state =
        || openclaw.recorded.status(openclaw.recorded.run_that("finished:"))["state"].take();
    openclaw.sql("UPDATE task_runs SET error = 'HTTP 429'");
    assert_eq!(state(), "SUCCEEDED");
    openclaw.sql(
        "UPDATE task_runs SET runtime = 'cli', status = 'failed', run_id = (SELECT run_id FROM task_runs WHERE label = 'finished')
         WHERE label = 'retrying'",
    );
    assert_eq!(state(), "FAILED");
}
