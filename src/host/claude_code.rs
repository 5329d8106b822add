//! Reads the events that Claude Code sends to its hooks.

use std::io::{self, BufReader, Read};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::text_file;
use crate::model::*;

/// Longer names are replaced by their digest.
const LONGEST_NAME: usize = 512;

/// `Body` is how the members that may be large, or secret, are taken.
#[derive(Deserialize)]
struct Wire<Body> {
    hook_event_name: String,
    session_id: String,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    source: Option<Value>,
    reason: Option<Value>,
    notification_type: Option<String>,
    tool_input: Option<Body>,
    tool_response: Option<Body>,
    error: Option<Body>,
}

/// `None` for an event that says nothing about a run.
pub fn read(mut input: impl Read) -> Result<Option<HookEvent>> {
    let mut head = Vec::new();
    let event = match input.by_ref().take(HOOK_EVENT_BYTES as u64).read_to_end(&mut head) {
        Err(error) => Err(format!("cannot be read: {error}")),
        Ok(HOOK_EVENT_BYTES) => stream(head.as_slice().chain(input)),
        // A tool's output may hold any bytes, and only its digest is kept.
        Ok(_) => parse(
            &text_file::decode(head.clone())
                .unwrap_or_else(|_| String::from_utf8_lossy(&head).into()),
        ),
    };
    event.map_err(|why| {
        Error::usage(format!("standard input {why}"))
            .hint("Claude Code calls this command; --print-settings shows how to set that up")
    })
}

/// `None` for an event that is not a [`HookKind`].
fn parse(text: &str) -> Result<Option<HookEvent>, String> {
    let wire: Wire<&RawValue> = serde_json::from_str(text).map_err(explain)?;
    let value = |raw: Option<&RawValue>| serde_json::from_str::<Value>(raw?.get()).ok();
    let response = value(wire.tool_response).unwrap_or_default();
    let failed =
        ["interrupted", "isError", "is_error"].into_iter().any(|name| response[name] == true);
    let json = |raw: Option<&RawValue>| raw.map(|raw| raw.get().to_owned()).unwrap_or_default();
    let content = CallContent::Held {
        input: json(wire.tool_input),
        output: json(wire.tool_response.or(wire.error)),
    };
    let error = value(wire.error);
    Ok(wire.event(content)?.map(|event| match event.kind {
        HookKind::PostToolUse if failed => {
            HookEvent { kind: HookKind::PostToolUseFailure, ..event }
        }
        // Here `error` is one of a few fixed words. A tool's is free text, and is not kept.
        HookKind::StopFailure => HookEvent { cause: word(error), ..event },
        _ => event,
    }))
}

/// For an event of any size, in constant memory.
fn stream(input: impl Read) -> Result<Option<HookEvent>, String> {
    let mut input = Digesting(input, Sha256::new());
    let wire: Wire<serde::de::IgnoredAny> =
        serde_json::from_reader(BufReader::new(&mut input)).map_err(explain)?;
    wire.event(CallContent::Digest(hex(&input.1.finalize())))
}

impl<Body> Wire<Body> {
    fn event(self, content: CallContent) -> Result<Option<HookEvent>, String> {
        // New events keep being added, so only a name that none could have is an error.
        let event = self.hook_event_name.trim();
        if event.is_empty() || !event.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err("has a hook_event_name that is not the name of an event".to_owned());
        }
        let Ok(kind) = event.parse() else { return Ok(None) };
        Ok(Some(HookEvent {
            kind,
            session: name(self.session_id).ok_or("has an empty session_id")?,
            tool: self.tool_name.and_then(name),
            call: self.tool_use_id.and_then(name),
            cause: word(self.source.or(self.reason)).or(self.notification_type.and_then(name)),
            content,
        }))
    }
}

fn name(text: String) -> Option<String> {
    let fits = text.len() <= LONGEST_NAME && !text.contains('\0');
    (!text.trim().is_empty()).then(|| if fits { text } else { digest(text) })
}

fn word(value: Option<Value>) -> Option<String> {
    let is_word = |text: &&str| text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    name(value?.as_str().filter(is_word)?.to_owned())
}

fn explain(error: serde_json::Error) -> String {
    format!("is not a hook event: {}", excerpt(&error.to_string(), 200))
}

struct Digesting<R>(R, Sha256);

impl<R: Read> Read for Digesting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
