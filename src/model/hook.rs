//! The events that coding agents send to `worker hook`, in one form for every agent.

use serde::{Deserialize, Serialize};

use super::{
    Agent, Label, Process, Span, Time, TokenCount, Tool, TurnFailure, digest, json_member,
};

/// Longer names are replaced by their digest.
const LONGEST_NAME: usize = 512;
/// Tools whose whole work is to ask a person.
const ASKING_TOOLS: [&str; 4] =
    ["AskUserQuestion", "ExitPlanMode", "request_user_input", "ask_user"];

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

impl HookEvent {
    /// An event of the main agent that says nothing else about its session.
    pub fn bare(agent: Agent, session: String, kind: HookEventKind) -> Self {
        let missed = MissedEvents::default();
        Self {
            agent,
            session,
            kind,
            missed,
            subagent: None,
            folder: None,
            transcript: None,
            process: None,
            tokens: None,
        }
    }
}

/// A name or an id that an agent gave, fit to be stored. `None` if it is blank.
pub fn storable_name(text: &str) -> Option<String> {
    let fits = text.len() <= LONGEST_NAME && !text.contains('\0');
    (!text.trim().is_empty()).then(|| if fits { text.to_owned() } else { digest(text) })
}

/// A name such as `server_error`, fit to be stored. `None` for any other text, which may be secret.
pub fn storable_word(text: &str) -> Option<String> {
    storable_name(text)
        .filter(|_| text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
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
    /// The call with this id is known to wait for permission at this moment. No hook is told that.
    StillAsking(Option<String>),
    /// A person has let a call run. No hook is told that.
    PermissionGiven,
    /// A request to the model has failed, and the agent will send it again. No hook is told that.
    RequestRetried,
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

impl TurnFailure {
    /// A failure that is no limit, by the agent's one word for it.
    pub fn other(word: Option<&str>) -> Self {
        Self::Other(word.and_then(storable_word).unwrap_or("unknown".to_owned()))
    }
}

impl HookEventKind {
    /// The start of `call`. Its input may give it a time limit, unless it goes to the background and returns at once.
    pub fn call_began(call: CallReport) -> Self {
        let input = match &call.content {
            CallContent::Held { input, .. } => input.as_str(),
            CallContent::Digest(_) => "",
        };
        let millis = ["timeout", "timeout_ms"]
            .into_iter()
            .find_map(|name| json_member(input, name)?.parse::<f64>().ok());
        let millis = millis.filter(|millis| {
            *millis > 0.0 && json_member(input, "run_in_background") != Some("true")
        });
        let is_question = ASKING_TOOLS.contains(&call.tool.as_str());
        Self::CallBegan {
            timeout: millis.map(|millis| Span::from_seconds(millis / 1000.0)),
            is_question,
            call,
        }
    }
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

impl CallReport {
    pub fn new(tool: Option<&str>, id: Option<&str>, content: CallContent) -> Self {
        let tool = Tool::new(tool.and_then(storable_name).unwrap_or("a tool".to_owned()));
        Self { tool, id: id.and_then(storable_name), content }
    }
}

/// The input and output of a tool call. They may be secret, so only a digest is ever stored.
#[derive(Clone, Debug, PartialEq)]
pub enum CallContent {
    /// Each is JSON, or empty if the event has none.
    Held { input: String, output: String },
    /// The digest of a whole event that was too large to hold in memory.
    Digest(String),
}
