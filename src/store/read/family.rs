//! Reads which runs are subruns of which.

use std::collections::HashSet;

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::PARENT;
use crate::store::schema::{SUBRUN_INDEX, v1};
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// With this many subruns, one scan of the live runs takes the place of a look-up for each.
const MOST_LOOKUPS: usize = 500;

/// Whether a query about subruns covers only live runs, or finished ones too.
#[derive(Clone, Copy, PartialEq)]
pub enum Subruns {
    Live,
    /// This scans every run.
    All,
}

fn link([subrun, parent]: &[Value; 2]) -> Option<(RunId, RunId)> {
    subrun.name(RunId::new).zip(parent.name(RunId::new))
}

impl Tx<'_> {
    fn may_have_parents(&self) -> bool {
        self.schema.runs.has(PARENT) || self.schema.is_adopted()
    }

    /// False only if no run, live or finished, has a parent.
    pub fn has_parents(&self) -> Result<bool> {
        let Some((links, _)) = self.indexed_links() else { return Ok(self.may_have_parents()) };
        self.driver.exists(&format!("SELECT 1 FROM {links} LIMIT 1"), &[])
    }

    /// If an index finds subruns by their parent: the FROM and WHERE text that selects all subruns as `r`, and the
    /// key of that index.
    fn indexed_links(&self) -> Option<(String, &'static str)> {
        let (runs, dialect) = (&self.schema.runs, self.dialect());
        let (from, key) = if self.schema.has_subrun_index {
            let hint = dialect.use_index(SUBRUN_INDEX);
            (format!("{} r {hint}", runs.relation), dialect.parent_key(runs)?)
        } else if self.schema.is_adopted() && !runs.has(PARENT) && !self.is_v1 {
            (format!("{} r", v1::PARENTS.name), PARENT)
        } else {
            return None;
        };
        Some((format!("{from} WHERE {PARENT} IS NOT NULL"), key))
    }

    /// The `(subrun, parent)` pairs of the live and finished subruns of `parents`. It stops once it has `enough`.
    /// `None` if no index finds them.
    pub fn subruns_of(
        &self,
        parents: &[RunId],
        enough: Option<usize>,
    ) -> Result<Option<Vec<(RunId, RunId)>>> {
        let Some((links, key)) = self.indexed_links() else {
            return Ok((!self.may_have_parents()).then(Vec::new));
        };
        let (columns, mut found) = (self.bounded(&["r.run_id", PARENT]), Vec::new());
        let limit = enough.map(|count| format!("LIMIT {count}")).unwrap_or_default();
        for parents in parents.chunks(self.driver.batch()) {
            // An untyped SQLite column may hold an id as text, as a number or as a blob.
            let forms = |id| self.dialect().id_is(&self.schema.runs, "r", id).1;
            let ids: Vec<_> = parents.iter().flat_map(forms).collect();
            let chosen = format!("{key} IN ({})", marks(1, ids.len()));
            let sql = format!("SELECT {columns} FROM {links} AND {chosen} {limit}");
            found.extend(self.driver.all(&sql, &ids, link)?.into_iter().flatten());
            if enough.is_some_and(|count| found.len() >= count) {
                break;
            }
        }
        Ok(Some(found))
    }

    /// The `(subrun, parent)` pairs of at least all descendants of `roots`.
    pub fn links_below(&self, mut roots: Vec<RunId>) -> Result<Vec<(RunId, RunId)>> {
        let mut asked = HashSet::new();
        let mut links = Vec::new();
        loop {
            roots.retain(|run| asked.insert(run.clone()));
            let Some(found) = self.subruns_of(&roots, None)? else {
                return self.parents(Subruns::All);
            };
            if found.is_empty() {
                return Ok(links);
            }
            roots = found.iter().map(|(subrun, _)| subrun.clone()).collect();
            links.extend(found);
        }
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
        Ok(self.driver.all(&sql, &[], link)?.into_iter().flatten().collect())
    }

    /// The parents of live runs: at least those that are among `runs`.
    pub fn parents_of_live_runs(&self, runs: &[RunId]) -> Result<HashSet<RunId>> {
        let links = self.subruns_of(runs, Some(MOST_LOOKUPS))?;
        let Some(links) = links.filter(|links| links.len() < MOST_LOOKUPS) else {
            return Ok(self
                .parents(Subruns::Live)?
                .into_iter()
                .map(|(_, parent)| parent)
                .collect());
        };
        let (mut parents, is_live) = (HashSet::new(), format!("AND {}", self.is_live()));
        for (subrun, parent) in links {
            if !parents.contains(&parent) && self.find(&subrun, &is_live)? {
                parents.insert(parent);
            }
        }
        Ok(parents)
    }

    pub fn has_subruns(&self, run: &RunId, which: Subruns) -> Result<bool> {
        let (parent, from) = (self.optional(PARENT), self.subruns_from(which));
        let sql = format!("SELECT 1 FROM {from} AND CAST({parent} AS TEXT) = ?1 LIMIT 1");
        let links = self.subruns_of(std::slice::from_ref(run), Some(1))?;
        Ok(links.is_none_or(|links| !links.is_empty())
            && self.driver.exists(&sql, &[run.as_str().into()])?)
    }

    /// Whether a worker has ever blocked on `run` through runwatch.
    pub fn was_awaited(&self, run: &RunId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM {} k WHERE run_id = ?1", self.relation(&v1::AWAITED));
        Ok(self.schema.is_adopted() && self.driver.exists(&sql, &[run.as_str().into()])?)
    }
}
