//! Gemini CLI: `tmp/PROJECT/chats/session-TIME-ID.jsonl`. No file names a session's process, so its working
//! directory and its start must tie the two.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::json::{self, Raw};
use super::processes::{self, RunningAgent};
use super::rows::find_near_start;
use super::search::{Listed, Search};
use crate::host::agent::events::{gemini_text, has_gemini_failed};
use crate::model::*;

/// The name and value of a variable that Gemini CLI sets for each command.
pub const COMMAND_VARIABLE: (&str, &str) = ("GEMINI_CLI", "1");
/// How many characters of a session's id are in the name of its transcript.
const ID_CHARACTERS_IN_NAME: usize = 8;
/// How the rows begin that add to what the model knows, and start no turn.
const CONTEXT: [&str; 2] = ["<session_context>", "I ran the following shell command:"];
/// The commands with which a person moves a process to another session.
const LEAVING_COMMANDS: [&str; 4] = ["/clear", "/new", "/resume", "/chat"];
const LARGEST_LOG_BYTES: u64 = 8 << 20;

pub fn sessions(folder: &Path, search: &mut Search) -> Vec<FoundSession> {
    let running = processes::merge_relaunched(processes::running(Agent::Gemini));
    let (mut found, if_untied) = (Vec::new(), processes::if_untied(folder));
    for project in search.entries(&folder.join("tmp")).iter().map(fs::DirEntry::path) {
        let transcripts = search.transcripts(&project.join("chats"), 0);
        let root = project.join(".project_root");
        let root = root
            .symlink_metadata()
            .is_ok_and(|it| it.is_file())
            .then(|| fs::read_to_string(root).ok());
        let root = root.flatten().map(|root| root.trim().to_owned());
        let real_root =
            root.as_ref().and_then(|root| fs::canonicalize(root).ok().or(Some(root.into())));
        let here: Vec<_> =
            running.iter().filter(|it| it.folder.is_some() && it.folder == real_root).collect();
        let mut tied = tie_by_log(&project, &here, &transcripts)
            .unwrap_or_else(|| processes::by_recency(&here, &transcripts));
        for file in transcripts {
            let untied = if root.is_some() { if_untied.clone() } else { AgentProcess::default() };
            let process = tied.remove(&file.path).unwrap_or(untied);
            let short_id = file.id().rsplit('-').next().unwrap_or_default();
            let is_named = search
                .id
                .as_ref()
                .is_some_and(|id| id.get(..ID_CHARACTERS_IN_NAME) == Some(short_id));
            if !is_named && !search.wants(short_id, file.written_at, process.presence) {
                continue;
            }
            let (id, began_at) = header(&file).unwrap_or_else(|| (short_id.to_owned(), None));
            let folder = root.as_ref().and_then(|root| root.parse().ok());
            found.push(FoundSession {
                id,
                folder,
                began_at,
                ..file.into_session(Agent::Gemini, process)
            });
        }
    }
    found
}

/// The id of a transcript's session, and when it began.
fn header(transcript: &Listed) -> Option<(String, Option<Time>)> {
    find_near_start(&transcript.path, |line| {
        let row: Row = json::parse(line)?;
        Some((row.session_id?, json::time(row.start_time)))
    })
}

/// One thing that a person typed, as a project's `logs.json` lists it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Typed {
    /// The session with which the process began, even after `/clear` has begun another.
    session_id: String,
    message: String,
}

/// Ties a project's processes to its transcripts, if its log shows that no process has moved to another session.
fn tie_by_log(
    project: &Path,
    processes: &[&RunningAgent],
    transcripts: &[Listed],
) -> Option<HashMap<PathBuf, AgentProcess>> {
    let is_recent = |file: &&Listed| processes.iter().any(|it| it.may_have_written(file));
    let recent: Vec<_> = transcripts.iter().filter(is_recent).collect();
    let path = project.join("logs.json");
    let is_readable = |log: fs::Metadata| log.is_file() && log.len() <= LARGEST_LOG_BYTES;
    if recent.len() < 2 || !path.symlink_metadata().is_ok_and(is_readable) {
        return None;
    }
    let log: Vec<Typed> = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let with_start = |file| {
        let (id, began_at) = header(file)?;
        let mut typed = log.iter().filter(|typed| typed.session_id == id).peekable();
        let has_stayed = typed.peek().is_some()
            && !typed.any(|it| LEAVING_COMMANDS.iter().any(|name| it.message.starts_with(name)));
        Some((began_at.filter(|_| has_stayed)?, file))
    };
    processes::by_start(processes, recent.into_iter().map(with_start).collect::<Option<_>>()?)
}

pub fn subagents(transcript: &Path, session: &str) -> Option<PathBuf> {
    // The id comes from a file, so it must not lead out of the folder.
    Some(transcript.parent()?.join(Path::new(session).file_name()?))
}

/// The members of a row that are read, whatever its type. A message is written again each time that it changes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    session_id: Option<String>,
    start_time: Raw<'a>,
    #[serde(rename = "$set", alias = "$patch")]
    set: Raw<'a>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Raw<'a>,
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    id: Raw<'a>,
    timestamp: Raw<'a>,
    content: Raw<'a>,
    tokens: Raw<'a>,
    tool_calls: Raw<'a>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct ToolCall<'a> {
    id: String,
    name: String,
    args: Raw<'a>,
    status: &'a str,
    /// When the call got this status.
    timestamp: Raw<'a>,
    result: Raw<'a>,
}

pub fn row(line: &str) -> TranscriptRow {
    let Some(row) = json::parse::<Row>(line) else { return TranscriptRow::Foreign };
    let (at, text) = (json::time(row.timestamp), json::text(json::of(row.content)));
    let item = match row.kind {
        None if row.session_id.is_some() => {
            return json::known(
                json::time(row.start_time),
                [TranscriptItem::Event(HookEventKind::Opened, None)],
            );
        }
        // A person has gone back to an earlier prompt, or resumed the session.
        None if row.rewind_to.is_some()
            || json_member(json::of(row.set), "sessionId").is_some() =>
        {
            return TranscriptRow::Known(vec![(
                None,
                TranscriptItem::Event(HookEventKind::Idle, None),
            )]);
        }
        None if row.set.is_some() => None,
        None => return TranscriptRow::Foreign,
        Some("gemini") if row.tokens.is_none() && json::of(row.content).starts_with('[') => {
            Some(TranscriptItem::RepeatedResponse)
        }
        Some("gemini") => {
            return from_model(&row, at, text)
                .map_or(TranscriptRow::Malformed, TranscriptRow::Known);
        }
        Some("user") if row.content.is_none() => return TranscriptRow::Malformed,
        Some("user") if text.is_empty() || CONTEXT.iter().any(|start| text.starts_with(start)) => {
            None
        }
        Some("user") => Some(TranscriptItem::Prompt { text, sender: Sender::Person }),
        Some("info") if text.starts_with("Request cancelled") => {
            Some(TranscriptItem::Event(HookEventKind::Interrupted, None))
        }
        // Other errors are about a slash command or an extension, and end no turn.
        Some("error") if text.starts_with("[API Error") => Some(TranscriptItem::Event(
            HookEventKind::TurnFailed { cause: failure(&text) },
            Some(text),
        )),
        Some("info" | "warning" | "error") => None,
        Some(_) if row.tool_calls.is_some() => return TranscriptRow::Malformed,
        Some(_) => return TranscriptRow::UnknownType,
    };
    json::known(at, item)
}

fn from_model(
    row: &Row,
    at: Option<Time>,
    text: String,
) -> Option<Vec<(Option<Time>, TranscriptItem)>> {
    let mut items = vec![(Some(at?), response_of(row))];
    let calls = json::parse::<Option<Vec<ToolCall>>>(json::of(row.tool_calls))?.unwrap_or_default();
    if calls.is_empty() && !text.trim().is_empty() {
        items.push((at, TranscriptItem::Answer(text)));
    }
    let results: Vec<_> =
        calls.iter().filter_map(|call| Some((json::time(call.timestamp), result(call)?))).collect();
    for ToolCall { id, name, args, .. } in calls {
        items.push((at, TranscriptItem::Call { id, tool: name, input: json::of(args).to_owned() }));
    }
    items.extend(results);
    Some(items)
}

pub fn response(line: &str) -> Option<TranscriptItem> {
    json::parse::<Row>(line).filter(|row| row.kind == Some("gemini")).as_ref().map(response_of)
}

fn response_of(row: &Row) -> TranscriptItem {
    let tokens = json::at(json::of(row.tokens), &["total"]).parse().unwrap_or(0);
    TranscriptItem::Response { id: json::text(json::of(row.id)), tokens }
}

/// The end of `call`, if it has ended.
fn result(call: &ToolCall) -> Option<TranscriptItem> {
    if !["success", "error", "cancelled"].contains(&call.status) {
        return None;
    }
    let first = json_members(json::of(call.result)).first().map_or("null", |(_, part)| *part);
    let response = json::at(first, &["functionResponse", "response"]);
    let text = json::text(
        json_member(response, "output").or(json_member(response, "error")).unwrap_or("null"),
    );
    let has_failed = call.status != "success" || has_gemini_failed(&text);
    let outcome = if has_failed { CallOutcome::Failed } else { CallOutcome::Succeeded };
    let text = gemini_text(&text);
    let output =
        text.trim_start_matches("<untrusted_context>\n").trim_end_matches("\n</untrusted_context>");
    Some(TranscriptItem::Result {
        id: call.id.clone(),
        output: json_quoted(output.trim_start_matches("Output: ")),
        outcome,
    })
}

/// Gemini CLI records an error only as the text that it showed, which may quote its service's answer.
fn failure(text: &str) -> TurnFailure {
    let text = text.to_lowercase().replace([' ', '\\'], "");
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    if has_any(&["\"code\":429", "resource_exhausted", "quota", "usagelimit"]) {
        TurnFailure::UsageLimit { resets_at: None }
    } else if has_any(&["\"code\":401", "unauthenticated", "api_key_invalid"]) {
        TurnFailure::LoginExpired
    } else {
        TurnFailure::other(Some("api_error"))
    }
}
