//! Checks a draft against the rows. Each doubt is a sentence that says what may be wrong and what to edit.

use super::columns::{self, holds_times, is_flag, is_placeholder, real_time, time};
use super::draft::Draft;
use super::id;
use super::indicators::{Indicator, Meaning};
use super::names::{self, has_noun, has_word_starting, nouns};
use super::state_names::{any_means, likely_state};
use crate::model::*;

const EDIT_STATE: &str = "work it into `state` in the `runs` query";

/// Why reads through `draft` cannot be trusted yet. `counts` has the rows of each state that it yields.
pub fn doubts(draft: &Draft, counts: &[StateCount], now: Time) -> Vec<String> {
    let mut doubts = Vec::from_iter(repeated_id(draft));
    doubts.extend(never_working(draft));
    doubts.extend(never_failed(draft).or_else(|| ends_kept_elsewhere(draft)));
    let indicators = draft.indicators.0.iter().enumerate();
    doubts.extend(indicators.filter_map(|(at, it)| contradiction(draft, it, at, counts)));
    doubts.extend(unused_columns(draft));
    doubts.extend(unused_tables(draft));
    doubts.extend(unreadable_times(draft));
    doubts.extend(unknown_start_time(draft, now));
    doubts.extend(unknown_due_time(draft, counts, now));
    doubts
}

fn repeated_id(draft: &Draft) -> Option<String> {
    let [id] = id::columns(draft.table)[..] else { return None };
    id.has_nulls_or_repeats.then(|| {
        format!("{} is NULL or the same in several rows, so it does not identify a run: choose another `run_id` in the `runs` query", id.name)
    })
}

/// Whether the state column has a name that probably means a state that `fits`.
fn has_name_for(draft: &Draft, fits: impl Fn(State) -> bool) -> bool {
    columns::state(draft.table).is_some_and(|column| any_means(column.names(), fits))
}

/// Whether the draft could ever yield `state`. A free-text state column could, though no row has it at present.
fn can_yield(draft: &Draft, state: State) -> bool {
    let fits = |other: State| other == state || (other.is_working() && state.is_working());
    let is_open = |column: &CatalogColumn| {
        column.allowed.is_empty() || column.names().any(|name| likely_state(name).is_none())
    };
    draft.state.derived.contains(&state)
        || has_name_for(draft, fits)
        || columns::state(draft.table).is_some_and(is_open)
}

/// The reason why the table gets a run's row only when the run has ended, if it seems to.
fn why_only_ended(draft: &Draft) -> Option<String> {
    let table = draft.table;
    if has_name_for(draft, |state| !state.is_final()) {
        return None;
    }
    let ended = time(table, names::ENDED);
    let is_always_set = |it: &&CatalogColumn| {
        it.is_required && !it.has_default && !it.values.iter().any(|value| is_placeholder(value))
    };
    let is_archive =
        has_noun(&table.name, names::ARCHIVE_WORDS) || has_noun(&table.name, &["result"]);
    let has_only_end = !draft.runs.yields("leased_at") && !draft.runs.yields("progress_at");
    match ended {
        Some(ended) if is_always_set(&ended) => Some(format!("{} is never NULL", ended.name)),
        Some(ended) if has_only_end => Some(format!("its only time is {}", ended.name)),
        _ => is_archive.then(|| "its name says so".to_owned()),
    }
}

fn never_working(draft: &Draft) -> Option<String> {
    let table = &draft.table.name;
    if let Some(why) = why_only_ended(draft) {
        return Some(format!(
            "{table} seems to hold only runs that have ended ({why}), so a stuck run would never be seen: add the live runs to the `runs` query"
        ));
    }
    (!can_yield(draft, State::Executing)).then(|| {
        format!("nothing in {table} was found to say that a worker holds a run, so a stuck run would never be seen: make `state` in the `runs` query yield EXECUTING for one")
    })
}

fn never_failed(draft: &Draft) -> Option<String> {
    let (table, noun) = (&draft.table.name, names::last_noun(&draft.table.name));
    let takes_failures = |other: &&CatalogTable| {
        has_noun(&other.name, names::FAILURE_TABLE_WORDS)
            && (nouns(&other.name).contains(&noun) || has_noun(&other.name, &["letter"]))
            && other.sql != draft.table.sql
    };
    let has_own = draft.state.derived.contains(&State::Failed)
        || draft.indicators.has(Meaning::ListedAsFailed)
        || has_name_for(draft, |state| state == State::Failed);
    if let Some(other) = draft.all.iter().find(takes_failures).filter(|_| !has_own) {
        return Some(format!(
            "failed runs seem to be moved to {}, which is not read: add its rows to the `runs` query with UNION ALL",
            other.name
        ));
    }
    (!can_yield(draft, State::Failed)).then(|| {
        format!("nothing in {table} was found to say that a run has failed for good, so failures would never be seen: make `state` in the `runs` query yield FAILED for one")
    })
}

/// A doubt if no run in the table has ended, while a table that is named after it has runs that have.
fn ends_kept_elsewhere(draft: &Draft) -> Option<String> {
    let has_ends = |table: &CatalogTable| {
        columns::state(table).map(|state| any_means(&state.values, State::is_final))
    };
    let is_log = |other: &&CatalogTable| {
        nouns(&other.name).starts_with(&nouns(&draft.table.name))
            && (has_noun(&other.name, names::ARCHIVE_WORDS) || has_noun(&other.name, &["log"]))
            && has_ends(other) == Some(true)
    };
    let other = draft.all.iter().find(is_log).filter(|_| has_ends(draft.table) == Some(false))?;
    Some(format!(
        "runs that have ended seem to be moved to {}, so failures would never be seen: add its rows to the `runs` query with UNION ALL",
        other.name
    ))
}

/// A doubt if `indicator`, the one at position `at`, says of some rows what their drafted state does not.
fn contradiction(
    draft: &Draft,
    indicator: &Indicator,
    at: usize,
    counts: &[StateCount],
) -> Option<String> {
    let is_against = |count: &&StateCount| {
        let state = likely_state(&count.name).filter(|_| count.matching[at] > 0);
        state.is_some_and(|state| match columns::state(draft.table) {
            Some(_) => contradicts_name(draft, indicator.meaning, &count.name, state),
            None => contradicts_derived(draft, indicator.meaning, count, state),
        })
    };
    let count = counts.iter().find(is_against)?;
    let says = match indicator.meaning {
        Meaning::Claimed | Meaning::Started => "begun",
        Meaning::Ended | Meaning::Succeeded => "ended",
        Meaning::Cancelled => "been cancelled",
        Meaning::Failed | Meaning::EndedBadly | Meaning::ListedAsFailed | Meaning::HasError => {
            "failed"
        }
        Meaning::OutOfAttempts => "no attempt left",
    };
    let (runs, state) = (counted(count.matching[at], "run"), likely_state(&count.name)?);
    Some(format!(
        "going by {}, {runs} that the draft reads as {state} may have {says}: {EDIT_STATE}",
        indicator.subject
    ))
}

/// Whether `meaning` is at odds with the stored `name`. It is not if the column has another name for that meaning.
fn contradicts_name(draft: &Draft, meaning: Meaning, name: &str, state: State) -> bool {
    let lacks = |wanted: State| !has_name_for(draft, |state| state == wanted);
    let is_live = state == State::Queued || state.is_working();
    let is_put_back =
        State::read(name).is_some() || has_word_starting(name, &["retr", "sched", "delay"]);
    match meaning {
        Meaning::Claimed => false,
        Meaning::Started => {
            state == State::Queued && !is_put_back && !has_name_for(draft, State::is_working)
        }
        Meaning::Ended | Meaning::Succeeded => is_live && lacks(State::Succeeded),
        Meaning::Cancelled => is_live && lacks(State::Cancelled),
        Meaning::Failed | Meaning::EndedBadly | Meaning::ListedAsFailed => {
            (is_live || state == State::Succeeded) && lacks(State::Failed)
        }
        Meaning::HasError => state == State::Succeeded && lacks(State::Failed),
        Meaning::OutOfAttempts => state == State::Queued && lacks(State::Failed),
    }
}

/// Whether `meaning` is at odds with a state that was worked out from the other indicators.
fn contradicts_derived(draft: &Draft, meaning: Meaning, count: &StateCount, state: State) -> bool {
    let is_retried = draft.runs.yields("attempts") || draft.runs.yields("not_before");
    let rows_with = |meaning: Meaning| {
        let counts = draft.indicators.0.iter().zip(&count.matching);
        counts.filter(|(it, _)| it.meaning == meaning).map(|(_, rows)| *rows).max()
    };
    match meaning {
        // A run that waits for a retry has begun too, but it has an error.
        Meaning::Started => {
            state == State::Queued && rows_with(meaning) > rows_with(Meaning::HasError)
        }
        Meaning::HasError if state.is_working() => {
            !is_retried || !draft.indicators.has(Meaning::Claimed)
        }
        Meaning::HasError => state == State::Queued && !is_retried,
        _ => false,
    }
}

/// With no state column, any time or flag that the draft does not understand may decide the state.
fn unused_columns(draft: &Draft) -> Option<String> {
    let knows_end = draft.state.derived.contains(&State::Succeeded);
    let may_decide = |column: &&CatalogColumn| {
        let is_count = has_word_starting(&column.name, &["count", "num", "total"]);
        let is_mark =
            (is_flag(column) && !is_count) || (holds_times(column) && !column.is_required);
        let is_named = has_word_starting(&column.name, names::STATE_WORDS);
        let is_limit = has_word_starting(&column.name, names::LIMIT_WORDS);
        let is_known = draft
            .indicators
            .0
            .iter()
            .any(|it| it.subject == column.name && it.meaning != Meaning::Succeeded);
        !is_known
            && ((is_mark && !is_limit && (is_named || !knows_end))
                || any_means(&column.values, State::is_final))
    };
    let names: Vec<_> =
        draft.unused().filter(may_decide).map(|column| column.name.as_str()).collect();
    (columns::state(draft.table).is_none() && !names.is_empty()).then(|| {
        format!("there is no state column, and {} is not read but may decide a run's state: {EDIT_STATE}", names.join(" or "))
    })
}

fn unused_tables(draft: &Draft) -> Option<String> {
    let knows_end =
        [State::Succeeded, State::Failed].iter().all(|it| draft.state.derived.contains(it));
    let may_decide = draft.related.iter().filter(|it| {
        let is_read = draft.state.sql.contains(&it.has_row());
        let only_queues = it.is_named(&["ready", "scheduled", "blocked"]);
        let has_states = columns::state(it.table).is_some();
        !is_read && !only_queues && (it.holds_state() || (has_states && !knows_end))
    });
    let names: Vec<_> = may_decide.map(|it| it.table.name.as_str()).collect();
    (columns::state(draft.table).is_none() && !names.is_empty()).then(|| {
        format!(
            "there is no state column, and the table {} may hold a run's state: {EDIT_STATE}",
            names.join(" or ")
        )
    })
}

/// A doubt for each column that is named like the time of a claim, a start or an end, but cannot be read as one.
fn unreadable_times(draft: &Draft) -> impl Iterator<Item = String> {
    let stems = [names::CLAIMED, names::STARTED, names::ENDED, names::FAILED].concat();
    draft.unused().filter_map(move |column| {
        let is_named = |stem: &&str| {
            names::squashed(&column.name) != names::squashed(stem) && columns::is_named_as_time(draft.table, column, stem)
        };
        let value = column.values.iter().find(|it| real_time(it).is_none() && !is_placeholder(it))?;
        (stems.iter().any(is_named) && !holds_times(column) && !is_flag(column) && !column.name.to_lowercase().ends_with("ms")).then(|| {
            format!("{} is not read, since it holds values such as `{}`, which is not a known form of time: convert it in the `runs` query", column.name, excerpt(value, 40))
        })
    })
}

/// A doubt if the draft does not know when a run began, and leaves a time unread that may say so.
fn unknown_start_time(draft: &Draft, now: Time) -> Option<String> {
    let has_passed = |value: &String| real_time(value).is_some_and(|at| !at.is_future(now));
    let may_be_start = |column: &&CatalogColumn| {
        holds_times(column)
            && column.values.iter().any(has_passed)
            && !has_word_starting(&column.name, names::LIMIT_WORDS)
            && !has_word_starting(&column.name, &["delet", "archiv"])
    };
    if columns::state(draft.table).is_none() || columns::began(draft.table).is_some() {
        return None;
    }
    let name = &draft.unused().find(may_be_start)?.name;
    Some(format!(
        "nothing was found to say when a worker took a run, and {name} is not read: if it says so, make it the `leased_at` of the `runs` query"
    ))
}

/// A doubt if runs seem to be scheduled for later, and the draft would take them to be due.
fn unknown_due_time(draft: &Draft, counts: &[StateCount], now: Time) -> Option<String> {
    let is_queued = |count: &&StateCount| likely_state(&count.name) == Some(State::Queued);
    if draft.runs.yields("not_before") || !counts.iter().any(|it| is_queued(&it)) {
        return None;
    }
    let lies_ahead = |column: &&CatalogColumn| {
        holds_times(column)
            && !has_word_starting(&column.name, names::LIMIT_WORDS)
            && column.values.iter().filter_map(|value| real_time(value)).any(|at| at.is_future(now))
    };
    if let Some(column) = draft.unused().find(lies_ahead) {
        return Some(format!(
            "{} holds times in the future and is not read: if it says when a run is due, add it AS not_before to the `runs` query",
            column.name
        ));
    }
    let is_for_later = |count: &&StateCount| has_word_starting(&count.name, &["sched", "delay"]);
    let name = &counts.iter().filter(is_queued).find(is_for_later)?.name;
    Some(format!(
        "nothing was found to say when a run in the state {name} is due, so it would count as late: add that time AS not_before to the `runs` query"
    ))
}
