//! Detects whether a database is plain, adopted or mapped, and whether it is a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::{
    BEAT_COLUMNS, BEATS, ColumnNeed, LOG, LOG_COLUMNS, PARENT, RUN_COLUMNS, RUNS,
};
use super::{
    COPIED_CHANGES, COPIED_DEADLINE, COPIED_MAPPING, COPIED_SCHEDULES, COPIED_SERVICES,
    ENDED_INDEXES, LIVE_INDEX, QUEUE_INDEX, SNAPSHOT, SUBRUN_INDEX, Schema, embedded, engines,
    mapped, migrations, template,
};
use crate::model::*;
use crate::store::driver::{Driver, Intent};

/// In `runwatch_meta`: the run tables were put beside an engine on purpose.
pub const ALONGSIDE: &str = "alongside";

/// Reads the database's schema. Call it in a transaction.
pub fn detect(driver: &dyn Driver, source: &Source, intent: Intent) -> Result<Schema> {
    let names = driver.names()?;

    let taken_at = names.contains(SNAPSHOT).then(|| taken_at(driver)).transpose()?;
    let own = source.mapping.as_deref().cloned().unwrap_or_default();
    let mapped_schema = |mapping| mapped::schema(driver, template::resolve(driver, mapping)?);
    let mut schema = if names.contains(COPIED_MAPPING) {
        let policy = Mapping { policy: own.policy, ..Mapping::default() };
        let copied = mapped_schema(copied_mapping(driver, &names)?.amended(policy))?;
        Schema { unknown_columns: Vec::new(), ..copied }
    } else if own.stands_alone() {
        mapped_schema(own)?
    } else if names.contains(RUNS) && own.preset.is_none() && own.schema.is_none() {
        let mut schema = public(driver, &names, own.clone())?;
        let beside = if intent == Intent::Read { engines::find(driver, &own)? } else { Vec::new() };
        // Version 0.1 could create empty run tables beside an engine's. Those would read as a healthy fleet.
        if !beside.is_empty()
            && !schema.meta.contains_key(ALONGSIDE)
            && !driver.exists(&format!("SELECT 1 FROM {RUNS} LIMIT 1"), &[])?
        {
            schema = engine_schema(driver, source, beside)?;
            schema.notes.push(format!("{RUNS} is empty, so the engine beside it is read"));
        } else if !beside.is_empty() {
            schema.notes.push(format!(
                "it also holds {}, which is not read; `runwatch map` prints a source for it",
                engines::names(&beside)
            ));
        }
        schema
    } else {
        match engines::find(driver, &own)? {
            found if found.is_empty() => return Err(not_a_run_database(source, &driver.tables()?)),
            found => engine_schema(driver, source, found)?,
        }
    };
    // Version 0.1 marked a snapshot of a mapped source by this column alone.
    if taken_at.is_some() && !schema.is_adopted() && schema.runs.has(COPIED_DEADLINE) {
        schema.capabilities = Capabilities::MAPPED;
    }
    schema.capabilities =
        taken_at.map_or(schema.capabilities, |at| schema.capabilities.snapshot_at(at));
    if schema.is_mapped() {
        schema.address = address(driver, source, &schema.mapping).into();
    }
    if schema.capabilities.can_write() && !schema.has_live_index {
        let init = source.aim(CommandLine::new("init"));
        schema.notes.push(format!(
            "{RUNS} was rebuilt, so changes in plain SQL may go unrecorded; run `{init}`"
        ));
    }
    Ok(schema)
}

fn address(driver: &dyn Driver, source: &Source, mapping: &Mapping) -> EngineAddress {
    let url = match &source.location {
        Location::File(path) => {
            format!("sqlite:///{}", std::path::absolute(path).unwrap_or(path.clone()).display())
        }
        server => driver.url_for_other_programs().unwrap_or_else(|| server.to_string()),
    };
    EngineAddress { url, schema: mapping.schema.clone() }
}

/// The schema of the one engine among `found`, or of the one that the connection's search path chooses.
fn engine_schema(driver: &dyn Driver, source: &Source, found: Vec<Mapping>) -> Result<Schema> {
    let (mut engines, embedded) = match engines::on_path(driver, &found)?.as_slice() {
        [chosen] if chosen.schema.as_deref() != Some("public") => {
            (vec![Mapping::clone(chosen)], Vec::new())
        }
        _ => embedded::split(driver, found)?,
    };
    if engines.len() != 1 {
        let message = format!("it holds more than one engine: {}", engines::names(&engines));
        let map = source.aim(CommandLine::new("map"));
        return Err(Error::new(Code::NotARunDatabase, message)
            .hint(format!("`{map}` prints a configuration with a source for each")));
    }
    let mapping = template::resolve(driver, engines.remove(0))?;
    Ok(Schema { embedded, ..mapped::schema(driver, mapping)? })
}

/// The mapping stored in a snapshot. A server's snapshot has no queries, since it holds their results as tables.
fn copied_mapping(driver: &dyn Driver, names: &BTreeSet<String>) -> Result<Mapping> {
    let sql = format!("SELECT mapping FROM {COPIED_MAPPING}");
    let stored = driver.first(&sql, &[], |[json]| json.parsed::<Mapping>()?.ok())?;
    let message = "the snapshot's mapping cannot be read";
    let stored = stored.ok_or_else(|| Error::new(Code::Damaged, message).hint("take it again"))?;
    if stored.runs.is_some() {
        return Ok(stored);
    }
    let whole =
        |table: &str| names.contains(table).then(|| Sql::Text(format!("SELECT * FROM {table}")));
    Ok(Mapping {
        runs: whole(RUNS),
        progress: whole(LOG),
        heartbeats: whole(BEATS),
        schedules: whole(COPIED_SCHEDULES),
        services: whole(COPIED_SERVICES),
        changes: whole(COPIED_CHANGES),
        ..stored
    })
}

fn taken_at(driver: &dyn Driver) -> Result<Time> {
    let times = driver.all(&format!("SELECT taken_at FROM {SNAPSHOT}"), &[], |[at]| at.time())?;
    times.into_iter().flatten().min().ok_or_else(|| {
        Error::new(Code::Damaged, "the snapshot does not say when it was taken")
            .hint("take it again")
    })
}

fn public(driver: &dyn Driver, names: &BTreeSet<String>, mapping: Mapping) -> Result<Schema> {
    // A ledger has `runwatch_meta` too, and may be in a snapshot or on this role's search path.
    let is_adoption = |meta: &BTreeMap<_, _>| {
        meta.contains_key("adopted_at") || !meta.contains_key(migrations::IS_LEDGER)
    };
    let (capabilities, meta) =
        match names.contains("runwatch_meta").then(|| meta(driver)).transpose()? {
            Some(meta) if is_adoption(&meta) => (Capabilities::ADOPTED, meta),
            // The owner's workers use their own state names, so runwatch must not write its names here.
            _ if !mapping.states.is_empty() => (Capabilities::MAPPED, BTreeMap::new()),
            _ => (Capabilities::PLAIN, BTreeMap::new()),
        };
    let states = mapping.state_names();
    let is_revived =
        |state: &&State| states.get(&state.to_string()).is_some_and(|ours| !ours.is_final());
    // The index of live runs omits the final states, and runwatch writes them itself.
    if let Some(state) = State::FINAL.iter().find(is_revived).filter(|_| capabilities.has_audit_log)
    {
        let message = format!("in an adopted database {state} is always final");
        let hint = "take it out of `states` in the configuration";
        return Err(Error::new(Code::Config, message).hint(hint));
    }
    let table = |name, columns| driver.describe(name)?.fit(name, columns, ColumnNeed::ToRead);
    let log = names.contains(LOG).then(|| table(LOG, LOG_COLUMNS)).transpose()?;
    let beats = names.contains(BEATS).then(|| table(BEATS, BEAT_COLUMNS)).transpose()?;
    let runs = table(RUNS, RUN_COLUMNS)?;
    let kept = |key: &str| meta.get(key).is_none_or(|value| value == "true");
    Ok(Schema {
        capabilities,
        version: if meta.is_empty() { 0 } else { migrations::version(&meta)? },
        keeps: RecordedTables {
            log: log.is_some() && kept("keeps_log"),
            beats: beats.is_some() && kept("keeps_beats"),
        },
        log,
        beats,
        meta,
        states,
        mapping,
        has_live_index: names.contains(LIVE_INDEX),
        has_queue_index: names.contains(QUEUE_INDEX),
        has_subrun_index: names.contains(SUBRUN_INDEX) && runs.has(PARENT),
        runs,
        indexed_when_ended: ENDED_INDEXES
            .into_iter()
            .filter_map(|(column, index)| names.contains(index).then_some(column))
            .collect(),
        ..Schema::default()
    })
}

/// The schema of a database that is used only for runwatch's own tables; `None` if it has none.
pub fn own_tables(driver: &dyn Driver) -> Result<Option<Schema>> {
    if !driver.names()?.contains("runwatch_meta") {
        return Ok(None);
    }
    let meta = meta(driver)?;
    let version = migrations::version(&meta)?;
    Ok(Some(Schema { capabilities: Capabilities::ADOPTED, version, meta, ..Schema::default() }))
}

/// The schema of a `beats_from` database, of which only `heartbeats` is read.
pub fn beats_schema(driver: &dyn Driver) -> Result<Schema> {
    if !driver.names()?.contains(BEATS) {
        return Err(Error::new(Code::NotARunDatabase, format!("it has no {BEATS} table"))
            .hint("check `beats_from` in the configuration"));
    }
    let beats = driver.describe(BEATS)?.fit(BEATS, BEAT_COLUMNS, ColumnNeed::ToRead)?;
    Ok(Schema { beats: Some(beats), ..Schema::default() })
}

/// `runwatch_meta`, unless its version is one that this release cannot read.
fn meta(driver: &dyn Driver) -> Result<BTreeMap<String, String>> {
    let sql = "SELECT name, value FROM runwatch_meta";
    let pairs = driver.all(sql, &[], |[name, value]| (name.string(), value.string()))?;
    let meta = pairs.into_iter().collect();
    migrations::version(&meta).map(|_| meta)
}

fn not_a_run_database(source: &Source, tables: &[(Option<String>, String)]) -> Error {
    let command = |name| source.aim(CommandLine::new(name));
    let error = |message: &str| Error::new(Code::NotARunDatabase, message);
    if let Some((Some(schema), _)) = tables.iter().find(|(_, name)| name == RUNS) {
        let place = format!("the schema {schema}, which is not on this role's search_path");
        let hint = "add schema=SCHEMA to the URL's query, and grant the role USAGE on it";
        return error(&format!("its {RUNS} table is in {place}")).hint(hint);
    }
    if tables.is_empty() {
        return error("the database has no tables")
            .hint(format!("check --db, or make it a run database with `{}`", command("init")));
    }
    error(&format!("not a run database: it has no {RUNS} table, and no engine that runwatch knows"))
        .hint(format!(
            "check --db; for tables of your own, `{}` drafts a mapping, which --config then names",
            command("map")
        ))
}
