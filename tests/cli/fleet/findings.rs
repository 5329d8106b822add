//! Each finding just before, at and after its threshold.

use serde_json::json;

use super::{findings, plain};
use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, World, assert_has};

/// Asserts that the finding is absent one millisecond before `wait` has passed, and present from then on.
#[track_caller]
fn begins_after(world: &World, wait: i64, flags: &str, code: &str) {
    world.advance(wait - 1);
    assert_eq!(findings(world, flags), [""; 0], "just before");
    for moment in ["at", "after"] {
        world.advance(1);
        assert_eq!(findings(world, flags), [code], "{moment} the threshold");
    }
}

fn silent_owners(db: &Plain, ages: &[i64]) {
    for (number, age) in ages.iter().enumerate() {
        let (run, worker) = (format!("r{number}"), format!("w{number}"));
        db.add(Run::executing(&run, HOUR).held_by(&worker));
        db.beat(&worker, *age, &run);
    }
}

#[test]
fn the_fleet_stalls_when_work_has_waited_long_enough() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("old", HOUR).in_state("SUCCEEDED"));
    db.add(Run::queued("due", 0));
    begins_after(&world, 10 * MINUTE, "--slots 2", "fleet_stalled");
    let expected = json!({
        "message": "fleet stalled: 1 claimable (oldest 10m), 2 of 2 slots idle, last movement 1h10m ago (limit 10m)",
        "claimable": 1, "oldest_claimable_s": 600, "idle_slots": 2, "last_movement_age_s": 4200, "stall_after_s": 600,
    });
    assert_has(&world.json(1, "stalled --slots 2")["findings"][0], expected);
}

#[test]
fn the_fleet_stalls_when_nothing_has_moved_long_enough() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("last", 0).in_state("SUCCEEDED"));
    db.add(Run::queued("due", HOUR));
    begins_after(&world, 25 * MINUTE, "--stall-after 25m", "fleet_stalled");
}

#[test]
fn a_declared_deadline_excuses_a_wait_only_while_no_slot_is_idle() {
    let world = World::initialised();
    let token = world.start("slow", "w1", "--beat-every never");
    world.ok(&format!("worker step slow --token {token} --tool migrate --deadline 1h"));
    world.ok("enqueue due");
    world.advance(30 * MINUTE);
    assert_eq!(findings(&world, ""), [""; 0]);
    assert_eq!(findings(&world, "--slots 1"), [""; 0]);
    assert_eq!(findings(&world, "--slots 2"), ["fleet_stalled"]);
    world.advance(31 * MINUTE);
    assert_eq!(findings(&world, "--slots 1"), ["fleet_stalled"]);
}

#[test]
fn a_looping_run_is_no_movement() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("loop", HOUR));
    db.add(Run::queued("due", HOUR));
    (0..20).for_each(|_| db.append("loop", SECOND, "tool_outcome_confirmed", r#"{"call":1}"#));
    assert_eq!(findings(&world, ""), ["fleet_stalled"]);
}

#[test]
fn a_queue_starves_beside_one_that_moves_unless_the_slots_are_full() {
    let world = World::new();
    let db = plain(&world, "runs.db");
    db.add(Run { queue: Some("slow"), ..Run::queued("due", 9 * MINUTE) });
    db.add(Run { queue: Some("fast"), ..Run::executing("moving", 0) });
    begins_after(&world, MINUTE, "--slots 2", "queue_starved");
    let expected = json!({"source": "runs.db", "queue": "slow", "claimable": 1, "idle_slots": 1, "stall_after_s": 600});
    assert_has(&world.json(1, "stalled --slots 2")["findings"][0], expected);
    assert_eq!(findings(&world, ""), ["queue_starved"]);
    assert_eq!(findings(&world, "--slots 1"), [""; 0]);
}

#[test]
fn mass_silence_begins_once_the_third_owner_is_down() {
    let world = World::new();
    silent_owners(&Plain::new(&world), &[MINUTE, MINUTE, 0]);
    begins_after(&world, 4 * MINUTE, "", "mass_silence");
    let expected = json!({"down": 3, "owners": 3, "within_s": 120, "down_for_s": 0});
    assert_has(&world.json(1, "stalled")["findings"][0], expected);
}

#[test]
fn silence_needs_three_owners_half_of_all_and_two_intervals() {
    let (down, spread) = (10 * MINUTE, 2 * MINUTE);
    for (ages, is_found) in [
        (vec![down, down], false),
        (vec![down, down, down, 0, 0], true),
        (vec![down, down, down, 0, 0, 0], true),
        (vec![down, down, down, 0, 0, 0, 0], false),
        (vec![down, down, down + spread - 1], true),
        (vec![down, down, down + spread], true),
        (vec![down, down, down + spread + 1], false),
    ] {
        let world = World::new();
        silent_owners(&Plain::new(&world), &ages);
        assert_eq!(findings(&world, "") == ["mass_silence"], is_found, "{ages:?}");
    }
}

#[test]
fn a_late_result_that_contradicts_a_reconciliation_is_a_finding() {
    let world = World::initialised();
    let token = world.start("pay", "w1", "");
    world.ok(&format!("worker effect begin pay --token {token} --key charge"));
    world.operate(0, "lease revoke pay --force");
    world.operate(0, "reconcile pay --outcome not-applied --owner-stopped");
    assert_eq!(findings(&world, ""), [""; 0]);
    world.json(4, &format!("worker effect end pay --token {token} --key charge --outcome applied"));
    let expected = json!({"code": "effect_conflict", "run_id": "pay", "key": "charge"});
    assert_has(&world.json(1, "stalled")["findings"][0], expected);
}
