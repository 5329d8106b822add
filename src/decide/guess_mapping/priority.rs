//! Guesses a run's priority. Programs disagree on whether a high number starts first, so a bare number is left out.

use super::columns::column;
use super::names::snake;
use crate::model::*;

/// The tables of well-known job queues in which the lowest number starts first.
const LOWEST_FIRST: [&str; 5] =
    ["delayed_jobs", "oban_jobs", "que_jobs", "river_job", "solid_queue_jobs"];
const WORDS: [(&str, i32); 8] = [
    ("critical", 3),
    ("urgent", 2),
    ("high", 1),
    ("normal", 0),
    ("medium", 0),
    ("default", 0),
    ("low", -1),
    ("lowest", -2),
];

/// SQL for a number that is higher for a run that starts first.
pub fn guess(runs: &CatalogTable) -> Option<String> {
    if let Some(weight) = column(runs, &["priority_weight"]) {
        return Some(weight.sql.clone());
    }
    let CatalogColumn { sql, values, .. } = column(runs, &["priority"])?;
    if LOWEST_FIRST.contains(&snake(&runs.name).as_str()) {
        return Some(format!("-{sql}"));
    }
    let is_word = |value: &String| WORDS.iter().any(|(word, _)| value.eq_ignore_ascii_case(word));
    let cases = WORDS.map(|(word, rank)| format!("WHEN '{word}' THEN {rank}")).join(" ");
    (!values.is_empty() && values.iter().all(is_word))
        .then(|| format!("CASE lower(CAST({sql} AS TEXT)) {cases} END"))
}

/// A comment that asks for the direction, if the table has a priority that cannot be guessed.
pub fn question(runs: &CatalogTable) -> Option<String> {
    let sql = &column(runs, &["priority"]).filter(|_| guess(runs).is_none())?.sql;
    Some(format!(
        "If a higher {sql} starts first, add it AS priority. If a lower one does, add -{sql} AS priority."
    ))
}
