//! Reads which runs are subruns of which.

use crate::model::*;
use crate::store::schema::columns::{AWAITED_KEY, PARENT, PARENT_KEY};
use crate::store::tx::Tx;

/// The runs that a query is about.
#[derive(Clone, Copy, PartialEq)]
pub enum Subruns {
    Live,
    /// It walks every run.
    All,
}

impl Tx<'_> {
    pub fn may_have_parents(&self) -> bool {
        self.schema.runs.has(PARENT) || self.schema.is_adopted()
    }

    fn subruns_from(&self, which: Subruns) -> String {
        match which {
            Subruns::Live => format!("{} WHERE {}", self.live_from(), self.is_live()),
            Subruns::All => format!("{} r WHERE 1 = 1", self.schema.runs.relation),
        }
    }

    /// Each of them, with its parent.
    pub fn parents(&self, which: Subruns) -> Result<Vec<(RunId, RunId)>> {
        if !self.may_have_parents() {
            return Ok(Vec::new());
        }
        let (parent, from) = (self.optional(PARENT), self.subruns_from(which));
        let sql = format!(
            "SELECT {} FROM {from} AND {parent} IS NOT NULL",
            self.bounded(&["r.run_id", &parent])
        );
        let links = self
            .driver
            .all(&sql, &[], |[id, parent]| id.name(RunId::new).zip(parent.name(RunId::new)))?;
        Ok(links.into_iter().flatten().collect())
    }

    pub fn has_subruns(&self, run: &RunId, which: Subruns) -> Result<bool> {
        // Most runs never had one, which spares a look-up for each live run.
        if self.schema.has_parent_index && !self.schema.runs.has(PARENT) {
            let sql = format!(
                "SELECT 1 FROM runwatch_keys WHERE progress_key = '{PARENT_KEY}' AND digest = ?1 LIMIT 1"
            );
            if !self.driver.exists(&sql, &[run.as_str().into()])? {
                return Ok(false);
            }
        }
        let (parent, from) = (self.optional(PARENT), self.subruns_from(which));
        let sql = format!("SELECT 1 FROM {from} AND CAST({parent} AS TEXT) = ?1 LIMIT 1");
        Ok(self.may_have_parents() && self.driver.exists(&sql, &[run.as_str().into()])?)
    }

    /// Whether a worker has ever blocked on it through runwatch.
    pub fn was_awaited(&self, run: &RunId) -> Result<bool> {
        Ok(self.schema.is_adopted()
            && self.seen_digest(run, &ProgressKey::new(AWAITED_KEY))?.is_some())
    }
}
