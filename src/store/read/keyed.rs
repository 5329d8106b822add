//! Reaches a mapped source's runs through the keys that its `live`, `recent` and `find` yield, a few to
//! a statement, so that none holds up the engine.

use std::collections::{BTreeSet, HashSet};

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::RUN_KEY;
use crate::store::schema::mapped;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// The finished runs that every read looks at. One that needs more takes this many again, and so on, doubling.
pub const TAIL: usize = 500;
const LARGEST_PAGE: usize = 64_000;
const KEYS_PER_STATEMENT: usize = 100;

/// Takes a condition on the runs, aliased `r`, and what it binds. False once it has seen enough.
pub type ReadRuns<'a> = &'a mut dyn FnMut(&str, &[Value]) -> Result<bool>;

impl Tx<'_> {
    fn key(&self) -> &'static str {
        if self.schema.runs.has(RUN_KEY) { RUN_KEY } else { "run_id" }
    }

    /// What follows FROM for the runs, aliased `r`, whose keys a query in brackets yields.
    pub(in crate::store) fn among(&self, keys: &str) -> String {
        format!(
            "(SELECT * FROM {} m WHERE m.{} IN {keys}) r",
            self.schema.runs.relation,
            self.key()
        )
    }

    /// The same for the live runs and the tail, where a mapping tells those from the rest; otherwise for all.
    pub(in crate::store) fn near_from(&self) -> String {
        let mapping = &self.schema.mapping;
        match mapped::bracketed(&mapping.live).zip(mapped::recent(mapping, TAIL, 0)) {
            Some((live, recent)) => self
                .among(&format!("(SELECT * FROM {live} l UNION ALL SELECT * FROM ({recent}) t)")),
            None => format!("{} r", self.schema.runs.relation),
        }
    }

    /// True of the run, aliased `r`, with that id. Binds from `?1`.
    pub(in crate::store) fn run_is<'a>(&self, id: &'a RunId) -> (String, Vec<Value<'a>>) {
        match mapped::finder(&self.schema.mapping) {
            Some(keys) => (
                format!("r.{} IN {keys} AND CAST(r.run_id AS TEXT) = ?1", self.key()),
                vec![id.as_str().into()],
            ),
            None => self.dialect().id_is(&self.schema.runs, "r", id),
        }
    }

    /// Whether the runs that ended lately can be had without the others.
    pub fn has_recent(&self) -> bool {
        self.schema.mapping.recent.is_some()
    }

    fn keys(&self, sql: &str) -> Result<Vec<Value<'static>>> {
        self.driver.all(sql, &[], |[key]| key.owned())
    }

    fn by_keys(&self, keys: &[Value], read: ReadRuns) -> Result<bool> {
        for keys in keys.chunks(KEYS_PER_STATEMENT) {
            if !read(&format!("r.{} IN ({})", self.key(), marks(1, keys.len())), keys)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// False where the mapping has no `live`.
    pub(super) fn by_live_keys(&self, read: ReadRuns) -> Result<bool> {
        let Some(sql) = mapped::bare(&self.schema.mapping.live) else { return Ok(false) };
        let (mut keys, mut seen) = (self.keys(sql)?, HashSet::new());
        keys.retain(|key| seen.insert(key.string()));
        self.by_keys(&keys, read).map(|_| true)
    }

    /// Newest first, through `most` of them or all. False if some may have been left out.
    pub(super) fn by_recent_keys(&self, most: Option<usize>, read: ReadRuns) -> Result<bool> {
        // A run that ends meanwhile moves the others to the next page.
        let (mut offset, mut seen) = (0, HashSet::new());
        while most.is_none_or(|most| offset < most) {
            let page = offset.clamp(TAIL, LARGEST_PAGE);
            let Some(sql) = mapped::recent(&self.schema.mapping, page, offset) else {
                return Ok(true);
            };
            let mut keys = self.keys(&sql)?;
            let is_last = keys.len() < page;
            keys.retain(|key| seen.insert(key.string()));
            let wants_more = self.by_keys(&keys, read)?;
            if is_last || !wants_more {
                return Ok(wants_more);
            }
            offset += page;
        }
        Ok(false)
    }

    /// Those that were live at `at`, or have been since. `None` where only a walk through all runs can tell.
    pub(super) fn ids_since(&self, at: Time) -> Result<Option<BTreeSet<RunId>>> {
        if !self.has_recent() {
            return Ok(None);
        }
        let mut ids = BTreeSet::from_iter(self.known_ids(false)?);
        self.ended_since(at, |run| {
            ids.extend(run.at.is_none_or(|ended_at| ended_at >= at).then_some(run.id))
        })?;
        Ok(Some(ids))
    }
}
