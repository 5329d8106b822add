//! Drafts the mapping for one table of runs.

use super::columns::{self, column, time};
use super::indicators::{Indicators, Meaning};
use super::related::Related;
use super::sql::{self, SelectBuilder};
use super::state::{self, StateSql};
use super::{id, job_type, names, priority, queries};
use crate::model::*;

/// A mapping that was guessed from names, keys and values, and has yet to be checked against the rows.
pub struct Draft<'a> {
    pub(super) table: &'a CatalogTable,
    pub(super) all: &'a [CatalogTable],
    pub(super) related: Vec<Related<'a>>,
    pub(super) indicators: Indicators,
    pub(super) state: StateSql,
    pub(super) runs: SelectBuilder,
    pub(super) proposal: MappingProposal,
}

impl<'a> Draft<'a> {
    pub fn new(table: &'a CatalogTable, all: &'a [CatalogTable]) -> Self {
        let related = Related::all(table, all);
        let indicators = Indicators::of(table, &related);
        let state = state::draft(table, &indicators);
        let proposal = MappingProposal { name: names::snake(&table.name), ..Default::default() };
        let runs = SelectBuilder::default();
        let mut draft = Self { table, all, related, indicators, state, runs, proposal };
        draft.proposal.mapping.progress = queries::progress(table, all);
        draft.add_identity();
        draft.add_times();
        draft.add_details();
        draft.note_progress();
        draft.proposal.mapping.runs = Some(draft.runs.from(&table.sql));
        draft
    }

    pub fn mapping(&self) -> &Mapping {
        &self.proposal.mapping
    }

    /// The SQL for a run's state, and the conditions whose rows [`super::check`] needs counted for each state.
    pub fn tests(&self) -> (&str, Vec<&str>) {
        (&self.state.sql, self.indicators.0.iter().map(|it| it.test.as_str()).collect())
    }

    /// The columns that the `runs` query does not read.
    pub(super) fn unused(&self) -> impl Iterator<Item = &CatalogColumn> {
        self.table.columns.iter().filter(|column| !self.runs.uses(column))
    }

    fn add_identity(&mut self) {
        let (table, runs, comments) = (self.table, &mut self.runs, &mut self.proposal.comments);
        runs.add("run_id", id::sql(table), "guess");
        let has_state = columns::state(table).is_some();
        let why = if has_state { "guess" } else { "guess: it has no state column" };
        runs.add("state", Some(self.state.sql.clone()), why);
        if !has_state && !self.state.derived.contains(&State::Succeeded) {
            comments.push("No column says that a run has ended, so the guess is that finished rows are deleted.".to_owned());
            self.proposal.mapping.deletes_finished = Some(true);
        }
        runs.by_name("label", column(table, names::LABEL));
        runs.by_name("queue", column(table, names::QUEUE));
        runs.add(
            "job_type",
            job_type::guess(table, self.all),
            "guess: runs of one type take about as long",
        );
        runs.add("priority", priority::guess(table), "guess: higher starts first");
        comments.extend(priority::question(table));
    }

    fn add_times(&mut self) {
        let table = self.table;
        let own = |names: &[&str]| time(table, names).map(|column| (column, sql::time(column)));
        let in_table = |related: Option<Related<'a>>, names: &[&str]| {
            let (related, names) = (related?, [names, names::CREATED].concat());
            time(related.table, &names).map(|column| (column, related.select(column)))
        };
        let first_of = |times: Vec<Option<(&CatalogColumn, String)>>| {
            let times: Vec<_> = times.into_iter().flatten().collect();
            let fitting =
                times.iter().filter(|(column, _)| sql::can_mix(table, times[0].0, column));
            sql::first_of(fitting.map(|(_, sql)| sql.clone()))
        };
        let claim = own(names::CLAIMED)
            .or_else(|| in_table(self.claims(), &[names::CLAIMED, names::STARTED].concat()));
        let (start, created) = (own(names::STARTED), own(names::CREATED));
        // A job that was scheduled a day ahead has not run for a day. That would also pass for its type's usual time.
        let due = own(names::DUE).filter(|_| start.is_none());
        if claim.is_none() && start.is_none() && created.is_some() {
            let comment = "Nothing says when a worker took a run, so its time in the queue counts as working time.";
            self.proposal.comments.push(comment.to_owned());
        }
        let began = first_of(vec![claim, start.clone(), due, created.clone()]);
        let failed = own(names::FAILED).or_else(|| in_table(self.failures(), names::FAILED));
        let ends = [own(names::ENDED), failed, own(names::CANCELLED), own(names::UPDATED)];
        let earlier = [own(names::CLAIMED), start, created];
        let last_changed = first_of(ends.into_iter().chain(earlier).collect());
        let (runs, at) = (&mut self.runs, |names| time(table, names).map(sql::time));
        let not_before = at(names::DUE).or_else(|| at(names::NEXT_DUE));
        runs.add("created_at", at(names::CREATED), "guess");
        runs.add("leased_at", began, "guess: when its worker began");
        let last_changed = last_changed.or_else(|| not_before.clone());
        runs.add("updated_at", last_changed, "guess: dates its end; never progress");
        runs.add(
            "progress_at",
            at(names::PROGRESSED),
            "guess: check that only finished work moves it",
        );
        runs.add("not_before", not_before, "guess");
        runs.add("wakes_at", at(names::WAKES), "guess: when a waiting run should go on");
        runs.add("heartbeat_at", at(names::BEAT), "guess: set beat_every if it is not a minute");
    }

    fn claims(&self) -> Option<Related<'a>> {
        self.related.iter().copied().find(Related::holds_claims)
    }

    fn failures(&self) -> Option<Related<'a>> {
        let is_used = self.indicators.has(Meaning::ListedAsFailed);
        self.related.iter().copied().find(|it| is_used && it.is_named(names::FAILURE_TABLE_WORDS))
    }

    fn add_details(&mut self) {
        let (table, failures) = (self.table, self.failures());
        let runs = &mut self.runs;
        runs.by_name("input", column(table, &[names::INPUT, names::RUN_INPUT].concat()));
        let listed = || failures.and_then(|it| Some(it.select(column(it.table, names::ERROR)?)));
        let error = columns::error(table);
        runs.add("last_error", error.map(sql::error).or_else(listed), "guess");
        let retries = column(table, names::RETRIES).map(|retries| format!("{} + 1", retries.sql));
        let attempts = column(table, names::ATTEMPTS).map(|it| it.sql.clone()).or(retries);
        runs.add("attempts", attempts, "guess");
        runs.add("parent_run_id", id::parent(table), "guess");
        let owner = column(table, &[names::CLAIMED_BY, names::OWNER].concat());
        runs.by_name("lease_owner", owner);
        self.proposal.mapping.heartbeats =
            owner.and_then(|owner| queries::heartbeats(table, owner, self.all));
    }

    /// Says what counts as progress, and takes the time of the last update for it if there is no other time.
    fn note_progress(&mut self) {
        let (updated, comments) = (time(self.table, names::UPDATED), &mut self.proposal.comments);
        let has_progress_at = self.runs.yields("progress_at");
        match updated {
            Some(updated) if !self.runs.yields("leased_at") && !has_progress_at => {
                self.runs.add(
                    "progress_at",
                    Some(sql::time(updated)),
                    "CHECK THIS: it is the only time there is",
                );
                comments.push(format!("WARNING: {} is taken for progress. If a heartbeat or a retry touches it, a stuck run will look well.", updated.sql));
            }
            _ if self.proposal.mapping.progress.is_some() || has_progress_at => {}
            _ => {
                comments.push("Nothing records steps, so a run is stalled once it takes much longer than its type usually does, and over 10m.".to_owned());
                comments.extend(updated.map(|it| format!("{} is not taken for progress, since heartbeats and retries often touch it. If only finished work does, add it AS progress_at.", it.sql)));
            }
        }
    }
}
