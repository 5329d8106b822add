//! Finds the states that the owner's CHECK constraints or enum would reject.

use regex::bytes::Regex;
use strum::IntoEnumIterator;

use super::table::{Table, TableRules};
use crate::model::*;

/// Matches `state IN (…)` and PostgreSQL's `state = ANY (ARRAY[…])`. In a domain the column is called `VALUE`.
const LIST: &str =
    r#"(?i-u)\b(?:state|value)\b[^,'=]{0,24}?(?:\sin|=\s*any)\s*\(+(?:array\[)?([^)\]]*)"#;

pub fn refused(runs: &Table, rules: &TableRules) -> Vec<State> {
    let pattern = Regex::new(LIST).expect("a valid pattern");
    let lists = pattern
        .captures_iter(rules.checks.as_bytes())
        .filter(|found| !found[0].to_ascii_lowercase().windows(6).any(|it| it == b"not in"));
    let has = |list: &Vec<String>, state: State| {
        list.iter().any(|name| name.eq_ignore_ascii_case(state.into()))
    };
    let lists = lists.filter_map(|found| {
        let text = String::from_utf8_lossy(&found[1]);
        let list = text.split(['\'', '"']).skip(1).step_by(2).map(str::to_owned).collect();
        let is_whole = is_whole_check(&rules.checks, found.get(0)?.range()) == Some(true);
        // A list within a larger condition counts only if it looks complete: it has QUEUED and a final state.
        let has_final = State::FINAL.iter().any(|state| has(&list, *state));
        (is_whole || (has(&list, State::Queued) && has_final)).then_some(list)
    });
    let labels = Some(runs.state_labels().to_vec()).filter(|labels| !labels.is_empty());
    let lists: Vec<_> = lists.chain(labels).collect();
    // STALLED is never written to the row; runwatch marks a stall in its own table.
    State::iter()
        .filter(|state| *state != State::Stalled && lists.iter().any(|list| !has(list, *state)))
        .collect()
}

/// The values to which a CHECK constraint among `checks` limits `column`. Empty if none does.
pub fn allowed(checks: &str, column: &str) -> Vec<String> {
    let name = regex::escape(column);
    let pattern = format!(
        r#"(?i-u)check\s*[(\s"`]+{name}["`)]*(?:::text)?\s*(?:in|=\s*any)\s*\(+(?:array\[)?([^)\]]*)"#
    );
    let Ok(pattern) = Regex::new(&pattern) else { return Vec::new() };
    let whole_list = |found: regex::bytes::Captures| {
        let after = after_list(checks, found.get(0)?.end())?;
        let list = String::from_utf8_lossy(&found[1]);
        let values = list.split('\'').skip(1).step_by(2).map(str::to_owned).collect();
        (!["or ", "="].iter().any(|word| after.starts_with(word))).then_some(values)
    };
    pattern.captures_iter(checks.as_bytes()).find_map(whole_list).unwrap_or_default()
}

/// Whether nothing but brackets and casts stands around a list in its CHECK.
fn is_whole_check(checks: &str, list: std::ops::Range<usize>) -> Option<bool> {
    let before = checks.get(..list.start)?.to_lowercase();
    let after = after_list(checks, list.end)?;
    let before = before.trim_end_matches(|it: char| it.is_whitespace() || "(\"".contains(it));
    let is_first = before.ends_with("check");
    Some(is_first && !["or", "=", "<", "!", "is "].iter().any(|word| after.starts_with(word)))
}

/// What follows the brackets and casts of the list that ends at `end`, in lower case.
fn after_list(checks: &str, end: usize) -> Option<String> {
    let after = checks.get(end..)?.to_lowercase().replace("::text", "");
    Some(after.trim_start_matches(|it: char| it.is_whitespace() || ")[]".contains(it)).to_owned())
}
