//! Reads which runs are subruns of which.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::PARENT;
use crate::store::schema::v1;
use crate::store::tx::Tx;

/// Whether a query about subruns covers only live runs, or finished ones too.
#[derive(Clone, Copy, PartialEq)]
pub enum Subruns {
    Live,
    /// This scans every run.
    All,
}

impl Tx<'_> {
    pub fn may_have_parents(&self) -> bool {
        self.schema.runs.has(PARENT) || self.schema.is_adopted()
    }

    /// False only if no run, live or finished, has a parent.
    pub fn has_parents(&self) -> Result<bool> {
        self.may_have_subruns_of("", &[])
    }

    /// Most databases have none, which spares a look-up for each run. `chosen` is a WHERE clause on `parent_run_id`.
    fn may_have_subruns_of(&self, chosen: &str, params: &[Value]) -> Result<bool> {
        if !self.schema.is_adopted() || self.schema.runs.has(PARENT) {
            return Ok(self.may_have_parents());
        }
        let sql = format!("SELECT 1 FROM {} k {chosen} LIMIT 1", self.relation(&v1::PARENTS));
        self.driver.exists(&sql, params)
    }

    fn subruns_from(&self, which: Subruns) -> String {
        match which {
            Subruns::Live => format!("{} WHERE {}", self.live_from(), self.is_live()),
            Subruns::All => format!("{} r WHERE 1 = 1", self.schema.runs.relation),
        }
    }

    /// Every `(subrun, parent)` pair.
    pub fn parents(&self, which: Subruns) -> Result<Vec<(RunId, RunId)>> {
        if !self.may_have_parents() {
            return Ok(Vec::new());
        }
        let (parent, from) = (self.optional(PARENT), self.subruns_from(which));
        let columns = self.bounded(&["r.run_id", &parent]);
        let sql = format!("SELECT {columns} FROM {from} AND {parent} IS NOT NULL");
        let link = |[id, parent]: &[Value; 2]| id.name(RunId::new).zip(parent.name(RunId::new));
        Ok(self.driver.all(&sql, &[], link)?.into_iter().flatten().collect())
    }

    pub fn has_subruns(&self, run: &RunId, which: Subruns) -> Result<bool> {
        let (parent, from, run) =
            (self.optional(PARENT), self.subruns_from(which), [run.as_str().into()]);
        let sql = format!("SELECT 1 FROM {from} AND CAST({parent} AS TEXT) = ?1 LIMIT 1");
        Ok(self.may_have_subruns_of("WHERE parent_run_id = ?1", &run)?
            && self.driver.exists(&sql, &run)?)
    }

    /// Whether a worker has ever blocked on `run` through runwatch.
    pub fn was_awaited(&self, run: &RunId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {} k WHERE run_id = ?1", self.relation(&v1::AWAITED));
        Ok(self.schema.is_adopted() && self.driver.exists(&sql, &[run.as_str().into()])?)
    }
}
