//! Finds out whose schema a database has, and whether it is frozen.

use std::collections::BTreeMap;

use super::columns::{BEAT_COLUMNS, BEATS, LOG, LOG_COLUMNS, Need, RUN_COLUMNS, RUNS};
use super::{COPIED_DEADLINE, LIVE_INDEX, SNAPSHOT, Schema, mapped, migrations};
use crate::model::*;
use crate::store::driver::Driver;
use crate::store::presets::PRESETS;

/// Inside a transaction.
pub fn detect(driver: &dyn Driver, source: &Source) -> Result<Schema> {
    let names = driver.names()?;
    let has = |name: &str| names.iter().any(|known| known == name);
    let taken_at = has(SNAPSHOT).then(|| taken_at(driver)).transpose()?;
    let preset = PRESETS.iter().find(|preset| preset.tables.iter().all(|table| has(table)));
    let mut schema = match (&source.mapping, preset) {
        (Some(mapping), _) => mapped::schema(driver, mapping)?,
        _ if has(RUNS) => public(driver, &has)?,
        (None, Some(preset)) => {
            let now = taken_at.map_or_else(|| driver.now(), Ok)?;
            mapped::schema(driver, &(preset.mapping)(driver, now)?)?
        }
        (None, None) => return Err(foreign(source, &names)),
    };
    // A server's snapshot holds what its mapping yielded, in tables with the public names.
    if taken_at.is_some() && !schema.is_adopted() && schema.runs.has(COPIED_DEADLINE) {
        schema.access.layout = Layout::Mapped;
    }
    schema.access.taken_at = taken_at;
    Ok(schema)
}

fn taken_at(driver: &dyn Driver) -> Result<Time> {
    let times = driver.all(&format!("SELECT taken_at FROM {SNAPSHOT}"), &[], |[at]| at.time())?;
    times.into_iter().flatten().min().ok_or_else(|| {
        Error::new(Code::Damaged, "the snapshot does not say when it was taken")
            .hint("take it again")
    })
}

fn public(driver: &dyn Driver, has: &dyn Fn(&str) -> bool) -> Result<Schema> {
    let (layout, meta) = match has("runwatch_meta") {
        true => (Layout::Adopted, meta(driver)?),
        false => (Layout::Plain, BTreeMap::new()),
    };
    let table = |name, columns| driver.describe(name)?.fit(name, columns, Need::ToRead);
    let log = has(LOG).then(|| table(LOG, LOG_COLUMNS)).transpose()?;
    let beats = has(BEATS).then(|| table(BEATS, BEAT_COLUMNS)).transpose()?;
    let kept = |key: &str| meta.get(key).is_none_or(|value| value == "true");
    Ok(Schema {
        access: Access { layout, taken_at: None },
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
    })
}

/// `runwatch_meta`, unless its version is one that this release cannot read.
pub fn meta(driver: &dyn Driver) -> Result<BTreeMap<String, String>> {
    let sql = "SELECT name, value FROM runwatch_meta";
    let pairs = driver.all(sql, &[], |[name, value]| (name.string(), value.string()))?;
    let meta = pairs.into_iter().collect();
    migrations::version(&meta).map(|_| meta)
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
