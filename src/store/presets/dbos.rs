//! DBOS.

use crate::model::*;
use crate::store::driver::Driver;

/// DBOS stores a row for each step that ended. A sleep's row is there from its start, with the
/// time of waking as its end: a deadline until then, and progress after.
///
/// `function_id` is no sequence: it is given out when a step starts, so one in flight leaves a
/// hole and a later one may end first. Events are numbered in the order in which they ended.
pub fn mapping(driver: &dyn Driver, now: Time) -> Result<Mapping> {
    let table = |name, column| driver.describe(name)?.require(&format!("DBOS's {name}"), &[column]);
    let workflows = table("workflow_status", "queue_name")?;
    let outputs = table("operation_outputs", "completed_at_epoch_ms")?;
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
    Ok(Mapping { runs, progress: Some(progress), heartbeats: None, states })
}
