//! An open transaction, and the SQL fragments that its statements share.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::beats_from::BeatsFrom;
use super::cache::{ConnectionCache, NewestEnded};
use super::database::Database;
use super::driver::{Dialect, Driver, FilteredTable, Intent};
use super::ledger::Ledger;
use super::records::Records;
use super::schema::columns::{AUDIT, PARENT, RUNS};
use super::schema::mapped;
use super::schema::table::TableRules;
use super::schema::v1::{self, MovedTable};
use super::schema::{LIVE_INDEX, Schema};
use super::side_database::SideDatabase;
use super::sql_text::{listed, literals};
use super::write::formats::OwnerFormats;
use crate::model::*;

/// An open transaction on one database. Each file in `read`, `write` and `prune` adds methods for one subject.
pub struct Tx<'a> {
    pub(super) driver: &'a dyn Driver,
    pub(super) schema: &'a Schema,
    pub cache: &'a ConnectionCache,
    /// runwatch's tables are at schema version 1. This is never so in a write.
    pub(super) is_v1: bool,
    pub(super) beats_from: Option<(&'a BeatsFrom, Intent)>,
    pub(super) ledger: Option<&'a Ledger>,
    /// The value of the `source` column in the rows that are read and written. It is empty
    /// unless this is a side database.
    pub(super) source: &'a str,
    pub(super) newest_ended: NewestEnded,
}

impl<'a> Tx<'a> {
    pub(super) fn new(
        driver: &'a dyn Driver,
        schema: &'a Schema,
        cache: &'a ConnectionCache,
    ) -> Self {
        let newest_ended = NewestEnded::default();
        Self {
            driver,
            schema,
            cache,
            is_v1: false,
            beats_from: None,
            ledger: None,
            source: "",
            newest_ended,
        }
    }

    /// The transaction that is open on `database`.
    pub(super) fn on(database: &'a Database) -> Self {
        let tx = Self::new(&*database.driver, &database.schema, database.cache());
        Self { is_v1: database.is_v1(), ..tx }
    }

    /// Runs `body` in a transaction on a side database; `None` if that has not been created.
    pub(super) fn on_side<T>(
        side: &SideDatabase,
        intent: Intent,
        body: impl FnOnce(&Tx) -> Result<T>,
    ) -> Result<Option<T>> {
        side.transact(intent, |database| body(&Tx { source: &side.source, ..Tx::on(database) }))
    }

    pub fn actions(&self) -> &'a Actions {
        &self.schema.mapping.actions
    }

    pub fn address(&self) -> &'a std::sync::Arc<EngineAddress> {
        &self.schema.address
    }

    /// The records in this database, which must have runwatch's tables.
    pub fn records(&self) -> Records<'a> {
        Records { is_v1: self.is_v1, ..Records::new(self.driver, self.source) }
    }

    /// The records in this database; `None` unless it is adopted.
    pub fn own_records(&self) -> Option<Records<'a>> {
        self.schema.is_adopted().then(|| self.records())
    }

    /// What follows FROM to read the audit rows of this database's own runs. It needs an alias.
    pub(super) fn audit(&self) -> String {
        self.records().rows(AUDIT)
    }

    /// Runs `body` on a mapped source's watchdog state. A failure gives `None`, and makes the read incomplete.
    pub(super) fn in_watchdog_state<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Option<T> {
        let state = self.ledger?.state()?;
        Tx::on_side(state, Intent::Read, body).map_err(|error| state.fault.set(error)).ok()?
    }

    pub fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// The database's clock. For a snapshot it is when that was taken, and for a standby how far it has replayed.
    pub fn now(&self) -> Result<Time> {
        let frozen_at = self.capabilities().taken_at.or_else(|| self.standby()?.current_at);
        frozen_at.map_or_else(|| self.driver.now(), Ok)
    }

    pub fn capabilities(&self) -> Capabilities {
        self.schema.capabilities
    }

    /// Warnings about the source's schema and mapping, for the user.
    pub fn notes(&self) -> Vec<String> {
        [&self.schema.notes[..], &self.schema.unknown_columns].concat()
    }

    /// What an importer could not read, which makes every answer incomplete.
    pub fn import_problems(&self) -> &[Error] {
        &self.schema.problems
    }

    /// The doubts about a drafted mapping that nobody has dealt with.
    pub fn unresolved(&self) -> &[String] {
        &self.schema.mapping.unresolved
    }

    pub fn deletes_finished(&self) -> bool {
        self.schema.mapping.deletes_finished == Some(true)
    }

    pub(super) fn dialect(&self) -> &'static dyn Dialect {
        self.driver.dialect()
    }

    pub(super) fn formats(&self) -> Result<&OwnerFormats> {
        if let Some(formats) = self.cache.formats.get() {
            return Ok(formats);
        }
        OwnerFormats::learn(self.driver, self.schema)
            .map(|formats| self.cache.formats.get_or_init(|| formats))
    }

    pub(super) fn rules(&self) -> Result<&TableRules> {
        if let Some(rules) = self.cache.rules.get() {
            return Ok(rules);
        }
        let runs = &self.schema.runs;
        let rules = self.driver.rules_of(if runs.is_ordered { RUNS } else { &runs.relation })?;
        Ok(self.cache.rules.get_or_init(|| rules))
    }

    pub fn has_default_queue(&self) -> Result<bool> {
        Ok(self.rules()?.has_default_queue)
    }

    pub fn standby(&self) -> Option<Standby> {
        self.driver.standby()
    }

    /// The tables read so far in which row security may have hidden rows.
    pub fn filtered_tables(&self) -> Result<Vec<String>> {
        let mapping = &self.schema.mapping;
        // A table that a mapping reads only through such views has lost no row.
        let is_whole = |table: &FilteredTable| {
            table.is_behind_open_views
                && mapping.runs.is_some()
                && !table.name.starts_with("runwatch_")
                && !mapping.names_table(&table.name)
        };
        let tables = self.driver.filtered_tables()?.into_iter();
        Ok(tables.filter(|table| !is_whole(table)).map(|table| table.name).collect())
    }

    /// The names of the queues that the engine embeds, and in which there are jobs besides the engine's.
    pub fn unread_queues(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for queue in &self.schema.embedded {
            names.extend(queue.has_other_jobs(self.driver)?.then(|| queue.name()));
        }
        Ok(names)
    }

    /// A SELECT list that limits the size of each column; see `Dialect::bounded`.
    pub(super) fn bounded(&self, columns: &[&str]) -> String {
        listed(columns.iter().map(|column| self.dialect().bounded(column)))
    }

    /// What follows FROM to read the live runs as `r`. The query must also have the condition `is_live`.
    pub(super) fn live_from(&self) -> String {
        if let Some(keys) = mapped::bracketed(&self.schema.mapping.live) {
            return self.among(&keys);
        }
        let hint = self.schema.has_live_index.then(|| self.dialect().use_index(LIVE_INDEX));
        format!("{} r {}", self.schema.runs.relation, hint.unwrap_or_default())
    }

    /// A condition that holds for every run that is not final. It implies the live index's condition, which is wider:
    /// that index also has runs whose final state is padded or has another name.
    pub(super) fn is_live(&self) -> String {
        let is_not_final = format!("NOT {}", self.state_is(State::is_final));
        if self.schema.has_live_index {
            format!("{} AND {is_not_final}", self.dialect().is_live(&self.schema.runs))
        } else {
            is_not_final
        }
    }

    /// A condition that holds for the row `r` if its state satisfies `fits`, under any of that state's names.
    pub(super) fn state_is(&self, fits: impl Fn(State) -> bool) -> String {
        let mut names: BTreeMap<_, _> =
            State::iter().map(|state| (state.to_string(), state)).collect();
        names.extend(State::SYNONYMS.map(|(name, state)| (name.to_owned(), state)));
        names.extend(self.schema.states.clone());
        let fitting =
            literals(names.iter().filter(|(_, state)| fits(**state)).map(|(name, _)| name));
        if fitting.is_empty() {
            return "(1 = 0)".to_owned();
        }
        // A mapping's state may be a long expression, which is worth evaluating only once.
        let is_mapped = self.schema.is_mapped();
        let state = if is_mapped { "r.state".to_owned() } else { self.bounded(&["r.state"]) };
        let is_any = format!("coalesce({}, '') IN ({fitting})", self.dialect().state_word(&state));
        if is_mapped || !self.schema.states.is_empty() {
            return format!("({is_any})");
        }
        // Normalising the state is half the cost of reading a row, so the usual names are compared first.
        let usual = |state: State| format!("WHEN '{state}' THEN 1 = {} ", u8::from(fits(state)));
        format!("(CASE {state} {}ELSE {is_any} END)", String::from_iter(State::iter().map(usual)))
    }

    /// Joins `runwatch_runs x` to `agent_runs r`. It is empty unless the database is adopted.
    pub(super) fn tracking_join(&self) -> &'static str {
        match self.schema.is_adopted() {
            true => "LEFT JOIN runwatch_runs x ON x.run_id = CAST(r.run_id AS TEXT)",
            false => "",
        }
    }

    /// What follows FROM to read every run as `r`, with its `tracking_join`.
    pub(super) fn tracked_from(&self) -> String {
        format!("{} r {}", self.schema.runs.relation, self.tracking_join())
    }

    /// An expression for an optional column of `agent_runs`, or for runwatch's stand-in if the table lacks it.
    pub(super) fn optional(&self, name: &str) -> String {
        match self.schema.runs.has(name) || !self.schema.is_adopted() {
            true => self.schema.runs.select("r", name),
            false if name == PARENT => format!(
                "(SELECT k.parent_run_id FROM {} k WHERE k.run_id = CAST(r.run_id AS TEXT))",
                self.relation(&v1::PARENTS)
            ),
            false => format!("x.{name}"),
        }
    }

    /// What follows FROM to read `table`, at either schema version. It needs an alias.
    pub(super) fn relation(&self, table: &MovedTable) -> String {
        if self.is_v1 { format!("({})", table.select) } else { table.name.to_owned() }
    }

    /// A time in `runwatch_meta`, as it was when the store was opened.
    pub(super) fn meta_time(&self, name: &str) -> Option<Time> {
        Time::parse_stored(self.schema.meta.get(name)?)
    }
}

/// True of an audit row with one of `actions`.
pub fn action_in(actions: &[Action]) -> String {
    format!("action IN ({})", literals(actions))
}
