use serde_json::json;

use super::{Engine, uuid};

/// Prefect with one deployment, whose work pool has a live worker.
fn prefects() -> impl Iterator<Item = Engine> {
    Engine::on_both("prefect", "public").inspect(|prefect| {
        prefect.sql(
            "DELETE FROM task_run; DELETE FROM flow_run; DELETE FROM flow_run_state; DELETE FROM events;
             INSERT INTO flow (id, name) VALUES (uuid(1), 'billing');
             INSERT INTO deployment VALUES (uuid(1), 'hourly', uuid(1), 'default', false, uuid(1));
             INSERT INTO work_pool (id, name, type) VALUES (uuid(1), 'docker', 'docker');
             INSERT INTO work_queue (id, name, work_pool_id) VALUES (uuid(1), 'default', uuid(1));
             INSERT INTO worker VALUES (uuid(1), uuid(1), ago(0), 30), (uuid(2), uuid(1), ago(900), 30)",
        );
    })
}

/// Adds a run that was created three days ahead, and took this type and name of state when it fell due `age` minutes ago.
fn run(prefect: &Engine, id: i64, (kind, name): (&str, &str), age: i64) {
    prefect.sql(&format!(
        "INSERT INTO flow_run (id, name, flow_id, deployment_id, work_queue_id, work_queue_name, auto_scheduled, created,
                               expected_start_time, state_type, state_name, state_timestamp)
         VALUES (uuid({id}), 'run-{id}', uuid(1), uuid(1), uuid(1), 'default', true, ago(4320), ago({age}), '{kind}', '{name}', ago({age}));
         INSERT INTO flow_run_state (id, flow_run_id, type, name, timestamp) VALUES (uuid({id}), uuid({id}), '{kind}', '{name}', ago({age}));
         UPDATE flow_run SET state_id = id WHERE id = uuid({id})"
    ));
}

#[test]
fn a_run_waits_from_when_it_was_due() {
    for prefect in prefects() {
        run(&prefect, 1, ("PENDING", "Pending"), 1);
        prefect.is_quiet();
        prefect.sql("DELETE FROM flow_run");
        run(&prefect, 2, ("SCHEDULED", "AwaitingConcurrencySlot"), 60);
        prefect.sql(
            "UPDATE flow_run SET state_timestamp = ago(0), next_scheduled_start_time = ago(-1)",
        );
        prefect.shows(&["fleet_stalled"]);
    }
}

#[test]
fn late_runs_need_a_worker_unless_their_pool_is_paused() {
    for prefect in prefects() {
        run(&prefect, 1, ("SCHEDULED", "Late"), 5);
        prefect.is_quiet();
        prefect.sql("UPDATE worker SET last_heartbeat_time = ago(30)");
        assert!(prefect.shows(&["service_down"]).contains("docker"));
        run(&prefect, 2, ("SCHEDULED", "Late"), 60);
        prefect.sql("UPDATE work_pool SET is_paused = true");
        prefect.is_quiet();
    }
}

#[test]
fn a_schedule_is_late_once_its_runs_are_used_up() {
    for prefect in prefects() {
        run(&prefect, 1, ("COMPLETED", "Completed"), 200);
        for schedule in
            [r#"{"cron": "0 * * * *", "timezone": "Asia/Tokyo"}"#, r#"{"interval": 3600.0}"#]
        {
            prefect.sql(&format!(
                "DELETE FROM deployment_schedule; INSERT INTO deployment_schedule VALUES (uuid(1), ago(9000), '{schedule}', true)"
            ));
            assert!(prefect.shows(&["queue_silent"]).contains("billing/hourly"));
        }
        prefect.sql("UPDATE deployment SET paused = true");
        prefect.is_quiet();
        prefect.sql("UPDATE deployment SET paused = false");
        run(&prefect, 2, ("SCHEDULED", "Scheduled"), -30);
        prefect.sql("UPDATE flow_run SET state_timestamp = created WHERE id = uuid(2)");
        prefect.is_quiet();
    }
}

#[test]
fn runs_that_are_turned_away_have_failed_unless_another_holds_the_slot() {
    for prefect in prefects() {
        (1..=5).for_each(|id| run(&prefect, id, ("CANCELLED", "Cancelled"), id));
        prefect.sql("UPDATE flow_run_state SET message = 'Not needed today'");
        prefect.is_quiet();
        prefect.sql("UPDATE flow_run_state SET message = 'Deployment concurrency limit reached.'");
        prefect.shows(&["runs_failing"]);
        run(&prefect, 6, ("RUNNING", "Running"), 6);
        prefect.sql("UPDATE flow_run SET start_time = ago(6), run_count = 1 WHERE id = uuid(6)");
        prefect.is_quiet();
    }
}

#[test]
fn a_cancelled_run_must_stop_beating() {
    for prefect in prefects() {
        run(&prefect, 1, ("CANCELLED", "Cancelled"), 30);
        prefect.sql(&format!(
            "UPDATE flow_run SET start_time = ago(40), run_count = 1;
             INSERT INTO events (occurred, event, resource_id, resource, payload, received, recorded)
             VALUES (ago(31), 'prefect.flow-run.heartbeat', 'prefect.flow-run.{}', '{{}}', '{{}}', ago(31), ago(31))",
            uuid(1)
        ));
        prefect.is_quiet();
        prefect.sql("UPDATE events SET occurred = ago(1)");
        prefect.shows(&["work_after_end"]);
    }
}

#[test]
fn a_pause_may_last_until_its_timeout() {
    for prefect in prefects() {
        run(&prefect, 1, ("PAUSED", "Suspended"), 600);
        prefect.shows(&["overdue"]);
        prefect.sql(r#"UPDATE flow_run_state SET state_details = '{"pause_timeout": "2027-01-01T00:00:00Z"}'"#);
        prefect.is_quiet();
    }
}

#[test]
fn a_rare_flows_older_failures_are_found_behind_thousands_of_others() {
    for prefect in prefects() {
        run(&prefect, 1, ("FAILED", "Failed"), 60);
        prefect.sql(
            "INSERT INTO flow (id, name) VALUES (uuid(2), 'bill');
             INSERT INTO flow_run (id, name, flow_id, work_queue_name, state_type, state_name, state_timestamp)
             SELECT id, 'other', uuid(2), 'default', 'COMPLETED', 'Completed', ago(2) FROM {many}",
        );
        prefect.is_quiet();
        (1..5).for_each(|day| run(&prefect, 1 + day, ("FAILED", "Failed"), day * 1440));
        assert!(prefect.shows(&["runs_failing"]).contains("billing/hourly"));
    }
}

#[test]
fn a_subflow_whose_upstream_task_failed_is_not_waiting_for_a_worker() {
    for prefect in prefects() {
        run(&prefect, 1, ("PENDING", "NotReady"), 60);
        prefect.is_quiet();
        prefect.sql("UPDATE flow_run SET state_name = 'Pending'");
        prefect.shows(&["fleet_stalled"]);
    }
}

#[test]
fn a_retried_run_waits_from_its_retry() {
    for prefect in prefects() {
        run(&prefect, 1, ("SCHEDULED", "AwaitingConcurrencySlot"), 900);
        prefect.sql(
            "UPDATE flow_run SET run_count = 1, state_timestamp = ago(0), next_scheduled_start_time = ago(-1);
             INSERT INTO flow_run_state (id, flow_run_id, type, name, timestamp) VALUES (uuid(2), uuid(1), 'SCHEDULED', 'Scheduled', ago(1))",
        );
        let retried = |age: i64| {
            prefect.sql(&format!(
                r#"UPDATE flow_run_state SET state_details = CAST('{{"scheduled_time": "' || ago({age}) || '"}}' AS {})
                   WHERE id = uuid(2)"#,
                if prefect.recorded.is_server() { "jsonb" } else { "text" }
            ));
        };
        retried(1);
        prefect.is_quiet();
        retried(60);
        prefect.shows(&["fleet_stalled"]);
    }
}

#[test]
fn a_paused_run_shows_its_parameters_and_what_it_asks() {
    for prefect in prefects() {
        run(&prefect, 1, ("PAUSED", "Paused"), 5);
        let shown = |key: &str| prefect.recorded.status(&uuid(1))[key].take();
        assert_eq!(["input", "question"].map(shown), [json!(null), json!(null)]);
        prefect.sql(
            r#"UPDATE flow_run SET parameters = '{"order": 7}';
               UPDATE flow_run_state SET state_details = '{"run_input_keyset": {"schema": "s", "description": "d"}}';
               INSERT INTO flow_run_input VALUES (uuid(1), 's', '{"properties": {"approved": {}}}')"#,
        );
        assert_eq!(
            ["input", "question"].map(shown),
            [json!({"order": 7}), json!("input for approved")]
        );
        prefect.sql(r#"INSERT INTO flow_run_input VALUES (uuid(1), 'd', '"Refund?"')"#);
        assert_eq!(shown("question"), "Refund?");
    }
}

#[test]
fn the_task_in_flight_is_of_this_attempt_and_its_error_comes_from_the_log() {
    for prefect in prefects() {
        run(&prefect, 1, ("RUNNING", "Running"), 5);
        prefect.sql(
            "UPDATE flow_run SET run_count = 2;
             INSERT INTO task_run (id, flow_run_id, flow_run_run_count, name, task_key, dynamic_key, state_type, state_name, state_timestamp)
             VALUES (uuid(1), uuid(1), 1, 'abandoned', 'a', '0', 'RUNNING', 'Running', ago(9)),
                    (uuid(2), uuid(1), 2, 'blocked', 'b', '0', 'PENDING', 'Pending', ago(4)),
                    (uuid(3), uuid(1), 2, 'charge', 'c', '0', 'RUNNING', 'Retrying', ago(3));
             INSERT INTO log VALUES (uuid(3), ago(3), 'Task run failed with exception: TimeoutError()'), (uuid(3), ago(2), 'Calling')",
        );
        let run = prefect.recorded.status(&uuid(1));
        assert_eq!([&run["current_tool"], &run["last_error"]], ["charge", "TimeoutError"]);
    }
}

#[test]
fn the_past_of_a_run_is_its_recorded_states() {
    for prefect in prefects() {
        run(&prefect, 1, ("FAILED", "Failed"), 10);
        prefect.sql(
            "UPDATE flow_run_state SET message = 'Flow run encountered an exception: KeyError: 7';
             INSERT INTO flow_run_state (id, flow_run_id, type, name, timestamp)
             VALUES (uuid(2), uuid(1), 'SCHEDULED', 'Scheduled', ago(50)), (uuid(3), uuid(1), 'RUNNING', 'Running', ago(40)),
                    (uuid(4), uuid(1), 'PAUSED', 'Paused', ago(30)), (uuid(5), uuid(1), 'RUNNING', 'Running', ago(20))",
        );
        assert_eq!(
            prefect.states_at(&uuid(1), &[45, 35, 25, 15, 5]),
            ["QUEUED", "EXECUTING", "BLOCKED", "EXECUTING", "FAILED"]
        );
        assert_eq!(prefect.recorded.status(&uuid(1))["failure"], "KeyError: 7");
    }
}
