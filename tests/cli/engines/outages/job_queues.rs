//! The engines that record no steps: Graphile Worker, pg-boss, Procrastinate and OpenClaw.

use super::Engine;

#[test]
fn replacing_a_due_graphile_job_does_not_restart_its_wait() {
    let Some(worker) = Engine::of("graphile-worker", "graphile_worker") else { return };
    let replace = |run_at: i64, replaced_at: i64| {
        worker.sql(&format!(
            "DELETE FROM _private_jobs;
             INSERT INTO _private_jobs (task_id, key, revision, created_at, run_at, updated_at)
             VALUES (1, 'sync', 50, ago(180), ago({run_at}), ago({replaced_at}))"
        ));
    };
    replace(1, 1);
    worker.shows(&["fleet_stalled"]);
    // Debounced, and then throttled.
    replace(1, 6);
    worker.is_quiet();
    replace(2, 1);
    worker.is_quiet();
}

#[test]
fn a_running_graphile_job_whose_key_is_added_again_is_not_churning() {
    let Some(worker) = Engine::of("graphile-worker", "graphile_worker") else { return };
    worker.sql(
        "DELETE FROM _private_jobs;
         INSERT INTO _private_jobs (task_id, attempts, created_at, run_at, updated_at, locked_at, locked_by)
         VALUES (1, 25, ago(2), ago(2), ago(1), ago(2), 'pool-1')",
    );
    worker.is_quiet();
    worker.sql("UPDATE _private_jobs SET last_error = 'timed out'");
    worker.is_quiet();
    // Its 25th attempt, since nothing has updated it while it was locked.
    worker.sql("UPDATE _private_jobs SET updated_at = ago(3)");
    worker.shows(&["churning"]);
}

/// pg-boss, whose queue `reports` has just done a job with the key `b`.
fn boss() -> Option<Engine> {
    let boss = Engine::of("pg-boss", "pgboss")?;
    boss.sql(
        "DELETE FROM job_dependency; DELETE FROM job;
         INSERT INTO job (name, state, policy, singleton_key, created_on, start_after, started_on, completed_on)
         VALUES ('reports', 'completed', 'singleton', 'b', ago(3), ago(3), ago(3), ago(2))",
    );
    Some(boss)
}

#[test]
fn a_pg_boss_job_may_wait_for_its_singleton_key_or_a_pause() {
    let Some(boss) = boss() else { return };
    boss.sql("INSERT INTO job (name, policy, singleton_key, created_on, start_after) VALUES ('reports', 'singleton', 'a', ago(40), ago(40))");
    assert!(boss.shows(&["passed_over"]).contains("reports/a"));
    boss.sql("UPDATE queue SET paused_on = ago(1)");
    boss.is_quiet();
    boss.sql(
        "UPDATE queue SET paused_on = NULL;
         INSERT INTO job (name, state, policy, singleton_key, created_on, start_after, started_on)
         VALUES ('reports', 'active', 'singleton', 'a', ago(50), ago(50), ago(5))",
    );
    boss.is_quiet();
}

#[test]
fn a_pg_boss_schedule_is_late_by_its_own_record() {
    let Some(boss) = boss() else { return };
    boss.sql(
        "INSERT INTO schedule (name, kind, cron, updated_on, sent_on)
         VALUES ('exports', 'cron', '*/5 * * * *', ago(0), ago(4)), ('imports', 'rrule', 'FREQ=YEARLY', ago(900), ago(900))",
    );
    boss.is_quiet();
    boss.sql("UPDATE schedule SET sent_on = ago(60)");
    assert!(boss.shows(&["queue_silent"]).contains("exports"));
}

#[test]
fn a_procrastinate_lock_may_be_held_by_a_running_job_but_not_by_tomorrows() {
    let Some(app) = Engine::of("procrastinate", "public") else { return };
    app.sql(
        "SET session_replication_role = replica;
         DELETE FROM procrastinate_events; DELETE FROM procrastinate_jobs; UPDATE procrastinate_workers SET last_heartbeat = ago(0);
         INSERT INTO procrastinate_jobs (id, queue_name, task_name, lock, status, attempts, scheduled_at)
         VALUES (1, 'main', 'sync', 'shop-4', 'todo', 1, ago(-900)), (2, 'main', 'sync', 'shop-4', 'todo', 0, NULL),
                (3, 'main', 'sync', 'shop-5', 'succeeded', 1, NULL);
         INSERT INTO procrastinate_events (job_id, type, at)
         VALUES (1, 'deferred', ago(70)), (1, 'started', ago(70)), (1, 'deferred_for_retry', ago(69)), (2, 'deferred', ago(60)),
                (3, 'deferred', ago(3)), (3, 'started', ago(3)), (3, 'succeeded', ago(2))",
    );
    assert!(app.shows(&["passed_over"]).contains("shop-4"));
    app.sql(
        "SET session_replication_role = replica;
         UPDATE procrastinate_jobs SET status = 'doing', scheduled_at = NULL, worker_id = (SELECT max(id) FROM procrastinate_workers) WHERE id = 1;
         INSERT INTO procrastinate_events (job_id, type, at) VALUES (1, 'started', ago(4))",
    );
    app.is_quiet();
}
