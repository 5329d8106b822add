//! Tasks that are tied to a session by `worker claim --session`.

use serde_json::json;

use super::hook_events::{Session, pages};
use crate::support::{CommandOutput, HOUR, MINUTE, World, assert_has, each, skip};

fn with_task(world: &World) -> Session<'_> {
    let session = Session::working(world, "s");
    world.ok("enqueue t --queue tasks");
    world.ok("worker claim --worker w --session s");
    session
}

#[test]
fn a_task_shares_the_slot_and_the_progress_of_its_session() {
    let world = World::initialised();
    let session = with_task(&world);
    world.ok("enqueue next --queue tasks");
    for step in 0..4 {
        world.advance(8 * MINUTE);
        session.call(&format!("make part{step}"));
        assert_eq!(pages(&world), [""; 0]);
    }
    assert_has(&world.ok("stalled --slots 1")["fleet"], json!({"working": 1, "idle_slots": 0}));
    assert_has(
        &world.status("t"),
        json!({"verdict": "ok", "marked_stalled_at": null, "session": {"id": "s"}}),
    );
    world.operate(0, "cancel next");
    world.advance(11 * MINUTE);
    assert_eq!(each(&world.json(1, "stalled")["runs"], "verdict"), ["stalled"; 2]);
    assert_eq!(pages(&world), ["opened stalled"]);
}

#[test]
fn a_task_waits_with_its_session_but_not_for_ever_at_a_prompt() {
    let world = World::initialised();
    let session = with_task(&world);
    session.meet_limit();
    world.advance(HOUR);
    assert_has(
        &world.status("t"),
        json!({"verdict": "waiting", "wakes_at": "2026-08-18T06:00:00.000Z"}),
    );
    session.prompt();
    session.stop();
    world.advance(HOUR);
    assert_eq!(world.ok("stalled")["fleet"]["working"], 1);
    world.advance(4 * HOUR);
    assert_eq!(pages(&world), ["opened overdue"]);
}

#[test]
fn the_task_of_a_closed_session_is_recovered_and_not_repeated() {
    let world = World::initialised();
    with_task(&world).send("SessionEnd", json!({}));
    assert_eq!(world.status("t")["verdict"], "dead");
    for _ in 0..2 {
        pages(&world);
        world.advance(10 * MINUTE);
    }
    assert_eq!(world.status("t")["state"], "UNKNOWN");
    world.ok("enqueue other");
    world.run("worker claim --worker w --session s").exits(6);
    world.run("worker claim --worker w --session typo").exits(6).says("no agent's session");
}

#[test]
fn the_stop_hook_of_the_manual_gives_out_each_task_once_and_none_under_a_limit() {
    let mut world = World::new();
    if world.shell("command -v jq").stdout.is_empty() {
        return skip("there is no jq");
    }
    world.db = "agents.db".to_owned();
    world.ok("init");
    let page = include_str!("../../../docs/agents.md");
    let script = page.split("```sh\n").find(|block| block.starts_with("#!")).unwrap();
    world.write(".claude/feed.sh", script.split("```").next().unwrap());
    let feed = |session: &Session| {
        let mut hook = world.program("sh");
        hook.arg(".claude/feed.sh").env("HOME", world.path(""));
        let fed = CommandOutput::of(hook, json!({"session_id": session.id}).to_string()).exits(0);
        (!fed.stdout.is_empty()).then(|| fed.json()["reason"].as_str().unwrap().to_owned())
    };
    for task in ["one", "two"] {
        world.ok(&format!(r#"enqueue {task} --queue tasks --payload '{{"prompt": "{task}"}}'"#));
        world.advance(1000);
    }
    let [a, b] = ["a", "b"].map(|id| Session::working(&world, id));
    b.meet_limit();
    assert_eq!((feed(&b), feed(&a)), (None, Some("one".to_owned())));
    b.prompt();
    assert_eq!([&b, &a, &b, &b].map(feed), [Some("two".to_owned()), None, None, None]);
    for task in ["one", "two"] {
        assert_has(&world.status(task), json!({"state": "SUCCEEDED", "lease_token": 2}));
    }
}
