//! The watchdog's data as schema version 1 stored it.
//!
//! The migration does not rewrite incidents or notices, because there may be very many. Each stays
//! in its old form until a watchdog next changes it.

use serde_json::{Map, Value as Json};

use super::moved_table::MovedTable;
use crate::model::*;
use crate::store::driver::value::Value;

/// A mapped source's tick was named `IDENTITY:NAME`, and either part may hold a colon. The identities
/// are known from the rows `IDENTITY:*` of `runwatch_memories`, which were written with each tick.
pub const TICKS: MovedTable = MovedTable {
    name: "runwatch_ticks",
    select: "SELECT source, CASE source WHEN '' THEN name ELSE substr(name, length(source) + 2) END AS name, \
             interval_ms, last_tick_at, watching_since, stopped_at \
             FROM (SELECT w.*, coalesce((SELECT max(substr(m.watchdog, 1, length(m.watchdog) - 2)) FROM runwatch_memories m \
             WHERE m.watchdog LIKE '_%:*' AND m.watchdog = substr(w.name, 1, length(m.watchdog) - 1) || '*'), '') AS source \
             FROM runwatch_watchdogs w) named",
};

pub const SOURCE_STATES: MovedTable = MovedTable {
    name: "runwatch_source_states",
    select: "SELECT CASE watchdog WHEN '*' THEN '' ELSE substr(watchdog, 1, length(watchdog) - 2) END AS source, \
             CASE part WHEN 'sightings' THEN 'observations' WHEN 'census' THEN 'progress_sample' ELSE 'watch_period' END AS part, \
             record FROM runwatch_memories \
             WHERE (watchdog = '*' OR watchdog LIKE '_%:*') AND part IN ('sightings', 'census', 'watch')",
};

/// A scope's rows were named `scope:SCOPE`. Its list of sources may instead be under a watchdog's
/// default name, `HOST-SCOPE`. A scope has six characters.
pub const SCOPES: MovedTable = MovedTable {
    name: "runwatch_scopes",
    select: "SELECT substr(watchdog, length(watchdog) - 5) AS scope, max(CASE part WHEN 'scope' THEN record END) AS record, \
             coalesce(max(CASE WHEN part = 'sources' AND watchdog LIKE 'scope:%' THEN record END), \
             max(CASE part WHEN 'sources' THEN record END)) AS known_sources \
             FROM runwatch_memories WHERE watchdog LIKE 'scope:______' OR watchdog LIKE '%-______' GROUP BY 1",
};

/// Pending actions were stored in the outbox, as notices for a channel named `:deeds`.
pub const OUTBOX: MovedTable = MovedTable {
    name: "runwatch_outbox",
    select: "SELECT id, channel, notice, attempts, due_at, NULL AS scope, NULL AS last_error, NULL AS refusals, \
             NULL AS refused_with, NULL AS hold_until FROM runwatch_outbox WHERE channel <> ':deeds'",
};

/// The migration runs these once it has copied [`TICKS`], [`SOURCE_STATES`] and [`SCOPES`].
pub const AFTER_COPYING: [&str; 4] = [
    "INSERT INTO runwatch_pending_actions (record) SELECT notice FROM runwatch_outbox WHERE channel = ':deeds' ORDER BY id",
    "DELETE FROM runwatch_outbox WHERE channel = ':deeds'",
    "DELETE FROM runwatch_watchdogs",
    "DELETE FROM runwatch_memories",
];

/// Reads an incident whose notified channels are split over two lists. If its record has no dedup key,
/// the key is the start of its `subject`.
pub fn incident(subject: &Value, record: &Value) -> Option<Incident> {
    let mut members: Map<String, Json> = record.parsed()?.ok()?;
    let lists =
        ["told", "told_receivers"].into_iter().filter_map(|name| members.get(name)?.as_array());
    let notified = lists.flatten().cloned().collect();
    members.insert("notified".to_owned(), notified);
    if members.get("key").is_none_or(Json::is_null) {
        members.insert("key".to_owned(), subject.string().get(..16)?.into());
    }
    serde_json::from_value(members.into()).ok()
}

/// Reads the delivery state from inside a notice's JSON.
pub fn delivery_in(notice: &Value) -> DeliveryState {
    let read = || {
        serde_json::from_value(notice.parsed::<Map<String, Json>>()?.ok()?.remove("delivery")?).ok()
    };
    read().unwrap_or_default()
}
