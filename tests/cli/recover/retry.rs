//! Retries, answers to a run's question, and holds on a queue.

use serde_json::json;

use crate::postgres::cluster::Cluster;
use crate::support::{HOUR, World, assert_has, each};

#[test]
fn a_retry_skips_what_was_applied_and_is_made_once() {
    for world in [Some(World::new()), Cluster::shared().map(Cluster::world)].into_iter().flatten() {
        for line in ["init", "enqueue top", "enqueue r --queue q --parent top --payload 7"] {
            world.ok(line);
        }
        world.operate(6, "retry r");
        world.claim("r", "w", "");
        for line in [
            "effect begin r --key pay",
            "effect end r --key pay --outcome applied --result 81",
            "finish r --outcome failed",
        ] {
            world.ok(&format!("worker {line} --token 1"));
        }
        assert_eq!([0, 1].map(|_| world.operate(0, "retry r")["changed"] == true), [true, false]);
        for id in ["r.retry-1", "r.retry-2"] {
            let claim = world.ok("worker claim --worker w --queue q --phase executing");
            assert_has(
                &claim,
                json!({"first_run_id": "r", "payload": 7, "run": {"run_id": id, "parent_run_id": "top"}}),
            );
            assert_has(
                &world.ok(&format!("worker effect begin {id} --token 1 --key pay")),
                json!({"skip": true, "result": 81}),
            );
            world.ok(&format!("worker finish {id} --token 1 --outcome failed"));
            assert_eq!(each(&world.operate(0, "retry --queue q")["results"], "run_id"), [id]);
        }
        assert_has(&world.status("r"), json!({"state": "FAILED", "retried_as": "r.retry-1"}));
    }
}

#[test]
fn a_run_that_was_cut_off_is_retried_only_once_that_is_settled() {
    let world = World::initialised();
    ["cancelled", "paused", "paying"]
        .iter()
        .for_each(|run| assert_eq!(world.start(run, "w", ""), 1));
    world.ok("worker effect begin paying --token 1 --key pay");
    world.operate(0, "pause paused");
    for run in ["cancelled", "paused"] {
        assert_has(
            &world.operate(0, &format!("cancel {run}"))["run"],
            json!({"verdict": "done", "open_effects": []}),
        );
        world.operate(6, &format!("retry {run}"));
    }
    assert_eq!(world.operate(0, "retry --since 1h")["results"], json!([]));
    world.operate(0, "retry cancelled --retry-safe");
    world.operate(0, "reconcile paused --outcome not-applied --owner-stopped");
    world.operate(0, "retry paused");
    world.operate(0, "cancel paying");
    world.operate(6, "retry paying --retry-safe");
}

#[test]
fn an_answer_outlasts_a_crash_and_not_the_next_question() {
    let world = World::initialised();
    world.ok("enqueue r");
    let ask = "runwatch worker block --reason 'Refund?' --next-action approve --needs-answer";
    world.run(&format!("worker exec --worker w -- {ask}")).exits(0);
    world.operate(0, "pause r");
    world.operate(6, "resume r");
    world.shell(world.status("r")["next"][1].as_str().unwrap()).exits(0);
    world.run("worker exec --worker w -- sh -c 'echo $RUNWATCH_ANSWER >> seen; exit 75'");
    world.run(&format!(
        "worker exec --worker w -- sh -c \"echo \\$RUNWATCH_ANSWER >> seen; {ask}\""
    ));
    assert_eq!(world.read("seen"), "false\nfalse\n");
    world.operate(6, "resume r");
}

#[test]
fn a_held_queue_gives_out_nothing_and_keeps_no_other_waiting() {
    let world = World::initialised();
    world.ok("policy set hold=true --queue held");
    world.ok("enqueue first --queue held");
    world.advance(HOUR);
    world.run("stalled").exits(0).says("on hold");
    world.run("status").says("1 on hold");
    world.ok("enqueue second");
    assert_eq!(world.ok("worker claim --worker w")["run"]["run_id"], "second");
    world.json(5, "worker claim --worker w");
    world.run("worker claim --worker w --run first").exits(6).says("on hold");
    world.run("status first").says("held by the policy");
    world.ok("policy unset hold --queue held");
    world.ok("worker claim --worker w");
}

#[test]
fn a_retry_delegates_nothing_twice() {
    let world = World::initialised();
    for line in ["enqueue top", "enqueue other", "enqueue kid --parent top"] {
        world.ok(line);
    }
    world.operate(0, "cancel top");
    world.operate(0, "retry top");
    assert_eq!(world.ok("enqueue kid --parent top.retry-1")["changed"], false);
    world.json(6, "enqueue kid --parent other");
}
