//! Guesses a mapping for an unfamiliar database from its table names, keys and values. `map` prints the result.

mod job_type;
mod names;
mod priority;

use std::cmp::Reverse;

use self::names::{column, key, link, nouns, time, time_sql};
use crate::model::*;

/// The lowest score at which a table is taken to hold runs.
const LEAST_SCORE: i32 = 6;

/// Builds a SELECT for the mapping that `runwatch map` drafts: each column's SQL, and a comment on why it was chosen.
#[derive(Default)]
struct SelectBuilder(Vec<(String, String)>);

impl SelectBuilder {
    fn add(&mut self, name: &str, value: Option<String>, why: &str) {
        let named = |value| if value == name { value } else { format!("{value} AS {name}") };
        self.0.extend(value.map(|value| (named(value), why.to_owned())));
    }

    fn by_name(&mut self, name: &str, column: Option<&CatalogColumn>) {
        self.add(name, column.map(|column| column.sql.clone()), "guess");
    }

    fn from(self, rest: &str) -> Option<Sql> {
        let lines = self.0.iter().enumerate().map(|(index, (column, why))| {
            let comma = if index + 1 < self.0.len() { "," } else { "" };
            format!("  {:<44} -- {why}\n", format!("{column}{comma}"))
        });
        Some(Sql::Text(format!("SELECT\n{}FROM {rest}", lines.collect::<String>())))
    }
}

pub fn state_column(table: &CatalogTable) -> Option<&CatalogColumn> {
    column(table, names::STATE)
}

fn has_time(table: &CatalogTable) -> bool {
    [names::STARTED, names::CREATED, names::UPDATED].iter().any(|it| time(table, it).is_some())
}

/// How likely `table` is to hold runs, in points.
fn score(table: &CatalogTable, all: &[CatalogTable]) -> i32 {
    let words = nouns(&table.name);
    let is_among = |word: Option<&String>, nouns: &[&str]| {
        word.is_some_and(|word| nouns.contains(&word.as_str()))
    };
    let is_working = |value: &String| names::likely_state(value).is_some_and(State::is_working);
    let is_archive = |word| is_among(Some(word), &["failed", "archived", "history", "node"]);
    // A table that refers to another table of runs probably holds their attempts.
    let holds_attempts_of = |other: &CatalogTable| {
        other.sql != table.sql
            && is_among(nouns(&other.name).last(), &names::RUN_NOUNS)
            && state_column(other).is_some()
            && link(table, other).is_some()
            && link(other, table).is_none()
    };
    let clues = [
        (4, is_among(words.last(), &names::RUN_NOUNS)),
        (2, is_among(words.last(), &names::LESSER_RUN_NOUNS)),
        (-4, is_among(words.last(), &names::STEP_NOUNS[..6]) || words.iter().any(is_archive)),
        (3, state_column(table).is_some()),
        (2, state_column(table).is_some_and(|state| state.values.iter().any(is_working))),
        (2, time(table, names::STARTED).is_some()),
        (1, time(table, names::ENDED).is_some()),
        (1, column(table, names::ATTEMPTS).is_some()),
        (1, column(table, names::ERROR).is_some()),
        (3, steps_of(table, all).is_some()),
        (-4, all.iter().any(holds_attempts_of)),
        (-2, key(table).is_some_and(|key| key.values.is_empty())),
    ];
    clues.iter().filter(|(_, is_so)| *is_so).map(|(points, _)| points).sum()
}

/// The tables that may hold runs, likeliest first. If `wanted` names a table, only that one.
pub fn candidates<'a>(
    tables: &'a [CatalogTable],
    wanted: Option<&str>,
) -> Result<Vec<&'a CatalogTable>> {
    let is_usable = |table: &&CatalogTable| key(table).is_some() && has_time(table);
    let Some(wanted) = wanted else {
        let mut found: Vec<_> = tables.iter().filter(is_usable).collect();
        found.retain(|table| score(table, tables) >= LEAST_SCORE);
        found.sort_by_cached_key(|table| Reverse(score(table, tables)));
        if !found.is_empty() {
            return Ok(found);
        }
        let message = "no table that can be read looks like one of runs, jobs or tasks";
        return Err(Error::new(Code::NotARunDatabase, message).hint(match tables {
            [only] => {
                format!("draft from the one table anyway: --table {}", shell_word(&only.name))
            }
            _ => "name it with --table".to_owned(),
        }));
    };
    let is_wanted = |it: &&CatalogTable| it.name.eq_ignore_ascii_case(wanted) || it.sql == wanted;
    let Some(table) = tables.iter().find(is_wanted) else {
        let similar = did_you_mean(wanted, tables.iter().map(|table| table.name.as_str()));
        let message = format!("there is no table {wanted}{similar}");
        return Err(Error::usage(message).hint("leave out --table to have one chosen"));
    };
    if is_usable(&table) {
        return Ok(vec![table]);
    }
    let message =
        format!("{wanted} has no column that looks like an id, or none that looks like a time");
    Err(Error::new(Code::NotARunDatabase, message)
        .hint("write its `runs` query by hand; `runwatch map --help` has an example"))
}

/// The table that holds the steps of `runs`, with its column for the run's id and its column for the time.
fn steps_of<'a>(
    runs: &CatalogTable,
    all: &'a [CatalogTable],
) -> Option<(&'a CatalogTable, &'a CatalogColumn, &'a CatalogColumn)> {
    let found = all.iter().filter(|table| table.sql != runs.sql).filter_map(|table| {
        let last_noun = nouns(&table.name).pop()?;
        let rank = names::STEP_NOUNS.iter().position(|noun| *noun == last_noun)?;
        // Steps with a state may be inserted ahead of time, so their creation time does not show progress.
        let is_planned = state_column(table).is_some();
        let at = time(table, names::ENDED)
            .or_else(|| time(table, names::UPDATED).filter(|_| is_planned))
            .or_else(|| time(table, names::CREATED))?;
        Some((rank, (table, link(table, runs)?, at)))
    });
    found.min_by_key(|(rank, _)| *rank).map(|(_, steps)| steps)
}

/// Proposes a mapping that reads runs from `table`. `states` are the distinct values of its state column.
pub fn propose(table: &CatalogTable, states: &[String], all: &[CatalogTable]) -> MappingProposal {
    let at = |names| time(table, names).map(time_sql);
    let first_of = |times: &[&Option<String>]| {
        let times: Vec<_> = times.iter().filter_map(|time| time.as_deref()).collect();
        match times[..] {
            [] => None,
            [only] => Some(only.to_owned()),
            _ => Some(format!("coalesce({})", times.join(", "))),
        }
    };
    let [started, created, updated, ended, progressed] =
        [names::STARTED, names::CREATED, names::UPDATED, names::ENDED, names::PROGRESSED].map(at);
    let mut runs = SelectBuilder::default();
    let mut proposal =
        MappingProposal { name: names::snake(&table.name), ..MappingProposal::default() };
    let (mapping, comments) = (&mut proposal.mapping, &mut proposal.comments);
    runs.by_name("run_id", key(table));
    match state_column(table) {
        Some(state) => runs.by_name("state", Some(state)),
        None => runs.add("state", Some(state_from_times(table)), "guess: it has no state column"),
    }
    if state_column(table).is_none() && ended.is_none() {
        let comment =
            "No column says that a run has ended, so the guess is that finished rows are deleted.";
        comments.push(comment.to_owned());
        mapping.deletes_finished = Some(true);
    }
    runs.by_name("label", column(table, names::LABEL));
    runs.by_name("queue", column(table, names::QUEUE));
    runs.add("job_type", job_type::guess(table, all), "guess: runs of one type take about as long");
    runs.add("priority", priority::guess(table), "guess: higher starts first");
    comments.extend(priority::question(table));
    runs.add("created_at", created.clone(), "guess");
    let since = first_of(&[&started, &created]);
    runs.add("leased_at", since.clone(), "guess: when its worker began");
    let last_changed = first_of(&[&ended, &at(names::FAILED), &updated, &started, &created]);
    runs.add("updated_at", last_changed, "guess: dates its end; never progress");
    runs.add("progress_at", progressed.clone(), "guess: check that only finished work moves it");
    runs.add("not_before", at(names::DUE), "guess");
    runs.add("wakes_at", at(names::WAKES), "guess: when a waiting run should go on");
    runs.add("heartbeat_at", at(names::BEAT), "guess: set beat_every if it is not a minute");
    runs.by_name("last_error", column(table, names::ERROR));
    let retries = column(table, names::RETRIES).map(|retries| format!("{} + 1", retries.sql));
    let attempts = column(table, names::ATTEMPTS).map(|it| it.sql.clone()).or(retries);
    runs.add("attempts", attempts, "guess");
    let is_parent = |column: &&CatalogColumn| {
        let name = names::snake(&column.name);
        let is_own_table = column.references.as_ref().is_none_or(|other| *other == table.name);
        name.starts_with("parent_") && name.ends_with("_id") && is_own_table
    };
    runs.by_name("parent_run_id", table.columns.iter().find(is_parent));
    let owner = column(table, names::OWNER);
    runs.by_name("lease_owner", owner);
    mapping.heartbeats = owner.and_then(|owner| heartbeats_query(table, owner, all));
    mapping.progress = progress_query(table, all);
    let unused = time(table, names::UPDATED).map(|column| column.sql.as_str());
    match (since, unused) {
        (None, Some(name)) if progressed.is_none() => {
            runs.add("progress_at", updated, "CHECK THIS: it is the only time there is");
            comments.push(format!("WARNING: {name} is taken for progress. If a heartbeat or a retry touches it, a stuck run will look well."));
        }
        _ if mapping.progress.is_some() || progressed.is_some() => {}
        (_, name) => {
            comments.push("Nothing records steps, so a run is stalled once it takes much longer than its type usually does, and over 10m.".to_owned());
            comments.extend(name.map(|name| format!("{name} is not taken for progress, since beats and retries often touch it. If only finished work does, add it AS progress_at.")));
        }
    }
    let is_used = |column: &&CatalogColumn| runs.0.iter().any(|(sql, _)| sql.contains(&column.sql));
    let others = table.columns.iter().filter(|column| !is_used(column));
    let others: Vec<_> = others.map(|column| column.name.as_str()).collect();
    comments.extend((!others.is_empty()).then(|| format!("Not used: {}. `runwatch map --help` says what else the query may yield, and how to let runwatch requeue or cancel.", excerpt(&others.join(", "), 300))));
    mapping.runs = runs.from(&table.sql);
    let unknown = states.iter().filter(|name| State::read(name).is_none());
    proposal.guessed_states =
        unknown.map(|name| (name.clone(), names::likely_state(name))).collect();
    proposal
}

/// SQL that works out a run's state from which of its times are set, for a table with no state column.
fn state_from_times(table: &CatalogTable) -> String {
    let is_set =
        |names| time(table, names).map(|column| format!("{} IS NOT NULL", time_sql(column)));
    let with_error = is_set(names::ENDED)
        .zip(column(table, names::ERROR))
        .map(|(ended, error)| format!("{ended} AND {} IS NOT NULL", error.sql));
    let cases = [
        (is_set(names::FAILED), State::Failed),
        (with_error, State::Failed),
        (is_set(names::ENDED), State::Succeeded),
        (is_set(names::STARTED), State::Executing),
    ];
    let when =
        |(test, state): (Option<_>, _)| Some(format!("WHEN {} THEN '{state}'\n       ", test?));
    let cases: String = cases.into_iter().filter_map(when).collect();
    if cases.is_empty() {
        "'it needs a state'".to_owned()
    } else {
        format!("CASE {cases}ELSE 'QUEUED' END")
    }
}

fn progress_query(runs: &CatalogTable, all: &[CatalogTable]) -> Option<Sql> {
    let ((table, run, at), mut select) = (steps_of(runs, all)?, SelectBuilder::default());
    select.by_name("run_id", Some(run));
    let why = if time(table, names::UPDATED).is_some_and(|updated| updated.name == at.name) {
        "CHECK THIS: taken for the end of a step"
    } else {
        "guess: each row is taken for progress"
    };
    select.add("recorded_at", Some(at.sql.clone()), why);
    let kind = column(table, names::KIND).map(|kind| kind.sql.clone());
    select.add("kind", kind, "guess: ignore_kinds leaves out beats, retries and errors");
    select.by_name("step", column(table, names::STEP));
    select.by_name("input", column(table, names::INPUT));
    select.by_name("output", column(table, names::OUTPUT));
    select.by_name("detail_json", column(table, names::DETAIL));
    let has_succeeded = |name: &&String| names::likely_state(name) == Some(State::Succeeded);
    let done = state_column(table)
        .and_then(|state| Some((&state.sql, state.values.iter().find(has_succeeded)?)));
    let done = done.map(|(state, name)| format!(" AND {state} = '{name}'")).unwrap_or_default();
    select.from(&format!("{} WHERE {} IS NOT NULL{done}", table.sql, time_sql(at)))
}

fn heartbeats_query(
    runs: &CatalogTable,
    owner: &CatalogColumn,
    all: &[CatalogTable],
) -> Option<Sql> {
    let is_owners = |table: &&CatalogTable| {
        table.sql != runs.sql && link(runs, table).is_some_and(|column| column.name == owner.name)
    };
    let (workers, mut select) = (all.iter().find(is_owners)?, SelectBuilder::default());
    select.by_name("worker_id", Some(key(workers)?));
    let at = time_sql(time(workers, names::BEAT)?);
    select.add("ts", Some(at), "guess: set beat_every if it is not a minute");
    select.from(&workers.sql)
}
