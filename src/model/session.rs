//! What is stored of an agent's session between two hook events. It holds no prompt and no output.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage};

use super::{Label, Note, Process, RunId, Seq, Time, Token, Tool};

/// A coding agent whose hooks runwatch understands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    /// Claude Code
    #[default]
    ClaudeCode,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
}

impl Agent {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// The name of the agent's executable.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }
}

/// What `worker hook` stores on a run about a coding agent's conversation, to tell working from waiting or stuck.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub agent: Agent,
    pub id: String,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    pub process: Option<Process>,
    /// The token of the lease under which its events were recorded.
    pub token: Token,
    pub turn: Turn,
    /// A digest of the turn's prompt.
    pub prompt: String,
    /// Why the last turn failed. The next confirmed call or turn clears it.
    pub failure: Option<TurnFailure>,
    /// The tool calls in flight, oldest first.
    pub calls: Vec<Call>,
    /// The id of the main agent's last call that had an event of its own.
    pub last_call: Option<String>,
    /// A call was made under this lease, by this session or by an earlier one.
    pub has_called: bool,
    /// A call was made since the last turn ended.
    pub has_called_in_turn: bool,
    pub is_closed: bool,
    /// A call's end was never recorded, as when the session is opened again after a crash. A turn
    /// that ends well clears it.
    pub has_lost_call: bool,
    pub tokens: TokenCount,
    /// How many of `tokens` are in the details of the run's events.
    pub logged_tokens: u64,
    /// When a prompt made the session try again after a failed turn. Progress clears it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_at: Option<Time>,
    /// When the session last stopped being idle at its prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_prompt_at: Option<Time>,
    /// The run's sequence number when the hook last told the agent that it loops.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nudged_after: Option<Seq>,
    /// Whether a read has added an event that is in the agent's own files, and so is ahead of what is stored.
    #[serde(skip)]
    pub has_unreported_event: bool,
    /// Set if the session was read from its agent's own files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Box<ImportedSession>>,
}

impl Session {
    /// The call that the session is in. Calls are made in turn, so a later one may only be waiting for the first,
    /// and a subagent's call runs inside the call that started that subagent.
    pub fn current_call(&self) -> Option<&Call> {
        self.calls.iter().find(|call| call.subagent.is_some()).or(self.calls.first())
    }
}

/// What is known of a session because it was read from its agent's files, and not recorded by `worker hook`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportedSession {
    /// Why its transcript may not tell what the session is doing.
    pub unreadable: Option<String>,
    pub is_process_gone: bool,
    /// A call in flight may be waiting for permission, which the agent does not record.
    pub may_hide_question: bool,
    /// The tokens were counted only in the end of the transcript.
    pub lacks_early_tokens: bool,
    /// The session was looping already at the first row that was read.
    pub is_loop_cut: bool,
    /// The transcripts of its subagents, if they cannot be found from the path of its own.
    pub subagents: Vec<PathBuf>,
}

/// Why a coding agent's turn failed. It is displayed as Claude Code's word for the error.
#[derive(Clone, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnFailure {
    /// The account has reached a usage limit or a rate limit. `resets_at` is `None` if the agent gave no time.
    #[strum(to_string = "rate_limit")]
    UsageLimit { resets_at: Option<Time> },
    /// The model's service rejected the agent's credentials.
    #[strum(to_string = "authentication_failed")]
    LoginExpired,
    /// Any other error, as one word such as `server_error`. It is stored, so it is never the error's own text.
    #[strum(to_string = "{0}")]
    #[serde(untagged)]
    Other(String),
}

impl TurnFailure {
    /// Whether every turn fails until the limit resets or a person logs in.
    pub fn is_limit(&self) -> bool {
        !matches!(self, Self::Other(_))
    }

    pub fn resets_at(&self) -> Option<Time> {
        match self {
            Self::UsageLimit { resets_at } => *resets_at,
            Self::LoginExpired | Self::Other(_) => None,
        }
    }
}

/// How many tokens a session has spent, and how far its transcript was read to count them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TokenCount {
    /// Input and output tokens, cached ones included. It is a running total, so an event may be delivered twice.
    pub total: u64,
    /// The byte at which `worker hook` goes on reading the transcript.
    pub offset: u64,
    /// The id of the last response that was counted, and its tokens. A transcript has several rows for one response.
    pub last_response: Option<(String, u64)>,
}

/// The state of an agent's newest turn, which runs from a prompt to the agent's final answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// The session is open, and has had no prompt yet.
    #[default]
    Unbegun,
    Running,
    /// A dialog is open, with no call in flight.
    Asking,
    /// It ended well, and background work will start the next.
    Awaiting {
        until: Option<Time>,
    },
    /// It ended well. It `was_forced` if it ran only because a hook refused to let the last one
    /// end.
    Ended {
        was_forced: bool,
    },
    Failed,
    Interrupted,
}

/// A tool call that a coding agent has begun and not ended, stored with its session to tell what it is waiting on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: Tool,
    pub id: Option<String>,
    pub subagent: Option<String>,
    /// A digest of the call's input, which matches it to events that have no id.
    pub input: String,
    pub began_at: Time,
    pub deadline: Option<Time>,
    /// Set while the call waits for a person.
    pub asks: Option<QuestionKind>,
}

/// What an agent's tool call needs from a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// Permission to run. No event reports that it was given, so the call may be running.
    Permission,
    /// Permission to run, which is known not to have been given.
    WithheldPermission,
    /// The answer to a question. Such a call changes nothing outside the session.
    Answer,
}

/// Why a BLOCKED run is waiting, and what would let it go on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Blocker {
    pub reason: Option<String>,
    pub next_action: Option<String>,
    /// The run that it waits for.
    pub on: Option<RunId>,
    /// It resumes only with an answer.
    pub needs_answer: bool,
    /// What an agent's session waits for, if the hook saved this blocker.
    #[serde(skip)]
    pub wait: Option<Wait>,
}

/// Why a coding agent's run is blocked on a person: a tool call needs permission or an answer, or it awaits a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// A reply about a call of this tool.
    Question(Tool, QuestionKind),
    /// The next prompt.
    Prompt,
}

impl Wait {
    /// The blocker's reason and next action, which are only for people to read.
    pub fn texts(&self, agent: Agent) -> (Note, Note) {
        let reason = match self {
            Self::Question(tool, QuestionKind::Permission) => format!("{tool}: asked, or running"),
            Self::Question(tool, QuestionKind::WithheldPermission) => {
                format!("{tool} waits for permission")
            }
            Self::Question(tool, QuestionKind::Answer) => format!("{tool} waits for a person"),
            Self::Prompt => "the agent waits for a person".to_owned(),
        };
        (Note::new(reason), Note::new(format!("answer in the {} session", agent.title())))
    }

    /// Reads a blocker that version 0.1 stored, which has no `wait` member. These are that
    /// version's exact words, so they must not follow a change to `texts`.
    pub fn from_version_0_1(reason: &str, next_action: &str) -> Option<Self> {
        let agent = next_action.strip_prefix("answer in the ")?.strip_suffix(" session")?;
        if !["Claude Code", "Codex", "Gemini CLI"].contains(&agent) {
            return None;
        }
        let question = |tool: &str, kind| Self::Question(Tool::new(tool), kind);
        Some(match reason.strip_suffix(" waits for a person") {
            Some("the agent") => Self::Prompt,
            Some(tool) => question(tool, QuestionKind::Answer),
            None => question(reason.strip_suffix(": asked, or running")?, QuestionKind::Permission),
        })
    }
}
