//! The answers of the commands that look after a whole database.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CommandLine, Queue, ReadStatus, SourceName, State, Time};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Adoption {
    /// The database had no `agent_runs`.
    pub created: bool,
    pub schema_version: usize,
    /// The tables, indexes and triggers that were added, or would be.
    pub added: Vec<String>,
    pub statements: Vec<String>,
    /// Those that a CHECK or an enum of the owner's leaves out. A write of one is refused.
    pub refused_states: Vec<State>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InitAnswer {
    pub changed: bool,
    pub dry_run: bool,
    pub source: SourceName,
    #[serde(flatten)]
    pub adoption: Adoption,
    /// What `--from` named.
    pub loaded_from: Option<SourceName>,
    /// What may go wrong from now on.
    pub warnings: Vec<String>,
    /// After `--from`, the commands that lift the hold on claims.
    pub next: Vec<CommandLine>,
    /// How many deleted runs `--accept-deleted` took note of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<usize>,
    /// Always null.
    pub run: (),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyRule {
    pub queue: Option<Queue>,
    pub state: Option<State>,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyValues {
    /// Of stored values that are read as others.
    pub corrections: Vec<String>,
    pub queue: Option<Queue>,
    pub state: Option<State>,
    /// What holds for runs of that queue and state, as text that `policy set` reads back.
    pub policy: BTreeMap<String, String>,
    /// Every stored setting, weakest first.
    pub rules: Vec<PolicyRule>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    #[serde(flatten)]
    pub values: PolicyValues,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PolicyChange {
    pub changed: bool,
    #[serde(flatten)]
    pub values: PolicyValues,
    /// Always null.
    pub run: (),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DemoAnswer {
    pub changed: bool,
    pub source: SourceName,
    /// Commands to try on it.
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Pruned {
    pub runs: u64,
    pub events: u64,
    pub audit_events: u64,
    pub beats: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PruneAnswer {
    /// False for a preview.
    pub changed: bool,
    pub dry_run: bool,
    pub source: SourceName,
    /// The cut-off.
    pub before: Time,
    /// What was removed, or would be.
    pub removed: Pruned,
    /// Finished runs that stay because an effect of theirs is open or in conflict.
    pub kept_unsettled: u64,
    /// Finished runs that stay because their age cannot be read.
    pub kept_undated: u64,
    pub archive: Option<String>,
    pub notes: Vec<String>,
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}

/// A row as it was stored. A cell that is not text or a number is `{"hex": ...}`.
#[derive(Clone, Debug, Serialize)]
pub struct ArchivedRow {
    pub table: String,
    pub row: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SnapshotAnswer {
    /// Always true: a file was written.
    pub changed: bool,
    pub source: SourceName,
    pub file: String,
    /// The moment as of which every read of the file judges it.
    pub taken_at: Time,
    pub bytes: u64,
    /// What was left out.
    pub notes: Vec<String>,
    pub next: Vec<CommandLine>,
    /// Always null.
    pub run: (),
}
