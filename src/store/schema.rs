//! What a database holds. Queries are built from this, so a plain, an adopted and a mapped
//! database share one read path.

pub mod adopt;
pub mod mapped;
pub mod migrations;

use std::collections::BTreeMap;

use super::driver::value::Value;
use super::driver::{Driver, Intent};
use crate::model::{
    Access, Code, CommandLine, Error, KeptTables, Location, Result, Source, State, Stored, Time,
};

pub const RUNS: &str = "agent_runs";
pub const LOG: &str = "run_progress";
pub const BEATS: &str = "heartbeats";
/// Marks a copy made by `snapshot`.
pub const SNAPSHOT: &str = "runwatch_snapshot";
pub const LIVE_INDEX: &str = "runwatch_live";

pub const RUN_COLUMNS: &[&str] = &[
    "run_id",
    "state",
    "progress_seq",
    "progress_kind",
    "progress_at",
    "updated_at",
    "lease_token",
];
pub const LOG_COLUMNS: &[&str] = &["run_id", "progress_seq", "kind", "detail_json", "recorded_at"];
pub const BEAT_COLUMNS: &[&str] = &["worker_id", "ts", "seq", "state"];

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// In lower case, as is `declared`, unless the store tells cases apart.
    pub name: String,
    pub declared: String,
    pub not_null: bool,
    /// The values of an enum.
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What goes after FROM: a name, or a query in brackets.
    pub relation: String,
    pub columns: Vec<Column>,
    /// A real table, and on SQLite one with a rowid.
    pub is_ordered: bool,
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_some()
    }

    pub fn declared(&self, name: &str) -> &str {
        self.column(name).map_or("", |column| &column.declared)
    }

    pub fn is_not_null(&self, name: &str) -> bool {
        self.column(name).is_some_and(|column| column.not_null)
    }

    /// `alias.name`, or NULL where the table has no such column.
    pub fn select(&self, alias: &str, name: &str) -> String {
        if self.has(name) { format!("{alias}.{name}") } else { "NULL".to_owned() }
    }

    /// A counter that compares as a number even if it was declared as text.
    pub fn counter(&self, alias: &str, name: &str) -> String {
        match ["text", "char"].iter().any(|word| self.declared(name).contains(word)) {
            true => format!("CAST({alias}.{name} AS BIGINT)"),
            false => self.select(alias, name),
        }
    }

    pub fn require(self, what: &str, needed: &[&str]) -> Result<Self> {
        let missing: Vec<_> = needed.iter().copied().filter(|name| !self.has(name)).collect();
        if missing.is_empty() {
            return Ok(self);
        }
        let noun = if missing.len() == 1 { "column" } else { "columns" };
        Err(Error::new(
            Code::NotARunDatabase,
            format!("{what} lacks the {noun} {}", missing.join(", ")),
        )
        .hint(format!(
            "it needs {}; a source with names of its own can be mapped in the configuration",
            needed.join(", ")
        )))
    }
}

#[derive(Debug)]
pub struct Schema {
    pub access: Access,
    pub runs: Table,
    pub log: Option<Table>,
    pub beats: Option<Table>,
    pub keeps: KeptTables,
    /// `runwatch_meta`; empty unless the database is adopted.
    pub meta: BTreeMap<String, String>,
    /// A mapped source's names for states, in upper case.
    pub states: BTreeMap<String, State>,
    pub has_live_index: bool,
    pub taken_at: Option<Time>,
}

impl Schema {
    pub fn detect(driver: &dyn Driver, source: &Source) -> Result<Self> {
        driver.within(Intent::Read, || Self::read(driver, source))
    }

    /// Inside a transaction.
    pub fn read(driver: &dyn Driver, source: &Source) -> Result<Self> {
        let names = driver.names()?;
        let has = |name: &str| names.iter().any(|known| known == name);
        let mut taken_at = None;
        if has(SNAPSHOT) {
            let times = driver
                .all(&format!("SELECT taken_at FROM {SNAPSHOT}"), &[], |row| row[0].time())?;
            let damaged = || {
                Error::new(Code::Damaged, "the snapshot does not say when it was taken")
                    .hint("take it again")
            };
            taken_at = Some(times.into_iter().flatten().min().ok_or_else(damaged)?);
        }
        let mut schema = match &source.mapping {
            Some(mapping) => mapped::schema(driver, mapping)?,
            None if has(RUNS) => Self::public(driver, &has)?,
            None => match mapped::preset(driver, &has, taken_at)? {
                Some(mapping) => mapped::schema(driver, &mapping)?,
                None => return Err(foreign(source, &names)),
            },
        };
        if taken_at.is_some() {
            schema.access = Access::Snapshot;
            schema.taken_at = taken_at;
        }
        Ok(schema)
    }

    fn public(driver: &dyn Driver, has: &dyn Fn(&str) -> bool) -> Result<Self> {
        let meta = if has("runwatch_meta") { read_meta(driver)? } else { BTreeMap::new() };
        let is_adopted = has("runwatch_meta");
        if is_adopted {
            migrations::version(&meta)?;
        }
        let table = |name, needed| driver.describe(name)?.require(name, needed);
        // Reading needs less than writing: a log with no details still has its boundaries.
        let log = has(LOG)
            .then(|| table(LOG, &["run_id", "progress_seq", "kind", "recorded_at"]))
            .transpose()?;
        let beats = has(BEATS).then(|| table(BEATS, &["worker_id", "ts"])).transpose()?;
        let kept = |key: &str| meta.get(key).is_none_or(|value| value == "true");
        Ok(Self {
            access: if is_adopted { Access::Adopted } else { Access::Plain },
            runs: table(RUNS, RUN_COLUMNS)?,
            keeps: KeptTables {
                log: log.is_some() && kept("keeps_log"),
                beats: beats.is_some() && kept("keeps_beats"),
            },
            log,
            beats,
            meta,
            states: BTreeMap::new(),
            has_live_index: has(LIVE_INDEX),
            taken_at: None,
        })
    }

    /// Whether the `runwatch_*` tables are there. A snapshot may have them too.
    pub fn is_adopted(&self) -> bool {
        !self.meta.is_empty()
    }

    /// Whether `init` made this public table.
    pub fn is_ours(&self, table: &str) -> bool {
        self.meta.get("made_tables").is_some_and(|made| made.split(',').any(|name| name == table))
    }

    pub fn state(&self, cell: &Value) -> Stored<State> {
        let known = cell.text().and_then(|text| {
            let mapped = (!self.states.is_empty())
                .then(|| self.states.get(&text.trim().to_uppercase()))
                .flatten();
            mapped.copied().or_else(|| text.trim().parse().ok())
        });
        cell.stored(known)
    }
}

pub fn read_meta(driver: &dyn Driver) -> Result<BTreeMap<String, String>> {
    let text = |cell: &Value| cell.text().unwrap_or_default().into_owned();
    let pairs = driver
        .all("SELECT name, value FROM runwatch_meta", &[], |row| (text(&row[0]), text(&row[1])))?;
    Ok(pairs.into_iter().collect())
}

fn foreign(source: &Source, names: &[String]) -> Error {
    let init = source.aim(CommandLine::new("init"));
    let (message, hint) = match names.is_empty() {
        true => (
            "the database has no tables",
            format!("check --db, or make it a run database with `{init}`"),
        ),
        false => (
            "not a run database: it has no agent_runs table",
            "check --db; a database with a schema of its own can be mapped in the configuration"
                .to_owned(),
        ),
    };
    let elsewhere = match source.location {
        Location::File(_) => "",
        Location::Postgres(_) => {
            "; for tables in another schema, add options=-csearch_path%3DSCHEMA to the URL's query"
        }
    };
    Error::new(Code::NotARunDatabase, message).hint(hint + elsewhere)
}
