//! Databases with a schema of their own, read through queries that yield the public columns.

use std::collections::BTreeMap;

use super::Schema;
use super::columns::{BEAT_COLUMNS, LOG_COLUMNS, Need, RUN_COLUMNS};
use super::table::{Column, Table};
use crate::model::*;
use crate::store::driver::Driver;

pub fn schema(driver: &dyn Driver, mapping: &Mapping) -> Result<Schema> {
    let table = |key: &str, select: &str, needed| {
        let what = format!("the mapping's `{key}` query");
        // The line break ends a trailing comment.
        let relation = format!("({}\n)", select.trim().trim_end_matches(';'));
        let names =
            driver.columns_of(&format!("SELECT * FROM {relation} mapped")).map_err(|error| {
                Error::new(error.code, format!("{what} failed: {error}"))
                    .hint("it must be one SELECT; correct it in the configuration")
            })?;
        let columns = names
            .iter()
            .map(|name| Column { name: name.to_lowercase(), ..Column::default() })
            .collect();
        let table = Table { relation, columns, is_ordered: false }.fit(&what, needed, Need::ToRead);
        table.map_err(|error| {
            error.hint("name it with AS; `NULL AS name` will do where there is no such value")
        })
    };
    let optional = |key, select: &Option<String>, needed| {
        select.as_ref().map(|select| table(key, select, needed)).transpose()
    };
    let runs = table("runs", &mapping.runs, RUN_COLUMNS)?;
    let log = optional("progress", &mapping.progress, LOG_COLUMNS)?;
    let beats = optional("heartbeats", &mapping.heartbeats, BEAT_COLUMNS)?;
    Ok(Schema {
        access: Access { layout: Layout::Mapped, taken_at: None },
        runs,
        keeps: KeptTables { log: log.is_some(), beats: beats.is_some() },
        log,
        beats,
        meta: BTreeMap::new(),
        states: mapping.states.clone(),
        has_live_index: false,
    })
}
