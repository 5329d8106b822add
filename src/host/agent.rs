//! Claude Code, Codex CLI and Gemini CLI: what they send to a hook, and what they understand of its answer.

pub(super) mod events;
pub mod missed;
pub(super) mod outline;
pub(super) mod process;
pub mod reset_time;

use std::io::{self, BufReader, Read};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use self::events::{LargeMember, RawEvent};
use crate::model::*;

/// A hook that runs out of time lets the call through, so it gets far longer than it needs.
const HOOK_SECONDS: u32 = 30;
/// Codex allows no more for a session's last events.
const CODEX_LAST_SECONDS: u32 = 3;
/// To all three agents, this exit code means "do not make this tool call".
const REFUSE_THE_CALL: u8 = 2;

/// A hook event, and what the hook may reply to it.
pub struct Received {
    pub event: HookEvent,
    /// The agent's name for the event, if a reply to it can add to what the model reads.
    pub context_event: Option<&'static str>,
}

/// Parses the hook event on `input`. `None` for an event that says nothing about a run.
pub fn read(agent: Agent, mut input: impl Read, now: Time) -> Result<Option<Received>> {
    // Only the pages that are filled take memory, and a buffer that grew would be copied.
    let mut head = Vec::with_capacity(HOOK_EVENT_BYTES);
    let event = match input.by_ref().take(HOOK_EVENT_BYTES as u64).read_to_end(&mut head) {
        Err(error) => Err(format!("cannot be read: {error}")),
        Ok(HOOK_EVENT_BYTES) => stream(agent, head.as_slice().chain(input), now),
        Ok(_) => {
            // A tool's output may hold any bytes, and only its digest is kept.
            let (text, ..) = encoding_rs::UTF_8.decode(&head);
            serde_json::from_str::<RawEvent<&RawValue>>(&text)
                .map_err(explain)
                .and_then(|raw| translate(raw, agent, None, now))
        }
    };
    event.map_err(|why| {
        let title = agent.title();
        let hint = format!("{title} calls this command; --print-settings shows how to set that up");
        Error::usage(format!("standard input {why}")).hint(hint)
    })
}

fn translate(
    raw: RawEvent<impl LargeMember>,
    agent: Agent,
    whole: Option<String>,
    now: Time,
) -> Result<Option<Received>, String> {
    let context_event = raw.context_event();
    Ok(raw.event(agent, whole, now)?.map(|event| {
        let missed = missed::MissedFile::of(&event.session).read();
        Received {
            event: HookEvent { process: process::find(agent), missed, ..event },
            context_event,
        }
    }))
}

/// Parses an event of any size in constant memory, and keeps only a digest of its large members.
fn stream(agent: Agent, input: impl Read, now: Time) -> Result<Option<Received>, String> {
    let mut input = HashingReader(input, Sha256::new());
    let raw: RawEvent<IgnoredAny> =
        serde_json::from_reader(BufReader::new(&mut input)).map_err(explain)?;
    translate(raw, agent, Some(hex::encode(input.1.finalize())), now)
}

/// The agent's settings that make it run `command` on each event.
pub fn settings(agent: Agent, command: &CommandLine) -> Value {
    let entry = |name: &str| {
        let timeout = match (agent, name) {
            (Agent::Gemini, _) => HOOK_SECONDS * 1000,
            (Agent::Codex, "SessionEnd" | "Interrupt") => CODEX_LAST_SECONDS,
            _ => HOOK_SECONDS,
        };
        let hook = json!({ "type": "command", "command": command, "timeout": timeout });
        (name.to_owned(), json!([{ "hooks": [hook] }]))
    };
    json!({ "hooks": events::names(agent).into_iter().map(entry).collect::<Map<_, _>>() })
}

/// What `worker hook` answers to the agent: its standard output and its exit code.
pub struct Reply {
    pub output: Option<Value>,
    pub exit: u8,
}

/// Stops an agent that has lost its lease, and refuses the call that it is about to make.
pub fn stop(event: &HookEvent, why: &str) -> Reply {
    let mut output = json!({ "continue": false, "stopReason": why });
    let is_call = matches!(event.kind, HookEventKind::CallBegan { .. });
    match event.agent {
        Agent::ClaudeCode if is_call => Reply { output: Some(output), exit: REFUSE_THE_CALL },
        Agent::ClaudeCode => Reply { output: Some(output), exit: Exit::Fenced as u8 },
        Agent::Codex if is_call => {
            if let Some(codex) = &event.process {
                process::interrupt_codex(codex);
            }
            // In Codex, the usual output would let the call through.
            Reply { output: None, exit: REFUSE_THE_CALL }
        }
        Agent::Gemini if is_call => {
            (output["decision"], output["reason"]) = ("deny".into(), why.into());
            Reply { output: Some(output), exit: 0 }
        }
        Agent::Codex | Agent::Gemini => Reply { output: Some(output), exit: 0 },
    }
}

/// The output that adds `sentence` to what the model reads next. All three agents take this form.
pub fn nudge(context_event: &str, sentence: &Note) -> Value {
    let context = format!("runwatch: {sentence}");
    json!({ "hookSpecificOutput": { "hookEventName": context_event, "additionalContext": context } })
}

/// Shows the person an error of the hook itself, without stopping the agent.
pub fn warn(agent: Agent, text: &str, exit: Exit) -> Reply {
    let exit = match (agent, exit) {
        // They read the output only after exit 0, and Gemini takes most other codes for a refusal.
        (Agent::Codex | Agent::Gemini, _) => Exit::Done,
        (Agent::ClaudeCode, Exit::Usage) => Exit::Attention,
        (Agent::ClaudeCode, exit) => exit,
    };
    Reply { output: Some(json!({ "systemMessage": text })), exit: exit as u8 }
}

fn explain(error: serde_json::Error) -> String {
    format!("is not a hook event: {}", excerpt(&error.to_string(), 200))
}

/// Computes the SHA-256 of a hook event too large to buffer while it is parsed, for use as the event's fingerprint.
struct HashingReader<R>(R, Sha256);

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
