//! What the real agents wrote in their terminals, as `tests/agents.py --record` saved it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::made_up::{timestamp, world};
use crate::support::{CommandOutput, HOUR, MINUTE, Running, SECOND, World, each, system_time};

const AGENTS: [&str; 3] = ["claude-code", "codex", "gemini"];
const RECORDED_HOME: &str = "/home/dev";

fn recordings() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/agents/transcripts")
}

/// The file `SITUATION.json`.
#[derive(Deserialize)]
struct Manifest {
    now_ms: i64,
    files: Vec<RecordedFile>,
    processes: Vec<RecordedProcess>,
    variables: HashMap<String, String>,
}

#[derive(Deserialize)]
struct RecordedFile {
    path: String,
    modified_ms: i64,
    recording: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct RecordedProcess {
    pid: u32,
    parent: u32,
    name: String,
    started_ms: i64,
    open: Vec<String>,
    variables: HashMap<String, String>,
}

impl RecordedProcess {
    fn is_agent(&self) -> bool {
        ["claude", "codex", "node"].contains(&self.name.as_str())
    }
}

/// A shell under an agent's name, which holds that agent's files open and can start a command.
struct StandIn(Running);

impl StandIn {
    fn start(world: &World, agent: &str, recorded: &RecordedProcess) -> Self {
        let program = world.path(agent.trim_end_matches("-code"));
        if !program.exists() {
            std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
        }
        let open = recorded.open.iter().zip(3..).map(|(path, descriptor)| {
            let path = path.replace(RECORDED_HOME, "$HOME");
            format!("mkdir -p \"$(dirname \"{path}\")\"; exec {descriptor}>> \"{path}\"; ")
        });
        let script =
            open.collect::<String>() + "echo $$; while read -r line; do eval \"$line\"; done";
        let mut command = world.program(program);
        command.args(["-c", &script]).current_dir(world.path("app"));
        Self(Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
    }

    /// The pid that it prints once it has started itself or a command.
    fn started(&mut self) -> u32 {
        let mut line = String::new();
        BufReader::new(self.0.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().parse().unwrap()
    }

    fn run(&mut self, command: &RecordedProcess) -> u32 {
        let variables = command.variables.iter().map(|(name, value)| format!("{name}={value} "));
        let line = variables.collect::<String>() + "sh -c 'echo $$; exec sleep 600' &";
        self.evaluate(&line)
    }

    /// Runs a line that prints a pid.
    fn evaluate(&mut self, line: &str) -> u32 {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.started()
    }
}

/// When a process started, in the kernel's ticks since boot.
fn start_ticks(pid: u32) -> i64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ').nth(21).unwrap().parse().unwrap()
}

fn started_ms(pid: u32) -> i64 {
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let uptime: f64 = uptime.split(' ').next().unwrap().parse().unwrap();
    system_time() - (uptime * 1000.0) as i64 + start_ticks(pid) * 10
}

/// `text` with each timestamp and epoch time in it moved by `shift_ms`.
fn shifted(text: &str, shift_ms: i64) -> String {
    let times = Regex::new(r#""([0-9-]{10}T[0-9:.]{12}Z)"|:([0-9]{13}|[0-9]{10})([,}])"#).unwrap();
    let moved = times.replace_all(text, |found: &Captures| match found.get(1) {
        Some(time) => {
            let time = chrono::DateTime::parse_from_rfc3339(time.as_str()).unwrap();
            format!("\"{}\"", timestamp(time.timestamp_millis() + shift_ms))
        }
        None => {
            let shift = if found[2].len() == 13 { shift_ms } else { shift_ms / SECOND };
            format!(":{}{}", found[2].parse::<i64>().unwrap() + shift, &found[3])
        }
    });
    moved.into_owned()
}

/// A recorded situation, laid out in a home of its own, with the clock at the moment of the recording.
struct Replay {
    world: World,
    variables: HashMap<String, String>,
    /// By the pid of the process that each stands in for.
    stand_ins: HashMap<u32, StandIn>,
}

impl Replay {
    fn of(agent: &str, situation: &str) -> Self {
        let folder = recordings().join(agent);
        let manifest = fs::read(folder.join(format!("{situation}.json"))).unwrap();
        let mut manifest: Manifest = serde_json::from_slice(&manifest).unwrap();
        let variables = std::mem::take(&mut manifest.variables);
        let mut replay = Self { world: world(), variables, stand_ins: HashMap::new() };
        fs::create_dir(replay.world.path("app")).unwrap();
        let shift_ms = replay.start_stand_ins(agent, &mut manifest);
        replay.world.advance(manifest.now_ms + shift_ms - replay.world.now());
        for file in manifest.files {
            let read = |name| fs::read_to_string(folder.join(name)).unwrap();
            let text = file.recording.map(read).or(file.text).unwrap();
            let mut laid = (file.path, replay.at_home(&shifted(&text, shift_ms)));
            if laid.0.contains("sessions/") && laid.0.ends_with(".json") {
                laid = replay.process_file(&laid.0, &laid.1);
            }
            replay.world.write(&laid.0, laid.1);
            let modified = Duration::from_millis((file.modified_ms + shift_ms) as u64);
            let file = File::open(replay.world.path(&laid.0)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + modified).unwrap();
        }
        replay
    }

    /// No clock can be injected for a process's start. So this returns how far the recording must be moved in time, for
    /// its newest process to start together with that process's stand-in.
    fn start_stand_ins(&mut self, agent: &str, manifest: &mut Manifest) -> i64 {
        manifest.processes.sort_by_key(|process| process.started_ms);
        let mut shift_ms = system_time() - manifest.now_ms;
        for process in &manifest.processes {
            // Gemini's launcher runs the agent as its child.
            let is_launcher = process.name == "node"
                && manifest.processes.iter().any(|it| it.parent == process.pid && it.is_agent());
            let pid = match self.stand_ins.get_mut(&process.parent) {
                Some(parent) if !process.is_agent() => parent.run(process),
                _ if process.is_agent() && !is_launcher => {
                    let stand_in = StandIn::start(&self.world, agent, process);
                    self.stand_ins.entry(process.pid).or_insert(stand_in).started()
                }
                _ => continue,
            };
            shift_ms = started_ms(pid) - process.started_ms;
        }
        shift_ms
    }

    fn at_home(&self, text: &str) -> String {
        text.replace(RECORDED_HOME, self.world.path("app").parent().unwrap().to_str().unwrap())
    }

    /// The path and text of Claude Code's process file, for its stand-in. A process that was dead gets a pid that
    /// another process has taken since.
    fn process_file(&self, path: &str, text: &str) -> (String, String) {
        let mut file: Value = serde_json::from_str(text).unwrap();
        let stand_in = self.stand_ins.get(&(file["pid"].as_u64().unwrap() as u32));
        let pid = stand_in.map_or(std::process::id(), |stand_in| stand_in.0.0.id());
        let ticks = start_ticks(pid) - i64::from(stand_in.is_none());
        let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap();
        (file["pid"], file["procStart"]) = (pid.into(), ticks.to_string().into());
        file["pidDomain"] = format!("linux:{}:{}", machine.trim(), namespace.display()).into();
        (format!("{}/{pid}.json", path.rsplit_once('/').unwrap().0), file.to_string())
    }

    fn run(&self, line: &str) -> CommandOutput {
        let mut command = self.world.command(line);
        command.envs(self.variables.iter().map(|(name, value)| (name, self.at_home(value))));
        CommandOutput::of(command, "")
    }

    fn board(&self) -> Value {
        self.run("status --since 24h -o json").json()
    }

    /// Sends `events` to a hook from the stand-in of the only session, as of a minute before the recording.
    /// Returns the command that shows the hooked session.
    fn hook(&mut self, agent: &str, events: &[Value]) -> String {
        let session = each(&self.board()["runs"], "run_id").remove(0);
        let transcript = self.world.shell("find \"$HOME\" -name '*.jsonl'").stdout;
        self.world.ok("init --db runs.db");
        self.world.advance(-MINUTE);
        let stand_in = self.stand_ins.values_mut().next().unwrap();
        for mut event in events.iter().cloned() {
            (event["session_id"], event["transcript_path"]) =
                (session.as_str().into(), transcript.trim().into());
            self.world.write("event.json", event.to_string());
            stand_in.evaluate(&format!(
                "runwatch worker hook --agent {agent} --db ../runs.db < ../event.json >&2; echo $$"
            ));
        }
        self.world.advance(MINUTE);
        format!("status {session} --db runs.db")
    }

    /// The verdicts, as truth.txt writes them.
    fn verdicts(&self) -> String {
        let word = |run: &Value| {
            let member = if run["verdict"] == "done" { "state" } else { "verdict" };
            run[member].as_str().unwrap().to_owned()
        };
        list(self.board()["runs"].as_array().unwrap().iter().map(word).collect())
    }
}

fn list(mut words: Vec<String>) -> String {
    words.sort();
    if words.is_empty() { "-".to_owned() } else { words.join(",") }
}

/// Replays each of `agent`'s recordings, and compares it with its row of truth.txt.
fn check_every_recording(agent: &str) {
    let truth = fs::read_to_string(recordings().join("truth.txt")).unwrap();
    let rows: Vec<Vec<_>> = truth.lines().map(|line| line.split_whitespace().collect()).collect();
    let (mut checked, mut wrong) = (0, Vec::new());
    for entry in fs::read_dir(recordings().join(agent)).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some((situation, "json")) = name.split_once('.') else { continue };
        let row = |agent| rows.iter().find(|row| row.starts_with(&[situation, agent]));
        let expected = &row(agent).or(row("*")).expect(situation)[2..];
        let replay = Replay::of(agent, situation);
        replay.world.advance(MINUTE);
        let mut causes = each(&replay.board()["findings"], "code");
        causes.retain(|code| ["rate_limited", "login_expired"].contains(&code.as_str()));
        let soon = replay.verdicts();
        replay.world.advance(HOUR);
        let found = [soon, replay.verdicts(), list(causes)];
        if found != *expected {
            wrong.push(format!("{situation}: found {found:?}, expected {expected:?}"));
        }
        checked += 1;
    }
    assert!(checked > 20 && wrong.is_empty(), "of {checked} recordings:\n{}", wrong.join("\n"));
}

#[test]
fn each_recording_of_claude_code_has_its_true_verdict() {
    check_every_recording("claude-code");
}

#[test]
fn each_recording_of_codex_has_its_true_verdict() {
    check_every_recording("codex");
}

#[test]
fn each_recording_of_gemini_has_its_true_verdict() {
    check_every_recording("gemini");
}

#[test]
fn a_stuck_session_is_shown_with_its_command() {
    for agent in AGENTS {
        for (situation, command) in [
            ("loop", "echo broken"),
            ("command-running", "sleep 600"),
            ("subagent-working", "sleep 600"),
            ("killed", "sleep 600"),
        ] {
            let replay = Replay::of(agent, situation);
            replay.world.advance(HOUR);
            let session = &each(&replay.board()["runs"], "run_id")[0];
            replay.run(&format!("status {session}")).says(command);
        }
    }
}

#[test]
fn compaction_repeats_no_prompt_in_the_history() {
    for agent in AGENTS {
        let replay = Replay::of(agent, "compacted");
        let session = &each(&replay.board()["runs"], "run_id")[0];
        let history = replay.run(&format!("history {session}")).exits(0).stdout;
        assert_eq!(history.matches("Do the job.").count(), 2, "{history}");
    }
}

#[test]
fn a_hooked_session_that_asked_is_waiting_only_until_its_command_starts_or_esc_is_pressed() {
    let codex = ["UserPromptSubmit", "PreToolUse", "PermissionRequest"];
    let gemini = ["BeforeAgent", "BeforeTool", "Notification"];
    for (agent, names) in [("codex", codex), ("gemini", gemini)] {
        let events = names.map(|name| {
            json!({"hook_event_name": name, "tool_name": "Bash", "tool_input": {}, "notification_type": "ToolPermission"})
        });
        for (situation, summary) in [
            ("permission-prompt", "asked, or running"),
            ("permission-granted", "STALLED"),
            ("permission-refused", "next prompt"),
        ] {
            let mut replay = Replay::of(agent, situation);
            let status = replay.hook(agent, &events);
            replay.world.advance(HOUR);
            replay.run(&status).says(summary);
        }
    }
}
