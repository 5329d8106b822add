//! Databases with a schema of their own, read through queries that yield the public columns.

use std::collections::BTreeMap;

use super::{Column, RUN_COLUMNS, Schema, Table};
use crate::model::{Access, Error, KeptTables, Mapping, Result, State, Time};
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
        let table = Table { relation, columns, is_ordered: false }.require(&what, needed);
        table.map_err(|error| {
            error.hint("name it with AS; `NULL AS name` will do where there is no such value")
        })
    };
    let optional = |key, select: &Option<String>, needed| {
        select.as_ref().map(|select| table(key, select, needed)).transpose()
    };
    let runs = table("runs", &mapping.runs, RUN_COLUMNS)?;
    let log = optional(
        "progress",
        &mapping.progress,
        &["run_id", "progress_seq", "kind", "recorded_at"],
    )?;
    let beats = optional("heartbeats", &mapping.heartbeats, &["worker_id", "ts"])?;
    Ok(Schema {
        access: Access::Mapped,
        runs,
        keeps: KeptTables { log: log.is_some(), beats: beats.is_some() },
        log,
        beats,
        meta: BTreeMap::new(),
        states: mapping.states.clone(),
        has_live_index: false,
        taken_at: None,
    })
}

/// The mapping for a schema that runwatch knows by its tables.
pub fn preset(
    driver: &dyn Driver,
    has: &dyn Fn(&str) -> bool,
    taken_at: Option<Time>,
) -> Result<Option<Mapping>> {
    if !(has("workflow_status") && has("operation_outputs")) {
        return Ok(None);
    }
    let now = taken_at.map_or_else(|| driver.now(), Ok)?;
    let (workflows, steps) =
        (driver.describe("workflow_status")?, driver.describe("operation_outputs")?);
    let workflows = workflows.require("DBOS's workflow_status", &["queue_name"])?;
    let steps = steps.require("DBOS's operation_outputs", &["completed_at_epoch_ms"])?;
    Ok(Some(dbos(&workflows, &steps, now)))
}

/// DBOS stores a row for each step that ended. A sleep's row is there from its start, with the
/// time of waking as its end: a deadline until then, and progress after.
///
/// `function_id` is no sequence: it is given out when a step starts, so one in flight leaves a
/// hole and a later one may end first. Events are numbered in the order in which they ended.
fn dbos(workflows: &Table, outputs: &Table, now: Time) -> Mapping {
    let steps = "FROM operation_outputs o WHERE o.workflow_uuid = w.workflow_uuid";
    let ended = format!("coalesce(o.completed_at_epoch_ms, 0) <= {}", now.as_millis());
    // A wait for a message stores its time limit as a sleep that has ended, with the limit in
    // seconds as its output. The wait's own row, just before it, comes when the wait is over.
    let is_wait = format!(
        "o.function_name = 'DBOS.sleep' AND {} = 'portable_json' AND o.function_id > 1 \
         AND NOT EXISTS (SELECT 1 FROM operation_outputs e \
           WHERE e.workflow_uuid = o.workflow_uuid AND e.function_id = o.function_id - 1)",
        outputs.select("o", "serialization"),
    );
    let optional = |name| workflows.select("w", name);
    let runs = format!(
        "SELECT w.workflow_uuid AS run_id, w.status AS state, NULL AS lease_token, \
           (SELECT count(*) {steps} AND {ended}) \
             + CASE WHEN w.status = 'SUCCESS' THEN 1 ELSE 0 END AS progress_seq, \
           NULL AS progress_kind, NULL AS progress_at, \
           w.updated_at AS updated_at, w.created_at AS created_at, w.queue_name AS queue, \
           w.executor_id AS lease_owner, {} AS leased_at, {} AS not_before, \
           CASE WHEN w.recovery_attempts > 1 THEN w.recovery_attempts - 1 ELSE 0 END AS retry_count, \
           (SELECT max(CASE WHEN NOT {ended} THEN o.completed_at_epoch_ms \
              WHEN {is_wait} THEN CAST(CAST(o.output AS DOUBLE PRECISION) * 1000 AS BIGINT) END) \
            {steps}) AS deadline \
         FROM workflow_status w",
        optional("started_at_epoch_ms"),
        optional("delay_until_epoch_ms"),
    );
    // `updated_at` is cut to the second, so a success is dated no earlier than its last step.
    let progress = format!(
        "SELECT run_id, row_number() OVER ending AS progress_seq, kind, detail_json, \
           max(ended_at) OVER ending AS recorded_at \
         FROM (SELECT o.workflow_uuid AS run_id, 0 AS is_last, o.function_id, \
             CASE WHEN o.error IS NULL THEN 'step_completed' ELSE 'step_error' END AS kind, \
             '{{\"step\":\"' || replace(replace(o.function_name, '\\', '\\\\'), '\"', '\\\"') \
               || '\",\"function_id\":' || o.function_id || '}}' AS detail_json, \
             o.completed_at_epoch_ms AS ended_at \
           FROM operation_outputs o WHERE {ended} \
           UNION ALL SELECT w.workflow_uuid, 1, 0, 'run_succeeded', NULL, w.updated_at \
           FROM workflow_status w WHERE w.status = 'SUCCESS') events \
         WINDOW ending AS (PARTITION BY run_id ORDER BY is_last, coalesce(ended_at, 0), function_id)"
    );
    let states = [
        ("PENDING", State::Executing),
        ("ENQUEUED", State::Queued),
        ("DELAYED", State::Queued),
        ("SUSPENDED", State::Blocked),
        ("SUCCESS", State::Succeeded),
        ("ERROR", State::Failed),
        ("CANCELLED", State::Cancelled),
        ("MAX_RECOVERY_ATTEMPTS_EXCEEDED", State::Failed),
    ];
    let states = states.into_iter().map(|(theirs, ours)| (theirs.to_owned(), ours)).collect();
    Mapping { runs, progress: Some(progress), heartbeats: None, states }
}
