//! Reads `timestamp` columns, which store no zone, on a server that is not on UTC. [`ZoneChoice`] has the rule.

use std::io::Write;
use std::path::Path;

use super::cache::ConnectionCache;
use super::driver::Driver;
use super::schema::Schema;
use super::schema::table::Table;
use super::side_database::create_private_folder;
use super::sql_text::{listed, quoted};
use super::tx::Tx;
use crate::model::*;

/// The columns that date something that has happened, and so cannot lie in the future.
const PAST: [&str; 8] = [
    "updated_at",
    "progress_at",
    "leased_at",
    "created_at",
    "heartbeat_at",
    "recorded_at",
    "ts",
    "last_at",
];
/// The other times that runwatch reads.
const OTHERS: [&str; 7] =
    ["not_before", "due_at", "deadline", "wakes_at", "answered_at", "first_started_at", "at"];

/// Finds out how the source's times with no zone are meant, and makes `schema` read them so. Call it in a
/// transaction. The evidence is kept in `state_folder`, if that can be written.
pub fn settle(
    driver: &dyn Driver,
    schema: &mut Schema,
    location: &Location,
    state_folder: Option<&Path>,
) -> Result<()> {
    let Some(server) = driver.server_zone() else { return Ok(()) };
    let mut columns = Vec::new();
    for table in tables(schema) {
        columns.push(table.map_or(Ok(Vec::new()), |table| zoneless_columns(driver, table))?);
    }
    if columns.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let name = digest(format!("{location} {} {}", server.name, schema.runs.relation));
    let file = state_folder.filter(|_| !schema.capabilities.is_snapshot());
    let file = file.map(|folder| folder.join("zones").join(name));
    let before: Option<ZoneSample> =
        file.as_ref().and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
    let cache = ConnectionCache::default();
    let tx = Tx::new(driver, schema, &cache);
    let now = tx.now()?;
    let newest = tx.newest_zoneless(&columns, server.latest_possible(now))?;
    let choice = ZoneChoice::new(server, driver.declared_zone()?, newest, before, now);
    let is_new = before.is_none_or(|it| (it.newest, it.proved) != (newest, choice.sample.proved));
    if let Some(file) = file.filter(|_| is_new) {
        // Without the file, the next read has only its own evidence.
        let _ = save(&file, &choice.sample);
    }
    if let Some(zone) = choice.local_zone() {
        driver.use_zone(zone);
        let Schema { runs, log, beats, schedules, services, .. } = schema;
        let tables =
            [Some(runs), log.as_mut(), beats.as_mut(), schedules.as_mut(), services.as_mut()];
        for (table, names) in tables.into_iter().zip(&columns) {
            table.into_iter().for_each(|table| read_as_local(table, names));
        }
        schema.notes.push(format!("times with no zone are read as {} time", zone.name));
    }
    schema.zone = Some(choice);
    Ok(())
}

/// Makes a query that was described after [`settle`] read its times with no zone as the other tables do.
pub fn apply(driver: &dyn Driver, schema: &Schema, table: &mut Table) -> Result<()> {
    if schema.zone.as_ref().is_some_and(|choice| choice.local_zone().is_some()) {
        let names = zoneless_columns(driver, table)?;
        read_as_local(table, &names);
    }
    Ok(())
}

/// The tables and queries that may yield times.
fn tables(schema: &Schema) -> [Option<&Table>; 5] {
    let Schema { runs, log, beats, schedules, services, .. } = schema;
    [Some(runs), log.as_ref(), beats.as_ref(), schedules.as_ref(), services.as_ref()]
}

fn is_zoneless(column_type: &str) -> bool {
    column_type.starts_with("timestamp") && column_type.ends_with("without time zone")
}

fn zoneless_columns(driver: &dyn Driver, table: &Table) -> Result<Vec<&'static str>> {
    let mut names: Vec<_> = PAST.into_iter().chain(OTHERS).filter(|name| table.has(name)).collect();
    if names.iter().all(|name| !table.declared(name).is_empty()) {
        names.retain(|name| is_zoneless(table.declared(name)));
        return Ok(names);
    }
    // A mapping's query declares no types. The outer join yields one row of NULLs, and reads nothing.
    let types = listed(names.iter().map(|name| format!("pg_typeof(m.{name})")));
    let sql = format!(
        "SELECT concat_ws(',', {types}) FROM (SELECT 1) one LEFT JOIN (SELECT * FROM {} m LIMIT 0) m ON true",
        table.relation
    );
    let types = driver.first(&sql, &[], |[types]| Some(types.string()))?.unwrap_or_default();
    let typed = names.into_iter().zip(types.split(','));
    Ok(typed.filter(|(_, kind)| is_zoneless(kind)).map(|(name, _)| name).collect())
}

/// Makes `table` yield the columns `names` as instants. Each also stays as it is stored, since indexes order by that.
fn read_as_local(table: &mut Table, names: &[&str]) {
    if names.is_empty() {
        return;
    }
    let mut instants = Vec::new();
    for column in table.columns.iter_mut().filter(|column| names.contains(&column.name.as_str())) {
        column.is_local_time = true;
        // A zero time stands for none, whatever the zone.
        let stored = format!("nullif(nullif(z.{}, 'epoch'), '0001-01-01')", column.stored_name());
        instants.push(format!("CAST({stored} AS TIMESTAMPTZ) AS {}", column.name));
    }
    let renamed = listed(table.columns.iter().map(|column| quoted(&column.stored_name())));
    table.relation =
        format!("(SELECT z.*, {} FROM {} z({renamed}))", listed(instants), table.relation);
}

fn save(file: &Path, sample: &ZoneSample) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    create_private_folder(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&serde_json::to_vec(sample)?)?;
    new.persist(file).map(drop).map_err(|failure| failure.error)
}

impl Tx<'_> {
    /// How the source's times with no zone are read, if it has any and its server is not on UTC.
    pub fn zone(&self) -> Option<&ZoneChoice> {
        self.schema.zone.as_ref()
    }

    /// The newest time up to `latest` in the [`PAST`] ones of `columns`, which has a list for each of [`tables`].
    fn newest_zoneless(&self, columns: &[Vec<&str>], latest: Time) -> Result<Option<Time>> {
        let mut newest = None;
        for (table, names) in tables(self.schema).into_iter().zip(columns) {
            let Some(table) = table else { continue };
            let past = names.iter().filter(|name| PAST.contains(name));
            let (indexed, others): (Vec<&str>, Vec<&str>) = past.partition(|name| {
                table.is_ordered && ["updated_at", "recorded_at", "ts"].contains(*name)
            });
            let mut queries = Vec::new();
            for key in indexed.iter().filter_map(|name| self.dialect().arrival(table, "r", name)) {
                let from = &table.relation;
                queries.push(format!("SELECT max({key}) FROM {from} r WHERE {key} <= '{latest}'"));
            }
            if !others.is_empty() {
                let of_column =
                    |name| format!("max(r.{name}) FILTER (WHERE r.{name} <= '{latest}')");
                let greatest = listed(others.iter().map(of_column));
                queries
                    .push(format!("SELECT greatest({greatest}) FROM {}", self.current_rows(table)));
            }
            for sql in queries {
                newest = newest.max(self.driver.first(&sql, &[], |[at]| at.time())?);
            }
        }
        Ok(newest)
    }

    /// What follows FROM to read the rows of `table` as `r`, without the history where that can be left out.
    fn current_rows(&self, table: &Table) -> String {
        let live = format!("{} WHERE {}", self.live_from(), self.is_live());
        if table.has("recorded_at") && self.schema.mapping.live.is_some() {
            format!("{} r WHERE r.run_id IN (SELECT r.run_id FROM {live})", table.relation)
        } else if !std::ptr::eq(table, &self.schema.runs) {
            format!("{} r", table.relation)
        } else if table.is_ordered {
            live
        } else {
            self.live_and_recent_from()
        }
    }
}
