//! Finds vanished runs: those that were live when runwatch last saw them, and whose row has been deleted.

use std::collections::HashSet;

use super::runs::LoadedRun;
use crate::model::*;
use crate::store::schema::columns::RUNS;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// All vanished runs. `live` are the live runs that do have a row.
    pub fn vanished(&self, live: &[LoadedRun]) -> Result<Vec<RunId>> {
        if !self.schema.is_adopted() || self.deletes_finished() {
            return Ok(Vec::new());
        }
        let present: HashSet<_> = live.iter().map(|run| run.facts.row.id.as_str()).collect();
        let sql =
            format!("SELECT run_id FROM runwatch_runs r WHERE {}", self.dialect().fixed().was_live);
        let mut absent = Vec::new();
        self.driver.all(&sql, &[], |[id]| {
            absent.extend(id.text().filter(|id| !present.contains(&**id)).map(RunId::new))
        })?;
        self.vanished_among(&absent)
    }

    /// The vanished runs among `absent`, which were not found among the live runs.
    pub fn vanished_among(&self, absent: &[RunId]) -> Result<Vec<RunId>> {
        let mut gone = Vec::new();
        if !self.schema.is_adopted() {
            return Ok(gone);
        }
        let (runs, is_final) = (&self.schema.runs, self.state_is(State::is_final));
        for ids in absent.chunks(self.driver.batch()) {
            let params: Vec<_> = ids.iter().map(|id| id.as_str().into()).collect();
            let sql = format!(
                "SELECT r.run_id FROM runwatch_runs r WHERE r.run_id IN ({}) AND {} AND NOT {is_final}",
                marks(1, ids.len()),
                self.dialect().fixed().was_live
            );
            for id in self.driver.all(&sql, &params, |[id]| RunId::new(id.string()))? {
                // The triggers store an id that is too long, or is not text, in a form that matches no row.
                if id.as_str().len() <= TEXT_BYTES
                    && !id.as_str().contains(char::REPLACEMENT_CHARACTER)
                    && self.dialect().can_hold(runs, &id)
                    && !self.has_run(&id)?
                {
                    gone.push(id);
                }
            }
        }
        // A row that row security hides has not been deleted.
        if !gone.is_empty() && self.filtered_tables()?.iter().any(|table| table == RUNS) {
            gone.clear();
        }
        Ok(gone)
    }

    /// Stops reporting a run as vanished. Its highest token and its effects are kept.
    pub fn forget_vanished(&self, id: &RunId) -> Result<()> {
        if self.has_run(id)? {
            return Ok(());
        }
        let sql = "UPDATE runwatch_runs SET state = NULL, record = NULL WHERE run_id = ?1";
        self.driver.execute(sql, &[id.as_str().into()]).map(drop)
    }
}
