//! Removes rows, handing each to an archive first.

use serde_json::json;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{Driver, more_while};

/// An optional callback that archives each row before `prune` removes it. If it fails, the row stays.
pub type Archiver<'a> = Option<&'a dyn Fn(ArchivedRow) -> Result<()>>;

impl dyn Driver + '_ {
    /// Archives and deletes the rows that match `filter`, in which the table is called `b`.
    pub(in crate::store) fn remove_rows(
        &self,
        table: &str,
        filter: &str,
        params: &[Value],
        archiver: Archiver,
    ) -> Result<u64> {
        self.archive_rows(table, filter, params, archiver)?;
        self.execute(&format!("DELETE FROM {table} AS b WHERE {filter}"), params)
    }

    pub(in crate::store) fn archive_rows(
        &self,
        table: &str,
        filter: &str,
        params: &[Value],
        archiver: Archiver,
    ) -> Result<()> {
        let Some(archiver) = archiver else { return Ok(()) };
        let all = format!("SELECT * FROM {table} b");
        let names = self.columns_of(&all)?;
        let mut outcome = Ok(());
        self.query(&format!("{all} WHERE {filter}"), params, &mut |cells| {
            let row = names.iter().cloned().zip(cells.iter().map(lossless)).collect();
            outcome = archiver(ArchivedRow { table: table.to_owned(), row });
            more_while(outcome.is_ok())
        })?;
        outcome
    }
}

fn lossless(cell: &Value) -> serde_json::Value {
    let hex = |bytes: &[u8]| json!({ "hex": hex::encode(bytes) });
    match cell {
        Value::Null => serde_json::Value::Null,
        Value::Int(number) => json!(number),
        Value::Real(number) if number.is_finite() => json!(number),
        Value::Real(number) => json!(number.to_string()),
        Value::Text(bytes) => str::from_utf8(bytes).map_or_else(|_| hex(bytes), |text| json!(text)),
        Value::Blob(bytes) => hex(bytes),
    }
}
