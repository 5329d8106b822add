//! Reads, writes and prunes what a ledger keeps about an engine's runs.

use std::collections::BTreeMap;

use super::{IN_SCHEMA, Records, of_run};
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::prune::Archiver;
use crate::store::schema::columns::{AUDIT, EFFECTS, ENGINE_RUNS};

/// What the ledger holds about one of an engine's runs: the parsed entry, or its raw text if it cannot be parsed.
pub type StoredEntry = Result<LedgerEntry, String>;

pub fn damaged_entry(run: &RunId) -> Error {
    Error::new(Code::Damaged, format!("its entry for run {run} cannot be read"))
}

impl Records<'_> {
    /// The entry of one run or of each, with its effects.
    pub fn entries(&self, run: Option<&RunId>) -> Result<BTreeMap<RunId, LedgerEntry>> {
        let readable = |(id, entry): (RunId, StoredEntry)| match entry {
            Ok(entry) => Ok((id, entry)),
            Err(_) => Err(damaged_entry(&id)),
        };
        self.stored_entries(run)?.into_iter().map(readable).collect()
    }

    pub(super) fn stored_entries(
        &self,
        run: Option<&RunId>,
    ) -> Result<BTreeMap<RunId, StoredEntry>> {
        let (chosen, params) = of_run(run);
        let sql = format!("SELECT run_id, record FROM {} r WHERE {chosen}", self.rows(ENGINE_RUNS));
        let rows = self.driver.all(&sql, &params, |[id, record]| {
            let entry = record.parsed().and_then(Result::ok).ok_or_else(|| record.string());
            (RunId::new(id.string()), entry)
        })?;
        if rows.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut effects = self.effects_where("1 = 1", run)?;
        let with_effects = |(id, mut stored): (RunId, StoredEntry)| {
            if let Ok(entry) = &mut stored {
                for effect in effects.remove(&id).into_iter().flatten() {
                    entry.effects.push(effect.map_err(|_| damaged_entry(&id))?);
                }
                entry.effects.sort_by(|a, b| (a.began_at, &a.key).cmp(&(b.began_at, &b.key)));
            }
            Ok((id, stored))
        };
        rows.into_iter().map(with_effects).collect()
    }

    /// Replaces the run's entry and its effects.
    pub(in crate::store) fn put_entry(&self, run: &RunId, entry: &LedgerEntry) -> Result<()> {
        self.remove(EFFECTS, run, None)?;
        entry.effects.iter().try_for_each(|effect| self.put_effect(run, effect))?;
        self.put_entry_text(run, Value::json(&LedgerEntry { effects: Vec::new(), ..entry.clone() }))
    }

    pub(super) fn put_entry_text(&self, run: &RunId, record: Value) -> Result<()> {
        let values =
            [("source", self.source.into()), ("run_id", run.as_str().into()), ("record", record)];
        self.driver.upsert(&self.table(ENGINE_RUNS), 2, &values)
    }

    /// Removes the run's entry, effects and audit rows. Gives the number of audit rows.
    pub fn remove_entry(&self, run: &RunId, archiver: Archiver) -> Result<u64> {
        self.remove(ENGINE_RUNS, run, archiver)?;
        self.remove(EFFECTS, run, archiver)?;
        self.remove(AUDIT, run, archiver)
    }

    fn remove(&self, table: &str, run: &RunId, archiver: Archiver) -> Result<u64> {
        let filter = format!("run_id = ?1 AND {}", self.is_of_source());
        self.driver.remove_rows(&self.table(table), &filter, &[run.as_str().into()], archiver)
    }

    pub fn count_audit_rows(&self, run: &RunId) -> Result<u64> {
        let rows = format!("{} a WHERE run_id = ?1", self.rows(AUDIT));
        self.driver.count_rows(&rows, &[run.as_str().into()])
    }

    /// The latest cut-off with which `prune` has removed entries of this source.
    pub fn entries_pruned_before(&self) -> Result<Option<Time>> {
        if self.is_v1 {
            return Ok(None);
        }
        let sql = format!("SELECT pruned_before FROM {} s", self.rows("runwatch_sources"));
        self.driver.first(&sql, &[], |[at]| at.time())
    }

    /// Tells later readers that this source's records are now in the named ledger at `location`.
    pub fn note_moved_to(&self, location: &Location) -> Result<()> {
        let values = [("source", self.source.into()), ("moved_to", location.to_string().into())];
        self.driver.upsert(&self.table("runwatch_sources"), 1, &values)
    }

    /// Fails if this source may have unknown effects that a read here would miss: in a ledger that it has
    /// moved to, or under a name that is not among `known_names`.
    pub fn check_all_are_here(&self, known_names: Option<&[String]>) -> Result<()> {
        if self.is_v1 {
            return Ok(());
        }
        let sql = format!("SELECT moved_to FROM {} s", self.rows("runwatch_sources"));
        if let Some(place) = self.driver.first(&sql, &[], |[place]| place.name(String::from))? {
            return Err(Error::new(Code::Incomplete, format!("its records have moved to {place}"))
                .hint("set `ledger` to that in the configuration"));
        }
        let Some(known) = known_names else { return Ok(()) };
        let sql = format!("SELECT source FROM {} WHERE unsettled = 1", self.table(EFFECTS));
        for source in self.driver.all(&sql, &[], |[source]| source.string())? {
            let name = source.split(IN_SCHEMA).next().unwrap_or_default();
            if !["", self.source].contains(&&*source) && !known.iter().any(|known| known == name) {
                let message = format!("it holds unknown effects of a source called `{name}`");
                return Err(Error::new(Code::Incomplete, message).hint(format!(
                    "if that is this source, give it identity = {name:?}; if not, add that source to the configuration"
                )));
            }
        }
        Ok(())
    }

    pub fn note_entries_pruned(&self, before: Time) -> Result<()> {
        let latest = self.entries_pruned_before()?.max(Some(before));
        let values = [("source", self.source.into()), ("pruned_before", latest.into())];
        self.driver.upsert(&self.table("runwatch_sources"), 1, &values)
    }
}
