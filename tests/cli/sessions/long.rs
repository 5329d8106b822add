//! Only the end of a long transcript is read, and that must change no verdict.

use serde_json::json;

use super::made_up::{Claude, world};
use crate::support::{HOUR, MINUTE, World};

/// A session that has made 300 different calls in one turn.
fn long<'a>(world: &'a World, name: &str) -> Claude<'a> {
    let session = Claude::working(world, name);
    (0..300).for_each(|number| session.call(&format!("edit part{number}"), Ok("edited")));
    session
}

#[test]
fn a_board_reads_only_the_end_and_one_sessions_status_counts_all_its_tokens() {
    let world = world();
    let session = long(&world, "api");
    let listed = &world.ok("status")["runs"][0];
    assert!(listed["progress_seq"].as_i64() < Some(5), "{listed}");
    assert_eq!(listed["session"]["tokens"], json!(null));
    assert_eq!(session.status()["session"]["tokens"], 30_100);
    assert_eq!(session.status()["input"], "Fix the tests.");
    world.run("stalled --max-tokens 30100 --max-steps 301").exits(0);
    world.run("stalled --max-tokens 30099").exits(1).says("30100 tokens");
    world.run("stalled --max-steps 300").exits(1).says("301 steps");
}

#[test]
fn a_loop_after_long_work_is_found_with_its_cost_and_a_test_run_again_is_none() {
    let world = world();
    let session = long(&world, "api");
    for part in 0..6 {
        session.call(&format!("mend part{part}"), Ok("edited"));
        session.call("cargo test", Ok("ok"));
    }
    assert_eq!(session.verdict(), "ok");
    session.call("git commit", Ok("committed"));
    (0..9).for_each(|_| session.call("git push", Err("rejected")));
    assert_eq!(session.verdict(), "looping");
    world
        .run("stalled")
        .says("Bash, 9 times")
        .says("git push -> failed: rejected")
        .says("900 tokens");
}

#[test]
fn a_long_cycle_is_a_loop_on_its_third_round() {
    let world = world();
    let session = long(&world, "api");
    let round = || (0..100).for_each(|file| session.call(&format!("cat file{file}"), Ok("text")));
    round();
    round();
    assert_eq!(session.verdict(), "ok");
    round();
    assert_eq!(session.verdict(), "looping");
}

#[test]
fn a_loop_whose_start_is_not_read_says_so() {
    let world = world();
    let session = Claude::working(&world, "api");
    for _ in 0..200 {
        session.call("curl health", Ok("down"));
        world.advance(MINUTE);
    }
    world.run("stalled").exits(1).says("LOOPING: Bash, at least");
}

#[test]
fn a_call_that_hangs_beside_many_that_ended_is_still_in_flight() {
    let world = world();
    let session = long(&world, "api");
    let commands: Vec<_> = (0..10).map(|number| format!("job{number}")).collect();
    let ids = session.begin_all("Bash", &Vec::from_iter(commands.iter().map(String::as_str)));
    ids[1..].iter().for_each(|id| session.end(id, Ok("done")));
    world.advance(HOUR);
    world.run("stalled").exits(1).says("has been in Bash for 1h").says("Bash: job0");
}

#[test]
fn a_subagents_work_is_its_sessions_progress() {
    let world = world();
    let (session, mut subagent) = (Claude::working(&world, "api"), Claude::open(&world, "unused"));
    subagent.kill();
    subagent.transcript = session.transcript.with_extension("").join("subagents/agent-a1.jsonl");
    session.begin_all("Agent", &["review"]);
    for part in 0..3 {
        world.advance(8 * MINUTE);
        subagent.call(&format!("read part{part}"), Ok("text"));
    }
    assert_eq!(session.verdict(), "ok");
    (0..9).for_each(|_| subagent.call("read missing", Err("no such file")));
    world.run("stalled").exits(1).says("LOOPING").says("read missing");
}

#[test]
fn an_earlier_subagent_adds_its_tokens_and_not_the_call_that_it_left() {
    let world = world();
    let mut subagent = Claude::open(&world, "api");
    subagent.kill();
    subagent.transcript = subagent.transcript.with_extension("").join("subagents/agent-a1.jsonl");
    subagent.begin("left behind");
    let session = long(&world, "api").status()["session"].take();
    assert_eq!((&session["calls"], &session["tokens"]), (&json!([]), &json!(30_200)));
}
