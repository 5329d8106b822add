//! What an agent's process adds to its transcript.

use serde_json::json;

use super::made_up::{Claude, timestamp, world};
use crate::support::{CommandOutput, HOUR, MINUTE, Running, SECOND, World, assert_has};

#[test]
fn a_session_that_died_in_mid_turn_is_dead_for_wait_after_and_then_failed() {
    let world = world();
    let (mut busy, mut idle) = (Claude::working(&world, "busy"), Claude::working(&world, "idle"));
    busy.begin("deploy");
    idle.answer("Done.");
    busy.kill();
    idle.kill();
    assert_eq!([busy.verdict(), idle.verdict()], ["dead", "done"]);
    assert_eq!(idle.status()["state"], "SUCCEEDED");
    let resume = format!("cd /src/busy && claude --resume {}", busy.id);
    assert_eq!(busy.status()["session"]["command"], resume);
    world.advance(4 * HOUR + MINUTE);
    world.run("stalled").exits(0);
    assert_eq!(busy.status()["state"], "FAILED");
    assert_eq!(world.ok("status --since 5h")["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_session_with_no_prompt_yet_is_idle_and_one_that_works_with_no_transcript_is_unreadable() {
    let world = world();
    let session = Claude::open(&world, "new");
    world.advance(9 * HOUR);
    assert_has(&session.status(), json!({"verdict": "waiting", "label": "/src/new"}));
    session.says("busy");
    world.advance(MINUTE);
    world.run("stalled").exits(3).says("keeps no transcript");
}

#[test]
fn esc_before_the_models_first_word_leaves_a_session_idle() {
    let world = world();
    let (stopped, hung) = (Claude::working(&world, "stopped"), Claude::working(&world, "hung"));
    world.advance(SECOND);
    stopped.says("idle");
    world.advance(HOUR);
    assert_eq!([stopped.verdict(), hung.verdict()], ["waiting", "stalled"]);
}

#[test]
fn a_question_waits_until_wait_after() {
    let world = world();
    let session = Claude::working(&world, "api");
    session.begin("rm -r build");
    session.says("waiting");
    world.advance(HOUR);
    assert_has(&session.status()["session"], json!({"waits_for": "answer"}));
    world.run("stalled").exits(0).says("1 asking a person").says("asks: Bash: rm -r build");
    assert_eq!(world.ok("stalled")["runs"], json!([]));
    world.advance(4 * HOUR);
    world
        .run("stalled")
        .exits(1)
        .says("OVERDUE")
        .says("Bash waits for permission")
        .says("rm -r build");
}

#[test]
fn a_call_that_was_permitted_after_a_long_wait_has_its_full_time() {
    let world = world();
    let session = Claude::working(&world, "api");
    session.begin("make release");
    session.says("waiting");
    world.advance(HOUR);
    session.says("busy");
    world.advance(9 * MINUTE);
    assert_eq!(session.verdict(), "ok");
    world.advance(2 * MINUTE);
    assert_eq!(session.verdict(), "stalled");
}

#[test]
fn a_process_in_another_container_is_not_taken_for_dead() {
    let world = world();
    let mut session = Claude::working(&world, "api");
    session.kill();
    let file =
        std::fs::read_dir(world.path(".claude/sessions")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(&file).unwrap().replacen(
        '{',
        r#"{"pidDomain":"linux:0:pid:[1]","#,
        1,
    );
    std::fs::write(file, text).unwrap();
    assert_eq!(session.verdict(), "ok");
}

/// A session of Gemini CLI whose call of `tool` has begun, and a stand-in for its process.
fn gemini_in_call(world: &World, tool: &str) -> Running {
    let (folder, at) = (world.path(tool), timestamp(world.now()));
    let rows = [
        json!({"sessionId": format!("{tool}-session"), "startTime": at}),
        json!({"id": "1", "type": "user", "timestamp": at, "content": [{"text": "Go."}]}),
        json!({"id": "2", "type": "gemini", "timestamp": at, "content": "I will.",
            "toolCalls": [{"id": "c", "name": tool, "args": {}, "status": "scheduled"}]}),
    ];
    let name = format!(".gemini/tmp/{tool}/chats/session-2026-08-18T04-00-{}.jsonl", &tool[..8]);
    world.write(&name, rows.map(|row| format!("{row}\n")).concat());
    world.write(&format!(".gemini/tmp/{tool}/.project_root"), folder.to_str().unwrap());
    world.shell(&format!("mkdir {tool} && ln -s \"$(command -v sleep)\" {tool}/gemini")).exits(0);
    Running(world.program(folder.join("gemini")).arg("600").current_dir(folder).spawn().unwrap())
}

#[test]
fn where_no_question_is_recorded_a_quick_call_that_lasts_is_one_and_any_other_may_be() {
    let world = world();
    let _processes = ["write_file", "web_fetch"].map(|tool| gemini_in_call(&world, tool));
    assert_eq!(world.status("write_file-session")["verdict"], "ok");
    world.advance(HOUR);
    world.run("status write_file-session").says("WAITING").says("write_file waits for permission");
    world.run("status web_fetch-session").says("STALLED").says("asked, or running");
}

#[test]
fn the_agents_own_variable_moves_its_files_and_a_named_home_outranks_it() {
    let world = world();
    let session = Claude::working(&world, "api");
    world.shell("mv .claude moved && mkdir -p other/.codex").exits(0);
    world.run("stalled").exits(3).says("no agent's folder was found");
    let with_variable = |line| {
        let mut command = world.command(line);
        command.env("CLAUDE_CONFIG_DIR", world.path("moved"));
        CommandOutput::of(command, "").exits(0).json()["runs"].take()
    };
    assert_eq!(with_variable("status -o json")[0]["run_id"], session.id);
    assert_eq!(with_variable("status -o json --db agents:~/other"), json!([]));
}

#[test]
fn a_missing_default_database_points_to_the_sessions_only_if_there_are_some() {
    let mut world = world();
    world.db = String::new();
    assert!(!world.run("stalled").exits(3).stdout.contains("agents:"));
    let _session = Claude::working(&world, "api");
    world.run("stalled").exits(3).says("--db agents:");
    world.run("stalled --db agents").exits(3).says("add a colon");
}

#[test]
fn nothing_but_a_read_is_taken_and_no_file_is_changed() {
    let world = world();
    let session = Claude::working(&world, "api");
    let files = || world.shell("find .claude -type f -exec cksum {} +").stdout;
    let (before, id) = (files(), &session.id);
    world.advance(HOUR);
    let writes = ["cancel", "pause", "lease revoke", "retry"]
        .map(|verb| format!("{verb} {id} --reason test --yes"));
    for line in writes.iter().map(String::as_str).chain([
        "init",
        "policy set nudge=false",
        "snapshot copy.db",
    ]) {
        world.run(line).exits(6).says("only reads agents' own files");
    }
    for command in session.status()["next"].as_array().unwrap() {
        world.shell(command.as_str().unwrap()).exits(0);
    }
    assert_eq!(files(), before);
}

#[test]
fn a_session_that_is_killed_while_a_subagent_works_is_dead() {
    let world = world();
    let mut session = Claude::working(&world, "api");
    session.answer("I have started a reviewer.");
    session.row(
        json!({"type": "system", "subtype": "turn_duration", "pendingBackgroundAgentCount": 1}),
    );
    session.kill();
    assert_eq!(session.verdict(), "dead");
    world.advance(5 * HOUR);
    assert_eq!(session.status()["state"], "FAILED");
}

#[test]
fn a_session_that_a_person_has_just_resumed_or_retried_is_not_stalled() {
    let world = world();
    let (mut killed, failed) =
        (Claude::working(&world, "killed"), Claude::working(&world, "failed"));
    killed.begin("deploy");
    killed.kill();
    failed.row(json!({"type": "assistant", "message": {"content": []}, "isApiErrorMessage": true, "error": "server_error"}));
    world.advance(2 * HOUR);
    let resumed = Claude::open(&world, "killed");
    assert_eq!([resumed.verdict(), failed.verdict()], ["waiting", "stalled"]);
    for session in [&resumed, &failed] {
        session.prompt("Go on.");
        assert_has(&session.status(), json!({"verdict": "ok", "call": null}));
    }
}

#[test]
fn a_session_whose_process_stays_busy_is_not_taken_for_idle() {
    let world = world();
    let session = Claude::working(&world, "api");
    session.answer("Done.");
    session.says("busy");
    world.advance(HOUR);
    assert_eq!(session.verdict(), "stalled");
}

#[test]
fn codex_is_known_by_its_lock_alone_and_by_settings_from_long_ago() {
    let world = world();
    let id = "01a2c108-80b9-7820-a435-2ed04af899d3";
    let name = format!(".codex/sessions/2026/08/18/rollout-2026-08-18T04-00-00-{id}.jsonl");
    let row = |kind: &str, payload| {
        format!(
            "{}\n",
            json!({"type": kind, "timestamp": timestamp(world.now()), "payload": payload})
        )
    };
    let call = |number: u32| {
        let arguments = json!({"cmd": format!("make {number}")}).to_string();
        row(
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "call_id": number.to_string(), "arguments": arguments}),
        )
    };
    let mut rows = row("event_msg", json!({"type": "task_started"}))
        + &row("turn_context", json!({"approval_policy": "never"}));
    for number in 0..300 {
        rows += &call(number);
        rows += &row(
            "response_item",
            json!({"type": "function_call_output", "call_id": number.to_string(), "output": "made"}),
        );
    }
    world.write(&name, rows + &call(300));
    world.shell(&format!("touch -d 2026-08-18T04:00:00Z {name}")).exits(0);
    world.write(&format!(".codex/thread-writer-locks/{id}.lock"), "");
    let lock =
        std::fs::File::open(world.path(&format!(".codex/thread-writer-locks/{id}.lock"))).unwrap();
    lock.lock().unwrap();
    world.advance(5 * HOUR);
    world.run("stalled").exits(1).says("STALLED").says("make 300");
    let ended = row("event_msg", json!({"type": "task_complete"}));
    world.write(
        &name,
        world.read(&name) + &ended + &row("response_item", json!({"type": "renamed_call"})),
    );
    world.run("stalled").exits(3).says("not in a form that is known");
}
