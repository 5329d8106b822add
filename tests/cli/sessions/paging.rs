//! The watchdog, over sessions that have no hook.

use serde_json::json;

use super::made_up::{Claude, world};
use crate::support::{HOUR, MINUTE, assert_has};
use crate::worker::hook_events::pages;

#[test]
fn a_limit_that_stops_every_session_is_one_page_that_ends_when_they_go_on() {
    let world = world();
    let sessions = ["a", "b", "c", "d"].map(|name| Claude::working(&world, name));
    let resets_at = crate::support::START + 2 * HOUR;
    sessions.iter().for_each(|session| session.meet_limit(resets_at));
    world.run("stalled").exits(1).says("4 of 4 sessions limited until 06:00 UTC");
    let mut sent = Vec::new();
    for pass in 0..15 {
        for session in sessions.iter().filter(|_| world.now() >= resets_at) {
            session.prompt("Continue.");
            session.call(&format!("step{pass}"), Ok("done"));
        }
        sent.extend(pages(&world));
        world.advance(10 * MINUTE);
    }
    sent.retain(|page| !page.starts_with("reminder"));
    assert_eq!(sent, ["opened rate_limited", "resolved rate_limited"]);
}

#[test]
fn a_page_holds_nothing_of_the_transcript_and_can_be_acknowledged() {
    let world = world();
    let session = Claude::working(&world, "api");
    (0..9).for_each(|_| session.call("private-command", Err("private-error")));
    world.ok("watch --once --interval 10m");
    world.advance(10 * MINUTE);
    let pass = world.ok("watch --once --interval 10m");
    assert_has(
        &pass["notices"][0],
        json!({"event": "opened", "code": "looping", "run_id": session.id}),
    );
    let for_monitors = ["json", "jsonl", "nagios", "prometheus"]
        .map(|format| world.run(&format!("stalled -o {format}")).stdout);
    assert!(!(for_monitors.concat() + &pass.to_string()).contains("private-"));
    world.ok(&format!("ack {} --for 8h --reason looking", session.id));
    world.advance(5 * HOUR);
    assert_eq!(pages(&world), [""; 0]);
    world.shell("grep -rl private- . | grep -v '^./.claude/'").exits(1);
}

#[test]
fn a_forgotten_session_at_a_limit_with_no_reset_time_hides_no_later_limit() {
    let world = world();
    let (forgotten, session) = (Claude::working(&world, "old"), Claude::working(&world, "new"));
    forgotten.row(json!({"type": "assistant", "message": {"content": []}, "isApiErrorMessage": true, "error": "rate_limit"}));
    session.answer("Done.");
    let two_passes = || [pages(&world), pages(&world)].concat();
    assert_eq!(two_passes(), ["opened rate_limited"]);
    world.advance(10 * MINUTE);
    session.prompt("More.");
    session.meet_limit(world.now() + HOUR);
    assert!(two_passes().contains(&"opened rate_limited".to_owned()));
}
