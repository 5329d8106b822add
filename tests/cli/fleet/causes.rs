//! One cause is one page, and a second cause is a second page.

use super::engine_rows::Engine;
use super::sample;
use crate::support::{MINUTE, each};

pub fn scheduler_stopped() -> Engine {
    let engine = Engine::new();
    engine.sql("INSERT INTO services VALUES ('scheduler', ago(60), 30)");
    engine.sql(
        "INSERT INTO schedules (name, due_at) SELECT 'cron' || i, ago(20 + i) FROM n WHERE i <= 5",
    );
    engine.add(
        "due",
        9,
        "QUEUED",
        "created_at = ago(50); updated_at = ago(50); service = 'scheduler'",
    );
    engine.add(
        "sensor",
        4,
        "BLOCKED",
        "updated_at = ago(70); wakes_at = ago(55); service = 'scheduler'",
    );
    engine
}

#[test]
fn a_cause_comes_first_with_the_rest_folded_under_it_in_every_format() {
    let engine = scheduler_stopped();
    let answer = engine.world.json(1, "stalled");
    assert_eq!(
        each(&answer["findings"], "code")[..3],
        ["service_down", "fleet_stalled", "queue_silent"]
    );
    assert_eq!(each(&answer["findings"], "explained_by")[..2], ["null", "service_down"]);
    assert_eq!(each(&answer["runs"], "explained_by"), ["service_down"; 4]);
    let screen = engine.world.run("stalled").says("1 fleet finding,").says("This also explains:");
    assert!(
        !screen.says("and 3 more findings").says("and 1 more run;").stdout.contains("boundary")
    );
    engine.world.run("stalled -o nagios").exits(2).says("CRITICAL - service down");
    let metrics = engine.world.run("stalled -o prometheus").stdout;
    assert_eq!(
        sample(&metrics, r#"explained_findings{code="queue_silent",source="app",queue=""}"#),
        Some("5")
    );
    assert_eq!(
        sample(&metrics, r#"explained_runs{source="app",queue="",verdict="stalled"}"#),
        Some("4")
    );
    assert_eq!(engine.pages(), ["opened service_down"]);
}

#[test]
fn what_outlasts_its_cause_pages_by_itself() {
    let engine = scheduler_stopped();
    engine.pages();
    engine.world.advance(MINUTE);
    engine.sql("UPDATE services SET heartbeat_at = ago(-1); DELETE FROM schedules; DELETE FROM jobs WHERE run_id <> 'sensor1'");
    assert_eq!(engine.pages(), ["opened stalled", "resolved service_down"]);
}

#[test]
fn a_service_that_no_queued_run_needs_explains_no_backlog() {
    let engine = scheduler_stopped();
    engine.sql("DELETE FROM schedules; UPDATE jobs SET service = NULL WHERE state = 'QUEUED'");
    assert_eq!(engine.pages(), ["opened service_down", "opened fleet_stalled"]);
}

fn fail(engine: &Engine, queue: &str, error: &str, minute: i64) {
    let cells = format!(
        "queue = '{queue}'; job_type = 'in-{queue}'; last_error = '{error} for order ' || i; updated_at = ago(-{minute})"
    );
    engine.add(&format!("{queue}-f{minute}-"), 6, "FAILED", &cells);
}

fn recover(engine: &Engine, queue: &str, minute: i64) {
    let cells = format!("queue = '{queue}'; job_type = 'in-{queue}'; updated_at = ago(-{minute})");
    engine.add(&format!("{queue}-s{minute}-"), 5, "SUCCEEDED", &cells);
}

#[test]
fn a_failure_that_spreads_over_queues_and_recedes_pages_once() {
    let engine = Engine::new();
    let next_pass = || {
        engine.world.advance(MINUTE);
        engine.pages()
    };
    fail(&engine, "mail", "HTTP 503", 1);
    assert_eq!(next_pass(), ["opened runs_failing"]);
    fail(&engine, "billing", "HTTP 503", 2);
    assert_eq!(next_pass(), [""; 0]);
    recover(&engine, "mail", 3);
    assert_eq!(next_pass(), [""; 0]);
    fail(&engine, "video", "disk full", 4);
    assert_eq!(next_pass(), ["opened runs_failing"]);
    recover(&engine, "billing", 5);
    assert_eq!(next_pass(), ["resolved runs_failing"]);
}

#[test]
fn failures_explain_a_stalled_fleet_only_while_they_go_on() {
    let engine = Engine::new();
    fail(&engine, "mail", "HTTP 503", 0);
    engine.add("due", 3, "QUEUED", "queue = 'mail'; created_at = ago(30); updated_at = ago(30)");
    assert_eq!(engine.pages(), ["opened runs_failing"]);
    engine.world.advance(11 * MINUTE);
    assert_eq!(engine.pages(), ["opened fleet_stalled"]);
}

#[test]
fn a_stalled_fleet_stands_for_many_stalled_runs_but_not_for_one() {
    for (count, pages) in
        [(3, vec!["opened fleet_stalled"]), (1, vec!["opened fleet_stalled", "opened stalled"])]
    {
        let engine = Engine::new();
        engine.add("hung", count, "EXECUTING", "updated_at = ago(30)");
        engine.add("due", 1, "QUEUED", "updated_at = ago(30)");
        assert_eq!(engine.pages(), pages);
    }
}

#[test]
fn a_schedule_that_has_long_been_broken_does_not_hide_a_stopped_scheduler() {
    let engine = Engine::new();
    engine.sql("INSERT INTO schedules (name, last_at, every_s) VALUES ('broken', ago(900), 60), ('a', ago(30), 60), ('b', ago(35), 600)");
    assert_eq!(engine.pages(), ["opened queue_silent"; 2]);
}

#[test]
fn a_schedule_that_does_not_say_when_it_fired_hides_no_later_one() {
    let engine = Engine::new();
    engine.sql(
        "INSERT INTO schedules (name, due_at) VALUES ('broken', ago(4000)), ('billing', ago(50))",
    );
    assert_eq!(engine.pages(), ["opened queue_silent"; 2]);
}

#[test]
fn a_cause_explains_only_the_backlog_of_its_own_queues() {
    let engine = Engine::new();
    fail(&engine, "canary", "HTTP 503", 0);
    engine.add("due", 3, "QUEUED", "queue = 'main'; created_at = ago(30); updated_at = ago(30)");
    assert_eq!(engine.pages(), ["opened fleet_stalled", "opened runs_failing"]);
}

#[test]
fn one_job_type_that_fails_in_two_queues_for_two_reasons_pages_twice() {
    let engine = Engine::new();
    for (minute, queue, error) in [(0, "staging", "bad fixture"), (1, "prod", "disk full")] {
        fail(&engine, queue, error, minute);
        engine.sql("UPDATE jobs SET job_type = 'sync'").world.advance(MINUTE);
        assert_eq!(engine.pages(), ["opened runs_failing"], "{queue}");
    }
}

#[test]
fn a_failing_type_grows_into_its_queue_without_a_page_only_if_the_reason_is_the_same() {
    for (error, pages) in [("no template", vec![]), ("db down", vec!["opened runs_failing"])] {
        let engine = Engine::new();
        let failed = |job_type, error| {
            format!("queue = 'q'; job_type = '{job_type}'; last_error = '{error}'")
        };
        engine.add(
            "report",
            5,
            "FAILED",
            &format!("{}; updated_at = ago(9)", failed("report", "no template")),
        );
        engine.add(
            "charged",
            5,
            "SUCCEEDED",
            "queue = 'q'; job_type = 'charge'; updated_at = ago(5)",
        );
        assert_eq!(engine.pages(), ["opened runs_failing"]);
        engine.add(
            "charge",
            4,
            "FAILED",
            &format!("{}; updated_at = ago(0)", failed("charge", error)),
        );
        engine.add(
            "again",
            1,
            "FAILED",
            &format!("{}; updated_at = ago(0)", failed("report", "no template")),
        );
        let opened = engine.pages().into_iter().filter(|page| page.starts_with("opened"));
        assert_eq!(Vec::from_iter(opened), pages, "{error}");
    }
}

/// Runs of a version that no worker has, which newer runs in each queue have overtaken.
fn retired_version(queues: &[&str]) -> Engine {
    let engine = Engine::new();
    for queue in queues {
        engine.add(
            &format!("old-{queue}"),
            1,
            "QUEUED",
            &format!(
                "queue = '{queue}'; app_version = 'v0'; created_at = ago(30); updated_at = ago(30)"
            ),
        );
        engine.add(
            &format!("new-{queue}"),
            1,
            "SUCCEEDED",
            &format!(
                "queue = '{queue}'; app_version = 'v1'; created_at = ago(2); updated_at = ago(1)"
            ),
        );
    }
    engine
}

#[test]
fn a_retired_version_pages_once_for_all_its_queues() {
    assert_eq!(retired_version(&["a", "b", "c"]).pages(), ["opened passed_over"]);
}

#[test]
fn skipped_work_pages_no_more_on_a_quiet_fleet_until_other_work_waits_too() {
    let engine = retired_version(&["a"]);
    assert_eq!(engine.pages(), ["opened passed_over"]);
    engine.world.advance(15 * MINUTE);
    assert_eq!(engine.pages(), [""; 0]);
    engine.add(
        "next",
        1,
        "QUEUED",
        "queue = 'a'; app_version = 'v1'; created_at = ago(-15); updated_at = ago(-15)",
    );
    engine.world.advance(11 * MINUTE);
    assert!(engine.pages().contains(&"opened fleet_stalled".to_owned()));
}

#[test]
fn a_folded_run_can_be_acknowledged_and_ends_without_a_notice() {
    let engine = scheduler_stopped();
    engine.pages();
    engine.world.ok("ack sensor1 --for 1h --reason known");
    engine.world.advance(MINUTE);
    engine.sql("UPDATE services SET heartbeat_at = ago(-1); DELETE FROM schedules; DELETE FROM jobs WHERE run_id <> 'sensor1'");
    assert_eq!(engine.pages(), ["resolved service_down"]);
}

#[test]
fn a_stalled_run_that_the_cause_does_not_explain_pages_by_itself() {
    let engine = scheduler_stopped();
    engine.add("unrelated", 1, "EXECUTING", "updated_at = ago(30)");
    engine.world.run("stalled").says("runwatch status unrelated1");
    assert_eq!(engine.pages(), ["opened service_down", "opened stalled"]);
}
