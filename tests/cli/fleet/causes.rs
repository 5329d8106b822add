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
