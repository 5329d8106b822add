use serde_json::json;

use super::Engine;

/// Airflow with a live scheduler and triggerer, in which the DAG `other` has just done some work.
fn airflows() -> impl Iterator<Item = Engine> {
    Engine::on_both("airflow", "public").inspect(|airflow| {
        airflow.sql(
            "DELETE FROM task_reschedule; DELETE FROM task_instance; DELETE FROM dag_run;
             INSERT INTO job VALUES ('SchedulerJob', ago(0)), ('TriggererJob', ago(900)), ('TriggererJob', ago(0));
             INSERT INTO slot_pool (pool, slots) VALUES ('default_pool', 128);
             INSERT INTO dag (dag_id) VALUES ('etl'), ('other')",
        );
        (100..106).for_each(|id| succeeded(airflow, id, "other", id - 98, id - 99));
    })
}

/// Adds the DAG run `rID`, with one task that has been in `state` for `age` minutes.
fn task(airflow: &Engine, id: i64, dag: &str, state: &str, age: i64) {
    let began = if state == "scheduled" { "NULL".to_owned() } else { format!("ago({age})") };
    airflow.sql(&format!(
        "INSERT INTO dag_run (id, dag_id, run_id, run_type, state, run_after, logical_date, queued_at)
         VALUES ({id}, '{dag}', 'r{id}', 'scheduled', 'running', ago({age}), ago({age}), ago({age}));
         INSERT INTO task_instance (id, dag_id, run_id, task_id, state, try_number, pool, pool_slots, priority_weight,
                                    scheduled_dttm, queued_dttm, start_date, updated_at, last_heartbeat_at)
         VALUES (uuid({id}), '{dag}', 'r{id}', 'work', '{state}', 1, 'default_pool', 1, 1, ago({age}), {began}, {began}, ago({age}), ago(0))"
    ));
}

fn succeeded(airflow: &Engine, id: i64, dag: &str, began: i64, ended: i64) {
    task(airflow, id, dag, "success", began);
    airflow.sql(&format!(
        "UPDATE task_instance SET end_date = ago({ended}), last_heartbeat_at = ago({ended}) WHERE id = uuid({id});
         UPDATE dag_run SET state = 'success', end_date = ago({ended}) WHERE id = {id}"
    ));
}

#[test]
fn a_task_is_passed_over_unless_its_priority_pool_or_pause_explains_it() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "scheduled", 40);
        airflow.shows(&["passed_over"]);
        airflow.sql("UPDATE dag SET is_paused = true WHERE dag_id = 'etl'");
        airflow.is_quiet();
        airflow.sql("UPDATE dag SET is_paused = false; UPDATE task_instance SET priority_weight = 2 WHERE dag_id = 'other'");
        airflow.is_quiet();
        airflow.sql("UPDATE task_instance SET priority_weight = 1; UPDATE slot_pool SET slots = 1");
        task(&airflow, 2, "other", "running", 1);
        airflow.is_quiet();
    }
}

#[test]
fn a_dag_run_behind_max_active_runs_waits_for_the_one_ahead() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "deferred", 90);
        task(&airflow, 2, "etl", "scheduled", 60);
        airflow.sql(
            "UPDATE dag_run SET state = 'queued' WHERE id = 2; UPDATE dag SET max_active_runs = 1;
             UPDATE task_instance SET state = NULL, try_number = 0, scheduled_dttm = NULL WHERE id = uuid(2)",
        );
        airflow.is_quiet();
        assert_eq!(airflow.recorded.status("etl/r2/work")["verdict"], "waiting");
        airflow.sql("UPDATE dag SET max_active_runs = 2");
        assert_eq!(airflow.recorded.status("etl/r2/work")["verdict"], "queued");
    }
}

#[test]
fn a_schedule_is_late_unless_the_dag_is_held_back_or_catching_up() {
    for airflow in airflows() {
        let change =
            |cells: &str| airflow.sql(&format!("UPDATE dag SET {cells} WHERE dag_id = 'etl'"));
        change("next_dagrun_create_after = ago(5)");
        airflow.is_quiet();
        change("next_dagrun_create_after = ago(60)");
        assert!(airflow.shows(&["queue_silent"]).contains("etl"));
        change("is_paused = true");
        airflow.is_quiet();
        change("is_paused = false, is_stale = true");
        airflow.is_quiet();
        change("has_import_errors = true");
        airflow.shows(&["queue_silent"]);
        succeeded(&airflow, 1, "etl", 3, 2);
        airflow.is_quiet();
        task(&airflow, 2, "etl", "deferred", 90);
        airflow.sql("UPDATE dag_run SET end_date = ago(100) WHERE id = 1");
        airflow.shows(&["queue_silent"]);
        change("max_active_runs = 1");
        airflow.is_quiet();
    }
}

#[test]
fn a_dead_triggerer_matters_only_to_deferred_tasks() {
    for airflow in airflows() {
        airflow.sql("UPDATE job SET latest_heartbeat = ago(30) WHERE job_type = 'TriggererJob'");
        airflow.is_quiet();
        task(&airflow, 1, "etl", "deferred", 40);
        assert!(airflow.shows(&["service_down"]).contains("triggerer"));
        airflow.sql("INSERT INTO job VALUES ('TriggererJob', ago(0))");
        airflow.is_quiet();
    }
}

#[test]
fn a_sensor_may_poke_for_hours_but_not_miss_its_time() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "up_for_reschedule", 400);
        airflow.sql(
            "UPDATE task_instance SET end_date = ago(30) WHERE id = uuid(1);
             INSERT INTO task_reschedule VALUES (1, uuid(1), ago(30), ago(30), 1, ago(-5))",
        );
        airflow.is_quiet();
        airflow.sql("UPDATE task_reschedule SET reschedule_date = ago(20)");
        airflow.shows(&["stalled"]);
    }
}

#[test]
fn an_answered_task_must_resume_and_then_has_a_fresh_clock() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "awaiting_input", 100);
        airflow.sql("INSERT INTO hitl_detail (ti_id) VALUES (uuid(1))");
        airflow.is_quiet();
        airflow.sql("UPDATE hitl_detail SET responded_at = ago(20)");
        airflow.shows(&["stalled"]);
        airflow.sql(
            "UPDATE task_instance SET state = 'running', queued_dttm = ago(1) WHERE id = uuid(1)",
        );
        airflow.is_quiet();
    }
}

#[test]
fn tasks_that_fail_before_their_first_heartbeat_are_failing() {
    for airflow in airflows() {
        (1..=5).for_each(|id| succeeded(&airflow, id, "etl", 10 + id, id));
        airflow.is_quiet();
        airflow.sql("UPDATE task_instance SET state = 'failed', start_date = NULL, last_heartbeat_at = NULL WHERE dag_id = 'etl'");
        airflow.shows(&["runs_failing"]);
    }
}

#[test]
fn a_rare_tasks_usual_time_is_found_behind_thousands_of_others() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "running", 40);
        airflow.sql(
            "INSERT INTO task_instance (id, dag_id, run_id, task_id, state, try_number, pool, pool_slots, end_date, last_heartbeat_at)
             SELECT id, 'other', 'r100', 't' || number, 'success', 1, 'default_pool', 1, ago(2), ago(2) FROM {many}",
        );
        airflow.shows(&["stalled"]);
        (1..4).for_each(|day| succeeded(&airflow, 1 + day, "etl", day * 1440 + 50, day * 1440));
        airflow.is_quiet();
    }
}

#[test]
fn a_cleared_task_waits_from_when_it_was_cleared() {
    for airflow in airflows() {
        succeeded(&airflow, 1, "etl", 900, 890);
        airflow.sql(
            "UPDATE dag_run SET state = 'queued' WHERE id = 1;
             UPDATE task_instance SET state = NULL, updated_at = ago(0) WHERE id = uuid(1)",
        );
        airflow.is_quiet();
        airflow.sql("UPDATE task_instance SET updated_at = ago(40) WHERE id = uuid(1)");
        airflow.shows(&["passed_over"]);
    }
}

#[test]
fn a_task_shows_its_arguments_what_it_waits_for_and_the_schedulers_error() {
    for airflow in airflows() {
        task(&airflow, 1, "etl", "deferred", 5);
        let status = || airflow.recorded.status("etl/r1/work");
        assert_eq!(status()["input"], json!(null));
        airflow.sql(
            r#"UPDATE dag_run SET conf = '{"day": 3}'; UPDATE task_instance SET trigger_id = 1;
               INSERT INTO "trigger" VALUES (1, 'app.FileTrigger');
               INSERT INTO rendered_task_instance_fields (dag_id, run_id, task_id, map_index, rendered_fields)
               VALUES ('etl', 'r1', 'work', -1, '{"op_args": ["a"], "op_kwargs": {}, "env": null, "dry": false}')"#,
        );
        assert_eq!(
            status()["input"],
            json!({"op_args": ["a"], "dry": false, "dag_run.conf": {"day": 3}})
        );
        assert_eq!(status()["question"], "app.FileTrigger");
        airflow.sql(r#"INSERT INTO hitl_detail VALUES (uuid(1), NULL, 'Refund?', '["yes"]')"#);
        assert_eq!(status()["question"], r#"Refund? ["yes"]"#);
        airflow.sql(
            "UPDATE task_instance SET state = 'failed', end_date = ago(1) WHERE id = uuid(1);
             INSERT INTO log VALUES (1, 'etl', 'r1', 'work', -1, 1, ago(1), 'heartbeat timeout', 'It did not beat')",
        );
        assert_eq!(status()["failure"], "heartbeat timeout: It did not beat");
        airflow.sql("UPDATE task_instance SET try_number = 2");
        assert_eq!(status()["failure"], json!(null));
    }
}

#[test]
fn the_past_has_each_try_and_the_waits_that_were_logged() {
    for airflow in airflows() {
        succeeded(&airflow, 1, "etl", 30, 10);
        airflow.sql(
            "UPDATE task_instance SET try_number = 2, scheduled_dttm = ago(34) WHERE id = uuid(1);
             INSERT INTO task_instance_history VALUES ('etl', 'r1', 'work', -1, 1, 1, 'failed', ago(60), ago(50), ago(40), 'a')",
        );
        let states = |ages| airflow.states_at("etl/r1/work", ages);
        assert_eq!(
            states(&[55, 45, 38, 32, 20, 5]),
            ["QUEUED", "EXECUTING", "BLOCKED", "QUEUED", "EXECUTING", "SUCCEEDED"]
        );
        airflow.sql(
            "INSERT INTO log (id, dag_id, run_id, task_id, map_index, try_number, dttm, event)
             VALUES (1, 'etl', 'r1', 'work', -1, 2, ago(30), 'running'), (2, 'etl', 'r1', 'work', -1, 2, ago(25), 'deferred'),
                    (3, 'etl', 'r1', 'work', -1, 2, ago(15), 'running')",
        );
        assert_eq!(states(&[45, 28, 20, 12]), ["EXECUTING", "EXECUTING", "BLOCKED", "EXECUTING"]);
    }
}
