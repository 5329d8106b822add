//! The fleet's queues and job types.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use fastrand::Rng;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Each queue, with the number of runs that it works on at once.
pub const QUEUES: [(&str, usize); 3] = [("main", 4), ("batch", 1), ("flows", 6)];

/// A job type. Its times are in seconds.
pub struct Job {
    pub name: &'static str,
    pub queue: &'static str,
    /// Higher starts first.
    pub priority: i64,
    pub arrival: Arrival,
    pub steps: RangeInclusive<u32>,
    /// A step's time is log-normal, with this median and this standard deviation of its logarithm.
    pub step_time: (i64, f64),
    /// What a run waits for after its first step, and for how long.
    pub wait: Option<(Wait, RangeInclusive<i64>)>,
}

pub enum Arrival {
    /// At random, this many a day, and most of them in office hours.
    Random(u32),
    /// Twice a day on average, this many at once.
    Bursts(RangeInclusive<u32>),
    Schedule(Schedule),
}

/// A cron expression, and the same as a period with an offset from midnight.
pub struct Schedule {
    pub cron: &'static str,
    period: i64,
    offset: i64,
}

impl Schedule {
    pub fn next_after(&self, time: i64) -> i64 {
        time + self.period - (time - self.offset).rem_euclid(self.period)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Sleep,
    Approval,
}

impl Job {
    pub fn draw_step_time(&self, rng: &mut Rng) -> i64 {
        let (median, spread) = self.step_time;
        let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
        (median as f64 * (spread * normal).exp()) as i64
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.arrival {
            Arrival::Schedule(schedule) => Some(schedule),
            Arrival::Random(_) | Arrival::Bursts(_) => None,
        }
    }
}

pub static JOBS: [&Job; 8] =
    [&CHAT, &IMPORT, &TRANSCODE, &REINDEX, &REPORT, &BACKUP, &REMINDER, &REFUND];

pub const CHAT: Job = Job {
    name: "chat",
    queue: "main",
    priority: 2,
    arrival: Arrival::Random(60),
    steps: 1..=3,
    step_time: (25, 0.7),
    wait: None,
};

/// A burst of these fills the pool for about half an hour.
const IMPORT: Job = Job {
    name: "import",
    arrival: Arrival::Bursts(15..=30),
    steps: 1..=1,
    step_time: (4 * MINUTE, 0.3),
    ..CHAT
};

/// Its one step usually takes longer than the default `stall_after`.
pub const TRANSCODE: Job = Job {
    name: "transcode",
    arrival: Arrival::Random(4),
    step_time: (14 * MINUTE, 0.25),
    ..IMPORT
};

/// It waits until a burst is over.
pub const REINDEX: Job = Job {
    name: "reindex",
    priority: 1,
    arrival: Arrival::Schedule(Schedule { cron: "0 * * * *", period: HOUR, offset: 0 }),
    step_time: (2 * MINUTE, 0.4),
    ..IMPORT
};

pub const REPORT: Job = Job {
    name: "report",
    queue: "batch",
    arrival: Arrival::Schedule(Schedule { cron: "0 2 * * *", period: DAY, offset: 2 * HOUR }),
    step_time: (50 * MINUTE, 0.15),
    ..IMPORT
};

/// It waits for the report, which has the only slot of its queue.
pub const BACKUP: Job = Job {
    name: "backup",
    arrival: Arrival::Schedule(Schedule {
        cron: "10 2 * * *",
        period: DAY,
        offset: 2 * HOUR + 10 * MINUTE,
    }),
    step_time: (25 * MINUTE, 0.15),
    ..REPORT
};

pub const REMINDER: Job = Job {
    name: "reminder",
    queue: "flows",
    arrival: Arrival::Random(4),
    steps: 2..=2,
    wait: Some((Wait::Sleep, 30 * MINUTE..=8 * HOUR)),
    ..CHAT
};

/// A person answers within `wait_after`, past which a page is right.
pub const REFUND: Job =
    Job { name: "refund", wait: Some((Wait::Approval, 5 * MINUTE..=3 * HOUR)), ..REMINDER };
