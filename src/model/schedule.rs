//! An engine's own schedules and background services, as a mapping reads them.

use super::{Label, Queue, Span, StoredTime, Time};

/// One of an engine's schedules that is not paused, by which it should create runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    pub name: Label,
    pub queue: Option<Queue>,
    /// When the engine itself means to create the next run.
    pub due_at: StoredTime,
    /// When the schedule last fired, or else was created or changed.
    pub last_at: StoredTime,
    pub cron: Option<String>,
    /// The IANA name of the zone that `cron` is meant in. UTC by default.
    pub timezone: Option<String>,
    pub every: Option<Span>,
}

/// A heartbeat of one of an engine's background services, such as its scheduler.
#[derive(Clone, Debug, PartialEq)]
pub struct ServiceBeat {
    pub name: Label,
    pub at: Option<Time>,
    pub every: Option<Span>,
}
