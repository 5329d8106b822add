//! Drafts the SQL for a run's state: from the state column where that tells all, and otherwise from the indicators.

use super::columns;
use super::indicators::Indicators;
use super::indicators::Meaning::{self, *};
use super::sql;
use super::state_names::{any_means, likely_state};
use crate::model::*;

/// The SQL for a run's state, with the states that it can yield beside those that a state column names.
pub struct StateSql {
    pub sql: String,
    pub derived: Vec<State>,
}

pub fn draft(table: &CatalogTable, indicators: &Indicators) -> StateSql {
    let (cases, otherwise) = match columns::state(table) {
        Some(column) => (corrections(column, indicators), sql::text(column)),
        None => (derivations(indicators), format!("'{}'", State::Queued)),
    };
    let cases: Vec<_> =
        cases.into_iter().filter_map(|(test, state)| Some((test?, state))).collect();
    let when = |(test, state): &(String, State)| format!("WHEN {test} THEN '{state}'\n       ");
    let sql = match columns::state(table) {
        _ if !cases.is_empty() => {
            format!("CASE {}ELSE {otherwise} END", cases.iter().map(when).collect::<String>())
        }
        Some(column) => column.sql.clone(),
        None => "'it needs a state'".to_owned(),
    };
    StateSql { sql, derived: cases.into_iter().map(|(_, state)| state).collect() }
}

fn both(one: Option<String>, other: Option<String>) -> Option<String> {
    Some(format!("{} AND {}", one?, other?))
}

/// The cases in which a state column does not tell all: it says that a run has ended but not how, or it has no name
/// for a run that a worker holds.
fn corrections(column: &CatalogColumn, indicators: &Indicators) -> Vec<(Option<String>, State)> {
    let is_named = |state: State, common: &[&str]| Some(sql::means(column, state, common));
    // Numbers and unknown names are left for a person to map, and may cover these cases.
    if column.names().all(|name| likely_state(name).is_none()) && column.names().next().is_some() {
        return Vec::new();
    }
    let is_done = || is_named(State::Succeeded, &["completed", "done", "finished"]);
    let is_claimed =
        indicators.any(&[Claimed]).filter(|_| !any_means(column.names(), State::is_working));
    vec![
        (
            both(is_done(), indicators.any(&[Succeeded]).map(|test| format!("NOT ({test})"))),
            State::Failed,
        ),
        (both(is_done(), indicators.any(&[EndedBadly])), State::Failed),
        (both(is_named(State::Queued, &["pending", "queued"]), is_claimed), State::Executing),
    ]
}

/// The cases that work out the state of a run in a table with no state column. The first that fits counts.
fn derivations(indicators: &Indicators) -> Vec<(Option<String>, State)> {
    let any = |meanings: &[Meaning]| indicators.any(meanings);
    let ended = || any(&[Ended]);
    // Where something else marks a failure, an error on an ended run is left from an earlier attempt.
    let error = any(&[HasError])
        .filter(|_| any(&[Failed, EndedBadly, Succeeded, ListedAsFailed]).is_none());
    let has_claims = indicators.has(Claimed);
    vec![
        (any(&[Cancelled]), State::Cancelled),
        (any(&[Failed, EndedBadly]), State::Failed),
        (
            both(ended(), any(&[Succeeded]).map(|test| format!("({test}) IS NOT TRUE"))),
            State::Failed,
        ),
        (both(ended(), any(&[ListedAsFailed]).or(error)), State::Failed),
        (ended().or_else(|| any(&[Succeeded])), State::Succeeded),
        (any(&[Claimed]), State::Executing),
        (any(&[ListedAsFailed]), State::Failed),
        (any(&[OutOfAttempts]).filter(|_| has_claims), State::Failed),
        (any(&[Started]).filter(|_| !has_claims), State::Executing),
    ]
}
