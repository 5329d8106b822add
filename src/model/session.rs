//! A lease that lasts: what its wrapper, or an agent's hooks, know of it.

use std::fmt;

use strum::{EnumString, VariantNames};

use super::{Blocker, Code, Error, Note, RunId, Token, Tool};

/// The events that say something about a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
pub enum HookKind {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Notification,
    Stop,
    StopFailure,
    SessionEnd,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    pub kind: HookKind,
    pub session: String,
    pub tool: Option<String>,
    pub call: Option<String>,
    /// The event's own word for its cause: its `source`, `reason` or `notification_type`.
    pub cause: Option<String>,
    pub content: CallContent,
}

/// What a call said and got. It may be secret, so only a digest is ever stored.
#[derive(Clone, Debug, PartialEq)]
pub enum CallContent {
    /// Each as JSON, or empty.
    Held { input: String, output: String },
    /// Of an event that was too large to hold.
    Digest(String),
}

/// One lease on one run.
#[derive(Clone, Debug)]
pub struct LeaseId {
    pub run: RunId,
    pub token: Token,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeaseStatus {
    Held,
    /// Its own holder released or finished the run.
    GivenUp,
    Lost(Error),
}

impl LeaseId {
    /// `now` is how the run stands.
    pub fn lost(&self, now: &str) -> Error {
        let Self { run, token } = self;
        Error::new(Code::Fenced, format!("lease {token} on run {run} is lost: the run is {now}"))
            .hint("stop working on this run; `runwatch history RUN` shows who took it, and why")
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandEnd {
    Exited(i32),
    Signalled(&'static str),
    /// Its status could not be had.
    Vanished,
}

impl fmt::Display for CommandEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by {signal}"),
            Self::Vanished => f.write_str("ended with an unknown status"),
        }
    }
}

/// What a BLOCKED run of a session waits for. It is stored as a blocker's two texts.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// An answer about this tool's call.
    Question(String),
    Prompt,
    /// The agent blocked the run itself, and only it knows when that is over.
    Own {
        reason: Note,
        next_action: Note,
    },
}

impl Wait {
    const ANSWER_IT: &str = "answer in the Claude Code session";
    const ASKS: &str = " waits for a person";
    const AGENT: &str = "the agent";

    pub fn read(blocker: Blocker) -> Option<Self> {
        let (reason, next_action) = blocker.reason.zip(blocker.next_action)?;
        Some(match reason.strip_suffix(Self::ASKS).filter(|_| next_action == Self::ANSWER_IT) {
            Some(Self::AGENT) => Self::Prompt,
            Some(tool) => Self::Question(tool.to_owned()),
            None => Self::Own { reason: Note::new(reason), next_action: Note::new(next_action) },
        })
    }

    /// Its reason and its next action.
    pub fn texts(self) -> (Note, Note) {
        let asks = |who: &str| (Note::new([who, Self::ASKS].concat()), Note::new(Self::ANSWER_IT));
        match self {
            Self::Question(tool) => asks(&tool),
            Self::Prompt => asks(Self::AGENT),
            Self::Own { reason, next_action } => (reason, next_action),
        }
    }
}

impl Tool {
    /// How a turn that failed is stored as the step in hand.
    const FAILED_TURN: &str = "turn failed: ";

    pub fn failed_turn(cause: &str) -> Self {
        Self::new([Self::FAILED_TURN, cause].concat())
    }

    pub fn is_failed_turn(&self) -> bool {
        self.as_str().starts_with(Self::FAILED_TURN)
    }
}
