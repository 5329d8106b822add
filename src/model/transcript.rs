//! The files that coding agents write by themselves, in one form for every agent.

use std::path::PathBuf;

use super::{Agent, Background, HookEventKind, Label, Process, Time};

/// A session that was found among a coding agent's own files.
#[derive(Clone, Debug)]
pub struct FoundSession {
    pub agent: Agent,
    pub id: String,
    pub folder: Option<Label>,
    pub began_at: Option<Time>,
    /// `None` for a session that has had no prompt, and so has no transcript yet.
    pub transcript: Option<PathBuf>,
    /// When its transcript was last written.
    pub written_at: Time,
    /// The transcripts of its subagents, if they cannot be found from the path of its own.
    pub subagents: Vec<PathBuf>,
    pub process: AgentProcess,
}

/// What is known of the process that runs a coding agent's session.
#[derive(Clone, Debug, Default)]
pub struct AgentProcess {
    pub presence: Presence,
    pub identity: Option<Process>,
    /// When the process took up the session, if that may have been after the transcript's last row.
    pub started_at: Option<Time>,
    /// What the agent says that it is doing, and since when.
    pub status: Option<(AgentStatus, Time)>,
    pub children: ChildProcesses,
}

/// The processes that a coding agent has started for a session. They show whether a shell command is running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChildProcesses {
    #[default]
    Unknown,
    None,
    NewestStartedAt(Time),
}

/// Whether any process still runs a coding agent's session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Gone,
    /// A process works in its folder, and more likely runs another session there.
    Unlikely,
    /// The process would be on another host, or hidden from this user.
    #[default]
    Unknown,
    Running,
}

/// What a coding agent says of itself in its process file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentStatus {
    Idle,
    Busy,
    /// A dialog is open, such as a permission prompt.
    Asking,
}

/// One line of a transcript, as its agent's reader understands it.
#[derive(Debug, PartialEq)]
pub enum TranscriptRow {
    /// Its items may be none, since most rows say nothing about progress.
    Known(Vec<(Option<Time>, TranscriptItem)>),
    /// It has the agent's form, and a type that is not known. Agents keep adding types for their own bookkeeping.
    UnknownType,
    /// It is a step of the model, of a type that is not known. Outside a turn, it shows that one began unnoticed.
    UnknownStep,
    /// It is not JSON, or not in the agent's form. A row that is half written is such a row.
    Foreign,
    /// It belongs to the conversation, and its content is not in the known form.
    Malformed,
    TooLong,
}

/// One thing that a row of a transcript says. It may take other rows to make a [`TranscriptEvent`] of it.
#[derive(Debug, PartialEq)]
pub enum TranscriptItem {
    /// A turn begins. A later row has its prompt.
    TurnStart,
    Prompt {
        text: String,
        sender: Sender,
    },
    /// `input` is JSON.
    Call {
        id: String,
        tool: String,
        input: String,
    },
    /// The end of the call `id`. `output` is JSON.
    Result {
        id: String,
        output: String,
        outcome: CallOutcome,
    },
    /// The model's answer, which ends the turn unless the same response goes on to make a call.
    Answer(String),
    /// An earlier response, which compaction has written again together with the prompt before it.
    RepeatedResponse,
    /// The turn is over, and this background work is not.
    TurnEnd(Option<Background>),
    /// The following items belong to this response of the model, which has cost `tokens` so far.
    Response {
        id: String,
        tokens: u64,
    },
    /// When the usage limit that has been reached resets. `None` if none has been reached.
    LimitResets(Option<Time>),
    /// Whether the agent is set to ask for permission at all.
    MayAsk(bool),
    /// An event that needs no other row, with the agent's own words for it.
    Event(HookEventKind, Option<String>),
}

/// Who gave a coding agent a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Person,
    /// A hook that refused to let the last turn end.
    Hook,
    /// The agent itself, as when background work ends or a usage limit resets.
    Agent,
}

/// How a tool call ended, according to a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOutcome {
    Succeeded,
    Failed,
    /// The call has returned with no output, and its command goes on in the background.
    StillRunning,
}

/// An event that `worker hook` would have been sent, as rebuilt from a transcript.
#[derive(Clone, Debug, PartialEq)]
pub struct TranscriptEvent {
    pub at: Time,
    /// `None` for the main agent.
    pub subagent: Option<String>,
    pub kind: HookEventKind,
    /// The prompt, the answer or the error. It is shown to a person, and never stored.
    pub text: Option<String>,
    /// The tokens that were spent since the event before it.
    pub tokens: u64,
}

/// What was read of a session's transcripts: all of them, or their end.
#[derive(Debug, Default)]
pub struct Transcript {
    /// The events of the main agent and its subagents, oldest first.
    pub events: Vec<TranscriptEvent>,
    /// Whether earlier rows were left unread.
    pub is_partial: bool,
    /// Whether reading stopped inside a loop, so that its start is not among the events.
    pub is_loop_cut: bool,
    /// Whether the agent is set never to ask for permission.
    pub never_asks: bool,
    /// Why the events may not tell what the session is doing.
    pub unreadable: Option<String>,
    /// Remarks about rows that were left out, though later rows tell what the session is doing.
    pub notes: Vec<String>,
}
