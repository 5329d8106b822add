//! What is read from the progress and audit logs to follow a history, or to rebuild a past moment.

use super::{AuditRow, Damage, Effect, Event, Facts, RecordedTables, RunId, RunImage, Seq, Time};

/// How far `history --follow` has read one run's progress log and audit log, so that it prints only what is new.
/// Both grow under the lock on the run's row, so within one run their order is the order of commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HistoryCursor {
    pub seq: Option<Seq>,
    pub audit: Option<i64>,
}

/// A past write to a run, as read from the audit log for `--at` to replay.
#[derive(Clone, Debug)]
pub struct PastWrite {
    pub at: Time,
    pub seq: Seq,
    pub act: AuditRow,
    /// The run after the write. `None` if a trigger wrote the audit row.
    pub image: Option<RunImage>,
    /// Whether plain SQL left the token and the sequence alone. The triggers of version 0.1 do not record this.
    pub is_same_fence: Option<bool>,
    pub effect: Option<Effect>,
}

/// One run's records before and just after a past moment, from which `--at` rebuilds the run.
#[derive(Clone, Debug, Default)]
pub struct RunHistory {
    pub id: RunId,
    pub keeps: RecordedTables,
    /// The run as it is now, without its log, heartbeats or effects.
    pub today: Option<Facts>,
    /// Whether the audit log was already kept at that moment.
    pub is_audited: bool,
    /// The writes are from a ledger, so they leave out whatever the engine did by itself.
    pub is_from_ledger: bool,
    /// The writes up to that moment, oldest first.
    pub writes: Vec<PastWrite>,
    pub next_write: Option<PastWrite>,
    pub last_event: Option<Event>,
    pub next_event: Option<Seq>,
    pub damage: Option<Damage>,
}
