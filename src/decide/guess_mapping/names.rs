//! Common names for tables, columns and states. In each list, the most reliable name comes first.

use crate::model::*;

pub const RUN_NOUNS: [&str; 4] = ["job", "task", "run", "execution"];
pub const LESSER_RUN_NOUNS: [&str; 4] = ["queue", "workflow", "session", "agent"];
pub const STEP_NOUNS: [&str; 8] =
    ["event", "step", "message", "item", "log", "activity", "task", "execution"];

pub const STATE: &[&str] = &[
    "status",
    "state",
    "execution_status",
    "job_status",
    "task_status",
    "run_status",
    "phase",
    "stage",
];
pub const STARTED: &[&str] = &[
    "claimed",
    "locked",
    "leased",
    "reserved",
    "attempted",
    "started",
    "start",
    "performed",
    "dispatched",
    "picked",
    "grabbed",
    "taken",
];
pub const ENDED: &[&str] =
    &["completed", "finished", "ended", "end", "finalized", "stopped", "done"];
pub const FAILED: &[&str] = &["failed", "discarded"];
pub const CREATED: &[&str] = &[
    "created",
    "inserted",
    "enqueued",
    "queued",
    "submitted",
    "added",
    "occurred",
    "recorded",
    "timestamp",
    "ts",
    "at",
];
pub const UPDATED: &[&str] = &["updated", "modified", "last_updated", "last_modified", "changed"];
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
    "next_run",
    "next_attempt",
];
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
pub const JOB_TYPE: &[&str] = &[
    "job_type",
    "task_type",
    "workflow_type",
    "workflow_name",
    "task_name",
    "job_name",
    "flow_name",
    "job_class",
    "class_name",
    "task_identifier",
    "function_name",
    "kind",
    "type",
];
/// These name a job's type in some tables, and hold a person's request or a title in others.
pub const JOB_TYPE_IF_REPEATED: &[&str] =
    &["task", "job", "workflow", "handler", "function", "name"];
/// What the definition of a run is called, in the name of its table or of the column that refers to it.
pub const DEFINITION_NOUNS: [&str; 9] =
    ["workflow", "flow", "dag", "pipeline", "definition", "template", "function", "type", "agent"];
pub const LABEL: &[&str] = &[
    "label",
    "title",
    "name",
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
    "last_failure_error",
    "failure_reason",
    "exception",
];
pub const ATTEMPTS: &[&str] =
    &["attempts", "attempt", "attempt_count", "tries", "try_count", "executions_count"];
pub const RETRIES: &[&str] = &["retry_count", "retries"];
pub const OWNER: &[&str] = &[
    "lease_owner",
    "worker_id",
    "worker",
    "locked_by",
    "locked_by_id",
    "claimed_by",
    "runner_id",
    "runtime_id",
    "executor_id",
    "worker_name",
];
pub const QUEUE: &[&str] = &["queue", "queue_name"];
pub const KIND: &[&str] = &["kind", "event_type", "type", "event"];
pub const STEP: &[&str] = &["tool", "tool_name", "step_name", "name", "title"];
pub const INPUT: &[&str] = &["input", "args", "arguments", "params", "tool_input"];
pub const OUTPUT: &[&str] = &["output", "result", "response", "tool_output"];
pub const DETAIL: &[&str] =
    &["detail_json", "payload", "payload_json", "data", "detail", "details", "content", "message"];

const STATES: [(State, &[&str]); 7] = [
    (
        State::Queued,
        &[
            "pending",
            "preparing",
            "ready",
            "todo",
            "new",
            "created",
            "available",
            "scheduled",
            "retry",
            "retrying",
            "retryable",
            "scheduled_retry",
            "submitted",
        ],
    ),
    (
        State::Executing,
        &[
            "active",
            "started",
            "working",
            "doing",
            "claimed",
            "dispatched",
            "launched",
            "assigned",
            "locked",
            "leased",
        ],
    ),
    (
        State::Blocked,
        &[
            "waiting",
            "review",
            "in_review",
            "awaiting_approval",
            "needs_input",
            "input_required",
            "suspended",
        ],
    ),
    (State::Paused, &["held", "on_hold", "backlog", "triage", "draft"]),
    (State::Succeeded, &["finished", "ok", "archived", "closed"]),
    (State::Failed, &["crashed", "discarded", "dead", "timeout", "timed_out", "expired", "lost"]),
    (State::Cancelled, &["aborted", "terminated", "killed", "stopped", "skipped"]),
];

/// Converts a name to snake case: `startedAt` and `STARTED-AT` both become `started_at`.
pub fn snake(name: &str) -> String {
    let mut out = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        out.extend((letter.is_uppercase() && before.is_lowercase()).then_some('_'));
        out.extend(if letter.is_alphanumeric() { letter } else { '_' }.to_lowercase());
    }
    out
}

/// The words of a table's name, each in the singular.
pub fn nouns(table: &str) -> Vec<String> {
    let singular = |word: &str| {
        word.strip_suffix("ies")
            .map_or_else(|| word.trim_end_matches('s').to_owned(), |stem| format!("{stem}y"))
    };
    let is_noun = |word: &&str| !matches!(*word, "" | "entity" | "table");
    snake(table).split('_').filter(is_noun).map(singular).collect()
}

/// The state that a stored name certainly means, or else the one that it usually means.
pub fn likely_state(name: &str) -> Option<State> {
    let usual = || STATES.iter().find(|(_, names)| names.contains(&snake(name).as_str()));
    State::read(name).or_else(|| Some(usual()?.0))
}

pub fn column<'a>(table: &'a CatalogTable, names: &[&str]) -> Option<&'a CatalogColumn> {
    names.iter().find_map(|name| table.columns.iter().find(|column| snake(&column.name) == *name))
}

/// The first column that is one of `names` plus a suffix such as `_at`, and whose values are all times.
pub fn time<'a>(table: &'a CatalogTable, names: &[&str]) -> Option<&'a CatalogColumn> {
    let is_time = |value: &String| {
        value == "0" || Time::parse_stored(value).is_some_and(|at| at.as_millis() > 100_000_000_000)
    };
    let fits = |column: &CatalogColumn, name: &str| {
        let ending = snake(&column.name).strip_prefix(name).map(str::to_owned);
        let is_flag = column.declared.starts_with("bool")
            || (ending.as_deref() == Some("") && column.values == ["0"]);
        let endings =
            ["", "_at", "_on", "_time", "_ts", "_date", "_at_ms", "_ms", "_at_unix", "_unix"];
        ending.is_some_and(|ending| endings.contains(&ending.as_str()))
            && !is_flag
            && column.values.iter().all(is_time)
    };
    names.iter().find_map(|name| table.columns.iter().find(|column| fits(column, name)))
}

/// The SQL that reads a time column. It turns 0 into NULL, since some programs store 0 for no time.
pub fn time_sql(column: &CatalogColumn) -> String {
    if column.values.iter().any(|value| value == "0") {
        format!("nullif({}, 0)", column.sql)
    } else {
        column.sql.clone()
    }
}

pub fn key(table: &CatalogTable) -> Option<&CatalogColumn> {
    let own = format!("{}_id", nouns(&table.name).last()?);
    let primary = table.columns.iter().find(|column| column.is_key);
    primary.or_else(|| column(table, &["id", &own, "uuid"]))
}

/// The column of `from` that names a row of `to`: by its foreign key, or failing that by its name.
pub fn link<'a>(from: &'a CatalogTable, to: &CatalogTable) -> Option<&'a CatalogColumn> {
    let words = nouns(&to.name);
    let names = [format!("{}_id", words.join("_")), format!("{}_id", words.last()?)];
    let by_name =
        || column(from, &[&names[0], &names[1]]).filter(|column| column.references.is_none());
    let refers_to_it = |column: &&CatalogColumn| {
        column.references.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&to.name))
    };
    from.columns.iter().find(refers_to_it).or_else(by_name)
}
