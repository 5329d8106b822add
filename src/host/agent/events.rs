//! Translates each agent's hook JSON into a `HookEvent`.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::outline::{items, member, outline};
use super::reset_time;
use crate::model::*;

const ASKING_NOTIFICATIONS: [&str; 3] =
    ["permission_prompt", "elicitation_dialog", "ToolPermission"];

/// The events whose reply can add to what the model reads.
const CONTEXT_EVENTS: [&str; 3] = ["PostToolUse", "PostToolUseFailure", "AfterTool"];
/// What Gemini CLI gives as the answer of a turn that ended in an error of its service.
const GEMINI_NO_ANSWER: &str = "\"[no response text]\"";

/// The events that the agent's settings subscribe the hook to.
pub fn names(agent: Agent) -> Vec<&'static str> {
    let session: &[_] = &["SessionStart", "SessionEnd"];
    let turns = &["UserPromptSubmit", "Stop", "SubagentStop", "Interrupt"];
    let calls = &["PreToolUse", "PermissionRequest", "PostToolUse"];
    let failures = &["PermissionDenied", "PostToolUseFailure", "StopFailure"];
    let gemini = &["BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "Notification"];
    match agent {
        Agent::ClaudeCode => {
            [session, turns, calls, failures, &["PostToolBatch", "Notification"]].concat()
        }
        Agent::Codex => [session, turns, calls].concat(),
        Agent::Gemini => [session, gemini].concat(),
    }
}

/// A member of a hook event that may be large, and so is either borrowed as raw JSON or skipped.
pub trait LargeMember {
    /// The member's JSON. Empty if it was skipped.
    fn json(&self) -> &str;
}

impl LargeMember for &RawValue {
    fn json(&self) -> &str {
        self.get()
    }
}

impl LargeMember for serde::de::IgnoredAny {
    fn json(&self) -> &str {
        ""
    }
}

/// The JSON that Claude Code, Codex or Gemini CLI sends to `worker hook`, before it is translated into a `HookEvent`.
#[derive(Deserialize)]
pub struct RawEvent<B> {
    hook_event_name: String,
    session_id: String,
    agent_id: Option<String>,
    cwd: Option<String>,
    transcript_path: Option<String>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    source: Option<Box<RawValue>>,
    reason: Option<Box<RawValue>>,
    notification_type: Option<String>,
    stop_hook_active: Option<Box<RawValue>>,
    is_interrupt: Option<Box<RawValue>>,
    background_tasks: Option<B>,
    prompt: Option<B>,
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<B>,
    tool_input: Option<B>,
    tool_response: Option<B>,
    tool_calls: Option<B>,
    error: Option<B>,
}

fn json(body: &Option<impl LargeMember>) -> &str {
    body.as_ref().map_or("", LargeMember::json)
}

fn value(body: &Option<impl LargeMember>) -> Value {
    outline(json(body))
}

impl<B: LargeMember> RawEvent<B> {
    /// `whole` is the digest of an event that was too large to hold in memory. Returns `None` for
    /// an event that says nothing about a run.
    pub fn event(
        self,
        agent: Agent,
        whole: Option<String>,
        now: Time,
    ) -> Result<Option<HookEvent>, String> {
        // New events keep being added, so only a name that none could have is an error.
        let event = self.hook_event_name.trim();
        if event.is_empty() || !event.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err("has a hook_event_name that is not the name of an event".to_owned());
        }
        let Some(kind) = self.kind(agent, event, whole, now) else { return Ok(None) };
        let path = |path: Option<String>| path.and_then(|path| path.parse::<Label>().ok());
        Ok(Some(HookEvent {
            agent,
            session: storable_name(&self.session_id).ok_or("has an empty session_id")?,
            subagent: self.agent_id.as_deref().and_then(storable_name),
            folder: path(self.cwd),
            transcript: path(self.transcript_path).map(|path| path.to_string()),
            process: None,
            kind,
            missed: MissedEvents::default(),
            tokens: None,
        }))
    }

    pub fn context_event(&self) -> Option<&'static str> {
        CONTEXT_EVENTS.into_iter().find(|name| *name == self.hook_event_name)
    }

    fn kind(
        &self,
        agent: Agent,
        event: &str,
        whole: Option<String>,
        now: Time,
    ) -> Option<HookEventKind> {
        let source = word(&value(&self.source.as_deref()));
        let is_set = |flag: &Option<Box<RawValue>>| value(&flag.as_deref()) == true;
        let call = |output: &str| {
            let (input, output) = (json(&self.tool_input).to_owned(), output.to_owned());
            let content =
                whole.clone().map_or(CallContent::Held { input, output }, CallContent::Digest);
            CallReport::new(self.tool_name.as_deref(), self.tool_use_id.as_deref(), content)
        };
        let digest_of = |body| whole.clone().unwrap_or_else(|| digest(json(body)));
        Some(match event {
            "SessionStart" if source.as_deref() == Some("compact") => HookEventKind::Compacted,
            "SessionStart" => HookEventKind::Opened,
            "UserPromptSubmit" | "BeforeAgent" => HookEventKind::Prompted {
                by_person: matches!(source.as_deref(), None | Some("user" | "sdk"))
                    && !json(&self.prompt).starts_with("\"<task-notification>"),
                prompt: digest_of(&self.prompt),
            },
            "PreToolUse" | "BeforeTool" => HookEventKind::call_began(call("")),
            "PermissionRequest" => HookEventKind::PermissionAsked(call("")),
            "PermissionDenied" => HookEventKind::CallEnded { call: call(""), has_failed: true },
            "PostToolUseFailure" if is_set(&self.is_interrupt) && self.agent_id.is_none() => {
                HookEventKind::Interrupted
            }
            "PostToolUseFailure" => {
                HookEventKind::CallEnded { call: call(json(&self.error)), has_failed: true }
            }
            // After Esc, Gemini sends nothing more until the next prompt.
            "AfterTool" if was_cancelled_by_person(&value(&self.tool_response)) => {
                HookEventKind::Interrupted
            }
            "PostToolUse" | "AfterTool" => {
                let has_failed = has_failed(&value(&self.tool_response));
                let output = match agent {
                    Agent::Gemini => gemini_output(json(&self.tool_response)),
                    _ => json(&self.tool_response).into(),
                };
                HookEventKind::CallEnded { call: call(&output), has_failed }
            }
            "PostToolBatch" => {
                let one = |call: &str| {
                    let input = member(call, "tool_input").to_owned();
                    let content = CallContent::Held { input, output: String::new() };
                    let [tool, id] =
                        ["tool_name", "tool_use_id"].map(|it| outline(member(call, it)));
                    CallReport::new(tool.as_str(), id.as_str(), content)
                };
                HookEventKind::BatchEnded(items(json(&self.tool_calls)).map(one).collect())
            }
            "Notification" => match self.notification_type.as_deref()? {
                "idle_prompt" => HookEventKind::Idle,
                kind if ASKING_NOTIFICATIONS.contains(&kind) => HookEventKind::Asked,
                _ => return None,
            },
            "SubagentStop" => HookEventKind::SubagentEnded,
            "AfterAgent" if json(&self.last_assistant_message) == GEMINI_NO_ANSWER => {
                HookEventKind::TurnFailed { cause: TurnFailure::Other("no_response".to_owned()) }
            }
            "Stop" | "AfterAgent" => HookEventKind::TurnEnded {
                answer: digest_of(&self.last_assistant_message),
                was_forced: is_set(&self.stop_hook_active),
                awaits: background(&value(&self.background_tasks)),
            },
            "StopFailure" => {
                let (error, message) = (value(&self.error), value(&self.last_assistant_message));
                HookEventKind::TurnFailed {
                    cause: claude_failure(
                        error.as_str(),
                        message.as_str().unwrap_or_default(),
                        now,
                    ),
                }
            }
            "Interrupt" => HookEventKind::Interrupted,
            "SessionEnd" => {
                let reason = word(&value(&self.reason.as_deref()));
                let goes_on = matches!(reason.as_deref(), Some("clear" | "resume"));
                HookEventKind::Closed { reason, goes_on }
            }
            _ => return None,
        })
    }
}

/// Why a turn of Claude Code failed, from its one word for the `error` and the `message` that it showed at `now`.
pub fn claude_failure(error: Option<&str>, message: &str, now: Time) -> TurnFailure {
    match error {
        Some("rate_limit") => TurnFailure::UsageLimit { resets_at: reset_time::find(message, now) },
        Some("authentication_failed") => TurnFailure::LoginExpired,
        word => TurnFailure::other(word),
    }
}

/// Whether a call failed though its event reports success, as a command that timed out does.
pub fn has_failed(response: &Value) -> bool {
    ["interrupted", "isError", "is_error"].into_iter().any(|name| response[name] == true)
        || !response["timedOutAfterMs"].is_null()
        || (!response["llmContent"].is_null() && !response["error"].is_null())
        || response["llmContent"].as_str().is_some_and(has_gemini_failed)
}

/// Whether the text that Gemini gave its model tells of a failed command. Its exit code is nowhere else.
pub fn has_gemini_failed(content: &str) -> bool {
    let is_shell = content.contains("\nProcess Group PGID: ");
    let is_bad_exit = |line: &str| line.strip_prefix("Exit Code: ").is_some_and(|code| code != "0");
    let is_cancellation = |line: &str| line.starts_with("Command was automatically cancelled");
    (is_shell && content.lines().any(is_bad_exit)) || content.lines().take(2).any(is_cancellation)
}

/// Whether Gemini's response to a call says that a person pressed Esc. A command's own output comes after a label,
/// so it cannot say so.
fn was_cancelled_by_person(response: &Value) -> bool {
    let texts = [&response["llmContent"], &response["error"]["message"], &response["error"]];
    texts.into_iter().filter_map(Value::as_str).any(|text| {
        let text = text.trim_start_matches("<untrusted_context>").trim_start();
        text.starts_with("Command was cancelled by user")
            || text.starts_with("[Operation Cancelled]")
    })
}

/// The JSON of `gemini_text` for a call's response.
fn gemini_output(response: &str) -> Cow<'_, str> {
    let Value::String(content) = outline(member(response, "llmContent")) else {
        return response.into();
    };
    let kept = gemini_text(&content);
    drop(content);
    Value::from(kept).to_string().into()
}

/// The text that Gemini gave its model, without the process group id, which differs on every call.
pub fn gemini_text(content: &str) -> String {
    let mut kept = String::with_capacity(content.len() + 1);
    let lines = content.lines().filter(|line| !line.starts_with("Process Group PGID: "));
    kept.extend(lines.flat_map(|line| [line, "\n"]));
    kept.pop();
    kept
}

fn background(tasks: &Value) -> Option<Background> {
    let is_live = |task: &&Value| task["status"] == "running" || task["status"] == "pending";
    let running = || tasks.as_array().into_iter().flatten().filter(is_live);
    let has_command = running().any(|task| task["type"] != "subagent");
    running().next().map(|_| if has_command { Background::Commands } else { Background::Subagents })
}

fn word(value: &Value) -> Option<String> {
    storable_word(value.as_str()?)
}
