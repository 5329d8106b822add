//! A run and its retries share their effects and their subruns.

use serde_json::{Value, json};

use crate::postgres::cluster::Cluster;
use crate::support::{HOUR, MINUTE, World, assert_has, each};

fn both_stores() -> impl Iterator<Item = World> {
    [Some(World::new()), Cluster::shared().map(Cluster::world)].into_iter().flatten()
}

/// Run `r` was cancelled in its call `pay`, which was found to be `outcome`. It is retried.
fn retried(world: &World, outcome: &str) {
    world.ok("init");
    world.start("r", "w", "");
    world.ok("worker effect begin r --token 1 --key pay");
    world.operate(0, "cancel r");
    world.operate(0, &format!("reconcile r --outcome {outcome} --owner-stopped"));
    world.operate(0, "retry r");
}

#[track_caller]
fn begin(world: &World, code: i32, run: &str) -> Value {
    world.json(code, &format!("worker effect begin {run} --token 1 --key pay"))
}

#[track_caller]
fn amend(world: &World, run: &str, outcome: &str) {
    let flags = "--effect pay --amend --owner-stopped";
    world.operate(0, &format!("reconcile {run} {flags} --outcome {outcome}"));
}

fn late_result(world: &World) {
    world.json(4, "worker effect end r --token 1 --key pay --outcome applied --result 81");
}

#[test]
fn a_late_result_on_the_first_run_stops_the_third_from_acting() {
    for world in both_stores() {
        retried(&world, "not-applied");
        world.operate(0, "cancel r.retry-1");
        world.operate(0, "retry r.retry-1");
        let fence = world.status("r.retry-2")["fence"].take();
        late_result(&world);
        world.operate(4, &format!("pause r.retry-2 --expect {fence}"));
        world.run("history r.retry-2").says("effect pay of run r is in conflict");
        world.claim("r.retry-2", "w", "");
        world
            .run("worker effect begin r.retry-2 --token 1 --key pay")
            .exits(6)
            .says("reconcile r`");
        amend(&world, "r", "applied");
        assert_has(&begin(&world, 0, "r.retry-2"), json!({ "skip": true, "result": 81 }));
        world.ok("stalled");
    }
}

#[test]
fn a_late_result_is_a_conflict_though_the_retry_has_made_the_call_too() {
    let world = World::new();
    retried(&world, "not-applied");
    world.claim("r.retry-1", "w", "");
    begin(&world, 0, "r.retry-1");
    late_result(&world);
    world.ok("worker effect end r.retry-1 --token 1 --key pay --outcome applied");
    assert_eq!(each(&world.json(1, "stalled")["findings"], "code"), ["effect_conflict"]);
    world.ok("worker finish r.retry-1 --token 1 --outcome failed");
    world.operate(6, "retry r.retry-1 --retry-safe");
    // That the first call did not happen says nothing of the second.
    amend(&world, "r", "not-applied");
    world.operate(0, "retry r.retry-1");
    assert_eq!(world.ok("worker claim --worker w")["applied_effects"], json!(["pay"]));
}

#[test]
fn a_retry_waits_while_an_earlier_effect_is_unknown_again() {
    for world in both_stores() {
        retried(&world, "applied");
        amend(&world, "r", "inconclusive");
        world.json(5, "worker claim --worker w");
        world.run("worker claim --worker w --run r.retry-1").exits(6).says("reconcile r`");
        world.operate(0, "reconcile r.retry-1 --outcome not-applied --owner-stopped");
        assert_eq!(world.ok("worker claim --worker w")["applied_effects"], json!([]));
        assert_eq!(begin(&world, 0, "r.retry-1")["skip"], false);
    }
}

#[test]
fn an_earlier_effect_is_amended_through_the_retry_under_its_fence() {
    let world = World::new();
    retried(&world, "not-applied");
    let amend = |code, fence: &Value| {
        let flags = "--effect pay --amend --outcome applied";
        world.operate(code, &format!("reconcile r.retry-1 {flags} --expect {fence}"))
    };
    let seen = world.status("r.retry-1")["fence"].take();
    late_result(&world);
    world.advance(2 * MINUTE);
    amend(4, &seen);
    amend(0, &world.status("r.retry-1")["fence"]);
    world.advance(MINUTE);
    assert_eq!(each(&world.json(1, "stalled --at 2m")["findings"], "code"), ["effect_conflict"]);
    world.ok("stalled --at 30s");
    assert_eq!(world.ok("worker claim --worker w")["applied_effects"], json!(["pay"]));
}

#[test]
fn a_retry_is_paused_when_unrecorded_work_turns_out_to_have_happened() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.operate(0, "cancel r");
    world.operate(0, "reconcile r --outcome not-applied --owner-stopped");
    world.operate(0, "retry r");
    world.operate(0, "reconcile r --unnamed --amend --outcome applied");
    assert_eq!(each(&world.status("r.retry-1")["warnings"], "code"), ["applied_unnamed"]);
    world.json(5, "worker claim --worker w");
    world.operate(6, "resume r.retry-1");
    world.operate(0, "resume r.retry-1 --retry-safe");
}

#[test]
fn a_race_between_a_late_result_and_the_retrys_call_is_never_missed() {
    for world in both_stores() {
        retried(&world, "not-applied");
        world.claim("r.retry-1", "w", "");
        let mut call = world.spawn("call", "worker effect begin r.retry-1 --token 1 --key pay");
        late_result(&world);
        let has_begun = call.wait() == Some(0);
        let history = world.run("history r.retry-1").stdout;
        let late = history.find("earlier_effect").unwrap();
        assert_eq!(history.find("effect_begin").map(|at| at < late), has_begun.then_some(true));
    }
}

#[test]
fn a_copy_that_version_0_1_gave_a_retry_follows_its_original() {
    let world = World::new();
    retried(&world, "applied");
    let as_version_0_1 = "
        UPDATE runwatch_runs SET record = json_remove(record, '$.retry_of.predecessors');
        CREATE TEMP TABLE copy AS SELECT * FROM runwatch_effects;
        UPDATE copy SET run_id = 'r.retry-1';
        INSERT INTO runwatch_effects SELECT * FROM copy";
    world.sqlite().execute_batch(as_version_0_1).unwrap();
    world.claim("r.retry-1", "w", "");
    assert_eq!(begin(&world, 0, "r.retry-1")["skip"], true);
    world.advance(MINUTE);
    amend(&world, "r", "not-applied");
    assert_eq!(begin(&world, 0, "r.retry-1")["skip"], false);
}

#[test]
fn a_retried_run_is_pruned_only_with_its_retry() {
    let world = World::new();
    retried(&world, "not-applied");
    let prune = || {
        world.advance(48 * HOUR);
        world.ok("prune --older-than 1d --yes")["removed"]["runs"].take()
    };
    assert_eq!(prune(), 0);
    late_result(&world);
    amend(&world, "r", "applied");
    assert_eq!(world.ok("worker claim --worker w")["applied_effects"], json!(["pay"]));
    world.ok("worker finish r.retry-1 --token 1 --outcome failed");
    assert_eq!(prune(), 2);
}

/// Run `top` has failed and is retried, while its subrun `kid` is queued.
fn retried_parent() -> World {
    let world = World::initialised();
    world.start("top", "w", "");
    world.ok("enqueue kid --parent top");
    world.ok("worker finish top --token 1 --outcome failed");
    world.advance(2 * MINUTE);
    world.operate(0, "retry top");
    world
}

#[test]
fn a_retry_waits_for_its_predecessors_subrun_and_stops_it() {
    let world = retried_parent();
    world.ok("stalled");
    assert_eq!(each(&world.json(1, "stalled --at 1m")["findings"], "code"), ["orphaned"]);
    assert_eq!(world.status("kid")["parent_run_id"], "top.retry-1");
    world.claim("top.retry-1", "w", "--beat-every never");
    world.advance(HOUR);
    let waiting = json!({ "verdict": "waiting", "waits_on": { "run_id": "kid" } });
    assert_has(&world.status("top.retry-1"), waiting);
    world.run("history top.retry-1 --tree").says("kid");
    let stopped = world.operate(0, "cancel top.retry-1 --tree");
    assert_eq!(each(&stopped["results"], "run_id"), ["top.retry-1", "kid"]);
}

#[test]
fn a_subrun_is_an_orphan_only_if_the_last_retry_of_its_parent_failed() {
    for (outcome, orphans) in [("succeeded", 0), ("failed", 1)] {
        let world = retried_parent();
        world.claim("top.retry-1", "w", "");
        world.ok(&format!("worker finish top.retry-1 --token 1 --outcome {outcome}"));
        let findings = world.json(orphans, "stalled")["findings"].take();
        assert_eq!(findings.to_string().contains("cancel top.retry-1"), orphans == 1);
    }
}

#[test]
fn an_amended_unnamed_effect_stops_a_retry_that_is_still_planning() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.operate(0, "cancel r");
    world.operate(0, "reconcile r --outcome not-applied --owner-stopped");
    world.operate(0, "retry r");
    world.ok("worker claim --worker w2 --run r.retry-1 --phase planning");
    let amended = world.operate(0, "reconcile r --outcome applied --amend");
    assert!(amended["message"].as_str().unwrap().contains("it happened twice"), "{amended}");
    assert_eq!(world.status("r.retry-1")["state"], "PAUSED");
    world.operate(6, "resume r.retry-1");
}
