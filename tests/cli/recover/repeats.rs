//! With default settings, no write by an operator or a worker lets work be done twice.

use serde_json::json;

use crate::support::{HOUR, MINUTE, World, assert_has, each};

#[test]
fn only_a_stated_planning_is_requeued_without_reconciliation() {
    let replanned = "--kind tool_outcome_confirmed --to planning";
    for (flags, progress, state) in [
        ("--phase planning", "", "QUEUED"),
        ("--phase executing", replanned, "QUEUED"),
        ("", "", "UNKNOWN"),
        ("", "--kind plan_committed", "UNKNOWN"),
        ("--phase verifying", "", "UNKNOWN"),
        ("--retry-safe", "", "QUEUED"),
    ] {
        let world = World::initialised();
        world.ok("enqueue r");
        world.ok(&format!("worker claim --worker w {flags}"));
        if !progress.is_empty() {
            world.ok(&format!("worker progress r --token 1 {progress}"));
        }
        let revoked = world.operate(0, "lease revoke r --force");
        assert_eq!(revoked["run"]["state"], state, "{flags} {progress}");
    }
}

#[test]
fn one_workers_planning_is_not_the_next_workers() {
    let world = World::initialised();
    world.ok("enqueue r");
    world.ok("worker claim --worker first --phase planning");
    world.operate(0, "lease revoke r --force");
    world.claim("r", "second", "");
    assert_eq!(world.status("r")["state"], "PLANNING");
    assert_eq!(world.operate(0, "lease revoke r --force")["run"]["state"], "UNKNOWN");
}

#[test]
fn resuming_after_an_applied_unnamed_effect_needs_the_operators_word() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.operate(0, "lease revoke r --force");
    world.operate(0, "reconcile r --outcome applied --then pause");
    world.run("resume r --reason drill --yes").exits(6).says("--retry-safe");
    world.operate(6, "resume --state paused");
    world.operate(0, "resume r --retry-safe");
    world.claim("r", "w", "--retry-safe");
    world.ok("worker progress r --token 5 --kind tool_outcome_confirmed");
    world.operate(0, "pause r");
    world.operate(0, "resume r");
}

#[test]
fn from_the_second_try_on_a_worker_must_name_the_try_that_failed() {
    let world = World::initialised();
    world.start("r", "w", "");
    let effect = |verb: &str| format!("worker effect {verb} r --token 1 --key pay");
    let failed = effect("end") + " --outcome not-applied";
    world.ok(&effect("begin"));
    world.ok(&failed);
    assert_eq!(world.ok(&effect("begin"))["try"], 2);
    world.run(&failed).exits(6).says("--try");
    assert_eq!(world.ok(&format!("{failed} --try 1"))["changed"], false);
    world.ok(&format!("{failed} --try 2"));
    world.ok(&effect("begin"));
    world.ok(&(effect("end") + " --outcome applied"));
}

#[test]
fn from_the_second_try_on_an_operator_must_name_the_fence() {
    for is_named in [true, false] {
        let world = World::initialised();
        let interrupt = || {
            let token = world.claim("r", "w", "");
            if is_named {
                world.ok(&format!("worker effect begin r --token {token} --key pay"));
            }
            world.operate(0, "lease revoke r --force");
        };
        let denial = "reconcile r --outcome not-applied --owner-stopped";
        world.ok("enqueue r");
        interrupt();
        world.operate(0, denial);
        interrupt();
        world.run(&format!("{denial} --reason drill --yes")).exits(6).says("--expect");
        let effect = &world.ok("reconcile r")["effects"][0];
        assert_eq!(effect["try"], 2);
        world.operate(0, &format!("{denial} --expect {}", effect["fence"]));
    }
}

#[test]
fn with_no_owner_on_record_any_live_worker_may_be_the_one() {
    let world = World::initialised();
    world.ok("enqueue r");
    world.sqlite().execute("UPDATE agent_runs SET state = 'UNKNOWN'", []).unwrap();
    world.ok("worker beat --worker someone --state working");
    world.advance(3 * MINUTE);
    let denial = "reconcile r --outcome not-applied --reason drill --yes";
    world.run(denial).exits(6).says("someone sent a heartbeat 3m ago").says("--owner-stopped");
    world.advance(MINUTE);
    world.run(denial).exits(0);
}

#[test]
fn a_probe_does_not_take_silence_for_the_end_of_a_worker() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.ok("worker effect begin r --token 1 --key pay");
    world.advance(HOUR);
    world.operate(0, "lease revoke r");
    world.write(".config/runwatch/config.toml", "[watch]\nprobe_effect = 'echo not-applied'");
    world.ok("watch --once");
    let probe = "reconcile r --probe 'echo not-applied'";
    world.operate(6, probe);
    assert_eq!(world.status("r")["state"], "UNKNOWN");
    assert_eq!(world.operate(0, &format!("{probe} --owner-stopped"))["run"]["state"], "QUEUED");
}

#[test]
fn an_answer_goes_only_to_a_run_that_asked_and_stays_until_it_asks_again() {
    let world = World::initialised();
    let block = |token, flags: &str| {
        world.ok(&format!("worker block asks --token {token} --reason r --next-action n {flags}"));
        world.ok(&format!("worker release asks --token {token} --reason waits"));
    };
    block(world.start("asks", "w", ""), "--needs-answer");
    world.ok("enqueue paused");
    world.operate(0, "pause paused");
    world.operate(6, "resume paused --answer true");
    let bulk = world.operate(0, "resume --state paused --state blocked --answer true");
    assert_eq!(each(&bulk["results"], "run_id"), ["asks"]);

    block(world.claim("asks", "w", ""), "");
    world.operate(6, "resume asks --answer false");
    world.operate(0, "resume asks");
    let claim = world.ok("worker claim --worker w");
    assert_eq!(claim["answer"], true);
    block(claim["token"].as_i64().unwrap(), "--needs-answer");
    world.operate(0, "cancel asks");
    world.operate(0, "retry asks");
    assert_has(&world.ok("worker claim --worker w"), json!({"answer": null}));
}

#[test]
fn a_retry_is_not_due_before_the_run_was() {
    let world = World::initialised();
    world.ok("enqueue mailing --not-before 'in 2h'");
    world.operate(0, "cancel mailing");
    world.operate(0, "retry mailing");
    world.advance(2 * HOUR - 1);
    world.json(5, "worker claim --worker w");
    world.advance(1);
    world.ok("worker claim --worker w");
}

#[test]
fn a_run_that_plain_sql_cancelled_at_work_is_retried_only_on_the_operators_word() {
    let world = World::initialised();
    world.start("working", "w", "");
    world.ok("enqueue queued");
    world.sqlite().execute("UPDATE agent_runs SET state = 'CANCELLED'", []).unwrap();
    world.operate(0, "retry queued");
    world.run("retry working --reason drill --yes").exits(6).says("--retry-safe");
    world.operate(0, "retry working --retry-safe");
}
