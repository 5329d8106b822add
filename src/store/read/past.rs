//! Reads the history from which runs are rebuilt for `--at`. Unlike a read of the present, it scans finished runs.

use std::collections::{BTreeMap, BTreeSet};

use super::finished::RunSelection;
use super::history::audit_row;
use super::runs::LoadedRun;
use crate::model::*;
use crate::store::driver::MORE;
use crate::store::schema::columns::AuditCells;
use crate::store::schema::v1;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// The ids of all runs except those that had certainly finished by `at`.
    pub fn maybe_live_at(&self, at: Time) -> Result<BTreeSet<RunId>> {
        // A ledger holds only the runs that someone wrote to, so all of those are looked at.
        let in_ledger = self.read_ledger_if_able(|records| records.entries(None));
        let mut ids: BTreeSet<_> = in_ledger.unwrap_or_default().into_keys().collect();
        if let Some(recent) = self.ids_since(at)? {
            return Ok(&ids | &recent);
        }
        let columns = self.bounded(&["r.run_id", "r.state", "r.updated_at", "r.progress_at"]);
        let sql = format!("SELECT {columns} FROM {} r", self.schema.runs.relation);
        let mut undated_ends = BTreeMap::new();
        self.driver.all(&sql, &[], |[id, state, updated_at, progress_at]| {
            let is_final = self.schema.state(state).valid().is_some_and(State::is_final);
            let changed_at = updated_at.time().max(progress_at.time());
            if !is_final || changed_at.is_none_or(|changed_at| changed_at > at) {
                ids.extend(id.name(RunId::new));
            } else if self.schema.lacks_time_of_change {
                undated_ends.extend(id.name(|id| (RunId::new(id), at)));
            }
        })?;
        if self.schema.mapping.changes.is_some() {
            ids.extend(undated_ends.into_keys());
        } else {
            ids.extend(self.logged_after(&undated_ends)?);
        }
        if let Some(records) = self.own_records() {
            ids.extend(records.unsettled_effects(None)?.into_keys());
            let sql = format!("SELECT run_id, at FROM {} a", self.audit());
            self.driver.all(&sql, &[], |[id, changed_at]| {
                ids.extend(id.name(RunId::new).filter(|_| changed_at.time() > Some(at)));
            })?;
        }
        Ok(ids)
    }

    /// Whether a finished run may have been live at `at` with nothing to show it: no time of its end, no steps, and
    /// no record in the ledger.
    pub fn has_undated_end(&self, at: Time) -> Result<bool> {
        let has_other_record = self.schema.log.is_some() || self.schema.mapping.changes.is_some();
        if !self.schema.lacks_time_of_change || has_other_record {
            return Ok(false);
        }
        let in_ledger =
            self.read_ledger_if_able(|records| records.entries(None)).unwrap_or_default();
        let mut is_found = false;
        self.ended(RunSelection::All, None, |run| {
            is_found |= run.at <= Some(at) && !in_ledger.contains_key(&run.id)
        })?;
        Ok(is_found)
    }

    /// Adds the ledger's audit rows for the run `id` to its record.
    pub fn add_ledger_writes(&self, id: &RunId, record: &mut EngineRecord) {
        self.read_ledger_if_able(|records| {
            records.scan_audit(Some(id), None, false, |cells| {
                match past_write(cells) {
                    Ok(write) => record.writes.push(write),
                    Err(damage) => record.damage = Some(damage),
                }
                MORE
            })
        });
    }

    /// The events and audit rows from which to rebuild a run as it was at `at`. `run` is the run as it is today.
    pub fn run_history(&self, run: &LoadedRun, at: Time) -> Result<RunHistory> {
        let mut history = RunHistory {
            id: run.facts.row.id.clone(),
            keeps: self.keeps(),
            today: run.exists.then(|| (*run.facts).clone()),
            is_audited: self.is_audited(at),
            ..RunHistory::default()
        };
        self.events(run, None, |event| {
            match event {
                Some(event) if event.at.valid().is_some_and(|logged_at| logged_at <= at) => {
                    history.last_event = Some(event)
                }
                Some(event) => history.next_event = Some(event.seq),
                None => {}
            }
            history.last_event.is_none()
        })?;
        let add = |cells: &AuditCells| {
            if history.next_write.is_some() && cells.at.time() > Some(at) {
                return MORE;
            }
            match past_write(cells) {
                Ok(write) if write.at <= at => history.writes.push(write),
                Ok(write) => history.next_write = Some(write),
                Err(damage) => history.damage = Some(damage),
            }
            MORE
        };
        if let Some(records) = self.own_records() {
            records.scan_audit(Some(&run.facts.row.id), None, true, add)?;
        }
        Ok(history)
    }
}

fn past_write(cells: &AuditCells) -> Result<PastWrite, Damage> {
    let damage = |why: &str| Damage::Audit { id: cells.id.count(), why: why.into() };
    let same_fence = cells.same_fence.int().map(|flag| flag == 1);
    Ok(PastWrite {
        at: cells.at.time().ok_or_else(|| damage("its time cannot be read"))?,
        seq: Seq(cells.seq.count()),
        act: audit_row(cells),
        is_same_fence: same_fence.or(v1::same_fence_in(&cells.evidence)),
        effect: cells.effect.parsed().transpose().map_err(|error| damage(&error.to_string()))?,
        image: cells.image.parsed().transpose().map_err(|error| damage(&error.to_string()))?,
    })
}
