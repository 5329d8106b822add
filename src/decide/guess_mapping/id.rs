//! Chooses the id by which runs are shown: the one that people use, if a table has that beside its row number.

use super::columns::{column, holds_times, is_numeric, key};
use super::names::{self, last_noun};
use super::sql;
use crate::model::*;

/// The columns that together identify a run. It is empty if none does.
pub fn columns(table: &CatalogTable) -> Vec<&CatalogColumn> {
    // A partitioned table must have its time in the primary key, though that identifies nothing.
    let primary = table.columns.iter().filter(|it| it.is_in_primary_key && !holds_times(it));
    let primary: Vec<_> = primary.collect();
    match (public(table), key(table)) {
        (Some(public), _) => vec![public],
        (None, Some(key)) if primary.is_empty() => vec![key],
        (None, _) => primary,
    }
}

/// The columns whose names suggest that they identify a run by themselves.
pub fn candidates(table: &CatalogTable) -> Vec<&CatalogColumn> {
    let own = ["id", "uuid"].map(|word| format!("{}_{word}", last_noun(&table.name)));
    let names = own.iter().map(String::as_str).chain([names::RUN_ID, names::PUBLIC_ID].concat());
    names.chain(["id"]).filter_map(|name| column(table, &[name])).collect()
}

/// A column with a name for each run, in a table whose key is a number or has several columns.
fn public(table: &CatalogTable) -> Option<&CatalogColumn> {
    let has_compound_key = table.columns.iter().filter(|it| it.is_in_primary_key).count() > 1;
    let own = column(table, &[&format!("{}_id", last_noun(&table.name))]);
    // Without a unique index, the `run_id` of a table of tasks may name something that several tasks share.
    let is_meant_to_identify = |it: &CatalogColumn| {
        it.is_unique
            || own.is_some_and(|own| own.name == it.name)
            || (it.is_in_primary_key && own.is_none())
            || (it.is_required && names::PUBLIC_ID.contains(&names::snake(&it.name).as_str()))
    };
    let is_name = |it: &CatalogColumn| {
        !is_numeric(it) && !it.values.iter().any(|value| value.parse::<i64>().is_ok())
    };
    let fits = |it: &&CatalogColumn| {
        is_meant_to_identify(it)
            && is_name(it)
            && it.references.is_none()
            && !it.has_nulls_or_repeats
    };
    candidates(table)
        .into_iter()
        .find(fits)
        .filter(|_| has_compound_key || key(table).is_none_or(is_numeric))
}

/// SQL for a run's id. The parts of a compound key are joined by `/`.
pub fn sql(table: &CatalogTable) -> Option<String> {
    let parts: Vec<_> = columns(table).into_iter().map(|it| sql::id(table, it)).collect();
    (!parts.is_empty()).then(|| parts.join(" || '/' || "))
}

/// The column of `runs` whose values `link` holds: the row number if it holds numbers, and otherwise the name.
pub fn target_of<'a>(link: &CatalogColumn, runs: &'a CatalogTable) -> Option<&'a CatalogColumn> {
    let is_declared =
        link.references.is_some() && link.declared.is_empty() && link.values.is_empty();
    match (&columns(runs)[..], key(runs)) {
        (_, Some(key))
            if is_numeric(key)
                && (is_numeric(link) || is_declared)
                && !key.has_nulls_or_repeats =>
        {
            Some(key)
        }
        ([only], _) => Some(*only),
        _ => None,
    }
}

/// Whether `column` by itself is the id that runs are shown by.
pub fn is_shown(column: &CatalogColumn, runs: &CatalogTable) -> bool {
    matches!(columns(runs)[..], [only] if only.name == column.name)
}

/// A subquery with each run's `runwatch_id`, and with `target` as `runwatch_key`, to turn one into the other.
pub fn lookup(target: &CatalogColumn, runs: &CatalogTable) -> Option<String> {
    let (key, id) = (&target.sql, sql(runs)?);
    Some(format!("(SELECT {key} AS runwatch_key, {id} AS runwatch_id FROM {}) ids", runs.sql))
}

/// SQL for the id of a run's parent.
pub fn parent(runs: &CatalogTable) -> Option<String> {
    let is_parent = |column: &&CatalogColumn| {
        let name = names::snake(&column.name);
        let is_own_table = column.references.as_ref().is_none_or(|other| *other == runs.name);
        name.starts_with("parent_") && name.ends_with("_id") && is_own_table
    };
    let link = runs.columns.iter().find(is_parent)?;
    let target = target_of(link, runs)?;
    if is_shown(target, runs) {
        return Some(sql::id(runs, link));
    }
    let (ids, link) = (lookup(target, runs)?, format!("{}.{}", runs.sql, link.sql));
    Some(format!("(SELECT runwatch_id FROM {ids} WHERE runwatch_key = {link})"))
}
