//! Made-up sessions of Claude Code, for what a recording cannot hold: great length, damage and chosen times.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::{Running, SECOND, World};

/// A world whose source is `agents:`.
pub fn world() -> World {
    let mut world = World::new();
    world.db = "agents:".to_owned();
    // A debug build on a busy machine is slow to replay a long session.
    world.write(".config/runwatch/config.toml", "timeout = \"10m\"");
    world
}

pub fn timestamp(millis: i64) -> String {
    chrono::DateTime::from_timestamp_millis(millis).unwrap().format("%FT%T%.3fZ").to_string()
}

/// A session and a stand-in for its process. Each row is dated by the world's clock.
pub struct Claude<'a> {
    pub world: &'a World,
    pub id: String,
    pub transcript: PathBuf,
    folder: String,
    process: Running,
    started_at: i64,
    rows: Cell<u32>,
}

impl<'a> Claude<'a> {
    /// A session that works in `/src/NAME` and has had no prompt. Its id is `NAME-` and 32 digits.
    pub fn open(world: &'a World, name: &str) -> Self {
        let id = format!("{name}-{}", "0123456789abcdef".repeat(2));
        let transcript = world.path(&format!(".claude/projects/-src-{name}/{id}.jsonl"));
        let process = Running(world.program("sleep").arg("600").spawn().unwrap());
        let session = Self {
            world,
            id,
            transcript,
            folder: format!("/src/{name}"),
            process,
            started_at: world.now(),
            rows: Cell::new(0),
        };
        session.says("idle");
        session
    }

    /// A session in the middle of its first turn, after one call.
    pub fn working(world: &'a World, name: &str) -> Self {
        let session = Self::open(world, name);
        session.prompt("Fix the tests.");
        session.call("make", Ok("built"));
        session
    }

    /// Sets the status in its process file.
    pub fn says(&self, status: &str) {
        let pid = self.process.0.id();
        let file = json!({"pid": pid, "sessionId": self.id, "cwd": self.folder, "status": status,
            "statusUpdatedAt": self.world.now(), "startedAt": self.started_at});
        self.world.write(&format!(".claude/sessions/{pid}.json"), file.to_string());
    }

    pub fn kill(&mut self) {
        self.process.0.kill().unwrap();
        self.process.0.wait().unwrap();
    }

    pub fn append(&self, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.transcript.parent().unwrap()).unwrap();
        let mut file = File::options().append(true).create(true).open(&self.transcript).unwrap();
        file.write_all(text.as_ref()).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(self.world.now() as u64))
            .unwrap();
    }

    pub fn row(&self, mut row: Value) {
        self.rows.set(self.rows.get() + 1);
        (row["timestamp"], row["cwd"]) =
            (timestamp(self.world.now()).into(), self.folder.clone().into());
        row["uuid"] = self.rows.get().to_string().into();
        self.append(format!("{row}\n"));
    }

    pub fn prompt(&self, text: &str) {
        self.row(json!({"type": "user", "message": {"content": text}}));
        self.says("busy");
    }

    /// A response of the model, which costs 100 tokens.
    fn response(&self, stop_reason: &str, blocks: Value) {
        let usage = json!({"input_tokens": 90, "output_tokens": 10});
        let message = json!({"id": self.rows.get().to_string(), "content": blocks, "stop_reason": stop_reason, "usage": usage});
        self.row(json!({"type": "assistant", "message": message}));
    }

    /// Begins calls of `tool` in one response, and returns their ids.
    pub fn begin_all(&self, tool: &str, commands: &[&str]) -> Vec<String> {
        let ids: Vec<_> = (0..commands.len())
            .map(|index| format!("{}/{}/{index}", self.folder, self.rows.get()))
            .collect();
        let block = |(id, command)| json!({"type": "tool_use", "id": id, "name": tool, "input": {"command": command}});
        self.response("tool_use", ids.iter().zip(commands).map(block).collect());
        ids
    }

    pub fn begin(&self, command: &str) -> String {
        self.begin_all("Bash", &[command]).remove(0)
    }

    pub fn end(&self, id: &str, result: Result<&str, &str>) {
        let (Ok(text) | Err(text)) = result;
        let block = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": result.is_err()});
        self.row(json!({"type": "user", "message": {"content": [block]}}));
    }

    /// A whole call, which takes a second.
    pub fn call(&self, command: &str, result: Result<&str, &str>) {
        let id = self.begin(command);
        self.world.advance(SECOND);
        self.end(&id, result);
    }

    pub fn answer(&self, text: &str) {
        self.response("end_turn", json!([{"type": "text", "text": text}]));
        self.says("idle");
    }

    pub fn meet_limit(&self, resets_at: i64) {
        let message = json!({"content": [{"type": "text", "text": "You've hit your limit"}]});
        self.row(json!({"type": "assistant", "message": message, "isApiErrorMessage": true, "error": "rate_limit",
            "quotaLimits": {"resetsAt": resets_at / SECOND}}));
        self.says("idle");
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.world.status(&self.id)
    }

    /// Its verdict on the board, which must be the one that `status SESSION` gives.
    #[track_caller]
    pub fn verdict(&self) -> String {
        let board = self.world.run("status -o json").json()["runs"].take();
        let listed = board.as_array().unwrap().iter().find(|run| run["run_id"] == *self.id);
        let verdict = listed.map_or("done", |run| run["verdict"].as_str().unwrap()).to_owned();
        assert_eq!(
            self.world.run(&format!("status {} -o json", self.id)).json()["run"]["verdict"],
            verdict
        );
        verdict
    }
}
