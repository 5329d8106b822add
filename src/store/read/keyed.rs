//! Reads a mapped source's runs by the keys that its `live`, `recent` and `find` queries give. Each
//! statement takes few keys, so that none blocks the engine for long.

use std::collections::{BTreeSet, HashSet};

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::schema::columns::RUN_KEY;
use crate::store::schema::mapped;
use crate::store::schema::table::Table;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// How many recently finished runs every read looks at. A read that needs more fetches pages that
/// double in size.
pub const TAIL: usize = 500;
const LARGEST_PAGE: usize = 64_000;
/// SQLite runs a statement in proportion to its keys, and may hold a lock meanwhile. D1 binds no more.
const KEYS_PER_SQLITE_STATEMENT: usize = 100;

/// A callback that reads one batch of runs, given a condition on the alias `r` and its parameters.
/// It returns false to stop.
pub type ReadRuns<'a> = &'a mut dyn FnMut(&str, &[Value]) -> Result<bool>;

impl Tx<'_> {
    pub(super) fn key(&self) -> &'static str {
        if self.schema.runs.has(RUN_KEY) { RUN_KEY } else { "run_id" }
    }

    /// The FROM text for the runs, aliased `r`, whose keys the bracketed query `keys` gives.
    pub(in crate::store) fn among(&self, keys: &str) -> String {
        let runs = &self.schema.runs.relation;
        format!("(SELECT * FROM {runs} m WHERE m.{} IN {keys}) r", self.key())
    }

    /// The FROM text for the live and the recently finished runs, if the mapping has queries for
    /// those. Otherwise it selects all runs.
    pub(in crate::store) fn live_and_recent_from(&self) -> String {
        let mapping = &self.schema.mapping;
        match mapped::bracketed(&mapping.live).zip(mapped::page(&mapping.recent, TAIL, 0)) {
            Some((live, recent)) => self
                .among(&format!("(SELECT * FROM {live} l UNION ALL SELECT * FROM ({recent}) t)")),
            None => format!("{} r", self.schema.runs.relation),
        }
    }

    /// A condition that selects the run with this id under the alias `r`, and its parameters from
    /// `?1`.
    pub(in crate::store) fn run_is<'a>(&self, id: &'a RunId) -> (String, Vec<Value<'a>>) {
        let Some(keys) = mapped::finder(&self.schema.mapping) else {
            return self.dialect().id_is(&self.schema.runs, "r", id);
        };
        let is_it = format!("r.{} IN {keys} AND CAST(r.run_id AS TEXT) = ?1", self.key());
        (is_it, vec![id.as_str().into()])
    }

    /// Whether the mapping has a `recent` query, which lists the runs that ended lately.
    pub fn has_recent(&self) -> bool {
        self.schema.mapping.recent.is_some()
    }

    /// A server plans each statement anew, which for a mapping's query can cost as much as reading a hundred runs.
    fn keys_per_statement(&self) -> usize {
        if self.dialect().is_postgres() { self.driver.batch() } else { KEYS_PER_SQLITE_STATEMENT }
    }

    fn keys(&self, sql: &str) -> Result<Vec<Value<'static>>> {
        self.driver.all(sql, &[], |[key]| key.owned())
    }

    pub(super) fn by_keys(&self, keys: &[Value], read: ReadRuns) -> Result<bool> {
        for keys in keys.chunks(self.keys_per_statement()) {
            if !read(&format!("r.{} IN ({})", self.key(), marks(1, keys.len())), keys)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Calls `read` for each batch of live runs. Returns false if the mapping has no `live` query.
    pub(super) fn by_live_keys(&self, read: ReadRuns) -> Result<bool> {
        let Some(sql) = mapped::bare(&self.schema.mapping.live) else { return Ok(false) };
        let (mut keys, mut seen) = (self.keys(sql)?, HashSet::new());
        keys.retain(|key| seen.insert(key.string()));
        self.by_keys(&keys, read).map(|_| true)
    }

    /// Calls `read` for each batch of finished runs, newest first, up to `most` runs. Returns false
    /// if some may have been left out.
    pub(super) fn by_recent_keys(&self, most: Option<usize>, read: ReadRuns) -> Result<bool> {
        self.by_pages(&self.schema.mapping.recent, 0, most, read)
    }

    /// Like `by_recent_keys`, for any query that gives keys newest first. `read` cannot stop it within the first
    /// `least` keys.
    pub(super) fn by_pages(
        &self,
        query: &Option<Sql>,
        least: usize,
        most: Option<usize>,
        read: ReadRuns,
    ) -> Result<bool> {
        // A run that ends meanwhile moves the others to the next page.
        let (mut offset, mut seen) = (0, HashSet::new());
        while most.is_none_or(|most| offset < most) {
            let page = offset.clamp(TAIL, LARGEST_PAGE);
            let Some(sql) = mapped::page(query, page, offset) else {
                return Ok(true);
            };
            let mut keys = self.keys(&sql)?;
            let is_last = keys.len() < page;
            keys.retain(|key| seen.insert(key.string()));
            let mut wants_more = true;
            self.by_keys(&keys, &mut |chosen, keys| {
                wants_more = read(chosen, keys)?;
                Ok(wants_more || offset < least)
            })?;
            if is_last || !wants_more {
                return Ok(wants_more);
            }
            offset += page;
        }
        Ok(false)
    }

    /// Calls `read` for each batch of `ids`, with a condition on the `run_id` of `table` under `alias`.
    pub(super) fn by_ids(
        &self,
        table: &Table,
        alias: &str,
        ids: &[RunId],
        read: ReadRuns,
    ) -> Result<()> {
        let keys = |id| {
            // An untyped SQLite column may hold an id as text, as a number or as a blob.
            let (_, forms) = self.dialect().id_is(table, alias, id);
            forms.into_iter().filter(|form| *form != Value::Null)
        };
        let keys: Vec<_> = ids.iter().flat_map(keys).collect();
        for keys in keys.chunks(self.keys_per_statement()) {
            read(&format!("{alias}.run_id IN ({})", marks(1, keys.len())), keys)?;
        }
        Ok(())
    }

    /// The runs that have been live at any time since `at`. `None` if only a scan of all runs can
    /// tell.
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
