//! A job type's usual time raises the default limit, and nothing else does.

use serde_json::json;

use super::engine_rows::Engine;
use super::findings;
use crate::support::{HOUR, MINUTE, Plain, Run, WORK, World, assert_has, each};

/// An engine in which earlier runs of `nightly` took these minutes, and `now1` of that type has just started.
fn nightly(minutes: &[i64]) -> Engine {
    let engine = Engine::new();
    for (day, took) in (1..).zip(minutes) {
        let times =
            format!("leased_at = ago({day} * 1440 + {took}); updated_at = ago({day} * 1440)");
        engine.add(
            &format!("day{day}-"),
            1,
            "SUCCEEDED",
            &format!("job_type = 'nightly'; {times}"),
        );
    }
    engine.add(
        "now",
        1,
        "EXECUTING",
        "job_type = 'nightly'; leased_at = ago(0); updated_at = ago(0)",
    );
    engine
}

fn verdict_after(engine: &Engine, minutes: i64) -> String {
    engine.world.advance(minutes * MINUTE);
    engine.world.status("now1")["verdict"].as_str().unwrap().to_owned()
}

#[test]
fn a_slow_type_is_stalled_at_one_and_a_half_times_its_usual_and_says_so() {
    let engine = nightly(&[50, 48, 52, 52, 49, 51]);
    assert_eq!(verdict_after(&engine, 78), "ok");
    engine.assert_quiet();
    assert_eq!(verdict_after(&engine, 2), "stalled");
    let run = &engine.world.json(1, "stalled")["runs"][0];
    assert_has(
        run,
        json!({"job_type": "nightly", "stall_after_s": 4680, "usual": {"longest_s": 3120, "runs": 6}}),
    );
    let summary = run["summary"].as_str().unwrap();
    assert!(
        summary.contains("no progress for 1h20m (usually at most 52m, in 6 runs)"),
        "{summary}"
    );
}

#[test]
fn three_successes_are_enough_and_one_outlier_is_not() {
    assert_eq!(verdict_after(&nightly(&[50, 50, 50]), 60), "ok");
    assert_eq!(verdict_after(&nightly(&[50, 50]), 11), "stalled");
    assert_eq!(verdict_after(&nightly(&[2, 2, 2, 2, 300]), 11), "stalled");
    assert_eq!(verdict_after(&nightly(&[1, 1, 1]), 9), "ok");
}

#[test]
fn only_successes_of_the_same_type_count_however_many_others_came_since() {
    let engine = nightly(&[50, 50, 50]);
    engine.add(
        "ping",
        3000,
        "SUCCEEDED",
        "job_type = 'ping'; leased_at = ago(2); updated_at = ago(1)",
    );
    engine.add(
        "hung",
        4,
        "FAILED",
        "job_type = 'ping'; leased_at = ago(900); updated_at = ago(600)",
    );
    engine.add(
        "live",
        1,
        "EXECUTING",
        "job_type = 'ping'; leased_at = ago(0); updated_at = ago(0)",
    );
    engine.world.advance(20 * MINUTE);
    assert_eq!(each(&engine.world.json(1, "stalled")["runs"], "run_id"), ["live1"]);
    engine.world.run("stalled").says("(default limit 10m)");
}

#[test]
fn a_limit_that_someone_set_is_not_raised() {
    let engine = nightly(&[50, 50, 50]);
    engine.world.advance(11 * MINUTE);
    engine.assert_quiet();
    engine.world.run("stalled --stall-after 10m").exits(1).says("(configured limit 10m)");
}

#[test]
fn a_past_moment_knows_only_the_successes_before_it() {
    let engine = nightly(&[50, 50]);
    engine.add(
        "later",
        3,
        "SUCCEEDED",
        "job_type = 'nightly'; created_at = ago(-21); leased_at = ago(-21); updated_at = ago(-71)",
    );
    assert_eq!(verdict_after(&engine, 72), "ok");
    assert_eq!(engine.world.ok("status now1 --at 52m")["run"]["verdict"], "stalled");
}

#[test]
fn absurd_times_are_named_and_excuse_nothing() {
    for times in [
        "leased_at = ago(9000000); updated_at = ago(100)",
        "leased_at = ago(0); updated_at = ago(-9000)",
    ] {
        let engine = nightly(&[]);
        engine.add("odd", 3, "SUCCEEDED", &format!("job_type = 'nightly'; {times}"));
        assert_eq!(verdict_after(&engine, 11), "stalled");
        engine.world.run("stalled").says("odd1").says("cannot be true");
    }
}

/// Three runs of `builds` that each logged a step, then `middle`, and an hour later their last step.
fn with_gaps(world: &World, middle: &str) {
    let db = Plain::new(world);
    for id in ["a", "b", "c"] {
        db.add(Run {
            queue: Some("builds"),
            seq: 1,
            ..Run::executing(id, 5 * HOUR).in_state("SUCCEEDED")
        });
        db.append(id, 5 * HOUR, middle, "{}");
        db.append(id, 4 * HOUR, WORK, r#"{"last":true}"#);
    }
    db.add(Run { queue: Some("builds"), ..Run::executing("live", 30 * MINUTE) });
}

#[test]
fn a_gap_between_steps_is_usual_and_a_wait_is_not() {
    for (middle, verdict) in [(WORK, "ok"), ("waiting", "stalled"), ("blocker_saved", "stalled")] {
        let world = World::new();
        with_gaps(&world, middle);
        assert_eq!(world.status("live")["verdict"], verdict, "{middle}");
        world.ok("init");
        assert_eq!(world.status("live")["verdict"], verdict, "{middle}, through the index");
    }
}

/// Runs `id` of the queue `batch` for 50 minutes, with no step but its end.
fn batch(world: &World, id: &str, meanwhile: impl FnOnce(i64)) {
    world.ok(&format!("enqueue {id} --queue batch"));
    let token = world.claim(id, "w", "--beat-every never");
    meanwhile(token);
    world.advance(50 * MINUTE);
    world.ok(&format!("worker finish {id} --token {token} --outcome succeeded"));
}

fn after_three_batches() -> World {
    let world = World::initialised();
    for id in ["a", "b", "c"] {
        batch(&world, id, |_| {});
    }
    world.ok("enqueue tonight --queue batch");
    world.claim("tonight", "w", "--beat-every never");
    world
}

#[test]
fn the_watchdog_and_a_revoke_judge_by_the_usual_time_too() {
    let world = after_three_batches();
    world.advance(40 * MINUTE);
    let pass = world.ok("watch --once --interval 1m");
    assert_eq!((&pass["actions"], &pass["notices"]), (&json!([]), &json!([])));
    world.operate(6, "lease revoke tonight");
    world.advance(40 * MINUTE);
    assert_eq!(each(&world.ok("watch --once --interval 1m")["notices"], "code"), ["stalled"]);
}

#[test]
fn a_slow_step_is_offered_more_time_and_the_command_works() {
    let world = after_three_batches();
    world.advance(80 * MINUTE);
    world.run("status tonight").says("lease revoke").says("Or, if the step is only slow");
    let run = world.status("tonight");
    let extend = run["if_only_slow"].as_str().unwrap();
    assert!(extend.contains("lease extend") && extend.contains("--for 1h15m"), "{extend}");
    world.shell(extend).exits(0);
    world.run("stalled").exits(0);
}

#[test]
fn a_step_that_keeps_failing_is_offered_no_more_time() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run::executing("live", HOUR));
    db.append("live", MINUTE, "step_error", r#"{"error":"HTTP 500"}"#);
    assert_has(&world.status("live"), json!({"verdict": "stalled", "if_only_slow": null}));
}

#[test]
fn work_that_waits_behind_a_usual_long_run_is_no_finding_until_that_run_is_late() {
    let world = after_three_batches();
    world.ok("enqueue next --queue batch");
    world.ok("enqueue mail --queue mail");
    world.advance(70 * MINUTE);
    assert_eq!(findings(&world, ""), [""; 0]);
    assert_eq!(findings(&world, "--slots 3"), ["fleet_stalled"]);
    world.advance(10 * MINUTE);
    assert_eq!(findings(&world, ""), ["fleet_stalled"]);
}

#[test]
fn a_suggestion_fits_the_slowest_type_of_its_queue() {
    let engine = nightly(&[50, 50, 50, 400]);
    engine.add(
        "ping",
        3000,
        "SUCCEEDED",
        "job_type = 'ping'; leased_at = ago(2); updated_at = ago(1)",
    );
    let suggestion = &engine.world.ok("policy suggest")["queues"][0]["suggestions"][0];
    assert_has(
        suggestion,
        json!({"key": "stall_after", "present": {"value": "1h15m", "flagged": 1}, "suggested": {"value": "1h30m"}}),
    );
}

#[test]
fn a_slow_run_excuses_other_types_only_until_wait_after() {
    for (job_type, minutes, is_quiet) in
        [("mail", 200, true), ("mail", 250, false), ("nightly", 250, true)]
    {
        let engine = nightly(&[240, 240, 240]);
        engine.add(
            "due",
            5,
            "QUEUED",
            &format!("job_type = '{job_type}'; created_at = ago(0); updated_at = ago(0)"),
        );
        engine.world.advance(minutes * MINUTE);
        assert_eq!(engine.findings().is_empty(), is_quiet, "{job_type} after {minutes}");
    }
}
