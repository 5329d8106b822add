//! Guesses a mapping for an unfamiliar database from its table names, keys and values, and checks the guess against
//! the rows. What the check leaves in doubt goes into the mapping's `unresolved`, which keeps reads incomplete.

mod check;
mod columns;
mod draft;
mod id;
mod indicators;
mod job_type;
mod names;
mod priority;
mod queries;
mod related;
mod rivals;
mod sql;
mod state;
mod state_names;
mod tables;

use std::collections::BTreeSet;

pub use self::columns::expose_json_state;
pub use self::draft::Draft;
use self::indicators::Meaning;
use self::state_names::{any_means, likely_state};
pub use self::tables::candidates;
use crate::model::*;

/// The position of a table's state column.
pub fn state_column(table: &CatalogTable) -> Option<usize> {
    let state = columns::state(table)?;
    table.columns.iter().position(|column| std::ptr::eq(column, state))
}

/// What must be learnt from all rows of the table of runs, since its first rows are the oldest and have all ended.
pub fn survey(table: &CatalogTable) -> Survey {
    let ids: Vec<_> = id::candidates(table).into_iter().chain(columns::key(table)).collect();
    let positions = |fits: &dyn Fn(&CatalogColumn) -> bool| {
        (0..table.columns.len()).filter(|at| fits(&table.columns[*at])).collect()
    };
    let is_proved = |it: &CatalogColumn| it.is_unique && (it.is_required || it.is_in_primary_key);
    let is_unknown = |it: &CatalogColumn| it.values.iter().all(|it| columns::is_placeholder(it));
    Survey {
        ranges: positions(&|it| columns::holds_times(it) || is_unknown(it)),
        ids: positions(&|it| ids.iter().any(|id| id.name == it.name) && !is_proved(it)),
    }
}

/// Completes `draft` with what its rows show. `counts` is the outcome of running it, and `others` are the other
/// candidates for the table of runs, or `None` if the user named the table.
pub fn propose(
    draft: Draft,
    counts: Result<Vec<StateCount>>,
    others: Option<&[&CatalogTable]>,
    now: Time,
) -> MappingProposal {
    let mut unresolved = Vec::from_iter(others.and_then(|_| rivals::doubt(draft.table, draft.all)));
    let counts = counts.unwrap_or_else(|error| {
        unresolved.push(format!(
            "the draft could not be checked ({}): correct its queries",
            error.message
        ));
        Vec::new()
    });
    unresolved.extend(check::doubts(&draft, &counts, now));
    let guessed_states = guessed_states(&draft, &counts);
    let unused: Vec<_> = draft.unused().map(|column| column.name.as_str()).collect();
    let unused = (!unused.is_empty()).then(|| format!("Not used: {}. `runwatch map --help` says what else the query may yield, and how to let runwatch requeue or cancel.", excerpt(&unused.join(", "), 300)));
    let mut proposal = MappingProposal { guessed_states, ..draft.proposal };
    let (name, comments) = (&draft.table.name, &mut proposal.comments);
    comments.insert(
        0,
        format!("A DRAFT, from the table {name}. Check each guess before you trust a verdict."),
    );
    comments.extend(unused);
    let is_likely = |it: &&&CatalogTable| tables::score(it, draft.all) >= tables::LEAST_SCORE;
    let others = others.unwrap_or_default().iter().filter(is_likely).take(5);
    let others: Vec<_> = others.map(|it| it.name.as_str()).collect();
    if !others.is_empty() {
        comments.push(format!(
            "The runs may be in {} instead; choose with --table.",
            others.join(" or ")
        ));
    }
    if !unresolved.is_empty() {
        comments.push("NOT READY: reads are incomplete while `unresolved` has an entry. Delete each one when you have dealt with it, or if it does not apply.".to_owned());
    }
    proposal.mapping.unresolved = unresolved;
    proposal
}

/// Each name in the state column that runwatch does not know by itself, with the state that it probably means.
fn guessed_states(draft: &Draft, counts: &[StateCount]) -> Vec<(String, Option<State>)> {
    let Some(column) = columns::state(draft.table) else { return Vec::new() };
    let start = draft.indicators.0.iter().position(|it| it.meaning == Meaning::Started);
    // `waiting` is a queue's word for a job that no worker has taken, and an engine's for a run that sleeps.
    let has_never_started = |name: &str| {
        let rows = counts.iter().find(|count| count.name == name);
        rows.zip(start).is_some_and(|(rows, start)| rows.matching[start] == 0)
    };
    let has_queued_name = any_means(column.names(), |state| state == State::Queued);
    let guess = |name: &String| match likely_state(name) {
        guess if !name.eq_ignore_ascii_case("waiting") => guess,
        _ if has_never_started(name) => Some(State::Queued),
        // Nothing tells the two meanings apart, and BLOCKED would hide a backlog.
        _ if start.is_none() && !has_queued_name => None,
        guess => guess,
    };
    let unknown: BTreeSet<_> = column.names().filter(|name| State::read(name).is_none()).collect();
    unknown.into_iter().map(|name| (name.clone(), guess(name))).collect()
}
