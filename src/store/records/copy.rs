//! Copies a mapped source's records from one ledger into another, or into a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::Records;
use super::engine_runs::{StoredEntry, damaged_entry};
use crate::model::*;
use crate::store::driver::MORE;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{AUDIT, AuditCells};

/// All of one mapped source's ledger entries and audit rows, in memory to be copied to another ledger or a snapshot.
#[derive(Default, PartialEq)]
pub struct RecordSet {
    pub entries: BTreeMap<RunId, StoredEntry>,
    /// The cells of each audit row, oldest first.
    audit: Vec<Vec<Value<'static>>>,
    pruned_before: Option<Time>,
}

impl Records<'_> {
    pub fn export(&self) -> Result<RecordSet> {
        let (entries, pruned_before) = (self.stored_entries(None)?, self.entries_pruned_before()?);
        let mut audit = Vec::new();
        if !entries.is_empty() {
            self.scan_audit(None, None, false, |cells| {
                audit.push(cells.clone().named().iter().map(|(_, cell)| cell.owned()).collect());
                MORE
            })?;
        }
        Ok(RecordSet { entries, audit, pruned_before })
    }

    /// Adds `set` to these records. A run whose audit rows are all here already is left as it
    /// is, so an import that is repeated does not undo later writes.
    pub fn import(&self, set: &RecordSet) -> Result<()> {
        let table = self.table(AUDIT);
        let newest = format!("SELECT max(id) FROM {table}");
        let newest_id = self.driver.first(&newest, &[], |[id]| id.int())?;
        let is_known = format!(
            "SELECT 1 FROM {} a WHERE run_id = ?1 AND at = ?2 AND action = ?3 AND id <= ?4",
            self.rows(AUDIT)
        );
        let (known_through, mut changed) = (Value::from(newest_id), BTreeSet::new());
        for row in &set.audit {
            let cells = AuditCells::take(&mut row.iter());
            let key =
                [&cells.run_id, &cells.at, &cells.action, &known_through].map(Value::borrowed);
            if !self.driver.exists(&is_known, &key)? {
                changed.insert(RunId::new(cells.run_id.string()));
                // `history` shows a row's id, so the row keeps it if the log is empty.
                let id = if newest_id.is_none() { cells.id.clone() } else { Value::Null };
                self.insert_audit(AuditCells { id, ..cells })?;
            }
        }
        if let (None, Some(sql)) = (newest_id, self.driver.dialect().resume_serial(&table)) {
            self.driver.exists(&sql, &[])?;
        }
        let mut known = self.stored_entries(None)?;
        for (run, entry) in &set.entries {
            match (known.remove(run), entry) {
                (None, Ok(entry)) => self.put_entry(run, entry)?,
                // A damaged entry keeps reads incomplete, and must not stop writes to other runs.
                (None, Err(text)) => self.put_entry_text(run, text.as_str().into())?,
                _ if !changed.contains(run) => {}
                (Some(Ok(known)), Ok(entry)) => self.put_entry(run, &known.merged(entry))?,
                _ => return Err(damaged_entry(run)),
            }
        }
        set.pruned_before.map_or(Ok(()), |before| self.note_entries_pruned(before))
    }
}
