//! Sessions of the real agents, from the recordings in tests/fixtures/agents.

use serde_json::{Value, json};

use crate::support::{CommandOutput, HOUR, MINUTE, World, assert_has};

const AGENTS: [&str; 3] = ["claude-code", "codex", "gemini"];

fn hear(world: &World, agent: &str, mut event: Value) -> CommandOutput {
    event["session_id"] = "s".into();
    world.advance(1000);
    CommandOutput::of(world.command(&format!("worker hook --agent {agent}")), event.to_string())
}

fn say(world: &World, name: &str, mut event: Value) -> CommandOutput {
    event["hook_event_name"] = name.into();
    hear(world, "claude-code", event)
}

fn bash(id: &str, input: Value) -> Value {
    json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": input, "tool_response": "ok"})
}

fn recording(agent: &str, name: &str) -> String {
    format!("{}/tests/fixtures/agents/{agent}/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))
}

/// Replays a recorded session through the hook, up to the first event that `before` names.
fn replay(agent: &str, name: &str, before: &[&str]) -> World {
    let world = World::initialised();
    world.ok("policy set nudge=false");
    let text = std::fs::read_to_string(recording(agent, name)).unwrap();
    let events = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    for event in
        events.take_while(|event| before.iter().all(|name| event["hook_event_name"] != *name))
    {
        assert_eq!(hear(&world, agent, event).exits(0).stdout, "");
    }
    world
}

#[test]
fn only_a_turn_that_ended_well_is_a_success() {
    for agent in AGENTS {
        let signalled = if agent == "codex" { "CANCELLED" } else { "FAILED" };
        for (name, state) in [
            ("finish", "SUCCEEDED"),
            ("subagent", "SUCCEEDED"),
            ("rate-limit", "FAILED"),
            ("terminated", signalled),
        ] {
            let world = replay(agent, name, &[]);
            assert_eq!(world.status("s")["state"], state, "{agent} {name}");
            world.shell("grep -lE 'Do the job|echo |All done' runs.db*").exits(1);
        }
    }
    let killed = replay("claude-code", "terminated", &[]);
    killed.run("status s").says("in flight: Bash");
    killed
        .run("reconcile s --outcome applied --reason drill --yes")
        .exits(0)
        .says("interrupted work");
}

#[test]
fn a_loop_a_hang_and_an_idle_session_are_told_apart() {
    for agent in AGENTS {
        assert_eq!(
            replay(agent, "loop", &["Stop", "AfterAgent"]).status("s")["verdict"],
            "looping",
            "{agent}"
        );
        let (hung, idle) = (replay(agent, "hang", &[]), replay(agent, "finish", &["SessionEnd"]));
        [&hung, &idle].iter().for_each(|world| world.advance(14 * HOUR));
        assert_has(
            &hung.status("s"),
            json!({"verdict": "stalled", "label": "/srv/app", "session": {"agent": agent, "id": "s"}}),
        );
        assert_eq!(idle.status("s")["verdict"], "waiting", "{agent}");
    }
    assert_eq!(replay("claude-code", "hung-subagent", &[]).status("s")["current_tool"], "Agent");
}

#[test]
fn a_failed_turn_is_no_wait_and_names_its_cause() {
    let world = replay("claude-code", "rate-limit", &["SessionEnd"]);
    say(&world, "Notification", json!({"notification_type": "idle_prompt"}));
    say(&world, "UserPromptSubmit", json!({"prompt": "go on"}));
    world.advance(HOUR);
    world.run("status s").says("STALLED").says("rate_limit");
}

#[test]
fn a_rate_limit_under_a_wrapper_gives_the_run_back() {
    let world = World::initialised();
    world.write("agent.sh", format!("while read -r event; do printf %s \"$event\" | runwatch worker hook; done < {}; exit 1", recording("claude-code", "rate-limit")));
    world.run("worker exec --worker w --run r --retry-safe -- sh agent.sh").exits(1);
    world.run("status r").says("scheduled for").says("rate_limit");
}

#[test]
fn no_wait_hides_a_loop_that_is_still_going() {
    let refused = |world: &World, id: &str| {
        say(world, "PreToolUse", bash(id, json!({"command": "rm x"})));
        say(
            world,
            "PermissionRequest",
            json!({"tool_name": "Bash", "tool_input": {"command": "rm x"}}),
        );
    };
    let forced = |world: &World, _: &str| {
        drop(say(
            world,
            "Stop",
            json!({"stop_hook_active": true, "last_assistant_message": "done"}),
        ))
    };
    for round in [&refused as &dyn Fn(&World, &str), &forced] {
        let world = World::initialised();
        (0..12).for_each(|id| round(&world, &id.to_string()));
        assert_has(&world.status("s"), json!({"state": "BLOCKED", "verdict": "looping"}));
        world.advance(HOUR);
        assert_eq!(world.status("s")["verdict"], "waiting");
    }
}

#[test]
fn five_forced_turns_with_no_call_are_a_loop_however_they_are_worded() {
    for (makes_calls, last) in [(false, "looping"), (true, "waiting")] {
        let world = World::initialised();
        let verdicts = ["a", "b", "c", "d", "e"].map(|words| {
            if makes_calls {
                say(&world, "PostToolUse", bash(words, json!({"command": words})));
            }
            world.advance(MINUTE);
            say(&world, "Stop", json!({"stop_hook_active": true, "last_assistant_message": words}));
            world.status("s")["verdict"].take()
        });
        assert_eq!(verdicts[3..], ["waiting", last]);
    }
}

#[test]
fn only_its_own_result_answers_a_question() {
    let world = World::initialised();
    say(&world, "PreToolUse", bash("1", json!({"command": "rm x"})));
    say(
        &world,
        "PermissionRequest",
        json!({"tool_name": "Bash", "tool_input": {"command": "rm x"}}),
    );
    ["PreToolUse", "PostToolUse"]
        .iter()
        .for_each(|name| drop(say(&world, name, bash("2", json!({"command": "ls"})))));
    world.run("status s").says("Bash: asked, or running");
    assert_eq!(world.operate(0, "lease revoke s")["run"]["state"], "UNKNOWN");
}

#[test]
fn a_time_limit_is_a_deadline_except_in_a_loop() {
    let world = World::initialised();
    let make = |id: &str| bash(id, json!({"command": "make", "timeout": 30 * MINUTE}));
    say(&world, "PreToolUse", make("first"));
    world.advance(29 * MINUTE);
    assert_eq!(world.status("s")["verdict"], "ok");
    world.advance(2 * MINUTE);
    assert_eq!(world.status("s")["verdict"], "stalled");
    say(&world, "PostToolUse", make("first"));
    (0..40).for_each(|id| drop(say(&world, "PostToolUse", make(&id.to_string()))));
    say(&world, "PreToolUse", make("last"));
    world.advance(11 * MINUTE);
    assert_eq!(world.status("s")["verdict"], "looping");
}

#[test]
fn background_work_has_a_deadline() {
    let world = World::initialised();
    say(&world, "Stop", json!({"background_tasks": [{"type": "shell", "status": "running"}]}));
    world.advance(HOUR);
    assert_has(&world.status("s"), json!({"verdict": "ok", "current_tool": "background work"}));
    world.advance(6 * HOUR);
    assert_eq!(world.status("s")["verdict"], "stalled");
}

#[test]
fn a_session_whose_process_is_gone_is_dead() {
    let world = World::initialised();
    world.write("claude", "#!/bin/sh\necho '{\"hook_event_name\": \"UserPromptSubmit\", \"session_id\": \"s\"}' | runwatch worker hook\nrunwatch status s");
    world.shell("chmod +x claude && ./claude").exits(0).says("OK:");
    assert_eq!(world.status("s")["verdict"], "dead");
}

#[test]
fn each_agent_is_stopped_and_warned_in_its_own_way() {
    for (agent, name, code, stops) in [
        ("claude-code", "PreToolUse", 2, true),
        ("codex", "PreToolUse", 2, false),
        ("gemini", "BeforeTool", 0, true),
    ] {
        let call = json!({"hook_event_name": name, "tool_name": "Bash"});
        let warned = hear(&World::new(), agent, call.clone());
        assert!(warned.json()["systemMessage"].as_str().unwrap().contains("not watching"));
        assert_ne!(warned.code, Some(2));
        let world = replay(agent, "hang", &[]);
        world.operate(0, "cancel s");
        assert_eq!(
            hear(&world, agent, call)
                .exits(code)
                .says("cancelled it")
                .stdout
                .contains(r#""continue":false"#),
            stops
        );
    }
}

#[test]
fn exit_0_does_not_make_a_broken_session_a_success() {
    let world = World::initialised();
    world.write(
        "agent.sh",
        format!(
            "while read -r event; do printf %s \"$event\" | runwatch worker hook; done < {}",
            recording("claude-code", "interrupted")
        ),
    );
    world.run("worker exec --worker w --run r -- sh agent.sh").exits(1);
    assert_eq!(world.status("r")["state"], "FAILED");
}

#[test]
fn opening_a_killed_session_again_does_not_settle_its_call() {
    let world = replay("claude-code", "hang", &[]);
    say(&world, "SessionStart", json!({"source": "resume"}));
    say(&world, "SessionEnd", json!({}));
    assert_eq!(world.operate(0, "reconcile s --outcome applied")["changed"], true);
}

#[test]
fn a_rate_limit_with_a_call_in_flight_is_not_run_again() {
    let world = World::initialised();
    let mut call = bash("1", json!({"command": "pay"}));
    (call["hook_event_name"], call["agent_id"], call["session_id"]) =
        ("PreToolUse".into(), "helper".into(), "s".into());
    let failure =
        json!({"hook_event_name": "StopFailure", "error": "rate_limit", "session_id": "s"});
    world.write(
        "agent.sh",
        format!(
            "echo '{call}' | runwatch worker hook; echo '{failure}' | runwatch worker hook; exit 1"
        ),
    );
    world.run("worker exec --worker w --run r -- sh agent.sh").exits(1);
    assert_eq!(world.status("r")["state"], "FAILED");
    world.operate(6, "retry r");
}

#[test]
fn a_batch_writes_only_of_calls_that_had_no_event() {
    let (world, call) = (World::initialised(), |id: u32| bash(&id.to_string(), json!({})));
    for name in ["PreToolUse", "PostToolUse"] {
        say(&world, name, call(0));
    }
    let watcher = world.sqlite();
    let version =
        || watcher.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = version();
    say(&world, "PostToolBatch", json!({"tool_calls": [call(0)]}));
    assert_eq!(version(), before);
    for id in 1..12 {
        say(&world, "PostToolBatch", json!({"tool_calls": [call(id)]}));
    }
    assert_eq!(world.status("s")["verdict"], "looping");
}

#[test]
fn gemini_tells_of_an_api_error_and_of_esc_only_in_its_texts() {
    let turn = |answer: &str| json!({"hook_event_name": "AfterAgent", "prompt_response": answer});
    let call = |text: &str| json!({"hook_event_name": "AfterTool", "tool_name": "run_shell_command", "tool_response": {"llmContent": text}});
    for (event, state) in [
        (turn("[no response text]"), "FAILED"),
        (turn("It says [no response text]"), "SUCCEEDED"),
        (call("Command was cancelled by user before it could complete."), "CANCELLED"),
        (call("Output: Command was cancelled by user"), "FAILED"),
    ] {
        let world = World::initialised();
        for event in [
            json!({"hook_event_name": "BeforeAgent"}),
            event,
            json!({"hook_event_name": "SessionEnd"}),
        ] {
            hear(&world, "gemini", event).exits(0);
        }
        assert_eq!(world.status("s")["state"], state);
    }
}

#[test]
fn gemini_finds_its_wrappers_lease_among_the_variables_that_it_passes_on() {
    for dropped in ["-u RUNWATCH_TOKEN", "-u RUNWATCH_TOKEN -u RUNWATCH_RUN"] {
        let world = World::initialised();
        let hook = format!("env {dropped} runwatch worker hook --agent gemini");
        world.write(
            "agent.sh",
            format!(
                "while read -r event; do printf %s \"$event\" | {hook}; done < {}",
                recording("gemini", "finish")
            ),
        );
        world.run("worker exec --worker w --run r -- sh agent.sh").exits(0);
        world.run("history r").says("run_shell_command");
    }
}

#[test]
fn a_pending_background_task_keeps_a_session_from_being_idle() {
    for (status, verdict) in [("pending", "ok"), ("completed", "waiting")] {
        let world = World::initialised();
        say(&world, "Stop", json!({"background_tasks": [{"type": "shell", "status": status}]}));
        assert_eq!(world.status("s")["verdict"], verdict);
    }
}
