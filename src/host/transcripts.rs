//! Finds and reads the files that Claude Code, Codex CLI and Gemini CLI write by themselves. It changes none of them.
//!
//! In each agent's file, `sessions` finds its sessions and their processes, `row` says what a line of a transcript
//! means, and `response` takes from a line only its count of tokens.

mod claude_code;
mod codex;
mod gemini;
mod json;
mod processes;
pub mod rows;
mod search;
pub mod tokens;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use self::search::Listed;
pub use self::search::Search;
use crate::host::process;
use crate::model::*;

/// The folder in which `agent` keeps its files. The agents' own variables apply unless `home` is given.
fn folder(agent: Agent, home: Option<&Path>) -> Option<PathBuf> {
    let variable = |name| {
        let value = std::env::var_os(name).filter(|value| home.is_none() && !value.is_empty());
        value.map(PathBuf::from)
    };
    let home = || home.map(Path::to_owned).or_else(std::env::home_dir);
    match agent {
        Agent::ClaudeCode => {
            variable("CLAUDE_CONFIG_DIR").or_else(|| Some(home()?.join(".claude")))
        }
        Agent::Codex => variable("CODEX_HOME").or_else(|| Some(home()?.join(".codex"))),
        Agent::Gemini => Some(variable("GEMINI_CLI_HOME").or_else(home)?.join(".gemini")),
    }
}

/// The folder of each agent that has run for this home. One that may not be looked for is included, to be named later.
fn existing_folders(home: Option<&Path>) -> Vec<(Agent, PathBuf)> {
    let all = Agent::iter().filter_map(|agent| Some((agent, folder(agent, home)?)));
    all.filter(|(_, folder)| !matches!(folder.try_exists(), Ok(false))).collect()
}

/// Whether any agent has run for this user.
pub fn exist() -> bool {
    !existing_folders(None).is_empty()
}

/// The sessions that `search` asks for, newest first. `home` is the user's own unless it is given.
pub fn sessions(home: Option<&Path>, search: &mut Search) -> Result<Vec<FoundSession>> {
    let folders = existing_folders(home);
    if folders.is_empty() {
        let missing = Agent::iter().filter_map(|agent| folder(agent, home));
        let missing: Vec<_> = missing.map(|folder| folder.display().to_string()).collect();
        let message = format!("no agent's folder was found: looked for {}", missing.join(", "));
        return Err(Error::new(Code::Missing, message).hint(
            "run this as the user whose agents they are, or give that user's home folder, as in --db agents:/home/ann",
        ));
    }
    let mut sessions = Vec::new();
    for (agent, folder) in folders {
        sessions.extend(match agent {
            Agent::ClaudeCode => claude_code::sessions(&folder, search),
            Agent::Codex => codex::sessions(&folder, search),
            Agent::Gemini => gemini::sessions(&folder, search),
        });
    }
    // A session that was resumed in another folder has a second transcript.
    sessions.sort_by_key(|session| std::cmp::Reverse(session.written_at));
    let mut ids = HashSet::new();
    sessions.retain(|session| ids.insert(session.id.clone()));
    Ok(sessions)
}

/// The transcripts of a session's subagents that were written after `since`, each with its subagent's id.
/// `known` are those that were found together with the session.
pub fn subagents(
    agent: Agent,
    session: &str,
    transcript: &Path,
    known: &[PathBuf],
    since: Time,
) -> Result<Vec<(String, PathBuf)>> {
    let folder = match agent {
        Agent::ClaudeCode => Some(claude_code::subagents(transcript)),
        Agent::Gemini => gemini::subagents(transcript, session),
        Agent::Codex => None,
    };
    let mut search = Search::since(since);
    let mut files = folder.map(|folder| search.transcripts(&folder, 3)).unwrap_or_default();
    // Claude Code keeps other logs there too, such as a workflow's journal.
    files.retain(|file| agent != Agent::ClaudeCode || claude_code::is_subagent(file));
    files.extend(known.iter().filter_map(|path| Listed::at(path)));
    files.retain(|file| file.written_at >= since);
    let files = files.into_iter().map(|file| (file.id().to_owned(), file.path)).collect();
    search.problems.into_iter().next().map_or(Ok(files), Err)
}

/// What a hooked session's process is doing, and since when. Only Claude Code says that. Another agent that has asked
/// for permission is busy from the start of its newest command.
pub fn status(session: &Session) -> Option<(AgentStatus, Time)> {
    let (variable, value) = match session.agent {
        Agent::ClaudeCode => {
            return claude_code::status(Path::new(session.transcript.as_ref()?), &session.id);
        }
        Agent::Codex => (codex::THREAD_VARIABLE, session.id.as_str()),
        Agent::Gemini => gemini::COMMAND_VARIABLE,
    };
    let has_asked = session.calls.iter().any(|call| call.asks.is_some());
    let agent = session.process.as_ref().filter(|it| has_asked && it.status.is_present())?;
    let agent = processes::running(session.agent).into_iter().find(|it| it.pid == agent.pid)?;
    match agent.children(|pid| process::variable(pid, variable).as_deref() == Some(value)) {
        ChildProcesses::NewestStartedAt(at) => Some((AgentStatus::Busy, at)),
        ChildProcesses::None | ChildProcesses::Unknown => None,
    }
}

/// The row near the start of a transcript that says how its agent is set up, for a read that begins later.
pub fn settings(agent: Agent, transcript: &Path) -> Option<TranscriptRow> {
    (agent == Agent::Codex).then(|| codex::settings(transcript))?
}

/// What a line of one of `agent`'s transcripts means.
pub fn row(agent: Agent, line: &[u8]) -> TranscriptRow {
    let (line, ..) = encoding_rs::UTF_8.decode(line);
    match agent {
        Agent::ClaudeCode => claude_code::row(&line),
        Agent::Codex => codex::row(&line),
        Agent::Gemini => gemini::row(&line),
    }
}

/// Whether `line` may begin a call. To rule that out takes far less time than to parse the line.
pub fn may_begin_call(agent: Agent, line: &[u8]) -> bool {
    let marker = match agent {
        Agent::ClaudeCode => "\"tool_use\"",
        Agent::Codex => "_call\"",
        Agent::Gemini => "\"toolCalls\"",
    };
    memchr::memmem::find(line, marker.as_bytes()).is_some()
}
