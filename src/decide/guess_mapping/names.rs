//! Common names for tables and columns. In each list, the most reliable name comes first.

pub const RUN_NOUNS: &[&str] = &["job", "task", "run", "execution", "turn", "invocation"];
pub const LESSER_RUN_NOUNS: &[&str] = &["queue", "workflow", "session", "agent", "instance"];
pub const STEP_NOUNS: &[&str] = &["event", "step", "message", "item", "activity", "log"];
/// A table of these holds steps if it refers to a table of runs.
pub const SUBRUN_NOUNS: &[&str] = &["task", "execution"];
/// Words in the name of a table that gets its row only when a run has ended.
pub const ARCHIVE_WORDS: &[&str] =
    &["failed", "dead", "archive", "archived", "history", "completed", "finished"];
/// Words in the name of a table that has a row for each run that a worker holds.
pub const CLAIM_TABLE_WORDS: &[&str] =
    &["claimed", "claim", "locked", "lock", "leased", "lease", "running", "reserved"];
/// Words in the name of a table that has a row for each run that has failed for good.
pub const FAILURE_TABLE_WORDS: &[&str] = &["failed", "dead", "discarded"];
/// Words in the name of a table whose rows may each be of one attempt only.
pub const ERROR_TABLE_WORDS: &[&str] = &["failure", "error", "exception"];
/// Other words in the name of a table that says what state a run is in. They are spelt as [`nouns`] leaves
/// them, so `status` is `statu`.
pub const STATE_TABLE_WORDS: &[&str] = &[
    "ready",
    "scheduled",
    "blocked",
    "result",
    "outcome",
    "finish",
    "finishe",
    "finished",
    "completed",
    "completion",
    "state",
    "statu",
    "statuse",
    "assignment",
];
/// Names for the id of a run, which another table may use to refer to one.
pub const RUN_ID: &[&str] = &["run_id", "job_id", "task_id", "execution_id"];
/// Names for the id that people use for a row, beside its number.
pub const PUBLIC_ID: &[&str] = &["uuid", "guid", "public_id", "external_id"];
pub const STATE: &[&str] = &[
    "status",
    "state",
    "state_name",
    "readable_status",
    "execution_status",
    "job_status",
    "task_status",
    "run_status",
    "phase",
    "stage",
];
/// Columns that say how a run ended, beside one that says whether it has.
pub const OUTCOME: &[&str] = &[
    "outcome",
    "conclusion",
    "result",
    "result_status",
    "exit_status",
    "verdict",
    "end_reason",
    "exit_reason",
    "finish_reason",
    "stop_reason",
];
pub const EXIT_CODE: &[&str] = &["exit_code", "return_code", "exit_status"];
pub const SUCCESS: &[&str] = &["success", "succeeded", "successful", "ok", "passed"];
/// Times and flags that are set while a worker holds a run.
pub const CLAIMED: &[&str] = &[
    "claimed",
    "locked",
    "leased",
    "reserved",
    "picked",
    "picked_up",
    "grabbed",
    "taken",
    "acquired",
    "fetched",
    "dequeued",
    "lock",
    "running",
    "processing",
    "in_progress",
];
pub const CLAIM_EXPIRES: &[&str] = &[
    "locked_until",
    "lock_until",
    "leased_until",
    "lease_until",
    "claimed_until",
    "reserved_until",
    "lock_expires",
    "lease_expires",
    "claim_expires",
];
pub const CLAIMED_BY: &[&str] = &[
    "lease_owner",
    "locked_by",
    "locked_by_id",
    "lock_by",
    "claimed_by",
    "picked_by",
    "leased_by",
    "reserved_by",
];
pub const STARTED: &[&str] = &[
    "attempted",
    "last_attempted",
    "started",
    "start",
    "performed",
    "dispatched",
    "began",
    "last_ran",
];
pub const ENDED: &[&str] = &[
    "completed",
    "finished",
    "ended",
    "end",
    "finalized",
    "stopped",
    "done",
    "finish",
    "complete",
    "completion",
    "close",
    "closed",
    "processed",
    "succeeded",
];
pub const FAILED: &[&str] = &["failed", "discarded", "errored", "expired", "dead"];
pub const CANCELLED: &[&str] = &["cancelled", "canceled", "aborted"];
pub const CREATED: &[&str] = &[
    "created",
    "inserted",
    "enqueued",
    "queued",
    "submitted",
    "added",
    "pushed",
    "create",
    "creation",
    "occurred",
    "recorded",
    "timestamp",
    "ts",
    "at",
];
pub const UPDATED: &[&str] =
    &["updated", "modified", "last_updated", "last_modified", "changed", "update"];
pub const PROGRESSED: &[&str] = &["progress", "last_progress", "last_step", "progressed"];
pub const BEAT: &[&str] =
    &["heartbeat", "last_heartbeat", "last_beat", "last_seen", "last_ping", "last_online"];
pub const DUE: &[&str] = &[
    "not_before",
    "run",
    "run_after",
    "scheduled",
    "scheduled_for",
    "available",
    "start_after",
    "delay_until",
    "delayed_until",
    "execute",
    "execute_after",
    "execution",
    "due",
    "eta",
];
/// Like [`DUE`], but these may already name the next turn while a run is working.
pub const NEXT_DUE: &[&str] = &["next_run", "next_attempt", "next_retry", "retry", "visible"];
pub const WAKES: &[&str] = &[
    "wakes",
    "wake",
    "wakeup",
    "wake_up",
    "wait_till",
    "wait_until",
    "waiting_until",
    "sleep_until",
    "sleeping_until",
    "resume",
    "resume_after",
    "snoozed_until",
    "suspended_until",
    "paused_until",
];
/// Columns of a table that defines recurring jobs.
pub const SCHEDULE: &[&str] = &[
    "cron",
    "cron_expression",
    "cron_expr",
    "cron_schedule",
    "schedule",
    "schedule_type",
    "interval_seconds",
];
pub const JOB_TYPE: &[&str] = &[
    "job_type",
    "task_type",
    "workflow_type",
    "workflow_name",
    "task_name",
    "job_name",
    "flow_name",
    "pipeline_name",
    "job_class",
    "class_name",
    "task_identifier",
    "task_path",
    "function_name",
    "func",
    "job_signature",
    "kind",
    "type",
];
/// These name a job's type in some tables, and hold a person's request or a title in others.
pub const JOB_TYPE_IF_REPEATED: &[&str] =
    &["task", "job", "workflow", "handler", "function", "name"];
/// What the definition of a run is called, in the name of its table or of the column that refers to it.
pub const DEFINITION_NOUNS: &[&str] =
    &["workflow", "flow", "dag", "pipeline", "definition", "template", "function", "type", "agent"];
pub const LABEL: &[&str] = &[
    "label",
    "title",
    "name",
    "display_name",
    "task_name",
    "job_name",
    "job_class",
    "kind",
    "task_type",
    "job_type",
    "type",
    "task",
    "goal",
    "role",
];
pub const ERROR: &[&str] = &[
    "last_error",
    "error",
    "error_message",
    "error_msg",
    "last_error_message",
    "error_json",
    "error_text",
    "errors",
    "last_failure_error",
    "failure_reason",
    "exception",
    "traceback",
];
pub const ATTEMPTS: &[&str] =
    &["attempts", "attempt", "attempt_count", "tries", "try_count", "executions_count"];
pub const MOST_ATTEMPTS: &[&str] = &["max_attempts", "max_tries"];
pub const RETRIES: &[&str] = &["retry_count", "retries"];
pub const OWNER: &[&str] =
    &["worker_id", "worker", "runner_id", "runtime_id", "executor_id", "worker_name"];
pub const QUEUE: &[&str] = &["queue", "queue_name"];
pub const KIND: &[&str] = &["kind", "event_type", "item_type", "type", "event"];
pub const STEP: &[&str] = &["tool", "tool_name", "step_name", "name", "title"];
pub const INPUT: &[&str] = &[
    "input",
    "inputs",
    "input_json",
    "input_data",
    "args",
    "args_json",
    "arguments",
    "args_kwargs",
    "task_args",
    "params",
    "parameters",
    "tool_input",
];
/// Like [`INPUT`], for a run but not for a step.
pub const RUN_INPUT: &[&str] =
    &["payload", "payload_json", "serialized_params", "kwargs", "prompt"];
pub const OUTPUT: &[&str] = &["output", "result", "response", "tool_output"];
pub const DETAIL: &[&str] = &[
    "detail_json",
    "payload",
    "payload_json",
    "item_json",
    "data",
    "detail",
    "details",
    "content",
    "message",
];
/// The starts of the words by which a time or a flag seems to decide a run's state.
pub const STATE_WORDS: &[&str] = &[
    "succe", "fail", "err", "lock", "claim", "lease", "finish", "done", "complet", "cancel",
    "abort", "dead", "running", "active", "stat", "pause", "suspend", "discard", "process",
    "start", "stop", "kill",
];
/// The starts of the words by which a time in the future is a limit, and not when a run is due.
pub const LIMIT_WORDS: &[&str] =
    &["expir", "timeout", "deadline", "ttl", "keep", "retain", "retention", "lock", "lease"];

/// Converts a name to snake case: `startedAt` and `STARTED-AT` both become `started_at`.
pub fn snake(name: &str) -> String {
    let mut out = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        out.extend((letter.is_uppercase() && before.is_lowercase()).then_some('_'));
        out.extend(if letter.is_alphanumeric() { letter } else { '_' }.to_lowercase());
    }
    out
}

/// A name with no word breaks, so that `created_at`, `createdAt` and PostgreSQL's folded `createdat` are equal.
pub fn squashed(name: &str) -> String {
    snake(name).replace('_', "")
}

/// The words of a table's name, each without its plural ending.
pub fn nouns(table: &str) -> Vec<String> {
    let singular = |word: &str| {
        word.strip_suffix("ies")
            .map_or_else(|| word.trim_end_matches('s').to_owned(), |stem| format!("{stem}y"))
    };
    let is_noun = |word: &&str| !matches!(*word, "" | "entity" | "table");
    snake(table).split('_').filter(is_noun).map(singular).collect()
}

/// What one row of a table is called: `run` for `workflow_runs`.
pub fn last_noun(table: &str) -> String {
    nouns(table).pop().unwrap_or_default()
}

/// Whether any word of a table's name is in `words`.
pub fn has_noun(table: &str, words: &[&str]) -> bool {
    nouns(table).iter().any(|noun| words.contains(&noun.as_str()))
}

/// Whether any word of `name` begins with one of `starts`.
pub fn has_word_starting(name: &str, starts: &[&str]) -> bool {
    snake(name).split('_').any(|word| starts.iter().any(|start| word.starts_with(start)))
}
