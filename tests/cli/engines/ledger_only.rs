//! What works on a mapped source with no help from its engine, and the settings that cannot.

use super::mappings::with;
use super::recovery::dbos;
use super::{EngineFixture, configure};
use crate::support::{HOUR, World, each};

/// Two stalled jobs, in a source that has no actions.
fn read_only() -> World {
    let world = with(
        "CREATE TABLE jobs AS SELECT column1 id, 'running' status, OLD at FROM (VALUES ('a'), ('b'));
         CREATE TABLE steps AS SELECT id job, at FROM jobs",
    );
    configure(
        &world,
        "runs = 'SELECT id AS run_id, status AS state, at AS leased_at FROM jobs'
         progress = 'SELECT job AS run_id, at AS recorded_at FROM steps'",
    );
    world
}

fn stalled(world: &World) -> Vec<String> {
    each(&world.json(1, "stalled")["runs"], "run_id")
}

#[test]
fn a_dismissed_run_is_left_out_until_it_moves() {
    let world = read_only();
    world
        .shell(world.status("a")["next"][1].as_str().unwrap())
        .exits(0)
        .says("no worker was stopped");
    world.advance(HOUR);
    world.ok("prune --older-than 1m --yes");
    assert_eq!(stalled(&world), ["b"]);
    world.run("status a").says("dismissed");
    world.sqlite().execute("INSERT INTO steps SELECT * FROM steps WHERE job = 'a'", []).unwrap();
    assert_eq!(world.status("a")["state"], "EXECUTING");
}

#[test]
fn resume_takes_a_dismissal_back() {
    let world = read_only();
    world.operate(0, "cancel a");
    world.operate(6, "retry a");
    world.operate(0, "resume a");
    assert_eq!(stalled(&world), ["a", "b"]);
}

#[test]
fn a_langgraph_thread_can_be_dismissed() {
    let engine = EngineFixture::of("langgraph-sqlite").unwrap();
    engine.advance(HOUR);
    let thread = engine.run_that("| stalled |").to_owned();
    assert!(stalled(&engine).contains(&thread));
    engine.operate(0, &format!("cancel {thread}"));
    assert!(!stalled(&engine).contains(&thread));
}

#[test]
fn a_slow_run_is_offered_more_time() {
    let world = read_only();
    world.shell(world.status("a")["if_only_slow"].as_str().unwrap()).exits(0);
    assert_eq!(stalled(&world), ["b"]);
}

#[test]
fn a_setting_that_the_engine_cannot_obey_is_refused() {
    let dbos = dbos();
    let refusal = dbos.run("policy set hold=true --queue serial").exits(6).says("runwatch pause");
    assert!(!refusal.stderr.contains("configuration"), "{refusal:?}");
    for setting in [
        "queues.serial.hold = true",
        "park_after = '1h'",
        "watch_revoke = true",
        "max_recoveries = 2",
    ] {
        configure(&dbos, &format!("policy.{setting}"));
        assert!(dbos.run("stalled").says("cannot obey").code > Some(1), "{setting}");
    }
    configure(
        &dbos,
        "policy = { hold = false, park_after = 'off', watch_revoke = false, watch_probe = true }",
    );
    dbos.json(1, "stalled");
}

#[test]
fn the_runbooks_way_to_hold_a_dbos_queue_works() {
    let dbos = dbos();
    for (command, state) in
        [("pause --state queued", "PAUSED"), ("resume --state paused", "QUEUED")]
    {
        dbos.operate(0, &format!("{command} --queue serial"));
        assert_eq!(
            ["queued", "queue_head"].map(|run| dbos.status(run)["state"].take()),
            [state, "EXECUTING"]
        );
    }
}
