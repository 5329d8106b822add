//! Databases with a schema of their own, read through queries that yield the public columns.

use super::Schema;
use super::columns::{
    self, BEAT_COLUMNS, ChangeCells, DispatchCells, LOG_COLUMNS, RUN_COLUMNS, RUN_KEY,
    ReportedCells, ScheduleCells, ServiceCells, StepCells,
};
use super::table::{Column, Table};
use crate::model::*;
use crate::store::driver::{Driver, more_while};
use crate::store::sql_text::{substitute, word_after_mark};

/// A mapping's `runs` query must yield at least one of these columns.
const TIMES: [&str; 4] = ["updated_at", "progress_at", "leased_at", "created_at"];
/// Those of [`TIMES`] that tell when a run ended.
const TIMES_OF_CHANGE: [&str; 2] = ["updated_at", "progress_at"];

/// The query in brackets, ready to follow FROM or IN. The line break ends a trailing comment.
pub fn bracketed(query: &Option<Sql>) -> Option<String> {
    Some(format!("({}\n)", bare(query)?))
}

pub fn bare(query: &Option<Sql>) -> Option<&str> {
    Some(query.as_ref()?.text()?.trim().trim_end_matches(';'))
}

/// `find`, with its `:run_id` as `?1`.
pub fn finder(mapping: &Mapping) -> Option<String> {
    Some(with_parameter(&bracketed(&mapping.find)?, "run_id", "CAST(?1 AS TEXT)"))
}

/// `of_type` for the SQL value `job_type`, of which the newest `rows` runs are wanted.
pub fn of_type(mapping: &Mapping, job_type: &str, rows: usize) -> Option<String> {
    let query = with_parameter(&bracketed(&mapping.of_type)?, "rows", &rows.to_string());
    Some(with_parameter(&query, "job_type", &format!("CAST({job_type} AS TEXT)")))
}

/// Whether `of_type` uses `:rows`, and so yields only the newest runs of a job type.
pub fn is_of_type_limited(mapping: &Mapping) -> bool {
    bare(&mapping.of_type).is_some_and(|query| with_parameter(query, "rows", "") != query)
}

/// A `recent` or `failed` query, limited to `count` keys after the first `offset`.
pub fn page(keys: &Option<Sql>, count: usize, offset: usize) -> Option<String> {
    let query = with_parameter(bare(keys)?, "rows", &(offset + count).to_string());
    Some(format!("{query}\nLIMIT {count} OFFSET {offset}"))
}

/// Replaces each `:name` in `sql` by `value`.
fn with_parameter(sql: &str, name: &str, value: &str) -> String {
    substitute(sql, ':', |rest| {
        (word_after_mark(rest) == name).then(|| (name.len() + 1, value.to_owned()))
    })
}

/// Checks a mapping's queries against a database, and collects warnings about unknown columns.
struct QueryChecker<'a> {
    driver: &'a dyn Driver,
    mapping: &'a Mapping,
    unknown_columns: Vec<String>,
}

impl QueryChecker<'_> {
    fn name(&self, key: &str) -> String {
        let preset = self.mapping.preset.as_ref();
        let whose = preset.map_or("mapping".to_owned(), |name| format!("{name} preset"));
        format!("the {whose}'s `{key}` query")
    }

    /// The columns of the bracketed query `relation`, which the mapping gives as `key`.
    fn columns_of(&self, key: &str, relation: &str) -> Result<Vec<String>> {
        let names = self.driver.columns_of(&format!("SELECT * FROM {relation} m"));
        names.map_err(|error| self.failed(key, error))
    }

    fn failed(&self, key: &str, error: Error) -> Error {
        let hint = match (error.code, &self.mapping.preset) {
            (Code::Permission, _) => "grant this role SELECT on the tables that it reads",
            (Code::Locked | Code::TimedOut | Code::Unavailable | Code::Damaged, _) => return error,
            (_, Some(_)) => {
                "this version of the engine does not fit the preset; `runwatch map` prints it, to be amended"
            }
            (_, None) => "it must be one SELECT; correct it in the configuration",
        };
        Error::new(error.code, format!("{} failed: {error}", self.name(key))).hint(hint)
    }

    /// Describes the bracketed query `sql`, which must yield the `needed` columns and may yield the `known` ones.
    fn table(&mut self, key: &str, sql: String, needed: &[&str], known: &[&str]) -> Result<Table> {
        let names = self.columns_of(key, &sql)?;
        let mut columns = Vec::new();
        for name in names.iter().map(|name| name.to_lowercase()) {
            if !known.contains(&name.as_str()) {
                let (query, near) = (self.name(key), did_you_mean(&name, known.iter().copied()));
                self.unknown_columns
                    .push(format!("{query} yields `{name}`, which is not read{near}"));
            }
            let declared = (name == "run_id").then(|| self.driver.type_of(&sql, &name));
            let declared = declared.transpose()?.unwrap_or_default();
            columns.push(Column { name, declared, ..Column::default() });
        }
        Table { relation: sql, columns, is_ordered: false }
            .require(&self.name(key), needed)
            .map_err(|error| error.hint("name it with AS"))
    }
}

/// Adds to `table` each column of `defaults` that it lacks, computed by the expression given there.
fn with_defaults(mut table: Table, defaults: &[(&str, &str)]) -> Table {
    let lacking: Vec<_> = defaults.iter().filter(|(name, _)| !table.has(name)).collect();
    if !lacking.is_empty() {
        let added: String =
            lacking.iter().map(|(name, value)| format!(", {value} AS {name}")).collect();
        table.relation = format!("(SELECT m.*{added} FROM {} m)", table.relation);
    }
    table.columns.extend(
        lacking.iter().map(|(name, _)| Column { name: (*name).to_owned(), ..Column::default() }),
    );
    table
}

/// The schema of a mapped source. `mapping` must have been resolved for this database.
pub fn schema(driver: &dyn Driver, mut mapping: Mapping) -> Result<Schema> {
    let mut queries = QueryChecker { driver, mapping: &mapping, unknown_columns: Vec::new() };
    let Some(runs) = bracketed(&mapping.runs) else {
        let message = format!("{} is not given for this kind of database", queries.name("runs"));
        return Err(Error::new(Code::NotARunDatabase, message)
            .hint("check `db` and `preset` in the configuration"));
    };
    let all = |public| columns::names(public, |_| true);
    let known = [
        &all(RUN_COLUMNS),
        ReportedCells::NAMES,
        DispatchCells::NAMES,
        &[RUN_KEY, columns::ROW_ID, columns::CANCELLED_BY_ENGINE, columns::FIRST_STARTED_AT],
        columns::WorkCells::NAMES,
    ]
    .concat();
    let runs = queries.table("runs", runs, &["run_id", "state"], &known)?;
    let Some(time) = TIMES.into_iter().find(|name| runs.has(name)) else {
        let message = format!("{} yields no time", queries.name("runs"));
        return Err(Error::new(Code::NotARunDatabase, message)
            .hint(format!("name one of {} with AS", TIMES.join(", "))));
    };
    let known = [&all(LOG_COLUMNS), StepCells::NAMES, &[columns::STEP_WAKES_AT]].concat();
    let log = bracketed(&mapping.progress)
        .map(|log| queries.table("progress", log, &["run_id", "recorded_at"], &known))
        .transpose()?;
    let beats = bracketed(&mapping.heartbeats)
        .map(|beats| queries.table("heartbeats", beats, &["worker_id", "ts"], &all(BEAT_COLUMNS)))
        .transpose()?;
    if let Some(keys) = bracketed(&mapping.live) {
        queries.columns_of("live", &keys)?;
    }
    for (key, query) in [("recent", &mapping.recent), ("failed", &mapping.failed)] {
        if let Some(keys) = page(query, 1, 0) {
            queries.columns_of(key, &format!("({keys}\n)"))?;
        }
    }
    if let Some(keys) = of_type(&mapping, "''", 1) {
        queries.columns_of("of_type", &keys)?;
    }
    let schedules = bracketed(&mapping.schedules)
        .map(|rows| queries.table("schedules", rows, &["name"], ScheduleCells::NAMES))
        .transpose()?;
    let services = bracketed(&mapping.services)
        .map(|rows| queries.table("services", rows, &["name", "heartbeat_at"], ServiceCells::NAMES))
        .transpose()?;
    let none = "CAST(NULL AS BIGINT)";
    // With a log, a NULL is read as the number of the run's newest event.
    let seq = if log.is_none() && runs.has("progress_at") {
        "CASE WHEN m.progress_at IS NULL THEN 0 ELSE 1 END"
    } else {
        none
    };
    let defaults = [
        ("progress_seq", seq),
        ("progress_kind", "NULL"),
        ("progress_at", "NULL"),
        ("updated_at", &format!("m.{time}")),
        ("lease_token", none),
    ];
    let numbered = "row_number() OVER (PARTITION BY m.run_id ORDER BY m.recorded_at)";
    let (version, unknown_columns) = (version(&queries)?, queries.unknown_columns);
    let is_proved = version.as_ref().is_some_and(|version| mapping.proved.contains(version));
    let mut notes = Vec::new();
    if let Some((name, version)) = mapping.preset.as_ref().zip(version).filter(|_| !is_proved) {
        let unwritten =
            if mapping.actions.writes.is_none() { ", but it is not written to" } else { "" };
        notes.push(format!("{name}'s schema is at version {version}, and the preset was proved on {}; its columns fit{unwritten}", mapping.proved.join(" and ")));
    }
    if mapping.preset.is_some() && !is_proved {
        mapping.actions.writes.get_or_insert(false);
    }
    let is_log_numbered = !runs.has("progress_seq");
    let lacks_time_of_change = !TIMES_OF_CHANGE.iter().any(|name| runs.has(name));
    let mut runs = with_defaults(runs, &defaults);
    for column in &mut runs.columns {
        column.is_stand_in_time = lacks_time_of_change && TIMES_OF_CHANGE.contains(&&*column.name);
    }
    Ok(Schema {
        capabilities: Capabilities::MAPPED,
        is_log_numbered,
        lacks_time_of_change,
        runs,
        keeps: RecordedTables { log: log.is_some(), beats: beats.is_some() },
        log: log.map(|log| with_defaults(log, &[("progress_seq", numbered), ("kind", "'step'")])),
        beats,
        schedules,
        services,
        states: mapping.state_names(),
        notes,
        unknown_columns,
        mapping,
        ..Schema::default()
    })
}

/// Describes the `changes` query, and warns of each column of it that is not read. Only a read of the past asks for it.
pub fn changes(driver: &dyn Driver, mapping: &Mapping) -> Result<Option<(Table, Vec<String>)>> {
    let Some(sql) = bracketed(&mapping.changes) else { return Ok(None) };
    let mut queries = QueryChecker { driver, mapping, unknown_columns: Vec::new() };
    let known = [ChangeCells::NAMES, &[RUN_KEY]].concat();
    let table = queries.table("changes", sql, &["run_id", "at", "state"], &known)?;
    Ok(Some((table, queries.unknown_columns)))
}

fn version(queries: &QueryChecker) -> Result<Option<String>> {
    let Some(sql) = bare(&queries.mapping.version) else { return Ok(None) };
    let mut found = None;
    // Not `first`, which may put the query in brackets. There a semicolon before a closing comment is an error.
    let read = queries.driver.scan(sql, &[], |[version]| {
        found = version.name(String::from);
        more_while(false)
    });
    read.map(|()| found).map_err(|error| queries.failed("version", error))
}
