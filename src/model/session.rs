//! What is kept of an agent's session between two of its events. It holds names and digests only.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage};

use super::{Label, Note, Process, RunId, Time, Token, Tool};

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

    /// The name of its program.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub agent: Agent,
    pub id: String,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    pub process: Option<Process>,
    /// Of the lease under which it was heard.
    pub token: Token,
    pub turn: Turn,
    /// A digest of the turn's prompt.
    pub prompt: String,
    /// Why a turn failed, until the session gets something done.
    pub failure: Option<String>,
    /// In flight, oldest first.
    pub calls: Vec<Call>,
    /// The id of the main agent's last call that had an event of its own.
    pub last_call: Option<String>,
    /// A call was made under this lease, by this session or by an earlier one.
    pub has_called: bool,
    pub is_closed: bool,
    /// A call's end was never recorded, as when the session is opened again after a crash. A turn
    /// that ends well clears it.
    pub has_lost_call: bool,
}

/// How the main agent's newest turn stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    #[default]
    Unbegun,
    Running,
    /// A dialog is open, with no call in flight.
    Asking,
    /// It ended well, and background work will start the next.
    Awaiting {
        until: Option<Time>,
    },
    Ended {
        was_forced: bool,
    },
    Failed,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: Tool,
    pub id: Option<String>,
    pub subagent: Option<String>,
    /// A digest, by which an event with no id finds it.
    pub input: String,
    pub began_at: Time,
    pub deadline: Option<Time>,
    pub asks: Option<Asks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asks {
    /// No event tells that it was given, so the call may be running.
    Permission,
    Answer,
}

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

/// What an agent's session needs from a person before it can go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// A reply about a call of this tool.
    Question(Tool, Asks),
    /// The next prompt.
    Prompt,
}

impl Wait {
    /// The blocker's reason and next action, which are only for people to read.
    pub fn texts(&self, agent: Agent) -> (Note, Note) {
        let reason = match self {
            Self::Question(tool, Asks::Permission) => format!("{tool}: asked, or running"),
            Self::Question(tool, Asks::Answer) => format!("{tool} waits for a person"),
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
            Some(tool) => question(tool, Asks::Answer),
            None => question(reason.strip_suffix(": asked, or running")?, Asks::Permission),
        })
    }
}
