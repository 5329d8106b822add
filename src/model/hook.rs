//! What an agent's hooks tell, in one vocabulary for every agent.

use serde::{Deserialize, Serialize};

use super::{Agent, Label, Process, Span, Time, Tool};

#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    pub agent: Agent,
    pub session: String,
    /// `None` for the main agent.
    pub subagent: Option<String>,
    pub folder: Option<Label>,
    pub transcript: Option<String>,
    /// The agent's own, where it could be found.
    pub process: Option<Process>,
    pub kind: HookEventKind,
    pub missed: MissedEvents,
}

/// What matters of a session's earlier events that the database was too slow to record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MissedEvents {
    /// When a person last prompted it.
    pub prompted_at: Option<Time>,
    pub has_called: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HookEventKind {
    /// A person opened the session, or took it up again.
    Opened,
    /// The agent has shortened its own history, and goes on as it was.
    Compacted,
    /// `prompt` is a digest.
    Prompted {
        by_person: bool,
        prompt: String,
    },
    /// One that `is_question` does nothing but ask a person.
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
    /// `answer` is a digest. A turn `was_forced` by a hook that refused to let the last one end.
    TurnEnded {
        answer: String,
        was_forced: bool,
        awaits: Option<Background>,
    },
    TurnFailed {
        cause: String,
    },
    Interrupted,
    /// The process `goes_on` with another session, as after /clear.
    Closed {
        reason: Option<String>,
        goes_on: bool,
    },
}

/// Work that will wake the agent when it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Their calls are seen.
    Subagents,
    /// Nothing is heard of them until they end.
    Commands,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CallReport {
    pub tool: Tool,
    pub id: Option<String>,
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
