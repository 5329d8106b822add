//! The fleet as Airflow records it. A job type is a DAG with one task, and a queue is a pool.

use std::path::Path;

use rusqlite::Connection;

use super::jobs::{DAY, JOBS, Job, QUEUES};
use super::tables::{Event, Process, Run, Tables, from_fixture};

pub struct Airflow(Connection);

/// The SQL for a time as Airflow stores it on SQLite.
fn time(seconds: i64) -> String {
    format!("datetime({seconds}, 'unixepoch') || '.000000'")
}

impl Airflow {
    pub fn create(file: &Path) -> Self {
        let airflow = Self(from_fixture(file, "airflow-sqlite"));
        airflow.execute(
            "DELETE FROM task_reschedule; DELETE FROM task_instance; DELETE FROM dag_run;
             INSERT INTO job (job_type) VALUES ('SchedulerJob'), ('TriggererJob');
             INSERT INTO dag (dag_id, is_paused, next_dagrun_create_after) VALUES ('digest', true, '2001-08-01 00:00:00.000000')",
        );
        for (pool, slots) in QUEUES {
            airflow.execute(&format!(
                "INSERT INTO slot_pool (pool, slots) VALUES ('{pool}', {slots})"
            ));
        }
        for job in JOBS {
            airflow.execute(&format!(
                "INSERT INTO dag (dag_id, max_active_runs) VALUES ('{}', 100)",
                job.name
            ));
        }
        airflow
    }

    fn execute(&self, statements: &str) {
        self.0.execute_batch(statements).unwrap();
    }

    fn update(&self, now: i64, run: &Run, cells: &str) {
        let (now, id) = (time(now), &run.id);
        self.execute(&format!(
            "UPDATE task_instance SET {cells}, updated_at = {now} WHERE id = '{id}'"
        ));
    }

    fn end(&self, now: i64, run: &Run, state: &str) {
        let cells = format!("state = '{state}', end_date = {}", time(now));
        self.update(now, run, &format!("{cells}, last_heartbeat_at = {}", time(now)));
        self.execute(&format!(
            "UPDATE dag_run SET {cells} WHERE dag_id = '{}' AND run_id = '{}'",
            run.job.name, run.id
        ));
    }
}

impl Tables for Airflow {
    fn record(&mut self, now: i64, run: &Run, event: Event) {
        let (id, Job { name, queue, priority, .. }, at) = (&run.id, run.job, time(now));
        match event {
            Event::Created => self.execute(&format!(
                "INSERT INTO dag_run (dag_id, run_id, run_type, state, run_after, queued_at, start_date)
                 VALUES ('{name}', '{id}', 'manual', 'running', {at}, {at}, {at});
                 INSERT INTO task_instance (id, dag_id, run_id, task_id, state, try_number, pool, pool_slots, priority_weight, scheduled_dttm, updated_at)
                 VALUES ('{id}', '{name}', '{id}', 'work', 'scheduled', 1, '{queue}', 1, {priority}, {at}, {at})"
            )),
            Event::Started | Event::Resumed => self.update(now, run, &format!(
                "state = 'running', queued_dttm = {at}, start_date = coalesce(start_date, {at}), end_date = NULL,
                 last_heartbeat_at = {at}, trigger_timeout = NULL, hostname = '{}', pid = rowid",
                run.worker()
            )),
            Event::FellAsleep { until } => {
                self.update(now, run, &format!("state = 'up_for_reschedule', end_date = {at}"));
                self.execute(&format!("INSERT INTO task_reschedule VALUES (NULL, '{id}', {at}, {at}, 1, {})", time(until)));
            }
            Event::Asked => {
                self.update(now, run, &format!("state = 'deferred', trigger_timeout = {}", time(now + DAY)));
            }
            Event::Answered => self.execute(&format!("INSERT INTO hitl_detail (ti_id, responded_at) VALUES ('{id}', {at})")),
            Event::Succeeded => self.end(now, run, "success"),
            Event::Failed | Event::Cancelled => self.end(now, run, "failed"),
            Event::Stepped | Event::SteppedAfterEnd => {}
        }
    }

    fn fire(&mut self, now: i64, job: &Job) {
        self.execute(&format!(
            "UPDATE dag_run SET run_type = 'scheduled', logical_date = run_after WHERE id = (SELECT max(id) FROM dag_run);
             UPDATE dag SET next_dagrun_create_after = {} WHERE dag_id = '{}'",
            time(job.schedule().unwrap().next_after(now)),
            job.name
        ));
    }

    fn beat(&mut self, now: i64, process: &Process) {
        let now = time(now);
        let of_job =
            |kind| format!("UPDATE job SET latest_heartbeat = {now} WHERE job_type = '{kind}'");
        self.execute(&match process {
            Process::Worker { name, .. } => format!(
                "UPDATE task_instance SET last_heartbeat_at = {now} WHERE state = 'running' AND hostname = '{name}'"
            ),
            Process::Scheduler => of_job("SchedulerJob"),
            Process::Triggerer => of_job("TriggererJob"),
        });
    }
}
