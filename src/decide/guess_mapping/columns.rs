//! Finds a table's columns by their names and values.

use super::names::{self, last_noun, nouns, snake, squashed};
use super::state_names::any_means;
use crate::model::*;

const TIME_PREFIXES: [&str; 3] = ["", "date", "time"];
const TIME_SUFFIXES: [&str; 7] = ["", "at", "on", "time", "ts", "date", "timestamp"];
const TIME_UNITS: [&str; 7] = ["", "ms", "millis", "unix", "utc", "epoch", "epochms"];
const FLAG_PREFIXES: [&str; 4] = ["", "is", "has", "was"];
const FLAG_VALUES: [&str; 6] = ["0", "1", "f", "t", "false", "true"];
/// Some programs store a time before 1973, or one after the year 9000, in place of NULL.
const REAL_TIMES_MS: std::ops::Range<i64> = 100_000_000_000..221_845_392_000_000;

/// The first column that has one of `names`.
pub fn column<'a>(table: &'a CatalogTable, names: &[&str]) -> Option<&'a CatalogColumn> {
    let named = |name: String| table.columns.iter().find(|it| squashed(&it.name) == name);
    names.iter().find_map(|name| named(squashed(name)))
}

/// The column that holds a run's state. One whose values are known states outranks one with a likelier name.
pub fn state(table: &CatalogTable) -> Option<&CatalogColumn> {
    let own = ["status", "state"].map(|word| format!("{}_{word}", last_noun(&table.name)));
    let names = names::STATE.iter().copied().chain(own.iter().map(String::as_str));
    let named = names.filter_map(|name| column(table, &[name]));
    let named: Vec<_> = named.filter(|it| !is_binary(it) && !holds_json(it)).collect();
    let has_states = |it: &&CatalogColumn| any_means(&it.values, |_| true);
    let is_named_alike = |it: &&CatalogColumn| {
        ["_status", "_state"].iter().any(|ending| snake(&it.name).ends_with(ending))
    };
    let other = || table.columns.iter().filter(is_named_alike).find(has_states);
    named.iter().copied().find(has_states).or(named.first().copied()).or_else(other)
}

/// The first column that is named as one of `names` with an ending such as `_at`, and that holds times.
pub fn time<'a>(table: &'a CatalogTable, names: &[&str]) -> Option<&'a CatalogColumn> {
    let fits = |column: &CatalogColumn, name: &str| {
        // With no values to go by, a column that is called just `progress` or `run` could hold anything.
        let is_vague = squashed(&column.name) == name && !name.ends_with("ed");
        let is_plausible = if is_vague { holds_times(column) } else { may_hold_times(column) };
        is_plausible && is_named_as_time(table, column, name)
    };
    names.iter().find_map(|name| table.columns.iter().find(|column| fits(column, name)))
}

/// The column that holds the text of an error. A flag called `error` is not one.
pub fn error(table: &CatalogTable) -> Option<&CatalogColumn> {
    column(table, names::ERROR).filter(|it| !is_flag(it))
}

/// When a worker took a run, or else when it started.
pub fn began(table: &CatalogTable) -> Option<&CatalogColumn> {
    time(table, names::CLAIMED).or_else(|| time(table, names::STARTED))
}

/// Whether `column` is called `stem`, apart from what marks a time, as in `run_started_at_ms` or `date_done`.
pub fn is_named_as_time(table: &CatalogTable, column: &CatalogColumn, stem: &str) -> bool {
    let (name, stem) = (squashed(&column.name), squashed(stem));
    name.match_indices(&stem).any(|(at, _)| {
        let (prefix, rest) = (&name[..at], &name[at + stem.len()..]);
        let mut units = TIME_SUFFIXES.iter().filter_map(|suffix| rest.strip_prefix(suffix));
        units.any(|unit| TIME_UNITS.contains(&unit))
            && (TIME_PREFIXES.contains(&prefix) || prefix == last_noun(&table.name))
    })
}

/// The first boolean column that is named as one of `names`, with or without a prefix such as `is_`.
pub fn flag<'a>(table: &'a CatalogTable, names: &[&str]) -> Option<&'a CatalogColumn> {
    let spellings = |name: &&str| FLAG_PREFIXES.map(|prefix| format!("{prefix}{name}"));
    let mut named = names.iter().flat_map(spellings).filter_map(|name| column(table, &[&name]));
    named.find(|it| is_flag(it) || (it.values.is_empty() && it.declared.contains("int")))
}

pub fn is_flag(column: &CatalogColumn) -> bool {
    let is_boolean = |value: &String| FLAG_VALUES.contains(&value.to_lowercase().as_str());
    let is_unset_time = column.values == ["0"]
        && snake(&column.name)
            .split('_')
            .skip(1)
            .any(|word| word == "until" || TIME_SUFFIXES.contains(&word));
    column.declared.starts_with("bool")
        || (!column.values.is_empty() && column.values.iter().all(is_boolean) && !is_unset_time)
}

/// The time that a stored value names, unless it is no time or a placeholder for none.
pub fn real_time(value: &str) -> Option<Time> {
    Time::parse_stored(value).filter(|at| REAL_TIMES_MS.contains(&at.as_millis()))
}

/// Whether a stored value stands for "no time", as 0 and 0001-01-01 do.
pub fn is_placeholder(value: &str) -> bool {
    value.is_empty() || (Time::parse_stored(value).is_some() && real_time(value).is_none())
}

/// Whether the column's type or values show that it holds times.
pub fn holds_times(column: &CatalogColumn) -> bool {
    let is_declared = ["time", "date"].iter().any(|word| column.declared.contains(word));
    may_hold_times(column)
        && (is_declared || column.values.iter().any(|it| real_time(it).is_some()))
}

/// Whether nothing speaks against the column holding times. A few damaged values do not.
fn may_hold_times(column: &CatalogColumn) -> bool {
    let set = column.values.iter().filter(|value| !is_placeholder(value));
    let (times, others): (Vec<_>, Vec<_>) = set.partition(|value| real_time(value).is_some());
    let is_other_type = ["interval", "json", "uuid"].contains(&column.declared.as_str());
    !is_flag(column) && !is_other_type && times.len() >= others.len()
}

pub fn is_numeric(column: &CatalogColumn) -> bool {
    let types = ["int", "real", "float", "double", "numeric", "decimal"];
    let is_number = |value: &String| value.parse::<f64>().is_ok();
    let is_typed = !column.declared.is_empty() || !column.values.is_empty();
    is_typed
        && (column.declared.is_empty() || types.iter().any(|it| column.declared.contains(it)))
        && column.values.iter().all(is_number)
}

pub fn is_binary(column: &CatalogColumn) -> bool {
    let is_bytes = |value: &String| value.contains(|it: char| it < '\t' || it == '\u{fffd}');
    column.declared == "bytea" || column.values.iter().any(is_bytes)
}

pub fn holds_json(column: &CatalogColumn) -> bool {
    column.values.iter().any(|value| value.starts_with(['{', '[']))
}

/// The column by which other tables refer to a row of `table`.
pub fn key(table: &CatalogTable) -> Option<&CatalogColumn> {
    let own = format!("{}_id", last_noun(&table.name));
    let named = || column(table, &["id", &own, "uuid", "run_id"]);
    let mut primary = table.columns.iter().filter(|column| column.is_in_primary_key);
    primary.next().filter(|_| primary.next().is_none()).or_else(named)
}

/// The column of `from` that names a row of `to`: by its foreign key, or failing that by its name.
pub fn link<'a>(from: &'a CatalogTable, to: &CatalogTable) -> Option<&'a CatalogColumn> {
    let noun = last_noun(&to.name);
    let mut names = vec![format!("{}_id", nouns(&to.name).join("_"))];
    // In `test_runs`, a unique `run_id` is the table's own id, and does not refer to `workflow_runs`.
    let is_own = |it: &CatalogColumn| {
        last_noun(&from.name) == noun && (it.is_unique || it.is_in_primary_key)
    };
    names.extend(
        column(from, &[&format!("{noun}_id")]).filter(|it| !is_own(it)).map(|it| it.name.clone()),
    );
    let by_name = |name: &String| column(from, &[name]).filter(|it| it.references.is_none());
    let refers_to_it = |column: &&CatalogColumn| {
        column.references.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&to.name))
    };
    // A foreign key over several columns marks each of them, so the name chooses among them.
    let is_named = |it: &&CatalogColumn| squashed(&it.name).ends_with(&format!("{noun}id"));
    let keys = || from.columns.iter().filter(refers_to_it);
    keys().find(is_named).or_else(|| keys().next()).or_else(|| names.iter().find_map(by_name))
}

/// Adds a column `status` to a table that keeps its state only as a member of a JSON column.
pub fn expose_json_state(table: &mut CatalogTable) {
    let status_in = |value: &String| {
        let rest = value.strip_prefix('{')?.split_once("\"status\"")?.1;
        Some(rest.trim_start_matches([':', ' ']).strip_prefix('"')?.split('"').next()?.to_owned())
    };
    let member = |json: &CatalogColumn| {
        let values: Vec<_> = json.values.iter().map(status_in).collect::<Option<_>>()?;
        let sql = match (table.is_postgres, &json.sql) {
            (true, sql) if json.declared.starts_with("json") => format!("({sql} ->> 'status')"),
            (true, _) => return None,
            (false, sql) => format!("CASE WHEN json_valid({sql}) THEN {sql} ->> 'status' END"),
        };
        // The `status` in a result or a payload is that of something else, such as an HTTP reply.
        let is_data = [names::INPUT, names::RUN_INPUT, names::OUTPUT].concat();
        (any_means(&values, |_| true) && !is_data.contains(&snake(&json.name).as_str()))
            .then(|| CatalogColumn { name: "status".to_owned(), sql, values, ..Default::default() })
    };
    if state(table).is_none() {
        let found = table.columns.iter().find_map(member);
        table.columns.extend(found);
    }
}
