//! Finds what tells a run's state apart from a state column: times, flags, errors, and rows in other tables.

use super::columns::{self, column, flag, holds_json, is_numeric, time};
use super::names;
use super::related::Related;
use super::sql;
use super::state_names::any_means;
use crate::model::*;

/// What an [`Indicator`] says of a run for which its test is true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// A worker holds it at present.
    Claimed,
    /// It began at some time. It may have been put back since.
    Started,
    Ended,
    /// It succeeded. An ended run for which the test is not true has failed.
    Succeeded,
    Cancelled,
    /// It was marked as failed at some time.
    Failed,
    /// Its outcome or exit code is a failure.
    EndedBadly,
    /// It has a row in a table of failed runs.
    ListedAsFailed,
    /// Something went wrong, perhaps only in an earlier attempt.
    HasError,
    OutOfAttempts,
}

/// A column or a table that tells something of a run's state.
#[derive(Clone, Debug)]
pub struct Indicator {
    pub meaning: Meaning,
    /// An SQL condition on a row of the table of runs.
    pub test: String,
    /// The name of the column or table, for messages.
    pub subject: String,
}

/// All the indicators of one table of runs.
#[derive(Debug, Default)]
pub struct Indicators(pub Vec<Indicator>);

impl Indicators {
    pub fn of(table: &CatalogTable, related: &[Related]) -> Self {
        let mut found = Self::default();
        found.add_claims(table, related);
        found.add_ends(table);
        found.add_failures(table, related);
        found
    }

    pub fn has(&self, meaning: Meaning) -> bool {
        self.0.iter().any(|it| it.meaning == meaning)
    }

    /// A condition that is true if any indicator with one of `meanings` is.
    pub fn any(&self, meanings: &[Meaning]) -> Option<String> {
        let tests = self.0.iter().filter(|it| meanings.contains(&it.meaning));
        let tests: Vec<_> = tests.map(|it| it.test.as_str()).collect();
        match tests[..] {
            [] => None,
            [only] => Some(only.to_owned()),
            _ => Some(format!("({})", tests.join(" OR "))),
        }
    }

    fn add(
        &mut self,
        meaning: Meaning,
        column: Option<&CatalogColumn>,
        test: impl Fn(&CatalogColumn) -> String,
    ) {
        self.0.extend(column.map(|it| Indicator {
            meaning,
            test: test(it),
            subject: it.name.clone(),
        }));
    }

    fn add_table(&mut self, meaning: Meaning, related: &Related) {
        let subject = format!("the table {}", related.table.name);
        self.0.push(Indicator { meaning, test: related.has_row(), subject });
    }

    /// Adds the best sign of a claim only, since a lock's time or owner may stay when its flag is cleared.
    fn add_claims(&mut self, table: &CatalogTable, related: &[Related]) {
        self.add(Meaning::Claimed, flag(table, names::CLAIMED), sql::is_true);
        if let Some(claims) = related.iter().find(|it| it.holds_claims()) {
            self.add_table(Meaning::Claimed, claims);
        }
        if !self.has(Meaning::Claimed) {
            let at = time(table, names::CLAIMED).or_else(|| time(table, names::CLAIM_EXPIRES));
            self.add(Meaning::Claimed, at, sql::has_time);
        }
        if !self.has(Meaning::Claimed) {
            self.add(Meaning::Claimed, column(table, names::CLAIMED_BY), sql::is_filled);
        }
        self.add(Meaning::Started, time(table, names::STARTED), sql::has_time);
        if !self.has(Meaning::Started) {
            self.add(Meaning::Started, flag(table, names::STARTED), sql::is_true);
        }
    }

    fn add_ends(&mut self, table: &CatalogTable) {
        // A run that was started again may still have the time at which its last attempt ended.
        let is_set = |at: &CatalogColumn| {
            let start = columns::began(table).filter(|start| sql::can_compare(table, start, at));
            let is_last = start.map(|start| format!("({} > {}) IS NOT TRUE", start.sql, at.sql));
            sql::has_time(at) + &prefixed(" AND ", is_last)
        };
        let success = flag(table, names::SUCCESS);
        let is_other = |it: &&CatalogColumn| success.is_none_or(|success| success.name != it.name);
        let ends = [
            (Meaning::Ended, names::ENDED),
            (Meaning::Failed, names::FAILED),
            (Meaning::Cancelled, names::CANCELLED),
        ];
        for (meaning, names) in ends {
            let at = time(table, names).filter(is_other);
            let is_new = |it: &&CatalogColumn| at.is_none_or(|at| at.name != it.name);
            self.add(meaning, at, is_set);
            self.add(meaning, flag(table, names).filter(is_other).filter(is_new), sql::is_true);
        }
        self.add(Meaning::Succeeded, success, sql::is_true);
    }

    fn add_failures(&mut self, table: &CatalogTable, related: &[Related]) {
        let exit_code = column(table, names::EXIT_CODE).filter(|it| is_numeric(it));
        self.add(Meaning::EndedBadly, exit_code, |it| format!("{} <> 0", it.sql));
        self.add(Meaning::Ended, exit_code, |it| format!("{} IS NOT NULL", it.sql));
        let error_flag = flag(table, &["error", "failure"]).filter(|it| columns::is_flag(it));
        self.add(Meaning::EndedBadly, error_flag, sql::is_true);
        let error = columns::error(table);
        self.add(Meaning::HasError, error, sql::is_filled);
        let output = column(table, names::OUTPUT).filter(|it| holds_json(it));
        self.add(Meaning::HasError, output, |it| {
            format!(r#"{} LIKE '{{"error":%'"#, sql::text(it))
        });
        let state = columns::state(table).map(|state| &state.name);
        for other in table.columns.iter().filter(|it| Some(&it.name) != state) {
            let is_outcome = names::OUTCOME.contains(&names::snake(&other.name).as_str());
            if is_outcome && any_means(&other.values, State::is_final) {
                self.add(Meaning::EndedBadly, Some(other), names_failure);
            } else if any_means(&other.values, |state| state == State::Failed) {
                self.add(Meaning::HasError, Some(other), names_failure);
            }
        }
        for related in related {
            if related.is_named(names::FAILURE_TABLE_WORDS) {
                self.add_table(Meaning::ListedAsFailed, related);
            } else if related.is_named(names::ERROR_TABLE_WORDS) {
                self.add_table(Meaning::HasError, related);
            }
        }
        let [attempts, most] = [names::ATTEMPTS, names::MOST_ATTEMPTS]
            .map(|names| column(table, names).filter(|it| is_numeric(it)));
        if let Some(most) = most {
            self.add(Meaning::OutOfAttempts, attempts, |it| {
                format!("{} >= nullif({}, 0)", it.sql, most.sql)
            });
        }
    }
}

/// Tests that a column of words holds one for failure.
fn names_failure(column: &CatalogColumn) -> String {
    sql::means(column, State::Failed, &["error", "failed", "failure", "timed_out", "timeout"])
}
