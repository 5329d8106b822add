//! Drafts a mapping's `progress` and `heartbeats` queries.

use super::columns::{self, column, key, link, time};
use super::sql::{self, SelectBuilder};
use super::state_names::likely_state;
use super::{id, names, related};
use crate::model::*;

pub fn progress(runs: &CatalogTable, all: &[CatalogTable]) -> Option<Sql> {
    let ((steps, at), mut select) = (related::steps(runs, all)?, SelectBuilder::default());
    let (table, mut from) = (steps.table, steps.table.sql.clone());
    if id::is_shown(steps.target, runs) {
        select.add("run_id", Some(sql::id(table, steps.link)), "guess");
    } else {
        from += &format!(
            "\nJOIN {} ON runwatch_key = {}",
            id::lookup(steps.target, runs)?,
            steps.link.sql
        );
        select.add("run_id", Some("runwatch_id".to_owned()), "guess");
    }
    let why = if time(table, names::UPDATED).is_some_and(|updated| updated.name == at.name) {
        "CHECK THIS: taken for the end of a step"
    } else {
        "guess: each row is taken for progress"
    };
    select.add("recorded_at", Some(at.sql.clone()), why);
    let kind = column(table, names::KIND).filter(|kind| !columns::holds_json(kind));
    select.add(
        "kind",
        kind.map(|kind| kind.sql.clone()),
        "guess: ignore_kinds leaves out heartbeats, retries and errors",
    );
    select.by_name("step", column(table, names::STEP));
    select.by_name("input", column(table, names::INPUT));
    select.by_name("output", column(table, names::OUTPUT));
    select.add("error", columns::error(table).map(sql::error), "guess");
    select.by_name("detail_json", column(table, names::DETAIL));
    let has_succeeded = |name: &&String| likely_state(name) == Some(State::Succeeded);
    let done = columns::state(table).and_then(|state| {
        let names = sql::literals(state.values.iter().filter(has_succeeded));
        (!names.is_empty()).then(|| format!("{} IN ({names})", state.sql))
    });
    Some(select.from(&format!("{from} WHERE {}{}", sql::has_time(at), prefixed(" AND ", done))))
}

pub fn heartbeats(runs: &CatalogTable, owner: &CatalogColumn, all: &[CatalogTable]) -> Option<Sql> {
    let is_owners = |table: &&CatalogTable| {
        table.sql != runs.sql && link(runs, table).is_some_and(|column| column.name == owner.name)
    };
    let (workers, mut select) = (all.iter().find(is_owners)?, SelectBuilder::default());
    select.by_name("worker_id", Some(key(workers)?));
    let at = sql::time(time(workers, names::BEAT)?);
    select.add("ts", Some(at), "guess: set beat_every if it is not a minute");
    Some(select.from(&workers.sql))
}
