//! What the model of the fleet tells the database that stands for a system.

use std::path::Path;

use rusqlite::Connection;

use super::jobs::Job;

/// A live run of the model.
pub struct Run {
    pub id: String,
    pub job: &'static Job,
    /// Which of its queue's workers has it.
    pub slot: Option<usize>,
    pub steps: u32,
    pub steps_done: u32,
    pub stage: Stage,
    /// When the present stage or step began.
    pub since: i64,
}

impl Run {
    pub fn worker(&self) -> String {
        worker_name(self.job.queue, self.slot.unwrap())
    }
}

pub fn worker_name(queue: &str, slot: usize) -> String {
    format!("{queue}-{slot}")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Queued,
    Working { until: i64 },
    Waiting { until: i64 },
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Created,
    Started,
    Stepped,
    FellAsleep {
        until: i64,
    },
    Asked,
    Answered,
    Resumed,
    Succeeded,
    Failed,
    Cancelled,
    /// A step of a run that was cancelled.
    SteppedAfterEnd,
}

/// A process that sends heartbeats, if its system has such a process.
pub enum Process {
    Worker { name: String, is_idle: bool },
    Scheduler,
    Triggerer,
}

/// Writes the fleet as one system would. Times are in epoch seconds.
pub trait Tables {
    fn record(&mut self, now: i64, run: &Run, event: Event);

    /// Notes that the job's schedule has fired.
    fn fire(&mut self, now: i64, job: &Job);

    fn beat(&mut self, now: i64, process: &Process);
}

/// Makes a database with an engine's tables and indexes, from its recording.
pub fn from_fixture(file: &Path, name: &str) -> Connection {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/engines").join(name);
    let database = Connection::open(file).unwrap();
    database.execute_batch("PRAGMA synchronous = OFF").unwrap();
    for part in ["dump.sql", "more-tables.ddl"] {
        database.execute_batch(&std::fs::read_to_string(fixture.join(part)).unwrap()).unwrap();
    }
    database
}
