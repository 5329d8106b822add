//! What `worker exec` does with a process that its command started in a session of its own.

use serde_json::json;

use super::{has_ended, line_in};
use crate::support::{CommandOutput, MINUTE, World, wait_until};

const START: &str = "setsid sh -c 'echo $$ > daemon; exec sleep 600' > /dev/null 2>&1 &";
const AWAIT_START: &str = "until [ -s daemon ]; do sleep 0.02; done";

fn exec(world: &World, script: &str) -> CommandOutput {
    world.write("job.sh", script);
    world.run("worker exec --worker w --run r -- sh job.sh")
}

#[test]
fn it_outlives_a_command_that_succeeds_and_the_watchdog_leaves_it() {
    for last_line in ["true", "runwatch worker finish --outcome succeeded"] {
        let world = World::initialised();
        exec(&world, &format!("sleep 600 & echo $! > helper\n{START}\n{last_line}")).exits(0);
        assert!(has_ended(&line_in(&world, "helper")));
        for _ in 0..3 {
            world.advance(MINUTE);
            world.ok("watch --once --interval 1m");
        }
        assert!(!has_ended(&line_in(&world, "daemon")));
    }
}

#[test]
fn it_ends_after_any_other_end() {
    for last_line in [
        "exit 1",
        "exit 75",
        "runwatch worker effect begin --key k",
        "runwatch worker finish --outcome failed",
        "runwatch cancel r --reason drill --yes",
        "trap 'exit 0' TERM; kill $PPID; sleep 600 & wait",
    ] {
        let world = World::initialised();
        let ran = exec(&world, &format!("{START}\n{AWAIT_START}\n{last_line}"));
        assert_ne!(ran.code, Some(0), "{last_line}");
        assert!(has_ended(&line_in(&world, "daemon")), "{last_line}");
    }
}

#[test]
fn an_agents_call_in_flight_is_no_daemon() {
    let world = World::initialised();
    let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"});
    exec(&world, &format!("echo '{event}' | runwatch worker hook\n{START}\n{AWAIT_START}"));
    assert!(has_ended(&line_in(&world, "daemon")));
}

#[test]
fn the_work_of_an_unfinished_wrapper_inside_the_command_is_no_daemon() {
    for wrapper in ["effect run --key k", "exec --worker w --run inner"] {
        let world = World::initialised();
        world.write("call.sh", "trap '' TERM; echo $$ > daemon; exec sleep 600");
        // The inner command ends on TERM, and its child's environment names only the inner wrapper.
        let inner = "sh -c 'env -i PATH=\"$PATH\" setsid sh call.sh; true' > /dev/null 2>&1";
        exec(&world, &format!("runwatch worker {wrapper} -- {inner} &\n{AWAIT_START}"));
        let call = line_in(&world, "daemon");
        wait_until("the call has ended", || has_ended(&call));
    }
}

#[test]
fn it_outlives_an_effect_that_is_applied() {
    for (code, stays) in [(0, true), (1, false)] {
        let world = World::initialised();
        world.write("deploy.sh", format!("{START}\n{AWAIT_START}\nexit {code}"));
        exec(&world, "runwatch worker effect run --key deploy -- sh deploy.sh").exits(code);
        assert_eq!(!has_ended(&line_in(&world, "daemon")), stays);
    }
}
