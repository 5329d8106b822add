//! Finds finished runs and removes them. What is needed to stop a run or effect from repeating is kept.

use super::archive::Archiver;
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::read::runs::LoadedRun;
use crate::store::schema::columns::{AUDIT, EFFECTS, LOG, RUNS};
use crate::store::tx::Tx;
use crate::store::write::run::RowLock;

const PAGE_RUNS: usize = 200;
const OF_RUN: &str = "b.run_id = ?1";
/// Leaves out the rows of sources that use this database as their ledger.
const OF_OWN_RUN: &str = "b.run_id = ?1 AND b.source = ''";
/// Keeps the newest audit row. SQLite would give its id out again, and a follower would miss that next row.
const IS_NOT_NEWEST: &str = "b.id < (SELECT max(id) FROM runwatch_audit)";

/// The last run id that `prune` has paged through; `None` at the start.
#[derive(Default)]
pub struct FinishedCursor(Option<Value<'static>>);

/// A run in a final state, with what `prune` needs to decide whether to remove it.
pub struct PruneCandidate {
    pub run: LoadedRun,
    /// The last time that anything happened to it; `None` where that cannot be read.
    pub touched_at: Option<Time>,
    pub is_unsettled: bool,
}

impl Tx<'_> {
    pub fn count_finished(&self) -> Result<u64> {
        self.driver.count_rows(&format!("{RUNS} r WHERE {}", self.state_is(State::is_final)), &[])
    }

    /// The next page of finished runs' ids. It is empty at the end.
    pub fn finished_ids(&self, cursor: &mut FinishedCursor) -> Result<Vec<RunId>> {
        let sql = format!(
            "SELECT r.run_id FROM {RUNS} r WHERE r.run_id {} AND {} ORDER BY r.run_id LIMIT {PAGE_RUNS}",
            if cursor.0.is_some() { "> ?1" } else { "IS NOT NULL" },
            self.state_is(State::is_final),
        );
        let keys = self.driver.all(&sql, cursor.0.as_slice(), |[key]| key.owned())?;
        cursor.0 = keys.last().cloned();
        Ok(keys.iter().map(|key| RunId::new(key.string())).collect())
    }

    /// Loads a finished run; `None` unless every row with this id is final.
    pub fn prune_candidate(&self, id: &RunId) -> Result<Option<PruneCandidate>> {
        let Some(run) = self.row(id)? else { return Ok(None) };
        let key = [run.guard.key.borrowed()];
        let unfinished =
            format!("{RUNS} r WHERE r.run_id = ?1 AND NOT {}", self.state_is(State::is_final));
        if self.driver.count_rows(&unfinished, &key)? > 0 {
            return Ok(None);
        }
        let mut stamps = vec![run.facts.row.updated_at.clone(), run.facts.row.progress_at.clone()];
        if let Some(log) = &self.schema.log {
            let seq = log.counter("p", "progress_seq");
            let sql = format!(
                "SELECT p.recorded_at FROM {} p WHERE p.run_id = ?1 ORDER BY {seq} DESC LIMIT 1",
                log.relation
            );
            stamps.extend(self.driver.first(&sql, &key, |[at]| Some(at.stamp()))?);
        }
        stamps.push(self.records().last_audited_at(id)?);
        let is_dated = !stamps.iter().any(|stamp| matches!(stamp, Stored::Invalid(_)));
        let touched_at = stamps.iter().filter_map(StoredTime::valid).max().filter(|_| is_dated);
        let is_unsettled = !self.records().unsettled_effects(Some(id))?.is_empty();
        Ok(Some(PruneCandidate { run, touched_at, is_unsettled }))
    }

    /// Adds to `total` what `remove_run` would remove, for a dry run.
    pub fn count_removable(
        &self,
        finished: &PruneCandidate,
        total: &mut PruneCounts,
    ) -> Result<()> {
        let LoadedRun { facts, guard, .. } = &finished.run;
        let events = format!("{LOG} b WHERE {OF_RUN}");
        let audit_rows = format!("{} b WHERE {OF_RUN} AND {IS_NOT_NEWEST}", self.audit());
        total.runs += 1;
        total.events += self.driver.count_rows(&events, &[guard.key.borrowed()])?;
        total.audit_events +=
            self.driver.count_rows(&audit_rows, &[facts.row.id.as_str().into()])?;
        Ok(())
    }

    /// Removes a run, and leaves a tombstone. `finished` must have been read under the lock.
    pub fn remove_run(
        &self,
        _: RowLock,
        finished: &PruneCandidate,
        archiver: Archiver,
        total: &mut PruneCounts,
    ) -> Result<()> {
        let facts = &finished.run.facts;
        let id = &facts.row.id;
        let (key, name) = ([finished.run.guard.key.borrowed()], [id.as_str().into()]);
        let tombstone = self.tombstone_of(facts)?;
        // The log goes first, in case the owner's table has a foreign key to the run.
        total.events += self.driver.remove_rows(LOG, OF_RUN, &key, archiver)?;
        self.driver.remove_rows(RUNS, OF_RUN, &key, archiver)?;
        total.runs += 1;
        let audit_rows = format!("{OF_OWN_RUN} AND {IS_NOT_NEWEST}");
        total.audit_events += self.driver.remove_rows(AUDIT, &audit_rows, &name, archiver)?;
        for table in ["runwatch_keys", "runwatch_payloads", "runwatch_parents", "runwatch_awaited"]
        {
            self.driver.remove_rows(table, OF_RUN, &name, archiver)?;
        }
        self.reduce_effects(id, archiver)?;
        self.driver.archive_rows("runwatch_runs", OF_RUN, &name, archiver)?;
        self.put_tombstone(facts, tombstone)
    }

    /// Keeps the keys that were applied, so that they are skipped if plain SQL adds the id again.
    fn reduce_effects(&self, id: &RunId, archiver: Archiver) -> Result<()> {
        let name = [id.as_str().into()];
        let applied = "b.status = 'applied' AND b.effect_key <> ''";
        self.driver.archive_rows(EFFECTS, OF_OWN_RUN, &name, archiver)?;
        let others = format!("{OF_OWN_RUN} AND NOT ({applied})");
        self.driver.remove_rows(EFFECTS, &others, &name, None)?;
        for effect in self.records().effects_of(id, None)?.into_iter().flatten() {
            let (attempts, late_results) = (Vec::new(), Vec::new());
            let reduced = Effect { detail: None, owner: None, attempts, late_results, ..effect };
            self.records().put_effect(id, &reduced)?;
        }
        Ok(())
    }

    /// Removes a batch of the watchdog's incidents that closed before the cut-off.
    pub fn remove_closed_incidents(&self, before: Time, archiver: Archiver) -> Result<u64> {
        let filter = format!(
            "b.id IN (SELECT id FROM runwatch_incidents WHERE closed_at < ?1 \
             AND id < (SELECT max(id) FROM runwatch_incidents) ORDER BY id LIMIT {PAGE_RUNS})"
        );
        self.driver.remove_rows("runwatch_incidents", &filter, &[before.into()], archiver)
    }
}
