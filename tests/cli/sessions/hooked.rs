//! A session that `worker hook` records, and whose transcript is on this host.

use serde_json::json;

use super::made_up::{Claude, timestamp};
use crate::support::{CommandOutput, HOUR, MINUTE, SECOND, START, World, assert_has, each};
use crate::worker::hook_events::{Session, pages};

#[test]
fn a_session_that_is_both_hooked_and_imported_is_one_run() {
    let world = World::initialised();
    let (hooked, other) = (Claude::working(&world, "hooked"), Claude::working(&world, "other"));
    let hook = Session::working(&world, &hooked.id);
    let both = "--db runs.db --db agents:";
    let sources = || {
        let runs = world.ok(&format!("status {both}"))["runs"].take();
        let mut listed =
            Vec::from_iter(each(&runs, "run_id").into_iter().zip(each(&runs, "source")));
        listed.sort();
        listed
    };
    assert_eq!(
        sources(),
        [(hooked.id.clone(), "runs.db".into()), (other.id.clone(), "agents:".into())]
    );
    for command in ["status", "history"] {
        assert_eq!(
            world.ok(&format!("{command} {} {both}", hooked.id))["run"]["source"],
            "runs.db"
        );
    }
    hook.send("SessionEnd", json!({}));
    assert_eq!(sources()[0], (hooked.id.clone(), "agents:".into()));
}

#[test]
fn its_commands_are_shown_from_its_transcript_and_never_stored() {
    let world = World::initialised();
    let mut written = Claude::open(&world, "api");
    written.transcript = world.path("s.jsonl");
    written.prompt("Push it.");
    let session = Session::working(&world, "s");
    for _ in 0..9 {
        written.call("git push", Err("rejected"));
        session.call_event("PostToolUseFailure", "git push");
    }
    for line in ["stalled", "status s"] {
        world.run(line).says("git push -> failed: rejected");
    }
    world.operate(0, "pause s");
    let history = world
        .run("history s")
        .says("prompt Push it.")
        .says("the same 4 more times")
        .says("pause by");
    assert!(!history.stdout.contains("fingerprint"), "{}", history.stdout);
    assert!(each(&world.ok("history s")["events"], "type").iter().all(|kind| kind != "transcript"));
    world.shell("cat runs.db* | grep -c 'git push'").exits(1);
}

#[test]
fn a_limit_that_codex_tells_no_hook_of_is_found_in_its_transcript() {
    let world = World::initialised();
    let session = Session { world: &world, id: "s", agent: "codex" };
    let append = |payload| {
        let row =
            json!({"type": "event_msg", "timestamp": timestamp(world.now()), "payload": payload});
        world.write("s.jsonl", format!("{}{row}\n", world.read("s.jsonl")));
    };
    append(json!({"type": "task_started"}));
    session.prompt();
    let window = json!({"used_percent": 100.0, "resets_at": (START + 2 * HOUR) / SECOND});
    append(json!({"type": "token_count", "rate_limits": {"primary": window}}));
    append(json!({"type": "task_complete", "error": {"codex_error_info": "usage_limit_exceeded"}}));
    world.advance(HOUR);
    world.run("stalled").exits(1).says("1 of 1 session limited until 06:00 UTC");
    world.ok("enqueue task");
    world.run("worker claim --worker s --session s").exits(5);
    world.advance(HOUR + 5 * MINUTE);
    append(json!({"type": "task_started"}));
    session.prompt();
    assert_has(&session.status(), json!({"verdict": "ok", "wakes_at": null}));
}

#[test]
fn a_permission_that_was_given_and_an_interrupt_are_found_though_no_event_tells_of_them() {
    let world = World::initialised();
    let written = Claude::working(&world, "api");
    let send = |name: &str| {
        let event = json!({"hook_event_name": name, "session_id": written.id, "transcript_path": written.transcript,
            "tool_name": "Bash", "tool_input": {"command": "deploy"}});
        CommandOutput::of(world.command("worker hook --agent claude-code"), event.to_string())
            .exits(0);
    };
    written.begin("deploy");
    written.says("waiting");
    ["UserPromptSubmit", "PreToolUse", "PermissionRequest"].into_iter().for_each(send);
    world.advance(HOUR);
    let asked = written.status();
    assert_eq!(asked["verdict"], "waiting");
    written.says("busy");
    assert_has(&written.status(), json!({"verdict": "ok", "fence": asked["fence"]}));
    world.advance(HOUR);
    assert_eq!(written.verdict(), "stalled");
    assert_eq!([pages(&world), pages(&world)].concat(), ["opened stalled"]);
    written.row(json!({"type": "user", "message": {"content": "[Request interrupted by user]"}}));
    world.advance(9 * HOUR);
    assert_has(&written.status(), json!({"verdict": "waiting", "fence": asked["fence"]}));
}

#[test]
fn a_turn_that_another_hook_forced_can_stall_before_its_first_call() {
    let world = World::initialised();
    let mut written = Claude::open(&world, "api");
    written.transcript = world.path("s.jsonl");
    written.prompt("Begin.");
    let session = Session::working(&world, "s");
    written.answer("Ready.");
    session.stop();
    assert_eq!(session.status()["verdict"], "waiting");
    written.row(json!({"type": "user", "isMeta": true, "message": {"content": "Stop hook feedback:\nFix task 7."}}));
    world.advance(HOUR);
    world.run("status s").says("STALLED").says("Fix task 7.");
}
