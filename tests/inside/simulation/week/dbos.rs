//! The fleet as DBOS for Python records it.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::Connection;

use super::jobs::{DAY, JOBS, Job, QUEUES};
use super::tables::{Event, Process, Run, Tables, from_fixture};

pub struct Dbos {
    database: Connection,
    /// For each workflow, the last `function_id` that it has given out.
    function_ids: HashMap<String, u32>,
}

impl Dbos {
    pub fn create(file: &Path) -> Self {
        let dbos =
            Self { database: from_fixture(file, "dbos-sqlite"), function_ids: HashMap::new() };
        dbos.execute(
            "DELETE FROM operation_outputs; DELETE FROM workflow_output; DELETE FROM workflow_status;
             INSERT INTO workflow_schedules (schedule_name, schedule, status, last_fired_at)
             VALUES ('digest', '*/5 * * * *', 'PAUSED', '2001-08-01T00:00:00+00:00')",
        );
        for (queue, slots) in QUEUES {
            dbos.execute(&format!(
                "INSERT INTO queues (name, concurrency) VALUES ('{queue}', {slots})"
            ));
        }
        for (job, schedule) in JOBS.iter().filter_map(|job| Some((job, job.schedule()?))) {
            dbos.execute(&format!(
                "INSERT INTO workflow_schedules (schedule_name, schedule, queue_name) VALUES ('{}', '{}', '{}')",
                job.name, schedule.cron, job.queue
            ));
        }
        dbos
    }

    fn execute(&self, statements: &str) {
        self.database.execute_batch(statements).unwrap();
    }

    fn update(&self, run: &Run, cells: &str) {
        self.execute(&format!(
            "UPDATE workflow_status SET {cells} WHERE workflow_uuid = '{}'",
            run.id
        ));
    }

    fn end(&self, now: i64, run: &Run, status: &str) {
        self.update(
            run,
            &format!("status = '{status}', updated_at = {now}000, completed_at = {now}000"),
        );
    }

    fn next_id(&mut self, run: &Run) -> u32 {
        *self.function_ids.entry(run.id.clone()).and_modify(|id| *id += 1).or_insert(1)
    }

    fn add_output(&self, run: &Run, id: u32, name: &str, output: i64, (start, end): (i64, i64)) {
        self.execute(&format!(
            "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization, started_at_epoch_ms, completed_at_epoch_ms)
             VALUES ('{}', {id}, '{name}', '{output}.5', 'portable_json', {start}000, {end}000)",
            run.id
        ));
    }
}

impl Tables for Dbos {
    fn record(&mut self, now: i64, run: &Run, event: Event) {
        let (id, job) = (&run.id, run.job);
        match event {
            Event::Created => self.execute(&format!(
                "INSERT INTO workflow_status (workflow_uuid, status, name, queue_name, priority, application_version, created_at, updated_at)
                 VALUES ('{id}', 'ENQUEUED', '{}', '{}', {}, 'v1', {now}000, {now}000)",
                job.name, job.queue, 10 - job.priority
            )),
            Event::Started => {
                // One process serves both other queues, so it starts work while one of them is full.
                let executor = if job.wait.is_some() { run.worker() } else { "app".to_owned() };
                self.update(run, &format!(
                    "status = 'PENDING', executor_id = '{executor}', recovery_attempts = 1, started_at_epoch_ms = {now}000, updated_at = {now}000"
                ));
            }
            Event::Stepped | Event::SteppedAfterEnd => {
                let step = self.next_id(run);
                self.add_output(run, step, "work", run.steps_done.into(), (run.since, now));
            }
            Event::FellAsleep { until } => {
                let sleep = self.next_id(run);
                self.add_output(run, sleep, "DBOS.sleep", until, (now, until));
            }
            Event::Asked => {
                let (_recv, time_limit) = (self.next_id(run), self.next_id(run));
                self.add_output(run, time_limit, "DBOS.sleep", now + DAY, (now, now));
            }
            Event::Answered => {
                self.execute(&format!("INSERT INTO notifications VALUES ('{id}', 'approval', {now}000, false)"));
            }
            Event::Resumed => {
                let consume = "UPDATE notifications SET consumed = true WHERE destination_uuid = ?1";
                if self.database.execute(consume, [id]).unwrap() > 0 {
                    self.add_output(run, self.function_ids[id] - 1, "DBOS.recv", 0, (run.since, now));
                }
            }
            Event::Succeeded => self.end(now, run, "SUCCESS"),
            Event::Failed => {
                self.end(now, run, "ERROR");
                self.update(run, "error = 'HTTP 503'");
            }
            Event::Cancelled => self.end(now, run, "CANCELLED"),
        }
    }

    fn fire(&mut self, now: i64, job: &Job) {
        self.execute(&format!(
            "UPDATE workflow_schedules SET last_fired_at = strftime('%FT%T+00:00', {now}, 'unixepoch') WHERE schedule_name = '{}'",
            job.name
        ));
    }

    fn beat(&mut self, _: i64, _: &Process) {}
}
