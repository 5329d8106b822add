//! Reads data in the form that schema version 1 stored it, and moves it during the migration.
//!
//! Version 1 kept several kinds of data in columns that were meant for something else. Snapshots,
//! standbys and read-only roles cannot migrate, so they are read through the definitions here. The
//! migration copies from the same definitions, so that both give the same answers.

use super::policy_row::PolicyRow;
use crate::model::*;
use crate::store::driver::Driver;
use crate::store::driver::value::Value;

/// A table that version 1 lacks or has in another shape.
pub struct MovedTable {
    pub name: &'static str,
    /// Yields the table's rows, with its columns in order, from a version 1 database.
    pub select: &'static str,
}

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

/// Moves the data of version 1 into the tables and columns that step 2 has just added.
pub fn move_data(driver: &dyn Driver) -> Result<()> {
    for MovedTable { name, select } in [PARENTS, AWAITED] {
        driver.execute(&format!("INSERT INTO {name} {select}"), &[])?;
    }
    driver.execute_all([
        "DROP INDEX IF EXISTS runwatch_keys_parent",
        "DELETE FROM runwatch_keys WHERE progress_key IN ('\u{1}parent', '\u{1}awaited')",
    ])?;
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
