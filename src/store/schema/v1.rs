//! Reads data in the form that schema version 1 stored it, and moves it during the migration.
//!
//! Version 1 kept several kinds of data in columns that were meant for something else. Snapshots,
//! standbys and read-only roles cannot migrate, so they are read through the definitions here. The
//! migration copies from the same definitions, so that both give the same answers.

mod moved_table;
pub mod watchdog;

pub use self::moved_table::MovedTable;
use super::columns::{AUDIT, AuditCells, EFFECTS};
use crate::model::*;
use crate::store::driver::Driver;
use crate::store::driver::value::Value;
use crate::store::schema::policy_row::PolicyRow;
use crate::store::sql_text::literal;

pub const PARENTS: MovedTable = MovedTable {
    name: "runwatch_parents",
    select: "SELECT run_id, digest AS parent_run_id FROM runwatch_keys WHERE progress_key = '\u{1}parent'",
};

pub const AWAITED: MovedTable = MovedTable {
    name: "runwatch_awaited",
    select: "SELECT run_id, digest AS awaited_by FROM runwatch_keys WHERE progress_key = '\u{1}awaited'",
};

/// The row of `runwatch_meta` that lists the changes of most policy keys.
const POLICY_LIST: &str = "policy_changes";

/// Yields one source's rows of the audit log, the effects or the engine's runs, from a version 1 database.
///
/// A ledger's entry was a row of `runwatch_keys` with its effects inside, and its audit rows were those of
/// a run called `SOURCE:RUN`. Unlike those of the database's own runs, they have no image.
pub fn records(table: &str, qualifier: &str, source: &str) -> String {
    let (prefix, length) = (literal(&format!("{source}:")), source.chars().count() + 1);
    match (table, source) {
        (AUDIT, "") => format!(
            "SELECT *, NULL AS same_fence FROM {qualifier}{AUDIT} \
             WHERE run_id NOT LIKE '%:%' OR image IS NOT NULL OR action LIKE 'sql%'"
        ),
        (AUDIT, _) => {
            let columns = AuditCells::select(|name| match name {
                "run_id" => format!("substr(run_id, {length} + 1) AS run_id"),
                "same_fence" => "NULL AS same_fence".to_owned(),
                _ => name.to_owned(),
            });
            format!(
                "SELECT {columns} FROM {qualifier}{AUDIT} WHERE substr(run_id, 1, {length}) = {prefix} AND image IS NULL"
            )
        }
        (EFFECTS, "") => format!("SELECT * FROM {qualifier}{EFFECTS}"),
        (EFFECTS, _) => format!("SELECT * FROM {qualifier}{EFFECTS} WHERE 1 = 0"),
        _ => format!(
            "SELECT progress_key AS run_id, digest AS record FROM {qualifier}runwatch_keys WHERE run_id = {}",
            literal(source)
        ),
    }
}

/// Moves the ledger entries out of `runwatch_keys`, and gives their audit rows a source.
/// Returns those that can be read, by source and run, so that their effects can be stored apart.
pub fn take_ledger_entries(driver: &dyn Driver) -> Result<Vec<(String, RunId, LedgerEntry)>> {
    // A worker's key holds a digest of 64 digits. The audit row tells a damaged entry from a damaged key.
    let sql = "SELECT run_id, progress_key, digest FROM runwatch_keys k WHERE octet_length(digest) <> 64 \
               AND progress_key NOT IN ('\u{1}parent', '\u{1}awaited') AND (digest LIKE '{%' \
               OR EXISTS (SELECT 1 FROM runwatch_audit a WHERE a.run_id = k.run_id || ':' || k.progress_key AND a.image IS NULL))";
    let mut entries = Vec::new();
    for row in driver.all(sql, &[], |row: &[Value; 3]| row.each_ref().map(Value::owned))? {
        driver.execute("INSERT INTO runwatch_engine_runs VALUES (?1, ?2, ?3)", &row)?;
        for sql in [
            "DELETE FROM runwatch_keys WHERE run_id = ?1 AND progress_key = ?2",
            "UPDATE runwatch_audit SET source = ?1, run_id = ?2 \
             WHERE run_id = CAST(?1 AS TEXT) || ':' || CAST(?2 AS TEXT) AND source = '' AND image IS NULL",
        ] {
            driver.execute(sql, &row[..2])?;
        }
        let [source, run, entry] = row;
        if let Some(Ok(entry)) = entry.parsed() {
            entries.push((source.string(), RunId::new(run.string()), entry));
        }
    }
    Ok(entries)
}

/// Moves the data of version 1 into the tables and columns that step 2 has just added.
pub fn move_data(driver: &dyn Driver) -> Result<()> {
    let moved = [PARENTS, AWAITED, watchdog::TICKS, watchdog::SOURCE_STATES, watchdog::SCOPES];
    for MovedTable { name, select } in moved {
        driver.execute(&format!("INSERT INTO {name} {select}"), &[])?;
    }
    driver.execute_all(watchdog::AFTER_COPYING)?;
    // The copied rows of `runwatch_keys` are never read again. Deleting them would double the time under the
    // lock, so they go when their runs are pruned.
    driver.execute_all(["DROP INDEX IF EXISTS runwatch_keys_parent"])?;
    for row in listed_policy_rows(driver)? {
        row.insert(driver)?;
    }
    driver.execute("DELETE FROM runwatch_meta WHERE name = ?1", &[POLICY_LIST.into()]).map(drop)
}

/// The policy changes that version 1 kept as a JSON list, oldest first.
pub fn listed_policy_rows(driver: &dyn Driver) -> Result<Vec<PolicyRow>> {
    let sql = "SELECT value FROM runwatch_meta WHERE name = ?1";
    let list = driver.first(sql, &[POLICY_LIST.into()], |[list]| list.parsed())?;
    list.unwrap_or(Ok(Vec::new())).map_err(|why| {
        Error::new(Code::Unreadable, format!("the stored policy cannot be read: {why}")).hint(
            format!("delete the row {POLICY_LIST} from runwatch_meta, and set its keys again"),
        )
    })
}

/// Reads `same_fence` from the `evidence` of an audit row, where the triggers of version 1 put it.
/// The migration leaves those rows as they are, because there may be millions.
pub fn same_fence_in(evidence: &Value) -> Option<bool> {
    match &*evidence.text()? {
        r#"{"same_fence":true}"# => Some(true),
        r#"{"same_fence":false}"# => Some(false),
        _ => None,
    }
}
