//! What runwatch can do with a source.

use schemars::JsonSchema;
use serde::Serialize;

use super::Time;

/// What a run database supports, such as writes or an audit log. Commands ask this and never inspect its tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub writes: WriteAccess,
    /// The database has runwatch's tables, so every change of a run's state or token is in its audit log.
    pub has_audit_log: bool,
    /// An engine enqueues the runs and issues their tokens. runwatch's own records are in a ledger.
    pub is_run_by_engine: bool,
    /// When the snapshot was taken, if this is one. Its runs are judged as of then.
    pub taken_at: Option<Time>,
}

impl Capabilities {
    /// A database with the public tables, which `init` has not adopted.
    pub const PLAIN: Self = Self {
        writes: WriteAccess::AfterInit,
        has_audit_log: false,
        is_run_by_engine: false,
        taken_at: None,
    };
    /// A database that `init` has made or adopted.
    pub const ADOPTED: Self =
        Self { writes: WriteAccess::Direct, has_audit_log: true, ..Self::PLAIN };
    /// Another system's database, which is read through a mapping.
    pub const MAPPED: Self =
        Self { writes: WriteAccess::ThroughEngine, is_run_by_engine: true, ..Self::PLAIN };
    /// A source that is not a database, once its importer has filled one in memory.
    pub const IMPORTED: Self = Self { writes: WriteAccess::Imported, ..Self::ADOPTED };

    /// The capabilities of a snapshot of such a source.
    pub const fn snapshot_at(self, taken_at: Time) -> Self {
        Self { writes: WriteAccess::Never, taken_at: Some(taken_at), ..self }
    }

    pub fn is_snapshot(self) -> bool {
        self.taken_at.is_some()
    }

    /// Whether runwatch can enqueue, claim and change runs, and store its policy, in the database itself.
    pub fn can_write(self) -> bool {
        self.writes == WriteAccess::Direct
    }

    pub fn writes_through_engine(self) -> bool {
        self.writes == WriteAccess::ThroughEngine
    }

    /// Whether the runs were loaded for this read alone, and only as far as it needed them.
    pub fn is_imported(self) -> bool {
        self.writes == WriteAccess::Imported
    }

    pub fn needs_init(self) -> bool {
        self.writes == WriteAccess::AfterInit
    }
}

/// How runwatch can change a database's runs: directly, after `init`, by its engine's own statements, or not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, Serialize, JsonSchema)]
pub enum WriteAccess {
    /// Its owner made it; read only, until `init`.
    #[default]
    #[serde(rename = "plain")]
    #[strum(to_string = "plain")]
    AfterInit,
    /// Made or adopted by `init`.
    #[serde(rename = "adopted")]
    #[strum(to_string = "adopted")]
    Direct,
    /// Read through a mapping; written only through that mapping's actions.
    #[serde(rename = "mapped")]
    #[strum(to_string = "mapped")]
    ThroughEngine,
    /// A copy, judged as of the moment when it was taken; read only.
    #[serde(rename = "snapshot")]
    #[strum(to_string = "snapshot")]
    Never,
    /// Read from files that are not a database; read only.
    #[serde(rename = "imported")]
    #[strum(to_string = "imported")]
    Imported,
}
