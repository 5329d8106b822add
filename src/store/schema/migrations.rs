//! The versions of the `runwatch_*` tables, and the migration from one to the next.
//!
//! A released step is never edited; a change is a new step. Three rules keep a migration safe:
//!
//! - It holds the write lock, so it does not rewrite a table that has a row for every run.
//! - It drops no table or column that an older version is read from. On PostgreSQL a read that
//!   began just before the migration goes on to see the old rows under the new definitions.
//! - It leaves `runwatch_runs` and the triggers alone, since the owner's writes lock those in an
//!   order of their own. `init` replaces triggers that are out of date.

use std::collections::BTreeMap;

use super::v1;
use crate::model::*;
use crate::store::driver::{Dialect, Driver, SchemaObject};
use crate::store::records::Records;

/// Statements, each with the name of the table or index that it creates or alters.
type Statements = &'static [(&'static str, &'static str)];

/// Step N takes a database from version N - 1 to N. Its second list has the indexes that are built after data is moved.
///
/// Triggers write to `runwatch_runs` and `runwatch_audit` from inside other people's
/// transactions, so those have no constraint that could fail, and use nothing recent.
const STEPS: &[[Statements; 2]] = &[[STEP_1, &[]], [STEP_2, STEP_2_INDEXES]];

const STEP_1: Statements = &[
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
];

const STEP_2: Statements = &[
    (
        "runwatch_parents",
        "CREATE TABLE runwatch_parents (run_id TEXT NOT NULL, parent_run_id TEXT NOT NULL)",
    ),
    (
        "runwatch_awaited",
        "CREATE TABLE runwatch_awaited (run_id TEXT PRIMARY KEY, awaited_by TEXT NOT NULL)",
    ),
    ("runwatch_audit", "ALTER TABLE runwatch_audit ADD COLUMN same_fence BIGINT"),
    ("runwatch_audit", "ALTER TABLE runwatch_audit ADD COLUMN source TEXT NOT NULL DEFAULT ''"),
    ("runwatch_effects", "ALTER TABLE runwatch_effects ADD COLUMN source TEXT NOT NULL DEFAULT ''"),
    (
        "runwatch_engine_runs",
        "CREATE TABLE runwatch_engine_runs (source TEXT NOT NULL, run_id TEXT NOT NULL, \
         record TEXT NOT NULL, PRIMARY KEY (source, run_id))",
    ),
    (
        "runwatch_sources",
        "CREATE TABLE runwatch_sources (source TEXT PRIMARY KEY, pruned_before TEXT, moved_to TEXT)",
    ),
    (
        "runwatch_ticks",
        "CREATE TABLE runwatch_ticks (source TEXT, name TEXT, interval_ms BIGINT, last_tick_at TEXT, \
         watching_since TEXT, stopped_at TEXT, PRIMARY KEY (source, name))",
    ),
    (
        "runwatch_source_states",
        "CREATE TABLE runwatch_source_states (source TEXT, part TEXT, record TEXT, PRIMARY KEY (source, part))",
    ),
    (
        "runwatch_scopes",
        "CREATE TABLE runwatch_scopes (scope TEXT PRIMARY KEY, record TEXT, known_sources TEXT)",
    ),
    (
        "runwatch_pending_actions",
        "CREATE TABLE runwatch_pending_actions (id {serial}, record TEXT)",
    ),
    ("runwatch_outbox", "ALTER TABLE runwatch_outbox ADD COLUMN scope TEXT"),
    ("runwatch_outbox", "ALTER TABLE runwatch_outbox ADD COLUMN last_error TEXT"),
    ("runwatch_outbox", "ALTER TABLE runwatch_outbox ADD COLUMN refusals BIGINT"),
    ("runwatch_outbox", "ALTER TABLE runwatch_outbox ADD COLUMN refused_with TEXT"),
    ("runwatch_outbox", "ALTER TABLE runwatch_outbox ADD COLUMN hold_until TEXT"),
];

const STEP_2_INDEXES: Statements = &[
    (
        "runwatch_parents_run",
        "CREATE UNIQUE INDEX runwatch_parents_run ON runwatch_parents (run_id)",
    ),
    (
        "runwatch_parents_parent",
        "CREATE INDEX runwatch_parents_parent ON runwatch_parents (parent_run_id)",
    ),
];

/// Every table that the steps create. A column called `id` in any of them is auto-incremented.
pub const TABLES: &[&str] = &[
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
    "runwatch_parents",
    "runwatch_awaited",
    "runwatch_engine_runs",
    "runwatch_sources",
    "runwatch_ticks",
    "runwatch_source_states",
    "runwatch_scopes",
    "runwatch_pending_actions",
];

pub const CURRENT: usize = STEPS.len();
/// The row of `runwatch_meta` that holds the schema version.
pub const VERSION: &str = "schema_version";
/// The row of `runwatch_meta` that says that [`key_effects_by_source`] has been run.
pub const IS_LEDGER: &str = "is_ledger";

/// The schema version in `runwatch_meta`. `qualifier` is empty, or the table's schema and a dot.
pub fn stored_version(driver: &dyn Driver, qualifier: &str) -> Result<usize> {
    let sql = format!("SELECT name, value FROM {qualifier}runwatch_meta WHERE name = '{VERSION}'");
    let rows = driver.all(&sql, &[], |[name, value]| (name.string(), value.string()))?;
    version(&rows.into_iter().collect())
}

/// The schema version among the rows of `runwatch_meta`. It is an error if this release cannot read that version.
pub fn version(meta: &BTreeMap<String, String>) -> Result<usize> {
    match meta.get(VERSION).and_then(|text| text.parse().ok()) {
        Some(version) if (1..=CURRENT).contains(&version) => Ok(version),
        Some(version) if version > CURRENT => {
            let message = format!(
                "a newer runwatch wrote this database: it has schema version {version}, and this release knows {CURRENT}"
            );
            Err(Error::new(Code::NewerSchema, message)
                .hint("upgrade runwatch; the database was not touched"))
        }
        _ => Err(Error::new(Code::Damaged, "runwatch_meta holds no schema version")
            .hint("restore the database from a snapshot")),
    }
}

/// The statements that take the tables from version `from` to version `to`, in order.
pub fn steps(from: usize, to: usize, dialect: &dyn Dialect) -> Vec<SchemaObject> {
    let addition =
        |(name, sql): &(&str, &str)| SchemaObject::new(name, [for_dialect(sql, dialect)]);
    STEPS[from..to].iter().flatten().copied().flatten().map(addition).collect()
}

/// Creates runwatch's tables as they were at `version`, in a database that has none of them.
pub fn create(driver: &dyn Driver, version: usize) -> Result<()> {
    driver.execute_all(steps(0, version, driver.dialect()).iter().flat_map(|it| &it.statements))?;
    driver.put_meta(VERSION, version.to_string().into())
}

/// Creates runwatch's tables for use as a ledger, with no public tables.
pub fn create_ledger(driver: &dyn Driver) -> Result<()> {
    create(driver, CURRENT).and_then(|()| key_effects_by_source(driver, ""))
}

/// Adds `source` to the key of `runwatch_effects`, so that runs of different sources may share an id.
///
/// This rewrites the table, which takes seconds for a million effects. So it is no part of a step, and is
/// done only once a database is used as a ledger.
pub fn key_effects_by_source(driver: &dyn Driver, qualifier: &str) -> Result<()> {
    let meta = format!("{qualifier}runwatch_meta");
    if driver.exists(&format!("SELECT 1 FROM {meta} WHERE name = '{IS_LEDGER}'"), &[])? {
        return Ok(());
    }
    let effects = format!("{qualifier}runwatch_effects");
    driver.execute_all(driver.dialect().replace_key(&effects, "run_id, effect_key, source"))?;
    driver.execute_all([format!(
        "CREATE INDEX IF NOT EXISTS runwatch_effects_unsettled ON {effects} (run_id) WHERE unsettled = 1"
    )])?;
    driver.upsert(&meta, 1, &[("name", IS_LEDGER.into()), ("value", "true".into())])
}

/// On PostgreSQL only a table's owner can change its key, so the owner does that while it costs nothing.
pub fn key_effects_if_free(driver: &dyn Driver) -> Result<()> {
    let is_free = driver.dialect().is_postgres()
        && !driver.exists("SELECT 1 FROM runwatch_effects LIMIT 1", &[])?;
    if is_free { key_effects_by_source(driver, "") } else { Ok(()) }
}

/// Brings runwatch's tables to the current version. Call it in a transaction begun with `Intent::Create`.
pub fn migrate(driver: &dyn Driver) -> Result<()> {
    // Another process may have migrated the database while this one waited for the lock.
    if stored_version(driver, "")? == CURRENT {
        return Ok(());
    }
    let dialect = driver.dialect();
    let run = || {
        driver.execute_all(dialect.fixed().before_migration)?;
        driver.execute_all(STEP_2.iter().map(|(_, sql)| for_dialect(sql, dialect)))?;
        v1::move_data(driver)?;
        driver.execute_all(STEP_2_INDEXES.iter().map(|(_, sql)| sql))?;
        driver.put_meta(VERSION, CURRENT.to_string().into())?;
        let entries = v1::take_ledger_entries(driver)?;
        if !entries.is_empty() {
            key_effects_by_source(driver, "")?;
        }
        key_effects_if_free(driver)?;
        for (source, run, entry) in &entries {
            Records::new(driver, source).put_entry(run, entry)?;
        }
        driver.execute_all(dialect.fixed().after_migration)
    };
    run().map_err(|error| {
        let failure = error.prefixed(format!("it cannot be upgraded to schema version {CURRENT}: "));
        match failure.code {
            Code::Permission => failure.hint(
                "run `runwatch init` on it once, as the owner of the runwatch_* tables; nothing was changed",
            ),
            _ => failure,
        }
    })
}

fn for_dialect(sql: &str, dialect: &dyn Dialect) -> String {
    sql.replace("{serial}", dialect.fixed().serial)
}

#[cfg(test)]
mod tests;
