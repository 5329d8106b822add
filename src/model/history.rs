//! What is read of the record to list it, or to rebuild a past moment.

use super::{AuditRow, Damage, Effect, Event, Facts, Image, KeptTables, RunId, Seq, Time};

/// How far one run's two logs reach. Each grows under the lock on the run's row, so within a run
/// this order is the order of commits, whatever it is between runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub seq: Option<Seq>,
    pub audit: Option<i64>,
}

/// An audit row, with all that it kept of the run.
#[derive(Clone, Debug)]
pub struct PastWrite {
    pub at: Time,
    pub seq: Seq,
    pub act: AuditRow,
    /// `None` where a trigger wrote the row.
    pub image: Option<Image>,
    /// Whether plain SQL left the token and the sequence alone. The first release's triggers do not say.
    pub is_same_fence: Option<bool>,
    pub effect: Option<Effect>,
}

/// What the database holds about one run, on both sides of a past moment.
#[derive(Clone, Debug, Default)]
pub struct RunHistory {
    pub id: RunId,
    pub keeps: KeptTables,
    /// The row as it is now, without log, beats or effects.
    pub today: Option<Facts>,
    /// Whether the audit log was already kept at that moment.
    pub is_audited: bool,
    /// Oldest first.
    pub writes: Vec<PastWrite>,
    pub next_write: Option<PastWrite>,
    pub last_event: Option<Event>,
    pub next_event: Option<Seq>,
    pub damage: Option<Damage>,
}
