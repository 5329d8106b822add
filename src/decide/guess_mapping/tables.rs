//! Ranks a database's tables by how likely each is to hold runs.

use std::cmp::Reverse;

use super::columns::{self, began, column, flag, link, real_time, time};
use super::id;
use super::names::{self, has_noun, last_noun, squashed};
use super::related::{self, Related};
use super::state_names::any_means;
use crate::model::*;

/// The lowest score at which a table is taken to hold runs.
pub const LEAST_SCORE: i32 = 4;
const BY_HAND: &str = "write its `runs` query by hand; `runwatch map --help` has an example";

/// Whether a row of the table is called a run, a job or the like.
pub fn is_named_for_runs(table: &CatalogTable) -> bool {
    names::RUN_NOUNS.contains(&last_noun(&table.name).as_str())
}

/// Whether any part of the table's name has to do with runs, as in `celery_taskmeta`.
pub fn mentions_runs(table: &CatalogTable) -> bool {
    let name = squashed(&table.name);
    has_noun(&table.name, names::LESSER_RUN_NOUNS)
        || has_noun(&table.name, names::RUN_NOUNS)
        || ["job", "task", "workflow", "queue"].iter().any(|noun| name.contains(noun))
}

/// The column that shows a table to define recurring jobs, and not to hold their runs.
pub fn schedule_column(table: &CatalogTable) -> Option<&CatalogColumn> {
    column(table, names::SCHEDULE)
        .filter(|_| began(table).is_none() && time(table, names::ENDED).is_none())
}

/// Whether some row seems to be a run that a worker holds at present.
pub fn has_working_rows(table: &CatalogTable) -> bool {
    let has_times = |it: &CatalogColumn| it.values.iter().any(|value| real_time(value).is_some());
    match columns::state(table) {
        Some(state) => any_means(&state.values, State::is_working),
        None => {
            let is_set = |it: &CatalogColumn| it.values.iter().any(|it| it.starts_with(['1', 't']));
            time(table, names::CLAIMED).is_some_and(has_times)
                || flag(table, names::CLAIMED).is_some_and(is_set)
        }
    }
}

/// What `table` lacks of the columns that every mapping needs, in words.
fn lack(table: &CatalogTable) -> Option<String> {
    let times = [
        names::CLAIMED,
        names::STARTED,
        names::CREATED,
        names::UPDATED,
        names::DUE,
        names::NEXT_DUE,
        names::ENDED,
    ];
    let no_id = "no primary key, and no column that is named like an id";
    let no_time = "no column that is named like a time and holds times";
    let lacks = match (id::columns(table).is_empty(), time(table, &times.concat()).is_none()) {
        (false, false) => return None,
        (true, false) => no_id.to_owned(),
        (false, true) => no_time.to_owned(),
        (true, true) => format!("{no_id}, and {no_time}"),
    };
    let names: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
    Some(format!("{} has {lacks}; its columns are {}", table.name, first_few(&names, 20)))
}

/// How likely `table` is to hold runs, in points.
pub fn score(table: &CatalogTable, all: &[CatalogTable]) -> i32 {
    let has_state = columns::state(table).is_some();
    let has_claim_flag = flag(table, names::CLAIMED).is_some();
    if !has_state && !has_claim_flag && !mentions_runs(table) && began(table).is_none() {
        return 0;
    }
    // A table that refers to another table of runs probably holds their attempts, or part of their state.
    let belongs_to = |other: &CatalogTable| {
        let is_part = |it: &Related| {
            it.table.sql == table.sql && (it.holds_state() || columns::state(other).is_some())
        };
        is_named_for_runs(other)
            && other.has_rows >= table.has_rows
            && schedule_column(other).is_none()
            && Related::all(other, std::slice::from_ref(table)).iter().any(is_part)
            && link(other, table).is_none()
    };
    let is_part_of_runs = names::STEP_NOUNS.contains(&last_noun(&table.name).as_str())
        || has_noun(&table.name, names::ARCHIVE_WORDS)
        || has_noun(&table.name, &["node", "step"]);
    let has_state_tables = || Related::all(table, all).iter().any(Related::holds_state);
    let clues = [
        (2, is_named_for_runs(table)),
        (2, mentions_runs(table)),
        (-4, is_part_of_runs),
        (-6, schedule_column(table).is_some()),
        (3, has_state || has_state_tables()),
        (4, has_working_rows(table)),
        (2, began(table).is_some() || has_claim_flag),
        (1, time(table, names::ENDED).is_some()),
        (1, column(table, names::ATTEMPTS).is_some()),
        (1, column(table, names::ERROR).is_some()),
        (3, related::steps(table, all).is_some()),
        (-6, all.iter().any(belongs_to)),
        (-4, !table.has_rows && all.iter().any(|it| it.has_rows && may_hold_runs(it))),
    ];
    clues.iter().filter(|(_, is_so)| *is_so).map(|(points, _)| points).sum()
}

/// Whether there is any reason to think that a table holds runs, whatever its score.
pub fn may_hold_runs(table: &CatalogTable) -> bool {
    let is_list_of_others =
        schedule_column(table).is_some() || has_noun(&table.name, names::ARCHIVE_WORDS);
    let has_states = columns::state(table).is_some_and(|it| any_means(&it.values, |_| true));
    (mentions_runs(table) || has_states) && !is_list_of_others && lack(table).is_none()
}

/// The positions of the tables that may hold runs, likeliest first. If `wanted` names a table, only that one.
pub fn candidates(tables: &[CatalogTable], wanted: Option<&str>) -> Result<Vec<usize>> {
    let Some(wanted) = wanted else { return likeliest(tables) };
    let is_wanted = |it: &CatalogTable| it.name.eq_ignore_ascii_case(wanted) || it.sql == wanted;
    let Some(position) = tables.iter().position(is_wanted) else {
        let similar = did_you_mean(wanted, tables.iter().map(|table| table.name.as_str()));
        let message = format!("there is no table {wanted}{similar}");
        return Err(Error::usage(message).hint("leave out --table to have one chosen"));
    };
    match lack(&tables[position]) {
        Some(lack) => Err(Error::new(Code::NotARunDatabase, lack).hint(BY_HAND)),
        None => Ok(vec![position]),
    }
}

fn likeliest(tables: &[CatalogTable]) -> Result<Vec<usize>> {
    let scores: Vec<_> = tables.iter().map(|table| score(table, tables)).collect();
    let is_likely = |at: &usize| scores[*at] >= LEAST_SCORE || is_named_for_runs(&tables[*at]);
    let mut likely: Vec<_> = (0..tables.len()).filter(is_likely).collect();
    likely.sort_by_key(|at| Reverse(scores[*at]));
    let first_lack = likely.first().and_then(|at| lack(&tables[*at]));
    likely.retain(|at| lack(&tables[*at]).is_none());
    if !likely.is_empty() {
        return Ok(likely);
    }
    if let Some(lack) = first_lack {
        return Err(Error::new(
            Code::NotARunDatabase,
            format!("the likeliest table is of no use: {lack}"),
        )
        .hint(format!("name another with --table, or {BY_HAND}")));
    }
    let message = "no table that can be read looks like one of runs, jobs or tasks";
    Err(Error::new(Code::NotARunDatabase, message).hint(match tables {
        [only] => format!("draft from the one table anyway: --table {}", shell_word(&only.name)),
        _ => "name it with --table".to_owned(),
    }))
}
