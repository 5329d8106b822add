//! What the hook tells an agent that loops.

use serde_json::Value;

use super::hook_events::Session;
use crate::support::World;

/// What the hook says during twelve calls, whose commands `command` gives.
fn said(session: &Session, command: fn(u32) -> String) -> Vec<String> {
    (0..12).map(|round| session.call(&command(round))).filter(|said| !said.is_empty()).collect()
}

#[test]
fn an_agent_is_told_once_of_each_loop_and_never_of_honest_work() {
    let world = World::initialised();
    let session = Session::working(&world, "s");
    assert_eq!(said(&session, |round| format!("make part{round}")), [""; 0]);
    let [first] = &said(&session, |_| "ls".to_owned())[..] else { panic!("not once") };
    let output = &serde_json::from_str::<Value>(first).unwrap()["hookSpecificOutput"];
    assert_eq!(output["hookEventName"], "PostToolUse");
    assert!(output["additionalContext"].as_str().unwrap().contains("the same call (Bash)"));
    world.run("history s").says("nudge").says("(Bash)");
    assert_eq!(said(&session, |_| "pwd".to_owned()).len(), 1);
    world.ok("policy set nudge=false");
    assert_eq!(said(&session, |_| "id".to_owned()), [""; 0]);
}
