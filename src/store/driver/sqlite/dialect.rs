//! SQLite's own SQL. Indexes and triggers also run in the owner's SQLite, so they keep to 3.8.

use crate::model::{RunId, State};
use crate::store::driver::value::Value;
use crate::store::driver::{Addition, Dialect, Lock};
use crate::store::schema::LIVE_INDEX;
use crate::store::schema::table::Table;

pub struct SqliteDialect;

const NOW: &str = "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')";
const WORKING: &str = "upper(NEW.state) IN ('PLANNING', 'EXECUTING', 'VERIFYING')";

fn is_live(state: &str) -> String {
    // Not `IS NULL OR`: on a NOT NULL column the planner rewrites that, and then misses the index.
    format!("({state} COLLATE NOCASE IN ('SUCCEEDED', 'FAILED', 'CANCELLED')) IS NOT 1")
}

fn integer_or_zero(value: &str) -> String {
    format!("coalesce(CAST({value} AS INTEGER), 0)")
}

/// Makes sure that the run has a row in `runwatch_runs`. No conflict clause: the statement that
/// fired the trigger would override it.
fn remember(row: &str, state: &str) -> String {
    format!(
        "INSERT INTO runwatch_runs (run_id, token, state, top_token) SELECT CAST({row}.run_id AS TEXT), {row}.lease_token, {state}, {} \
         WHERE NOT EXISTS (SELECT 1 FROM runwatch_runs WHERE run_id = CAST({row}.run_id AS TEXT));",
        integer_or_zero(&format!("{row}.lease_token")),
    )
}

/// Records a change that runwatch did not make: its own are in `runwatch_runs` before they land.
fn recorder(name: &str, event: &str, when: &str, first: &str, runs: &Table) -> Addition {
    let this = "run_id = CAST(NEW.run_id AS TEXT)";
    let new_token = "token IS NOT NEW.lease_token";
    let new_state = "state IS NOT NULL AND upper(state) IS NOT upper(NEW.state)";
    let fence = format!(
        "{} || ':' || {}",
        integer_or_zero("NEW.lease_token"),
        integer_or_zero("NEW.progress_seq")
    );
    let on_new_token = |column: &str, value: &str| {
        format!("{column} = CASE WHEN {new_token} THEN {value} ELSE {column} END")
    };
    let lease_columns = ["lease_owner", "leased_at", "current_tool", "retry_count"]
        .map(|column| on_new_token(column, "NULL"));
    let is_same_fence = if event == "INSERT" {
        "0".to_owned()
    } else {
        format!("NOT ({new_token}) AND OLD.progress_seq IS NEW.progress_seq")
    };
    let statement = format!(
        "CREATE TRIGGER {name} AFTER {event} ON agent_runs WHEN NEW.run_id IS NOT NULL {when} \
         AND NOT EXISTS (SELECT 1 FROM runwatch_runs WHERE {this} AND token IS NEW.lease_token AND state IS NEW.state) BEGIN {first} \
         INSERT INTO runwatch_audit (run_id, at, seq, action, worker, state_before, token_before, state_after, token_after) \
         SELECT run_id, {NOW}, {seq}, \
           CASE WHEN state IS NULL THEN 'sql_insert' WHEN {new_token} AND {WORKING} THEN 'sql_claim' ELSE 'sql_change' END, \
           {owner}, upper(state), CASE WHEN state IS NOT NULL THEN token END, upper(NEW.state), NEW.lease_token \
         FROM runwatch_runs WHERE {this}; \
         UPDATE runwatch_runs SET {token_at}, {token_seq}, {lease_columns}, \
           state_at = CASE WHEN {new_state} THEN {NOW} ELSE state_at END, \
           unblocked_at = CASE WHEN upper(state) = 'BLOCKED' AND {WORKING} THEN {NOW} ELSE unblocked_at END, \
           claims = coalesce(claims, 0) + coalesce({new_token} AND {WORKING}, 0), \
           top_token = max(coalesce(top_token, 0), {top}), \
           revision = CASE WHEN NOT ({is_same_fence}) THEN 0 WHEN revision_of = {fence} THEN revision + 1 ELSE 1 END, \
           revision_of = {fence}, token = NEW.lease_token, state = NEW.state \
         WHERE {this}; END",
        seq = integer_or_zero("NEW.progress_seq"),
        owner = runs.select("NEW", "lease_owner"),
        token_at = on_new_token("token_at", NOW),
        token_seq = on_new_token("token_seq", &integer_or_zero("NEW.progress_seq")),
        lease_columns = lease_columns.join(", "),
        top = integer_or_zero("NEW.lease_token"),
    );
    Addition { name: name.to_owned(), statements: vec![statement] }
}

impl Dialect for SqliteDialect {
    fn serial(&self) -> &'static str {
        "INTEGER PRIMARY KEY"
    }

    fn time_type(&self) -> &'static str {
        "TEXT"
    }

    fn indexes_and_triggers(&self, runs: &Table, _log: &Table, _beats: &Table) -> Vec<Addition> {
        let addition = |name: &str, statement: String| Addition {
            name: name.to_owned(),
            statements: vec![statement],
        };
        let changed = "AND (OLD.state IS NOT NEW.state OR OLD.lease_token IS NOT NEW.lease_token)";
        vec![
            addition(
                LIVE_INDEX,
                format!(
                    "CREATE INDEX {LIVE_INDEX} ON agent_runs (state COLLATE NOCASE) WHERE {}",
                    is_live("state")
                ),
            ),
            addition(
                "runwatch_heartbeats_worker",
                "CREATE INDEX runwatch_heartbeats_worker ON heartbeats (worker_id)".to_owned(),
            ),
            recorder("runwatch_on_insert", "INSERT", "", &remember("NEW", "NULL"), runs),
            recorder(
                "runwatch_on_update",
                "UPDATE OF state, lease_token",
                changed,
                &remember("OLD", "OLD.state"),
                runs,
            ),
            // Keeps the highest token of a deleted run, so that its id never gets one twice.
            addition(
                "runwatch_on_delete",
                format!(
                    "CREATE TRIGGER runwatch_on_delete AFTER DELETE ON agent_runs WHEN OLD.run_id IS NOT NULL BEGIN {} END",
                    remember("OLD", "OLD.state"),
                ),
            ),
        ]
    }

    fn is_live(&self, _runs: &Table) -> String {
        is_live("r.state")
    }

    fn use_live_index(&self) -> &'static str {
        "INDEXED BY runwatch_live"
    }

    fn state_is(&self, _runs: &Table, state: State) -> String {
        format!("r.state COLLATE NOCASE = '{state}'")
    }

    /// A column with no declared type compares text, numbers and blobs as different.
    fn id_is<'a>(&self, _table: &Table, alias: &str, id: &'a RunId) -> (String, Vec<Value<'a>>) {
        let number =
            id.as_str().parse::<i64>().ok().filter(|number| number.to_string() == id.as_str());
        let params =
            vec![id.as_str().into(), number.into(), Value::Blob(id.as_str().as_bytes().into())];
        (format!("{alias}.run_id IN (?1, ?2, ?3)"), params)
    }

    fn lock(&self, _lock: Lock) -> Option<&'static str> {
        None
    }

    fn arrival(&self, table: &Table, alias: &str, _time: &str) -> Option<String> {
        table.is_ordered.then(|| format!("{alias}.rowid"))
    }

    fn size_of(&self, column: &str) -> String {
        format!("octet_length({column})")
    }
}
