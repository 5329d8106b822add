//! The answers of `init`, `policy`, `demo`, `prune` and `snapshot`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CommandLine, Queue, ReadStatus, SourceName, State, Time};

/// What `init` added to a database so that runwatch can write to it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Adoption {
    /// True if the database had no `agent_runs` table, so `init` created it.
    pub created: bool,
    pub schema_version: usize,
    /// The older schema version that the database had, if `init` migrates it.
    #[serde(skip)]
    pub migrated_from: Option<usize>,
    /// The tables, indexes and triggers that were added, or that a dry run would add.
    pub added: Vec<String>,
    pub statements: Vec<String>,
    /// The states that a CHECK constraint or enum on the existing table does not allow. Writing one is refused.
    pub refused_states: Vec<State>,
}

/// The answer of `init`, which prepares a database for runwatch's writes: what it added, and what to run next.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InitAnswer {
    pub changed: bool,
    pub dry_run: bool,
    pub source: SourceName,
    #[serde(flatten)]
    pub adoption: Adoption,
    /// The snapshot or database that `--from` named.
    pub loaded_from: Option<SourceName>,
    pub warnings: Vec<String>,
    /// After `--from`, the commands that lift the hold on claims.
    pub next: Vec<CommandLine>,
    /// How many deleted runs `--accept-deleted` accepted as deleted on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<usize>,
    /// Always null.
    pub run: (),
}

/// One stored setting, as `policy show` lists it. A null `queue` or `state` means every queue or state.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyRule {
    pub queue: Option<Queue>,
    pub state: Option<State>,
    pub key: String,
    pub value: String,
}

/// What the `policy` commands print: the thresholds in force for a queue and state, and the settings behind them.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyValues {
    /// A message for each stored value that is out of range, saying which value is used instead.
    pub corrections: Vec<String>,
    pub queue: Option<Queue>,
    pub state: Option<State>,
    /// The value of every key for that queue and state, as text that `policy set` accepts.
    pub policy: BTreeMap<String, String>,
    /// Every stored setting. A later one overrides an earlier one.
    pub rules: Vec<PolicyRule>,
}

/// The answer of `policy show`: the thresholds by which runs are judged, and the settings that they come from.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub values: PolicyValues,
}

/// The answer of `policy set` and `policy unset`: whether a setting changed, and the resulting policy.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyChange {
    pub changed: bool,
    #[serde(flatten)]
    pub values: PolicyValues,
    /// Always null.
    pub run: (),
}

/// The answer of `demo`: the database of example runs that it made, and commands to try on it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DemoAnswer {
    pub changed: bool,
    pub source: SourceName,
    /// Commands to try on the demo database.
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}

/// How many rows of each kind `prune` removed, or would remove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PruneCounts {
    pub runs: u64,
    pub events: u64,
    pub audit_events: u64,
    pub beats: u64,
}

/// The answer of `prune`, which deletes old runs and heartbeats: what it removed or would remove, and what it kept.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PruneAnswer {
    /// False for a preview.
    pub changed: bool,
    pub dry_run: bool,
    pub source: SourceName,
    /// Only records older than this time are removed.
    pub before: Time,
    pub removed: PruneCounts,
    /// How many finished runs were kept because they have an effect that is open or in conflict.
    pub kept_unsettled: u64,
    /// How many finished runs were kept because their age cannot be read.
    pub kept_undated: u64,
    pub archive: Option<String>,
    pub notes: Vec<String>,
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}

/// A row that `prune` writes to its archive file. A cell that is not text or a number is `{"hex": ...}`.
#[derive(Clone, Debug, Serialize)]
pub struct ArchivedRow {
    pub table: String,
    pub row: serde_json::Map<String, serde_json::Value>,
}

/// The answer of `snapshot`, which copies a run database to a SQLite file: the file, its size and when it was taken.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SnapshotAnswer {
    /// Always true: a file was written.
    pub changed: bool,
    pub source: SourceName,
    pub file: String,
    /// When the snapshot was taken. Every read of the file judges its runs as of this time.
    pub taken_at: Time,
    pub bytes: u64,
    /// What was left out of the snapshot.
    pub notes: Vec<String>,
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}
