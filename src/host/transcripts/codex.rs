//! Codex CLI: `sessions/YEAR/MONTH/DAY/rollout-TIME-SESSION.jsonl`, which the running process holds open.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::json::{self, Raw};
use super::processes;
use super::rows::find_near_start;
use super::search::{Listed, Search};
use crate::host::process;
use crate::model::*;

/// In a command's environment, the id of the session or subagent that runs it.
pub const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";
/// How long a subagent may go on after its session's last row, and still be found with it.
const SUBAGENT_OUTLASTS: Span = Span::hours(24);

/// What the first row says of a session or a subagent.
#[derive(Default)]
struct Header {
    id: Option<String>,
    /// For a subagent, the session or the other subagent that started it.
    parent: Option<String>,
    folder: Option<Label>,
    began_at: Option<Time>,
}

fn header(transcript: &Path) -> Header {
    let read = |line: &str| {
        let row = json::parse::<Row>(line).filter(|row| row.kind == "session_meta")?;
        let payload = json::parse::<Payload>(json::of(row.payload))?;
        let parent =
            json::at(json::of(payload.source), &["subagent", "thread_spawn", "parent_thread_id"]);
        Some(Header {
            id: json_string(json::of(payload.id)),
            parent: json_string(parent).or_else(|| json_string(json::of(payload.parent_thread_id))),
            folder: json_string(json::of(payload.cwd)).and_then(|folder| folder.parse().ok()),
            began_at: json::time(row.timestamp),
        })
    };
    find_near_start(transcript, read).unwrap_or_default()
}

pub fn settings(transcript: &Path) -> Option<TranscriptRow> {
    let is_settings =
        |line: &str| json::parse::<Row>(line).is_some_and(|row| row.kind == "turn_context");
    find_near_start(transcript, |line| is_settings(line).then(|| row(line)))
}

/// The sessions whose lock a process holds. That can be seen even if the process cannot, as in another container.
fn locked_sessions(folder: &Path, search: &mut Search) -> HashSet<String> {
    let is_held = |lock: File| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
    let held = search.entries(&folder.join("thread-writer-locks")).into_iter().filter_map(|lock| {
        let session = lock.file_name().to_str()?.strip_suffix(".lock")?.to_owned();
        (lock.file_type().ok()?.is_file() && is_held(File::open(lock.path()).ok()?))
            .then_some(session)
    });
    held.collect()
}

pub fn sessions(folder: &Path, search: &mut Search) -> Vec<FoundSession> {
    let running = processes::running(Agent::Codex);
    // By name, since a process in a container sees its files at other paths.
    let holders: HashMap<_, _> = running
        .iter()
        .flat_map(|process| {
            process
                .open_files()
                .filter_map(move |path| Some((path.file_name()?.to_owned(), process)))
        })
        .collect();
    let holder = |file: &Listed| holders.get(file.path.file_name()?);
    let (transcripts, if_untied) =
        (search.transcripts(&folder.join("sessions"), 3), processes::if_untied(folder));
    let (mut found, mut subagents) = (Vec::new(), HashMap::new());
    let locked = locked_sessions(folder, search);
    for file in &transcripts {
        let process = match holder(file) {
            Some(process) => process.running(file),
            None if locked.contains(file.id()) => {
                AgentProcess { presence: Presence::Running, ..AgentProcess::default() }
            }
            None => if_untied.clone(),
        };
        if !search.wants(file.id(), file.written_at, process.presence) {
            continue;
        }
        let Header { id, parent, folder: working_folder, began_at } = header(&file.path);
        let id = id.unwrap_or_else(|| file.id().to_owned());
        if let Some(parent) = parent {
            subagents.insert(id, (parent, file.path.clone()));
            continue;
        }
        let session = file.clone().into_session(Agent::Codex, process);
        found.push(FoundSession { id, folder: working_folder, began_at, ..session });
    }
    // A search by id has not met the session's subagents, since they have ids of their own.
    if let (Some(_), [session]) = (&search.id, found.as_slice()) {
        let lifetime =
            session.began_at.unwrap_or(Time::MAX)..=session.written_at + SUBAGENT_OUTLASTS;
        for file in transcripts.iter().filter(|file| lifetime.contains(&file.written_at)) {
            let parent = header(&file.path).parent;
            subagents
                .extend(parent.map(|parent| (file.id().to_owned(), (parent, file.path.clone()))));
        }
    }
    for session in &mut found {
        session.subagents = descendants(&session.id, &mut subagents);
        let name = session.transcript.as_ref().and_then(|path| path.file_name());
        if let Some(holder) = name.and_then(|name| holders.get(name)) {
            session.process.children = holder.children(|pid| may_work_for(session, pid));
        }
    }
    found
}

/// Codex's daemon runs the commands of many sessions, and tells each command whose it is.
fn may_work_for(session: &FoundSession, pid: i32) -> bool {
    process::variable(pid, THREAD_VARIABLE).is_none_or(|thread| {
        let is_subagent = |path: &PathBuf| path.to_string_lossy().contains(&thread);
        thread == session.id || session.subagents.iter().any(is_subagent)
    })
}

/// Takes from `subagents` those that `id` started, and those that they started.
fn descendants(id: &str, subagents: &mut HashMap<String, (String, PathBuf)>) -> Vec<PathBuf> {
    let own: Vec<_> = subagents.extract_if(|_, (parent, _)| parent == id).collect();
    own.into_iter()
        .flat_map(|(id, (_, path))| [vec![path], descendants(&id, subagents)].concat())
        .collect()
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    timestamp: Raw<'a>,
    payload: Raw<'a>,
}

/// The members of a row's payload that are read, whatever its type.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    id: Raw<'a>,
    cwd: Raw<'a>,
    source: Raw<'a>,
    parent_thread_id: Raw<'a>,
    approval_policy: Raw<'a>,
    call_id: Option<String>,
    name: Raw<'a>,
    arguments: Raw<'a>,
    input: Raw<'a>,
    output: Raw<'a>,
    item: Raw<'a>,
    message: Raw<'a>,
    last_agent_message: Raw<'a>,
    error: Raw<'a>,
    info: Raw<'a>,
    rate_limits: Raw<'a>,
}

pub fn row(line: &str) -> TranscriptRow {
    let Some(row) = json::parse::<Row>(line) else { return TranscriptRow::Foreign };
    if !["session_meta", "turn_context", "compacted", "event_msg", "response_item"]
        .contains(&row.kind)
    {
        return TranscriptRow::UnknownType;
    }
    let Some(payload) = json::parse::<Payload>(json::of(row.payload)) else {
        return TranscriptRow::Malformed;
    };
    let is_models =
        row.kind == "response_item" && !matches!(payload.kind, Some("message" | "reasoning"));
    match items(&row, payload) {
        Some(items) if items.is_empty() && is_models => TranscriptRow::UnknownStep,
        Some(items) => json::known(json::time(row.timestamp), items),
        None => TranscriptRow::Malformed,
    }
}

fn items(row: &Row, payload: Payload) -> Option<Vec<TranscriptItem>> {
    let text = |raw| json::text(json::of(raw));
    let prompt = |text| TranscriptItem::Prompt { text, sender: Sender::Person };
    let item = match (row.kind, payload.kind.unwrap_or_default()) {
        ("session_meta", _) => TranscriptItem::Event(HookEventKind::Opened, None),
        ("turn_context", _) => {
            TranscriptItem::MayAsk(json::of(payload.approval_policy) != "\"never\"")
        }
        ("compacted", _) => TranscriptItem::Event(HookEventKind::Compacted, None),
        (_, "task_started" | "turn_started") => TranscriptItem::TurnStart,
        (_, "user_message") => prompt(text(payload.message)),
        (_, "item_completed")
            if json::at(json::of(payload.item), &["type"]) == "\"UserMessage\"" =>
        {
            prompt(json::text(json::at(json::of(payload.item), &["content"])))
        }
        (_, "function_call" | "custom_tool_call") => {
            let arguments = text(payload.arguments.or(payload.input));
            let input = if json::parse::<Raw>(&arguments).is_some() {
                arguments
            } else {
                json_quoted(&arguments)
            };
            TranscriptItem::Call {
                id: payload.call_id?,
                tool: json_string(json::of(payload.name))?,
                input,
            }
        }
        (_, "function_call_output" | "custom_tool_call_output") => {
            result(payload.call_id?, &text(payload.output))
        }
        (_, "task_complete" | "turn_complete") => match payload.error {
            Some(error) => failure(error.get()),
            None => TranscriptItem::Answer(text(payload.last_agent_message)),
        },
        ("event_msg", "error") => failure(json::of(row.payload)),
        (_, "turn_aborted") => TranscriptItem::Event(HookEventKind::Interrupted, None),
        (_, "token_count") => {
            return Some(usage(json::of(payload.info), json::of(payload.rate_limits)));
        }
        _ => return Some(Vec::new()),
    };
    Some(vec![item])
}

/// A command's result has a heading with its exit code, and with an id and a time that differ on every call.
fn result(id: String, text: &str) -> TranscriptItem {
    let (heading, output) = text
        .split_once("\nOutput:\n")
        .filter(|(heading, _)| heading.contains("Wall time"))
        .unwrap_or(("", text));
    let exit_code = |line: &'_ str| {
        let code =
            line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "));
        code.map(str::to_owned)
    };
    let exit_code = heading.lines().find_map(exit_code).filter(|code| code != "0");
    let was_stopped = text.ends_with("aborted by user") || text.ends_with("rejected by user");
    let outcome = if exit_code.is_some() || was_stopped || heading.starts_with("Script failed") {
        CallOutcome::Failed
    } else if heading.contains("Process running") && output.trim().is_empty() {
        CallOutcome::StillRunning
    } else {
        CallOutcome::Succeeded
    };
    let exit_line = exit_code.map(|code| format!("Exit code {code}\n")).unwrap_or_default();
    TranscriptItem::Result { id, output: json_quoted(&(exit_line + output)), outcome }
}

fn failure(error: &str) -> TranscriptItem {
    let info = json::at(error, &["codex_error_info"]);
    let details = json_members(info).into_iter().next();
    let status = details.as_ref().map(|(_, details)| json::at(details, &["http_status_code"]));
    let name = json_string(info).or(details.and_then(|(name, _)| name));
    let cause = match (name.as_deref(), status) {
        (Some("usage_limit_exceeded"), _) | (_, Some("429")) => {
            TurnFailure::UsageLimit { resets_at: None }
        }
        (Some("unauthorized"), _) | (_, Some("401")) => TurnFailure::LoginExpired,
        (name, _) => TurnFailure::other(name),
    };
    TranscriptItem::Event(
        HookEventKind::TurnFailed { cause },
        Some(json::text(json::at(error, &["message"]))),
    )
}

fn usage(info: &str, limits: &str) -> Vec<TranscriptItem> {
    let resets_at = ["primary", "secondary"].into_iter().filter_map(|window| {
        let number = |name| json::at(limits, &[window, name]).parse::<f64>().ok();
        number("resets_at").filter(|_| number("used_percent") >= Some(100.0))
    });
    let mut items = Vec::new();
    if limits != "null" {
        items.push(TranscriptItem::LimitResets(
            resets_at.map(|at| Time::from_seconds(at as i64)).max(),
        ));
    }
    items.extend(response_of(info));
    items
}

pub fn response(line: &str) -> Option<TranscriptItem> {
    response_of(json::at(line, &["payload", "info"]))
}

/// Codex gives a response no id, but the running total tells one from the next.
fn response_of(info: &str) -> Option<TranscriptItem> {
    let total = |usage| json::at(info, &[usage, "total_tokens"]);
    Some(TranscriptItem::Response {
        id: total("total_token_usage").to_owned(),
        tokens: total("last_token_usage").parse().ok()?,
    })
}
