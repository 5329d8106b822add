//! Hand-made hook events, for the tests of fleets of sessions.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{CommandOutput, World, each};

/// A session whose events go to the hook in `world`. Its transcript is `ID.jsonl` there.
pub struct Session<'a> {
    pub world: &'a World,
    pub id: &'a str,
    pub agent: &'a str,
}

impl<'a> Session<'a> {
    /// A session of Claude Code in the middle of its first turn.
    pub fn working(world: &'a World, id: &'a str) -> Self {
        let session = Self { world, id, agent: "claude-code" };
        session.prompt();
        session.call("make");
        session
    }

    /// Sends an event, and returns what the hook printed.
    #[track_caller]
    pub fn send(&self, name: &str, mut event: Value) -> String {
        (event["hook_event_name"], event["session_id"]) = (name.into(), self.id.into());
        event["transcript_path"] = json!(self.world.path(&format!("{}.jsonl", self.id)));
        let hook = self.world.command(&format!("worker hook --agent {}", self.agent));
        CommandOutput::of(hook, event.to_string()).exits(0).stdout
    }

    pub fn prompt(&self) {
        self.send("UserPromptSubmit", json!({"prompt": "go on"}));
    }

    pub fn call_event(&self, name: &str, command: &str) -> String {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let id = CALLS.fetch_add(1, Ordering::Relaxed).to_string();
        self.send(
            name,
            json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}}),
        )
    }

    pub fn call(&self, command: &str) -> String {
        self.call_event("PostToolUse", command)
    }

    pub fn stop(&self) {
        self.send("Stop", json!({"last_assistant_message": "Done."}));
    }

    pub fn fail(&self, error: &str, message: &str) {
        self.send("StopFailure", json!({"error": error, "last_assistant_message": message}));
    }

    /// Meets a limit that resets two hours after the tests' clock starts.
    pub fn meet_limit(&self) {
        self.fail("rate_limit", "You've hit your 5-hour limit · resets 6am (UTC)");
    }

    pub fn status(&self) -> Value {
        self.world.status(self.id)
    }
}

/// The notices of one pass of the watchdog, such as `opened stalled`.
pub fn pages(world: &World) -> Vec<String> {
    let notices = world.ok("watch --once --interval 10m")["notices"].take();
    let codes = each(&notices, "event").into_iter().zip(each(&notices, "code"));
    codes.map(|(event, code)| format!("{event} {code}")).collect()
}
