use super::Engine;

fn engines() -> impl Iterator<Item = Engine> {
    Engine::on_both("dbos", "dbos").inspect(|dbos| {
        dbos.sql("DELETE FROM operation_outputs; DELETE FROM workflow_output; DELETE FROM workflow_status");
    })
}

/// Adds a workflow of the type `name`, which was created `age` minutes ago and has been in `status` since.
fn workflow(dbos: &Engine, id: &str, name: &str, status: &str, age: i64) {
    let at_if = |is_so| if is_so { format!("ms_ago({age})") } else { "NULL".to_owned() };
    let has_started = matches!(status, "PENDING" | "SUSPENDED" | "SUCCESS");
    let (started, ended) = (at_if(has_started), at_if(matches!(status, "SUCCESS" | "CANCELLED")));
    dbos.sql(&format!(
        "INSERT INTO workflow_status (workflow_uuid, name, status, queue_name, executor_id, application_version, recovery_attempts,
                                      created_at, updated_at, started_at_epoch_ms, completed_at)
         VALUES ('{id}', '{name}', '{status}', 'main', 'pod-1', 'v2', {}, ms_ago({age}), ms_ago({age}), {started}, {ended})",
        u8::from(has_started)
    ));
}

#[test]
fn only_a_message_that_the_wait_is_for_must_be_read() {
    for dbos in engines() {
        workflow(&dbos, "order", "checkout", "PENDING", 120);
        dbos.sql(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization, started_at_epoch_ms, completed_at_epoch_ms)
             VALUES ('order', 2, 'DBOS.sleep', 'ms_ago(-900)', 'portable_json', ms_ago(100), ms_ago(100));
             INSERT INTO notifications VALUES ('order', 'coupon', ms_ago(110), false), ('order', 'approval', ms_ago(5), false)",
        );
        dbos.is_quiet();
        dbos.sql(
            "UPDATE notifications SET created_at_epoch_ms = ms_ago(30) WHERE topic = 'approval'",
        );
        dbos.shows(&["stalled"]);

        workflow(&dbos, "later", "mail", "SUCCESS", 20);
        dbos.is_quiet();
        dbos.sql("UPDATE workflow_status SET executor_id = 'pod-2' WHERE workflow_uuid = 'later'");
        dbos.shows(&["stalled"]);

        // A plain sleep reads no message.
        dbos.sql("UPDATE operation_outputs SET completed_at_epoch_ms = ms_ago(-900)");
        dbos.is_quiet();
    }
}

#[test]
fn a_suspended_workflow_names_its_topic() {
    for dbos in engines() {
        workflow(&dbos, "order", "checkout", "SUSPENDED", 120);
        dbos.sql(
            "UPDATE workflow_status SET suspend_key = 'approval', delay_until_epoch_ms = ms_ago(-900);
             INSERT INTO notifications VALUES ('order', 'coupon', ms_ago(60), false)",
        );
        dbos.is_quiet();
        dbos.sql(
            "UPDATE workflow_status SET delay_until_epoch_ms = 0;
             INSERT INTO notifications VALUES ('order', 'approval', ms_ago(1), false)",
        );
        dbos.is_quiet();
        dbos.sql("UPDATE notifications SET created_at_epoch_ms = ms_ago(30)");
        dbos.shows(&["stalled"]);
    }
}

#[test]
fn a_workflow_for_an_old_version_is_passed_over_and_one_of_low_priority_is_not() {
    for dbos in engines() {
        (1..4).for_each(|age| workflow(&dbos, &format!("new{age}"), "mail", "SUCCESS", age));
        workflow(&dbos, "old", "mail", "ENQUEUED", 40);
        dbos.sql(
            "UPDATE workflow_status SET application_version = 'v1' WHERE workflow_uuid = 'old'",
        );
        assert!(dbos.shows(&["passed_over"]).contains("v1"));
        dbos.sql("UPDATE workflow_status SET application_version = 'v2', name = 'index' WHERE workflow_uuid = 'old'");
        dbos.shows(&["passed_over"]);
        dbos.sql("UPDATE workflow_status SET priority = 9 WHERE workflow_uuid = 'old'");
        dbos.is_quiet();
    }
}

#[test]
fn a_full_queue_is_not_starved() {
    for dbos in engines() {
        workflow(&dbos, "elsewhere", "mail", "SUCCESS", 1);
        workflow(&dbos, "waiting", "index", "ENQUEUED", 40);
        workflow(&dbos, "working", "export", "PENDING", 50);
        dbos.sql(
            "UPDATE workflow_status SET started_at_epoch_ms = ms_ago(2) WHERE workflow_uuid = 'working';
             UPDATE workflow_status SET queue_name = 'mail' WHERE workflow_uuid = 'elsewhere';
             INSERT INTO queues (name, concurrency) VALUES ('main', 1)",
        );
        dbos.is_quiet();
        dbos.sql("UPDATE queues SET concurrency = 2");
        dbos.shows(&["queue_starved"]);
    }
}

#[test]
fn a_schedule_is_late_unless_it_is_paused_or_new() {
    for dbos in engines() {
        dbos.sql(
            "INSERT INTO workflow_schedules (schedule_name, schedule, status, last_fired_at)
             VALUES ('sync', '0 */5 * * * *', 'ACTIVE', ago(6)), ('off', '* * * * *', 'PAUSED', ago(900)), ('new', '* * * * *', 'ACTIVE', NULL)",
        );
        dbos.is_quiet();
        dbos.sql(
            "UPDATE workflow_schedules SET last_fired_at = ago(60) WHERE schedule_name = 'sync'",
        );
        assert!(dbos.shows(&["queue_silent"]).contains("sync"));
    }
}

#[test]
fn workflows_that_time_out_in_their_queue_have_failed_and_those_that_a_person_cancels_have_not() {
    for dbos in engines() {
        (1..=5).for_each(|age| workflow(&dbos, &format!("w{age}"), "mail", "CANCELLED", age));
        dbos.sql("UPDATE workflow_status SET workflow_deadline_epoch_ms = updated_at + 60000");
        dbos.is_quiet();
        dbos.sql("UPDATE workflow_status SET workflow_deadline_epoch_ms = updated_at");
        dbos.shows(&["runs_failing"]);
    }
}

#[test]
fn a_scan_in_parts_finds_a_rare_workflows_successes_in_each() {
    let dbos = engines().next().unwrap();
    workflow(&dbos, "nightly", "report", "PENDING", 60);
    dbos.sql(
        "INSERT INTO workflow_status (workflow_uuid, name, status, created_at, updated_at, completed_at)
         SELECT id, 'mail', 'SUCCESS', ms_ago(5), ms_ago(5), ms_ago(5) FROM {many}",
    );
    for row in [-1, 49_999, 50_000, 200_000] {
        dbos.sql(&format!(
            "INSERT INTO workflow_status (rowid, workflow_uuid, name, status, created_at, updated_at, completed_at)
             VALUES ({row}, 'report{row}', 'report', 'SUCCESS', ms_ago(540), ms_ago(360), ms_ago(360))"
        ));
    }
    dbos.recorded.run("status nightly --json").says("usually at most 3h, in 4 runs");
}
