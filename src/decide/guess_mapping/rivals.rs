//! Checks the choice of table: whether the runs may be in another one, or the chosen one holds no runs at all.

use super::columns::{self, began, link, time};
use super::state_names::any_means;
use super::tables::{
    has_working_rows, is_named_for_runs, may_hold_runs, mentions_runs, schedule_column, score,
};
use super::{names, related};
use crate::model::*;

/// Why `chosen` may be the wrong table, with what to do about it.
pub fn doubt(chosen: &CatalogTable, all: &[CatalogTable]) -> Option<String> {
    let name = &chosen.name;
    let others = || all.iter().filter(|other| other.sql != chosen.sql && may_hold_runs(other));
    let choose = "run `runwatch map` again with --table";
    if let Some(other) =
        others().filter(|it| it.has_rows && !chosen.has_rows).max_by_key(|it| score(it, all))
    {
        return Some(format!("{name} is empty, and the runs may be in {}: {choose}", other.name));
    }
    if let Some(other) = others().find(|other| is_rival(other, chosen, all)) {
        return Some(format!(
            "{} seems to hold working runs too, and is not read: {choose} for each table that you want to watch",
            other.name
        ));
    }
    if let Some(schedule) = schedule_column(chosen) {
        return Some(format!(
            "{name} has the column {}, so it may define recurring jobs and not hold their runs: {choose}",
            schedule.name
        ));
    }
    if mentions_runs(chosen) {
        return None;
    }
    if let Some(other) = others().find(|other| is_named_for_runs(other)) {
        return Some(format!(
            "{name} was chosen for its rows, but the runs may be in {}: {choose}",
            other.name
        ));
    }
    let has_ends = |state| matches!(state, State::Succeeded | State::Failed);
    let has_ends = columns::state(chosen).is_some_and(|state| any_means(state.names(), has_ends));
    (!has_ends && began(chosen).is_none())
        .then(|| format!("neither its name nor its rows show that {name} holds runs: {choose}"))
}

/// Whether `other` has working runs that a mapping of `chosen` would not show.
fn is_rival(other: &CatalogTable, chosen: &CatalogTable, all: &[CatalogTable]) -> bool {
    let is_steps = related::steps(chosen, all).is_some_and(|(it, _)| it.table.sql == other.sql);
    // The attempts or the parents of runs are working only while those runs are.
    let is_linked = link(other, chosen).or_else(|| link(chosen, other)).is_some();
    let is_timed = began(other).or_else(|| time(other, names::ENDED)).is_some();
    let is_as_likely = || score(other, all) + 2 >= score(chosen, all);
    has_working_rows(other)
        && !is_steps
        && !(is_linked && has_working_rows(chosen))
        && ((is_named_for_runs(other) && is_timed) || is_as_likely())
}
