//! The tables that refer to a table of runs: those that hold its steps, and those that hold part of its state.

use super::columns::{self, link, time};
use super::names::{self, last_noun, nouns};
use super::{id, sql};
use crate::model::*;

/// A table whose rows each belong to a run.
#[derive(Clone, Copy)]
pub struct Related<'a> {
    pub table: &'a CatalogTable,
    /// Its column that names the run.
    pub link: &'a CatalogColumn,
    pub runs: &'a CatalogTable,
    /// The column of `runs` whose values `link` holds.
    pub target: &'a CatalogColumn,
}

impl<'a> Related<'a> {
    pub fn all(runs: &'a CatalogTable, all: &'a [CatalogTable]) -> Vec<Self> {
        let related = |table: &'a CatalogTable| {
            let link = link(table, runs)?;
            Some(Self { table, link, runs, target: id::target_of(link, runs)? })
        };
        all.iter().filter(|table| table.sql != runs.sql).filter_map(related).collect()
    }

    /// Whether its name has one of `words`, apart from those that the table of runs has too.
    pub fn is_named(&self, words: &[&str]) -> bool {
        let shared = nouns(&self.runs.name);
        nouns(&self.table.name)
            .iter()
            .any(|it| words.contains(&it.as_str()) && !shared.contains(it))
    }

    /// Whether its name says that a row in it tells something of the run's state.
    pub fn holds_state(&self) -> bool {
        use names::{CLAIM_TABLE_WORDS, ERROR_TABLE_WORDS, FAILURE_TABLE_WORDS, STATE_TABLE_WORDS};
        [CLAIM_TABLE_WORDS, FAILURE_TABLE_WORDS, ERROR_TABLE_WORDS, STATE_TABLE_WORDS]
            .iter()
            .any(|words| self.is_named(words))
    }

    /// Whether it has a row for a run just while a worker holds it. One that keeps past claims has not.
    pub fn holds_claims(&self) -> bool {
        let has_end = time(self.table, &[names::ENDED, &["released"]].concat()).is_some();
        self.is_named(names::CLAIM_TABLE_WORDS) && !has_end && columns::state(self.table).is_none()
    }

    /// The two sides of the join, as they can be compared: the link, and the run's column.
    fn sides(&self) -> (String, String) {
        let (link, target) =
            (format!("s.{}", self.link.sql), format!("{}.{}", self.runs.sql, self.target.sql));
        if sql::can_mix(self.runs, self.link, self.target) {
            (link, target)
        } else {
            (format!("CAST({link} AS TEXT)"), format!("CAST({target} AS TEXT)"))
        }
    }

    /// Tests that the run has a row here.
    pub fn has_row(&self) -> String {
        let (link, target) = self.sides();
        format!("{target} IN (SELECT {link} FROM {} s)", self.table.sql)
    }

    /// SQL for `value` in the run's row here.
    pub fn select(&self, value: &CatalogColumn) -> String {
        let ((link, target), table) = (self.sides(), &self.table.sql);
        format!("(SELECT s.{} FROM {table} s WHERE {link} = {target} LIMIT 1)", value.sql)
    }
}

/// The table that holds the steps of `runs`, with its column for the time.
pub fn steps<'a>(
    runs: &'a CatalogTable,
    all: &'a [CatalogTable],
) -> Option<(Related<'a>, &'a CatalogColumn)> {
    let found = Related::all(runs, all).into_iter().filter_map(|related| {
        let (table, noun) = (related.table, last_noun(&related.table.name));
        let is_subrun = names::SUBRUN_NOUNS.contains(&noun.as_str());
        let noun = if is_subrun && related.is_named(&["step", "node"]) { "step" } else { &noun };
        let rank =
            names::STEP_NOUNS.iter().chain(names::SUBRUN_NOUNS).position(|it| *it == noun)?;
        // Steps with a state may be inserted ahead of time, so their creation time does not show progress.
        let is_planned = columns::state(table).is_some();
        let at = time(table, names::ENDED)
            .or_else(|| time(table, names::UPDATED).filter(|_| is_planned))
            .or_else(|| time(table, names::CREATED))?;
        let can_end = is_planned || time(table, names::ENDED).is_some();
        let is_steps = !related.holds_state() && !related.link.is_unique && (can_end || !is_subrun);
        is_steps.then_some(((!table.has_rows, rank), (related, at)))
    });
    found.min_by_key(|(rank, _)| *rank).map(|(_, steps)| steps)
}
