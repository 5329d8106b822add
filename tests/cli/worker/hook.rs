//! `worker hook`, on hand-made events.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::count;
use crate::support::{CommandOutput, HOUR, MINUTE, WORK, World, assert_has};

fn event(name: &str, mut members: Value) -> String {
    members["hook_event_name"] = name.into();
    members["session_id"] = "s".into();
    members["cwd"] = "/project".into();
    members.to_string()
}

fn call(name: &str, tool: &str, id: &str) -> String {
    // No two calls take equally long, which must not hide that one repeats another.
    static DURATION: AtomicU32 = AtomicU32::new(0);
    let duration = DURATION.fetch_add(1, Ordering::Relaxed);
    let members = json!({"tool_name": tool, "tool_use_id": id, "tool_input": {"command": "hunter2"},
        "tool_response": {"stdout": "hunter2", "durationMs": duration}, "error": "hunter2"});
    event(name, members)
}

fn send(world: &World, event: impl Into<Vec<u8>>) -> CommandOutput {
    CommandOutput::of(world.command("worker hook"), event)
}

#[track_caller]
fn record(world: &World, event: impl Into<Vec<u8>>) {
    let ran = send(world, event).exits(0);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("", ""));
}

#[test]
fn a_failed_call_or_turn_is_no_progress() {
    let world = World::initialised();
    record(&world, event("UserPromptSubmit", json!({"prompt": "hunter2"})));
    record(&world, call("PreToolUse", "Bash", "1"));
    assert_has(
        &world.status("s"),
        json!({"current_tool": "Bash", "progress_seq": 0, "liveness": "unknown"}),
    );
    record(&world, call("PostToolUse", "Bash", "1"));
    record(&world, call("PostToolUse", "Bash", "1"));
    world.advance(11 * MINUTE);
    for id in ["2", "3"] {
        record(&world, call("PreToolUse", "Bash", id));
        record(&world, call("PostToolUseFailure", "Bash", id));
    }
    assert_has(&world.status("s"), json!({"current_tool": "Bash", "retry_count": 2}));

    record(&world, event("StopFailure", json!({"error": "rate_limit"})));
    record(&world, event("PreCompact", json!({})));
    let expected = json!({"verdict": "stalled", "progress_seq": 1, "current_tool": "turn failed: rate_limit",
        "boundary": {"kind": WORK, "detail": {"tool": "Bash", "call": "1"}}});
    assert_has(&world.status("s"), expected);
    world.shell("grep -l hunter2 runs.db*").exits(1);
    record(&world, event("SessionEnd", json!({"reason": "other"})));
    assert_eq!(world.status("s")["state"], "FAILED");
}

#[test]
fn the_same_call_again_and_again_is_a_loop() {
    let world = World::initialised();
    world.ok("policy set loop_window=4");
    world.ok("policy set nudge=false");
    (0..4).for_each(|id| record(&world, call("PostToolUse", "Glob", &id.to_string())));
    assert_eq!(world.status("s")["verdict"], "looping");
}

#[test]
fn waiting_for_a_person_is_no_stall() {
    let world = World::initialised();
    let waits = [
        event("Notification", json!({"notification_type": "idle_prompt", "message": "m"})),
        call("PreToolUse", "AskUserQuestion", "1"),
        event("PermissionRequest", json!({"tool_name": "Bash", "tool_input": {}})),
    ];
    for wait in waits {
        record(&world, event("UserPromptSubmit", json!({})));
        assert_has(&world.status("s"), json!({"state": "EXECUTING", "verdict": "ok"}));
        record(&world, wait);
        world.advance(HOUR);
        assert_has(&world.status("s"), json!({"state": "BLOCKED", "verdict": "waiting"}));
    }
    record(&world, call("PostToolUse", "Read", "2"));
    assert_has(
        &world.status("s"),
        json!({"state": "BLOCKED", "boundary": {"detail": {"call": "2"}}}),
    );
    record(&world, call("PostToolUse", "Bash", "3"));
    assert_has(&world.status("s"), json!({"state": "EXECUTING", "verdict": "ok"}));
}

#[test]
fn parallel_calls_share_one_claim_and_lose_no_result() {
    let world = World::initialised();
    world.ok("policy set nudge=false");
    std::thread::scope(|scope| {
        for id in ["1", "2", "3", "4", "5", "6"] {
            let world = &world;
            scope.spawn(move || {
                record(world, call("PreToolUse", "Read", id));
                record(world, call("PostToolUse", "Read", id));
            });
        }
    });
    assert_has(&world.status("s"), json!({"progress_seq": 6, "lease_token": 1}));
}

#[test]
fn a_lost_lease_stops_tool_calls_until_a_person_goes_on() {
    let world = World::initialised();
    record(&world, call("PreToolUse", "Bash", "1"));
    world.operate(0, "lease revoke s --force --retry-safe");
    send(&world, call("PostToolUse", "Bash", "1")).exits(4);
    send(&world, event("Stop", json!({}))).exits(4);
    send(&world, event("SessionStart", json!({"source": "compact"}))).exits(4);
    send(&world, call("PreToolUse", "Bash", "2")).exits(2).says("is lost");
    assert_has(&world.status("s"), json!({"state": "BLOCKED", "progress_seq": 0}));
    record(&world, event("UserPromptSubmit", json!({})));
    record(&world, call("PreToolUse", "Bash", "3"));
    world.operate(0, "cancel s");
    send(&world, event("UserPromptSubmit", json!({}))).exits(4);
    send(&world, call("PreToolUse", "Bash", "4")).exits(2);
}

#[test]
fn its_own_faults_stop_no_tool_call() {
    let world = World::initialised();
    let starting = || call("PreToolUse", "Bash", "1");
    for broken in
        ["", "{", "[]", &event("Pre Tool", json!({})), r#"{"hook_event_name": "PreToolUse"}"#]
    {
        send(&world, broken).exits(1);
    }
    for (flags, code) in [("--bogus", 1), ("--db absent.db", 3), ("--config absent.toml", 1)] {
        CommandOutput::of(world.command(&format!("worker hook {flags}")), starting()).exits(code);
    }
    CommandOutput::of(world.command("worker hook -o markdown --db absent.db"), starting()).exits(3);
    assert_eq!(count(&world, "agent_runs"), 0);
    world.start("theirs", "w", "");
    let mut named = world.command("worker hook");
    named.env("RUNWATCH_RUN", "theirs");
    CommandOutput::of(named, starting()).exits(6);
}

#[test]
fn a_conversation_that_ended_goes_on_as_a_new_run() {
    let world = World::initialised();
    record(&world, event("SessionStart", json!({"source": "startup"})));
    record(&world, event("SessionEnd", json!({"reason": "prompt_input_exit"})));
    record(&world, call("PostToolUse", "Bash", "late"));
    assert_eq!(count(&world, "agent_runs"), 1);
    record(&world, event("SessionStart", json!({"source": "resume"})));
    record(&world, call("PostToolUse", "Bash", "1"));
    assert_eq!(world.status("s")["state"], "CANCELLED");
    assert_has(
        &world.status("s.2"),
        json!({"state": "EXECUTING", "boundary": {"detail": {"call": "1"}}}),
    );
}

#[test]
fn under_a_wrapper_it_uses_that_lease() {
    let world = World::initialised();
    world.write("1.json", call("PostToolUse", "Bash", "1"));
    world.write("2.json", event("Notification", json!({"notification_type": "idle_prompt"})));
    let agent = "sh -ec 'runwatch worker hook < 1.json; runwatch worker hook < 2.json'";
    world.run(&format!("worker exec --worker w --run r -- {agent}")).exits(0);
    assert_eq!(world.status("r")["state"], "SUCCEEDED");
    assert_eq!(count(&world, &format!("run_progress WHERE run_id = 'r' AND kind = '{WORK}'")), 1);
    assert_eq!(count(&world, "agent_runs"), 1);
}

#[test]
fn any_response_is_recorded_by_its_digest() {
    let world = World::initialised();
    let responses = [
        format!("\"{}\"", "x".repeat(17 << 20)).into_bytes(),
        ("[".repeat(50_000) + &"]".repeat(50_000)).into_bytes(),
        b"\"half a pair \\ud83d, and \xff\"".to_vec(),
    ];
    for (id, response) in responses.iter().enumerate() {
        let tail = format!(
            r#","tool_use_id":"{id}","tool_name":"Read","session_id":"s","hook_event_name":"PostToolUse"}}"#
        );
        record(&world, [br#"{"tool_response":"#, &response[..], tail.as_bytes()].concat());
    }
    assert_eq!(count(&world, "run_progress WHERE length(detail_json ->> 'fingerprint') = 64"), 3);
}

#[test]
fn the_printed_settings_work_from_any_directory() {
    let world = World::initialised();
    let settings = world.run("worker hook --print-settings --queue 'my agents'").exits(0).json();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    world.write("elsewhere/event.json", call("PreToolUse", "Bash", "1"));
    world.shell(&format!("cd elsewhere && {command} < event.json")).exits(0);
    assert_eq!(world.status("s")["queue"], "my agents");
}

fn named_event(world: &World, session: &str, name: &str, more: serde_json::Value) -> CommandOutput {
    let mut event =
        serde_json::json!({"hook_event_name": name, "session_id": session, "tool_name": "Bash"});
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut command = world.command("worker hook");
    command.env("RUNWATCH_RUN", "named");
    CommandOutput::of(command, event.to_string())
}

#[test]
fn a_new_session_does_not_get_round_a_pause() {
    let world = World::initialised();
    named_event(&world, "old", "UserPromptSubmit", json!({})).exits(0);
    world.operate(0, "pause named");
    named_event(&world, "new", "PreToolUse", json!({"tool_use_id": "a"})).exits(2);
}

#[test]
fn the_same_command_under_new_descriptions_is_a_loop() {
    let world = World::initialised();
    world.ok("policy set loop_window=4");
    for call in 0..4 {
        let input = json!({"command": "make", "description": format!("try {call}")});
        let more =
            json!({"tool_use_id": call.to_string(), "tool_input": input, "tool_response": "no"});
        named_event(&world, "s", "PostToolUse", more).exits(0);
    }
    assert_eq!(world.status("named")["verdict"], "looping");
}

#[test]
fn a_session_that_waits_for_its_first_prompt_is_not_stalled() {
    let world = World::initialised();
    named_event(&world, "s", "SessionStart", json!({"source": "startup"})).exits(0);
    world.advance(crate::support::HOUR);
    assert_has(&world.status("named"), json!({"verdict": "waiting", "boundary": null}));
}
