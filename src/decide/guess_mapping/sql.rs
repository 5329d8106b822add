//! Writes the SQL of a draft, in forms that both SQLite and PostgreSQL accept.

use std::collections::BTreeSet;

use super::columns::{is_binary, is_numeric, is_placeholder, real_time};
use super::state_names::likely_state;
use crate::model::*;

/// What programs store in place of NULL where there is no error.
const EMPTY: [&str; 4] = ["", "[]", "{}", "null"];

/// Builds a SELECT in which each column has a comment on why it was chosen.
#[derive(Default)]
pub struct SelectBuilder(Vec<Selected>);

struct Selected {
    name: &'static str,
    value: String,
    why: &'static str,
}

impl SelectBuilder {
    pub fn add(&mut self, name: &'static str, value: Option<String>, why: &'static str) {
        self.0.extend(value.map(|value| Selected { name, value, why }));
    }

    pub fn by_name(&mut self, name: &'static str, column: Option<&CatalogColumn>) {
        self.add(name, column.map(|column| column.sql.clone()), "guess");
    }

    pub fn yields(&self, name: &str) -> bool {
        self.0.iter().any(|selected| selected.name == name)
    }

    /// Whether any selected value reads `column`.
    pub fn uses(&self, column: &CatalogColumn) -> bool {
        self.0.iter().any(|selected| contains_word(&selected.value, &column.sql))
    }

    pub fn from(&self, rest: &str) -> Sql {
        let lines = self.0.iter().enumerate().map(|(index, Selected { name, value, why })| {
            let alias = prefixed(" AS ", Some(name).filter(|name| *name != value));
            let comma = if index + 1 < self.0.len() { "," } else { "" };
            format!("  {:<44} -- {why}\n", format!("{value}{alias}{comma}"))
        });
        Sql::Text(format!("SELECT\n{}FROM {rest}", lines.collect::<String>()))
    }
}

/// `items` as a list of string literals.
pub fn literals(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let literal = |text: &str| format!("'{}'", text.replace('\'', "''"));
    items.into_iter().map(|item| literal(item.as_ref())).collect::<Vec<_>>().join(", ")
}

pub fn text(column: &CatalogColumn) -> String {
    format!("CAST({} AS TEXT)", column.sql)
}

/// The first of `values` that is not NULL.
pub fn first_of(values: impl IntoIterator<Item = String>) -> Option<String> {
    let values: Vec<_> = values.into_iter().collect();
    match &values[..] {
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(format!("coalesce({})", values.join(", "))),
    }
}

/// Reads a time column, with NULL in place of each placeholder that it was seen to hold.
pub fn time(column: &CatalogColumn) -> String {
    let placeholders = column.values.iter().filter(|value| is_placeholder(value));
    placeholders.fold(column.sql.clone(), |sql, value| {
        let is_number = is_numeric(column) && value.parse::<f64>().is_ok();
        format!("nullif({sql}, {})", if is_number { value.clone() } else { literals([value]) })
    })
}

/// Tests that a time is set. A number may be 0 for "not yet", even if no row has that at present.
pub fn has_time(column: &CatalogColumn) -> String {
    if is_numeric(column) {
        format!("{} > 0", column.sql)
    } else {
        format!("{} IS NOT NULL", time(column))
    }
}

pub fn is_true(flag: &CatalogColumn) -> String {
    format!("lower({}) IN ('1', 't', 'true')", text(flag))
}

/// Tests that a column holds a name for `state`: one of the `common` ones, or one that it is known to have.
pub fn means(column: &CatalogColumn, state: State, common: &[&str]) -> String {
    let known = column.names().filter(|name| likely_state(name) == Some(state));
    let names = known.map(String::as_str).chain(common.iter().copied());
    let names: BTreeSet<_> = names.map(str::to_lowercase).collect();
    format!("lower({}) IN ({})", text(column), literals(names))
}

/// Tests that a column holds more than NULL or an empty value.
pub fn is_filled(column: &CatalogColumn) -> String {
    format!("{} NOT IN ({})", text(column), literals(EMPTY))
}

/// Reads an error, with NULL for an empty one. Of a PostgreSQL array it reads the last.
pub fn error(column: &CatalogColumn) -> String {
    let sql = &column.sql;
    let empty = column.values.iter().find(|value| EMPTY[1..].contains(&value.as_str()));
    match empty {
        _ if column.declared.ends_with("[]") => format!("{sql}[array_upper({sql}, 1)]"),
        Some(empty) => format!("nullif({}, '{empty}')", text(column)),
        None => sql.clone(),
    }
}

/// Reads an id, in hexadecimal if it is stored as bytes.
pub fn id(table: &CatalogTable, column: &CatalogColumn) -> String {
    match (is_binary(column), table.is_postgres) {
        (false, _) => column.sql.clone(),
        (true, false) => format!("lower(hex({}))", column.sql),
        (true, true) => format!("encode({}, 'hex')", column.sql),
    }
}

/// Whether one expression can hold both columns. PostgreSQL refuses to mix numbers, text and times.
pub fn can_mix(table: &CatalogTable, one: &CatalogColumn, other: &CatalogColumn) -> bool {
    let class = |it: &CatalogColumn| {
        (is_numeric(it), it.declared.starts_with("timestamp"), it.declared == "uuid")
    };
    !table.is_postgres || class(one) == class(other)
}

/// Whether `<` compares two time columns rightly: they have the same unit, or the same layout as text.
pub fn can_compare(table: &CatalogTable, one: &CatalogColumn, other: &CatalogColumn) -> bool {
    let layout = |column: &CatalogColumn| {
        let value = column.values.iter().find(|value| real_time(value).is_some())?;
        Some(match value.parse::<f64>() {
            Ok(number) => number.log10().floor().to_string(),
            Err(_) => value.chars().take(11).filter(|it| !it.is_ascii_digit()).collect(),
        })
    };
    let layouts = layout(one).zip(layout(other));
    can_mix(table, one, other) && layouts.map_or(one.declared == other.declared, |(a, b)| a == b)
}
