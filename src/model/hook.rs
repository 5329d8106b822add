//! The events that coding agents send to `worker hook`, in one form for every agent.

use serde::{Deserialize, Serialize};

use super::{Agent, Label, Process, Span, Time, TokenCount, Tool, TurnFailure};

/// One event from a coding agent's session, such as a prompt or the start of a tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    pub agent: Agent,
    pub session: String,
    /// `None` for the main agent.
    pub subagent: Option<String>,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    /// The agent's process, if it could be found.
    pub process: Option<Process>,
    pub kind: HookEventKind,
    pub missed: MissedEvents,
    /// The tokens that the session has spent up to this event, if they are known.
    pub tokens: Option<TokenCount>,
}

/// What `worker hook` saves in a file while the database is unavailable, so that a session's next event can catch up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MissedEvents {
    /// When a person last prompted the session.
    pub prompted_at: Option<Time>,
    pub has_called: bool,
}

/// What happened in an agent's session, according to a hook event.
#[derive(Clone, Debug, PartialEq)]
pub enum HookEventKind {
    /// A person opened or resumed the session.
    Opened,
    /// The agent has shortened its own history, and goes on as it was.
    Compacted,
    /// `prompt` is a digest.
    Prompted {
        by_person: bool,
        prompt: String,
    },
    /// A tool call began. With `is_question`, the tool does nothing but ask a person.
    CallBegan {
        call: CallReport,
        timeout: Option<Span>,
        is_question: bool,
    },
    PermissionAsked(CallReport),
    CallEnded {
        call: CallReport,
        has_failed: bool,
    },
    /// Every call of the model's last answer has ended, or was never made.
    BatchEnded(Vec<CallReport>),
    /// A dialog is open, and the event does not say for which call.
    Asked,
    /// The agent says that it waits for a prompt.
    Idle,
    SubagentEnded,
    /// `answer` is a digest. With `was_forced`, a hook had refused to let the previous turn end.
    TurnEnded {
        answer: String,
        was_forced: bool,
        awaits: Option<Background>,
    },
    TurnFailed {
        cause: TurnFailure,
    },
    Interrupted,
    /// The session ended. With `goes_on`, its process continues with another, as after /clear.
    Closed {
        reason: Option<String>,
        goes_on: bool,
    },
}

/// What a coding agent left running in the background when its turn ended, so that it is not waiting for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Only subagents, whose calls send hook events.
    Subagents,
    /// Shell commands, which send no event until they end.
    Commands,
}

/// A coding agent's tool call, as `worker hook` receives it in an event: the tool, the call's id, its input and output.
#[derive(Clone, Debug, PartialEq)]
pub struct CallReport {
    pub tool: Tool,
    pub id: Option<String>,
    pub content: CallContent,
}

/// The input and output of a tool call. They may be secret, so only a digest is ever stored.
#[derive(Clone, Debug, PartialEq)]
pub enum CallContent {
    /// Each is JSON, or empty if the event has none.
    Held { input: String, output: String },
    /// The digest of a whole event that was too large to hold in memory.
    Digest(String),
}
