//! The versions of the `runwatch_*` tables. A released step is never edited; a change is a new step.

use std::collections::BTreeMap;

use crate::model::*;
use crate::store::driver::{Addition, Dialect};

/// Step N takes a database from version N - 1 to N. Each entry is a name and its statement.
///
/// Triggers write to `runwatch_runs` and `runwatch_audit` from inside other people's
/// transactions, so those have no constraint that could fail, and use nothing recent.
const STEPS: &[&[(&str, &str)]] = &[&[
    ("runwatch_meta", "CREATE TABLE runwatch_meta (name TEXT PRIMARY KEY, value TEXT)"),
    (
        "runwatch_runs",
        "CREATE TABLE runwatch_runs (run_id TEXT PRIMARY KEY, token BIGINT, state TEXT, \
         token_at TEXT, token_seq BIGINT, state_at TEXT, unblocked_at TEXT, top_token BIGINT, claims BIGINT, \
         revision BIGINT, revision_of TEXT, record TEXT, lease_owner TEXT, leased_at TEXT, queue TEXT, \
         created_at TEXT, not_before TEXT, current_tool TEXT, retry_count BIGINT)",
    ),
    (
        "runwatch_audit",
        "CREATE TABLE runwatch_audit (id {serial}, run_id TEXT, at TEXT, seq BIGINT, action TEXT, \
         actor TEXT, reason TEXT, worker TEXT, state_before TEXT, token_before BIGINT, state_after TEXT, \
         token_after BIGINT, evidence TEXT, image TEXT, effect TEXT)",
    ),
    ("runwatch_audit_run", "CREATE INDEX runwatch_audit_run ON runwatch_audit (run_id, seq, id)"),
    (
        "runwatch_effects",
        "CREATE TABLE runwatch_effects (run_id TEXT NOT NULL, effect_key TEXT NOT NULL, status TEXT NOT NULL, \
         unsettled BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (run_id, effect_key))",
    ),
    (
        "runwatch_effects_unsettled",
        "CREATE INDEX runwatch_effects_unsettled ON runwatch_effects (run_id) WHERE unsettled = 1",
    ),
    (
        "runwatch_keys",
        "CREATE TABLE runwatch_keys (run_id TEXT NOT NULL, progress_key TEXT NOT NULL, digest TEXT NOT NULL, \
         PRIMARY KEY (run_id, progress_key))",
    ),
    ("runwatch_payloads", "CREATE TABLE runwatch_payloads (run_id TEXT PRIMARY KEY, payload TEXT)"),
    (
        "runwatch_beats",
        "CREATE TABLE runwatch_beats (id {serial}, worker_id TEXT, ts TEXT, seq BIGINT, state TEXT, \
         incarnation TEXT, interval_s DOUBLE PRECISION)",
    ),
    (
        "runwatch_beats_worker",
        "CREATE INDEX runwatch_beats_worker ON runwatch_beats (worker_id, incarnation, id)",
    ),
    (
        "runwatch_policy",
        "CREATE TABLE runwatch_policy (id {serial}, at TEXT NOT NULL, actor TEXT, queue TEXT, state TEXT, \
         name TEXT NOT NULL, value TEXT)",
    ),
    (
        "runwatch_watchdogs",
        "CREATE TABLE runwatch_watchdogs (name TEXT PRIMARY KEY, interval_ms BIGINT NOT NULL, \
         last_tick_at TEXT NOT NULL, watching_since TEXT NOT NULL, stopped_at TEXT)",
    ),
    (
        "runwatch_memories",
        "CREATE TABLE runwatch_memories (watchdog TEXT NOT NULL, part TEXT NOT NULL, record TEXT, \
         PRIMARY KEY (watchdog, part))",
    ),
    (
        "runwatch_incidents",
        "CREATE TABLE runwatch_incidents (id {serial}, subject TEXT NOT NULL, run_id TEXT, \
         opened_at TEXT NOT NULL, closed_at TEXT, record TEXT NOT NULL)",
    ),
    (
        "runwatch_incidents_open",
        "CREATE UNIQUE INDEX runwatch_incidents_open ON runwatch_incidents (subject) WHERE closed_at IS NULL",
    ),
    (
        "runwatch_outbox",
        "CREATE TABLE runwatch_outbox (id {serial}, channel TEXT NOT NULL, notice TEXT NOT NULL, \
         attempts BIGINT NOT NULL, due_at TEXT NOT NULL)",
    ),
]];

/// The tables that the steps leave. One with a column `id` counts that up by itself.
pub const TABLES: [&str; 12] = [
    "runwatch_meta",
    "runwatch_runs",
    "runwatch_audit",
    "runwatch_effects",
    "runwatch_keys",
    "runwatch_payloads",
    "runwatch_beats",
    "runwatch_policy",
    "runwatch_watchdogs",
    "runwatch_memories",
    "runwatch_incidents",
    "runwatch_outbox",
];

pub const CURRENT: usize = STEPS.len();

/// The stored version, if this release can read it.
pub fn version(meta: &BTreeMap<String, String>) -> Result<usize> {
    match meta.get("schema_version").and_then(|text| text.parse().ok()) {
        Some(version) if version <= CURRENT => Ok(version),
        Some(version) => {
            let message = format!(
                "a newer runwatch wrote this database: it has schema version {version}, and this release knows {CURRENT}"
            );
            Err(Error::new(Code::NewerSchema, message)
                .hint("upgrade runwatch; the database was not touched"))
        }
        None => Err(Error::new(Code::Damaged, "runwatch_meta holds no schema version")
            .hint("restore the database from a snapshot")),
    }
}

/// What takes a database at `version` to the current one, in order.
pub fn after(version: usize, dialect: &dyn Dialect) -> Vec<Addition> {
    let addition = |(name, sql): &(&str, &str)| {
        Addition::new(name, [sql.replace("{serial}", dialect.serial())])
    };
    STEPS.iter().skip(version).copied().flatten().map(addition).collect()
}

#[cfg(test)]
mod tests;
