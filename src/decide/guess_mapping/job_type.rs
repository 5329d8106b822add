//! Guesses what tells one type of job from another, so that each type gets its own usual times.

use super::columns::{column, key, time};
use super::names::{self, nouns, snake};
use crate::model::*;

/// SQL for the type of a run in `runs`: a column that names it, or else the definition that the run refers to.
pub fn guess(runs: &CatalogTable, all: &[CatalogTable]) -> Option<String> {
    if let Some(named) = column(runs, names::JOB_TYPE) {
        return Some(named.sql.clone());
    }
    let most_values = runs.columns.iter().map(|column| column.values.len()).max();
    let holds_types = |named: &&CatalogColumn| {
        let is_word = |value: &String| !value.contains(char::is_whitespace);
        Some(named.values.len()) < most_values
            && !named.values.is_empty()
            && named.values.iter().all(is_word)
    };
    if let Some(named) = names::JOB_TYPE_IF_REPEATED
        .iter()
        .filter_map(|name| column(runs, &[name]))
        .find(holds_types)
    {
        return Some(named.sql.clone());
    }
    let target = |link: &CatalogColumn| {
        let name = link.references.as_ref()?;
        all.iter().find(|table| table.name.eq_ignore_ascii_case(name))
    };
    let is_link_to = |link: &CatalogColumn, noun: &str| {
        let is_named = snake(&link.name) == format!("{noun}_id");
        !link.is_unique
            && match target(link) {
                // A table with a start time holds other runs, and each of those would be a type of its own.
                Some(table) if time(table, names::STARTED).is_some() => false,
                Some(table) => is_named || nouns(&table.name).last().is_some_and(|it| it == noun),
                None => is_named,
            }
    };
    let link = names::DEFINITION_NOUNS
        .iter()
        .find_map(|noun| runs.columns.iter().find(|link| is_link_to(link, noun)))?;
    let by_name = |table: &CatalogTable| {
        let (name, key) = (column(table, &["name", "title", "slug"])?, key(table)?);
        let (own, from) = (format!("{}.{}", runs.sql, link.sql), &table.sql);
        let name = format!("(SELECT d.{} FROM {from} d WHERE d.{} = {own})", name.sql, key.sql);
        Some(format!("coalesce({name}, CAST({} AS TEXT))", link.sql))
    };
    Some(target(link).and_then(by_name).unwrap_or_else(|| link.sql.clone()))
}
