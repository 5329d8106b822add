//! Reads what runs are rebuilt from for a past moment. Unlike a read of the present, these walk
//! finished history.

use std::collections::BTreeSet;

use super::history::audit_row;
use super::runs::LoadedRun;
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::AuditCells;
use crate::store::schema::v1;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// Every run but those that were certainly done at `at`.
    pub fn maybe_live_at(&self, at: Time) -> Result<BTreeSet<RunId>> {
        if let Some(ids) = self.ids_since(at)? {
            return Ok(ids);
        }
        let mut ids: BTreeSet<_> = self.unsettled_effects(None)?.into_keys().collect();
        let columns = self.bounded(&["r.run_id", "r.state", "r.updated_at", "r.progress_at"]);
        let sql = format!("SELECT {columns} FROM {} r", self.schema.runs.relation);
        self.driver.all(&sql, &[], |[id, state, updated_at, progress_at]| {
            let is_final = self.schema.state(state).valid().is_some_and(State::is_final);
            if !is_final
                || updated_at
                    .time()
                    .max(progress_at.time())
                    .is_none_or(|changed_at| changed_at > at)
            {
                ids.extend(id.name(RunId::new));
            }
        })?;
        if self.schema.is_adopted() {
            self.driver.all("SELECT run_id, at FROM runwatch_audit", &[], |[id, changed_at]| {
                ids.extend(id.name(RunId::new).filter(|_| changed_at.time() > Some(at)));
            })?;
        }
        Ok(ids)
    }

    /// `run` is its row as it is today.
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
        if !self.schema.is_adopted() {
            return Ok(history);
        }
        let sql = format!(
            "SELECT {}, id, {} FROM runwatch_audit WHERE run_id = ?1 ORDER BY id",
            AuditCells::select(str::to_owned),
            if self.is_v1 { "NULL" } else { "same_fence" }
        );
        let params = [run.facts.row.id.as_str().into()];
        self.driver.all(
            &sql,
            &params,
            |row @ [.., id, same_fence]: &[Value; AuditCells::WIDTH + 2]| {
                let cells = AuditCells::take(&mut row.iter());
                if history.next_write.is_some() && cells.at.time() > Some(at) {
                    return;
                }
                match past_write(&cells, id, same_fence) {
                    Ok(write) if write.at <= at => history.writes.push(write),
                    Ok(write) => history.next_write = Some(write),
                    Err(why) => {
                        history.damage = Some(Damage::Audit { id: id.count(), why: why.into() })
                    }
                }
            },
        )?;
        Ok(history)
    }
}

fn past_write(cells: &AuditCells, id: &Value, same_fence: &Value) -> Result<PastWrite, String> {
    Ok(PastWrite {
        at: cells.at.time().ok_or("its time cannot be read")?,
        seq: Seq(cells.seq.count()),
        act: audit_row(cells, id),
        is_same_fence: same_fence
            .int()
            .map(|flag| flag == 1)
            .or(v1::same_fence_in(&cells.evidence)),
        effect: cells.effect.parsed().transpose().map_err(|error| error.to_string())?,
        image: cells.image.parsed().transpose().map_err(|error| error.to_string())?,
    })
}
