//! What a person is told before they say what an interrupted worker did.

use serde_json::json;

use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, Shape, World, assert_has, each};

#[test]
fn a_worker_whose_clock_is_ahead_is_not_known_to_have_stopped() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", HOUR).held_by("w"));
    plain.beat("w", HOUR, "r");
    plain.beat("w", -HOUR, "r");
    world.ok("init");
    world.operate(0, "lease revoke r");
    world.run("reconcile r").says("make sure that worker w has stopped");
    world.operate(6, "reconcile r --outcome not-applied");
}

#[test]
fn a_fenced_out_worker_that_beats_on_does_not_own_the_next_lease() {
    let world = World::on_system_clock();
    let plain = Plain::at(&world, "runs.db", Shape { optional: false, ..Shape::FULL });
    plain.add(Run::executing("r", HOUR));
    plain.beat("old", MINUTE, "r");
    world.ok("init");
    world.operate(0, "lease revoke r --retry-safe");
    plain.execute("UPDATE agent_runs SET state = 'EXECUTING', lease_token = lease_token + 1");
    plain.beat("new", -SECOND, "r");
    plain.beat("old", -2 * SECOND, "r");
    assert_eq!(world.status("r")["lease_owner"], "new");
}

#[test]
fn a_plain_unknown_run_is_in_doubt_from_before_the_event_that_gave_up() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", 10 * MINUTE).in_state("UNKNOWN"));
    plain.append("r", 0, "tool_timeout", "{}");
    assert_eq!(world.ok("reconcile")["effects"][0]["began_at"], "2026-08-18T03:50:00.000Z");
}

#[test]
fn no_resume_is_suggested_that_would_repeat_an_applied_effect() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.operate(0, "lease revoke r --force");
    world.operate(0, "reconcile r --outcome applied --then pause");
    let run = world.status("r");
    assert_eq!(each(&run["warnings"], "code"), ["applied_unnamed"]);
    assert_has(&run, json!({"next": ["runwatch history r --db runs.db"]}));
}

#[test]
fn a_conflict_that_was_reopened_is_settled_by_the_next_amendment() {
    let world = World::initialised();
    let token = world.start("r", "w", "");
    world.ok(&format!("worker effect begin r --token {token} --key pay"));
    world.operate(0, "lease revoke r --force");
    world.operate(0, "reconcile r --outcome not-applied --owner-stopped");
    world.json(4, &format!("worker effect end r --token {token} --key pay --outcome applied"));
    world.run("history r -o markdown").says("still in conflict");
    world.operate(0, "reconcile r --amend --outcome inconclusive");
    world.operate(0, "reconcile r --amend --outcome not-applied --owner-stopped");
    assert_has(&world.status("r"), json!({"state": "QUEUED", "open_effects": []}));
}
