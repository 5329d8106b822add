//! Claude Code: `projects/FOLDER/SESSION.jsonl`, and a file `sessions/PID.json` for each running process.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::json::{self, Raw};
use super::processes::{self, RunningAgent};
use super::rows::find_near_start;
use super::search::{Listed, Search};
use crate::host::agent::events::{claude_failure, has_failed};
use crate::host::agent::outline::outline;
use crate::host::process;
use crate::model::*;

/// How the rows begin that record a command which the person ran without the model.
const LOCAL_COMMANDS: [&str; 3] = ["<command-name>", "<local-command-", "<bash-"];
const TOKEN_KINDS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

/// What a running Claude Code says of itself. It removes the file when it exits, unless it is killed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProcessFile {
    pid: i32,
    session_id: String,
    cwd: Option<String>,
    started_at: Option<i64>,
    proc_start: Option<String>,
    pid_domain: Option<String>,
    status: Option<String>,
    status_updated_at: Option<i64>,
}

impl ProcessFile {
    fn process(&self) -> AgentProcess {
        let is_here = self.pid_domain.as_deref().is_none_or(process::is_own_pid_domain);
        let start_ticks = self.proc_start.as_deref().and_then(|ticks| ticks.parse().ok());
        let identity = is_here.then(|| process::identify_started(self.pid, start_ticks));
        let presence = match &identity {
            Some(it) if it.status.has_ended() || !process::exists(it.pid) => Presence::Gone,
            Some(_) => Presence::Running,
            None => Presence::Unknown,
        };
        let status = match self.status.as_deref() {
            Some("idle") => Some(AgentStatus::Idle),
            Some("busy") => Some(AgentStatus::Busy),
            Some("waiting") => Some(AgentStatus::Asking),
            _ => None,
        };
        let status = status.zip(self.status_updated_at.map(Time::from_millis));
        AgentProcess {
            presence,
            identity,
            started_at: self.started_at.map(Time::from_millis),
            status,
            children: ChildProcesses::Unknown,
        }
    }
}

/// The process files by session. A session that was killed and then resumed has two, and the live one counts.
fn process_files(
    folder: &Path,
    search: &mut Search,
) -> HashMap<String, (ProcessFile, AgentProcess)> {
    let mut files = Vec::new();
    for entry in search.entries(&folder.join("sessions")) {
        // The other files there hold keys.
        let name = entry.file_name();
        let pid = name.to_str().and_then(|name| name.strip_suffix(".json")?.parse::<u32>().ok());
        if pid.is_some() && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            let bytes = search.unless_absent(&entry.path(), fs::read(entry.path()));
            files
                .extend(bytes.and_then(|bytes| serde_json::from_slice::<ProcessFile>(&bytes).ok()));
        }
    }
    let mut files: Vec<_> = files.into_iter().map(|file| (file.process(), file)).collect();
    files.sort_by_key(|(process, _)| (process.presence, process.started_at));
    files.into_iter().map(|(process, file)| (file.session_id.clone(), (file, process))).collect()
}

pub fn status(transcript: &Path, session: &str) -> Option<(AgentStatus, Time)> {
    let mut files = process_files(transcript.ancestors().nth(3)?, &mut Search::since(Time::MIN));
    files.remove(session).filter(|(_, it)| it.presence != Presence::Gone)?.1.status
}

/// The name of the folder in `projects` that holds the sessions of a working directory.
fn project_name(folder: &Path) -> String {
    folder.to_string_lossy().replace(|it: char| !it.is_ascii_alphanumeric(), "-")
}

pub fn sessions(folder: &Path, search: &mut Search) -> Vec<FoundSession> {
    let mut files = process_files(folder, search);
    let mut transcripts = search.transcripts(&folder.join("projects"), 1);
    transcripts.sort_by_key(|file| std::cmp::Reverse(file.written_at));
    // Older versions write no process file.
    let mut others = processes::merge_relaunched(processes::running(Agent::ClaudeCode));
    others.retain(|process| files.values().all(|(file, _)| file.pid != process.pid));
    let mut tied = HashMap::new();
    for folder in others.iter().filter_map(|process| process.folder.as_ref()) {
        let here: Vec<&RunningAgent> =
            others.iter().filter(|it| it.folder.as_ref() == Some(folder)).collect();
        let name = project_name(folder);
        let fitting = transcripts.iter().filter(|file| {
            file.path.parent().is_some_and(|project| project.ends_with(&name))
                && here.iter().any(|process| process.may_have_written(file))
                && !files.contains_key(file.id())
        });
        tied.extend(processes::by_recency(&here, fitting));
    }
    let (mut found, if_untied) = (Vec::new(), processes::if_untied(folder));
    // Older versions keep their subagents' transcripts beside the sessions'.
    for transcript in transcripts.into_iter().filter(|file| !is_subagent(file)) {
        let process = files.remove(transcript.id()).map(|(_, process)| process);
        let process =
            process.or_else(|| tied.remove(&transcript.path)).unwrap_or(if_untied.clone());
        if search.wants(transcript.id(), transcript.written_at, process.presence) {
            let (folder, began_at) =
                find_near_start(&transcript.path, beginning).unwrap_or_default();
            found.push(FoundSession {
                folder,
                began_at,
                ..transcript.into_session(Agent::ClaudeCode, process)
            });
        }
    }
    // The transcript appears with the first prompt.
    files.retain(|id, (_, it)| {
        it.presence == Presence::Running && search.wants(id, Time::MAX, it.presence)
    });
    found.extend(files.into_iter().map(|(id, (file, process))| FoundSession {
        agent: Agent::ClaudeCode,
        id,
        folder: file.cwd.and_then(|folder| folder.parse().ok()),
        began_at: process.started_at,
        transcript: None,
        written_at: process.started_at.unwrap_or(Time::MIN),
        subagents: Vec::new(),
        process,
    }));
    found
}

/// The session's working directory and the row's time, if the row names one.
fn beginning(line: &str) -> Option<(Option<Label>, Option<Time>)> {
    let row: Row = json::parse(line)?;
    Some((json_string(row.cwd?.get())?.parse().ok(), json::time(row.timestamp)))
}

pub fn is_subagent(file: &Listed) -> bool {
    file.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"agent-"))
}

pub fn subagents(transcript: &Path) -> PathBuf {
    transcript.with_extension("").join("subagents")
}

/// The members of a row that are read, whatever its type.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    subtype: Raw<'a>,
    uuid: Raw<'a>,
    cwd: Raw<'a>,
    timestamp: Raw<'a>,
    message: Raw<'a>,
    origin: Raw<'a>,
    is_meta: Raw<'a>,
    is_compact_summary: Raw<'a>,
    tool_use_result: Raw<'a>,
    is_api_error_message: Raw<'a>,
    error: Raw<'a>,
    quota_limits: Raw<'a>,
    pending_background_agent_count: Raw<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    id: Option<String>,
    content: Raw<'a>,
    stop_reason: Option<&'a str>,
    usage: Raw<'a>,
}

/// A block of a message's content: some text, a call or a call's result.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(alias = "tool_use_id")]
    id: Option<String>,
    name: Option<String>,
    input: Raw<'a>,
    content: Raw<'a>,
    is_error: Option<bool>,
}

pub fn row(line: &str) -> TranscriptRow {
    let Some(row) = json::parse::<Row>(line) else { return TranscriptRow::Foreign };
    let at = json::time(row.timestamp);
    let message = || json::parse::<Message>(json::of(row.message));
    let items = match row.kind {
        "user" => message().and_then(|message| from_user(&row, message.content?.get())),
        "assistant" => message().and_then(|message| from_model(&row, message, at?)),
        "system" => Some(Vec::from_iter(from_system(&row))),
        _ if row.uuid.is_some() && json_member(json::of(row.message), "role").is_some() => None,
        _ => return TranscriptRow::UnknownType,
    };
    items.map_or(TranscriptRow::Malformed, |items| json::known(at, items))
}

fn blocks(content: &str) -> Option<Vec<Block<'_>>> {
    if content.starts_with('"') { Some(Vec::new()) } else { json::parse(content) }
}

fn from_user(row: &Row, content: &str) -> Option<Vec<TranscriptItem>> {
    let results = blocks(content)?.into_iter().filter(|block| block.kind == "tool_result");
    let results = results.map(|block| {
        let has_failed =
            block.is_error == Some(true) || has_failed(&outline(json::of(row.tool_use_result)));
        let outcome = if has_failed { CallOutcome::Failed } else { CallOutcome::Succeeded };
        let output = json_quoted(&json::text(json::of(block.content)));
        Some(TranscriptItem::Result { id: block.id?, output, outcome })
    });
    let (mut items, text) = (results.collect::<Option<Vec<_>>>()?, json::text(content));
    let (origin, is_meta) =
        (json::at(json::of(row.origin), &["kind"]), json::of(row.is_meta) == "true");
    let is_local = LOCAL_COMMANDS.iter().any(|start| text.starts_with(start));
    if text.starts_with("[Request interrupted by user") {
        items.push(TranscriptItem::Event(HookEventKind::Interrupted, None));
    } else if items.is_empty() && !is_local && json::of(row.is_compact_summary) != "true" {
        let sender = match origin {
            _ if text.starts_with("Stop hook feedback") => Some(Sender::Hook),
            "null" if is_meta => None,
            "null" if text.starts_with("<task-notification>") => Some(Sender::Agent),
            "null" | "\"human\"" => Some(Sender::Person),
            _ => Some(Sender::Agent),
        };
        items.extend(sender.map(|sender| TranscriptItem::Prompt { text, sender }));
    }
    Some(items)
}

fn from_model(row: &Row, message: Message, at: Time) -> Option<Vec<TranscriptItem>> {
    let content = message.content?.get();
    if json::of(row.is_api_error_message) == "true" {
        let (error, text) = (json_string(json::of(row.error)), json::text(content));
        let resets_at = json::at(json::of(row.quota_limits), &["resetsAt"]).parse().ok();
        let cause = match claude_failure(error.as_deref(), &text, at) {
            TurnFailure::UsageLimit { resets_at: from_text } => TurnFailure::UsageLimit {
                resets_at: resets_at.map(Time::from_seconds).or(from_text),
            },
            other => other,
        };
        return Some(vec![TranscriptItem::Event(HookEventKind::TurnFailed { cause }, Some(text))]);
    }
    let (mut items, blocks) = (vec![response_of(row, &message)], blocks(content)?);
    // Each block of a response has a row of its own, and all of them have the response's `stop_reason`.
    let is_answer =
        !matches!(message.stop_reason, None | Some("tool_use" | "pause_turn" | "max_tokens"));
    if is_answer && blocks.iter().all(|block| block.kind == "text") {
        items.push(TranscriptItem::Answer(json::text(content)));
    }
    for Block { id, name, input, .. } in blocks.into_iter().filter(|block| block.kind == "tool_use")
    {
        items.push(TranscriptItem::Call {
            id: id?,
            tool: name?,
            input: json::of(input).to_owned(),
        });
    }
    Some(items)
}

pub fn response(line: &str) -> Option<TranscriptItem> {
    let row = json::parse::<Row>(line).filter(|row| row.kind == "assistant")?;
    Some(response_of(&row, &json::parse(json::of(row.message))?))
}

fn response_of(row: &Row, message: &Message) -> TranscriptItem {
    let mut tokens = 0_u64;
    each_json_member(json::of(message.usage), |name, count| {
        let is_counted = name.is_some_and(|name| TOKEN_KINDS.contains(&name.as_str()));
        tokens = tokens.saturating_add(count.parse().ok().filter(|_| is_counted).unwrap_or(0));
    });
    let id = message.id.clone().unwrap_or_else(|| json::of(row.uuid).to_owned());
    TranscriptItem::Response { id, tokens }
}

fn from_system(row: &Row) -> Option<TranscriptItem> {
    Some(match json_string(json::of(row.subtype))?.as_str() {
        "turn_duration" => {
            let has_subagents =
                !matches!(json::of(row.pending_background_agent_count), "null" | "0");
            TranscriptItem::TurnEnd(has_subagents.then_some(Background::Subagents))
        }
        "compact_boundary" => TranscriptItem::Event(HookEventKind::Compacted, None),
        "api_error" => {
            let status = json_member(json::of(row.error), "status");
            TranscriptItem::Event(
                HookEventKind::RequestRetried,
                status.map(|status| format!("status {status}")),
            )
        }
        _ => return None,
    })
}
