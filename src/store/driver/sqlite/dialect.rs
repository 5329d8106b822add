//! SQLite's own SQL. Indexes and triggers also run in the owner's SQLite, so they keep to 3.8.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{Dialect, FixedSql, SchemaObject, id_as_integer};
use crate::store::schema::columns::{BEATS, RUNS};
use crate::store::schema::table::Table;
use crate::store::schema::trigger::{self, TriggerTerms};
use crate::store::schema::{LIVE_INDEX, QUEUE_INDEX};
use crate::store::sql_text::literals;

/// SQLite's version of each fragment of SQL that differs from PostgreSQL's.
pub struct SqliteDialect;

const NOW: &str = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')";

fn is_live(state: &str) -> String {
    // Not `IS NULL OR`: on a NOT NULL column the planner rewrites that, and then misses the index.
    format!("({state} COLLATE NOCASE IN ('SUCCEEDED', 'FAILED', 'CANCELLED')) IS NOT 1")
}

fn integer_or_zero(value: &str) -> String {
    format!("coalesce(CAST({value} AS INTEGER), 0)")
}

/// A statement that gives the run a row in `runwatch_runs` if it has none. It has no conflict clause, because the
/// statement that fired the trigger would override that.
fn ensure_tracking_row(row: &str, state: &str) -> String {
    format!(
        "INSERT INTO runwatch_runs (run_id, token, state, top_token) SELECT CAST({row}.run_id AS TEXT), {row}.lease_token, {state}, {} \
         WHERE NOT EXISTS (SELECT 1 FROM runwatch_runs WHERE run_id = CAST({row}.run_id AS TEXT));",
        integer_or_zero(&format!("{row}.lease_token")),
    )
}

/// The trigger that records plain-SQL changes. It skips runwatch's own, which reach `runwatch_runs` first.
fn recording_trigger(name: &str, is_update: bool, runs: &Table) -> SchemaObject {
    let (event, when, first, is_same_seq) = if is_update {
        (
            "UPDATE OF state, lease_token",
            "AND (OLD.state IS NOT NEW.state OR OLD.lease_token IS NOT NEW.lease_token)",
            ensure_tracking_row("OLD", "OLD.state"),
            "OLD.progress_seq IS NEW.progress_seq",
        )
    } else {
        ("INSERT", "", ensure_tracking_row("NEW", "NULL"), "0")
    };
    let id = "CAST(NEW.run_id AS TEXT)";
    // The owner may drop `lease_owner`. The inner query then resolves that name to the outer query's NULL.
    let row = if runs.is_ordered { "rowid = NEW.rowid" } else { "run_id = NEW.run_id" };
    let owner = format!(
        "(SELECT (SELECT lease_owner FROM agent_runs WHERE {row}) FROM (SELECT NULL AS lease_owner))"
    );
    let terms = TriggerTerms {
        id,
        now: NOW,
        owner: &owner,
        state: "NEW.state",
        token: "NEW.lease_token",
        integer_token: &integer_or_zero("NEW.lease_token"),
        seq: &integer_or_zero("NEW.progress_seq"),
        is_new_token: "token IS NOT NEW.lease_token",
        is_same_seq,
    };
    let statement = format!(
        "CREATE TRIGGER {name} AFTER {event} ON agent_runs WHEN NEW.run_id IS NOT NULL {when} \
         AND NOT EXISTS (SELECT 1 FROM runwatch_runs WHERE run_id = {id} AND token IS NEW.lease_token AND state IS NEW.state) \
         BEGIN {first} {} END",
        trigger::record(&SqliteDialect, terms),
    );
    SchemaObject::new(name, [statement])
}

impl Dialect for SqliteDialect {
    fn fixed(&self) -> &'static FixedSql {
        &FixedSql {
            serial: "INTEGER PRIMARY KEY",
            time_type: "TEXT",
            was_live: "state COLLATE NOCASE NOT IN ('SUCCEEDED', 'FAILED', 'CANCELLED')",

            run_by_run: "",
            lock_row: None,
            lock_name: None,
            // The migration writes index pages in random order, which is slow with the default cache of 2 MB.
            before_migration: &["PRAGMA cache_size = -65536"],
            after_migration: &["PRAGMA cache_size = -2000"],
        }
    }

    /// SQLite cannot alter a key, so the table is copied.
    fn replace_key(&self, table: &str, key: &str) -> Vec<String> {
        vec![
            format!("CREATE TABLE {table}_new AS SELECT * FROM {table}"),
            format!("DROP TABLE {table}"),
            // Otherwise any view of the owner's that no longer compiles would stop the rename.
            "PRAGMA legacy_alter_table = ON".to_owned(),
            format!("ALTER TABLE {table}_new RENAME TO {table}"),
            format!("CREATE UNIQUE INDEX {table}_key ON {table} ({key})"),
        ]
    }

    fn indexes_and_triggers(&self, runs: &Table, _: &Table, _: &Table) -> Vec<SchemaObject> {
        // Keeps the highest token of a deleted run, so that its id never gets one twice.
        let on_delete = format!(
            "CREATE TRIGGER runwatch_on_delete AFTER DELETE ON agent_runs WHEN OLD.run_id IS NOT NULL BEGIN {} END",
            ensure_tracking_row("OLD", "OLD.state"),
        );
        let live_keys = format!("(state COLLATE NOCASE) WHERE {}", is_live("state"));
        vec![
            SchemaObject::index(LIVE_INDEX, RUNS, &live_keys),
            SchemaObject::index("runwatch_heartbeats_worker", BEATS, "(worker_id)"),
            recording_trigger("runwatch_on_insert", false, runs),
            recording_trigger("runwatch_on_update", true, runs),
            SchemaObject::new("runwatch_on_delete", [on_delete]),
        ]
    }

    fn is_live(&self, _runs: &Table) -> String {
        is_live("r.state")
    }

    fn ended_index_keys(&self, runs: &Table, column: &str) -> Option<String> {
        runs.is_ordered.then(|| column.to_owned())
    }

    fn has_ended(&self, _runs: &Table, prefix: &str) -> String {
        format!("{prefix}state COLLATE NOCASE IN ({})", literals(State::names_of(&State::FINAL)))
    }

    fn use_index(&self, index: &str) -> String {
        format!("INDEXED BY {index}")
    }

    fn queue_index(&self) -> Option<SchemaObject> {
        let keys = "(updated_at) WHERE state COLLATE NOCASE = 'QUEUED'";
        Some(SchemaObject::index(QUEUE_INDEX, RUNS, keys))
    }

    /// A column of numbers stores `007` as 7.
    fn can_hold(&self, table: &Table, id: &RunId) -> bool {
        let declared = table.declared("run_id");
        let is_text = !declared.contains("int")
            && (declared.is_empty()
                || ["char", "clob", "text", "blob"].iter().any(|word| declared.contains(word)));
        is_text
            || !id.as_str().trim().parse::<f64>().is_ok_and(f64::is_finite)
            || id_as_integer(id).is_some()
    }

    fn state_word(&self, state: &str) -> String {
        format!("upper(trim({state}, char(32, 9, 10, 12, 13)))")
    }

    /// The index ranges for the state as usual, with trailing padding, with leading padding, and stored as a blob.
    fn state_ranges(&self, state: State) -> Vec<String> {
        let key = "r.state COLLATE NOCASE";
        vec![
            format!("{key} = '{state}'"),
            format!("{key} > '{state}' AND {key} < '{state}!'"),
            format!("{key} < '!'"),
            format!("{key} >= x''"),
        ]
    }

    /// A column with no declared type compares text, numbers and blobs as different.
    fn id_is<'a>(&self, _table: &Table, alias: &str, id: &'a RunId) -> (String, Vec<Value<'a>>) {
        let params = vec![
            id.as_str().into(),
            id_as_integer(id).into(),
            Value::Blob(id.as_str().as_bytes().into()),
        ];
        (format!("{alias}.run_id IN (?1, ?2, ?3)"), params)
    }

    fn arrival(&self, table: &Table, alias: &str, _time: &str) -> Option<String> {
        table.is_ordered.then(|| format!("{alias}.rowid"))
    }

    fn size_of(&self, column: &str) -> String {
        format!("octet_length({column})")
    }
}
