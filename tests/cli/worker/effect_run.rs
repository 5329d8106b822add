//! `worker effect run` performs a side effect at most once, wherever its worker is killed.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{count, has_ended, line_in};
use crate::support::{MINUTE, World, assert_has, each, random, wait_until};

const RUN: &str = "worker effect run r --token 1 --key pay";

fn started() -> World {
    let world = World::initialised();
    world.start("r", "w", "");
    world
}

#[test]
fn an_applied_key_skips_the_command() {
    let world = started();
    let line = format!("{RUN} -- sh -c 'echo $RUNWATCH_EFFECT_KEY >> outside'");
    assert_has(
        &world.ok(&line),
        json!({"skip": false, "run": {"boundary": {"kind": "delivery_confirmed"}}}),
    );
    assert_has(&world.ok(&line), json!({"skip": true, "changed": false}));
    assert_eq!(world.read("outside"), "pay\n");
}

#[test]
fn only_a_named_exit_or_a_failed_start_proves_that_nothing_happened() {
    let world = started();
    let exits = |code| {
        format!("{RUN} --not-applied-exit 6,7 -- sh -c 'echo {code} >> outside; exit {code}'")
    };
    world.run(&format!("{RUN} -- ./absent")).exits(2);
    world.run(&exits(7)).exits(1).says("not-applied");
    world.run(&exits(8)).exits(1).says("stays open");
    world.run(&exits(0)).exits(6);
    assert_eq!(world.read("outside"), "7\n8\n");
    assert_eq!(each(&world.status("r")["open_effects"], "key"), ["pay"]);
}

#[test]
fn a_stale_token_runs_nothing_and_a_late_result_is_kept() {
    let world = started();
    let script = "echo > began; until [ -e go ]; do sleep 0.02; done";
    let mut call = world.spawn("call", &format!("{RUN} -- sh -c '{script}'"));
    line_in(&world, "began");
    world.operate(0, "lease revoke r --force");
    world.run("worker effect run r --token 1 --key other -- touch outside").exits(4);
    assert!(!world.path("outside").exists());
    world.write("go", "");
    assert_eq!(call.wait(), Some(4));
    assert_eq!(
        each(&world.ok("reconcile r")["effects"][0]["late_results"], "outcome"),
        ["applied"]
    );
}

/// Each stage waits for the file that lets it past, so the worker can be killed at any of them.
const JOB: &str = r#"
stage() { echo $$ > "at-$1"; until [ -e "past-$1" ]; do sleep 0.02; done; }
if [ "$1" = call ]; then
  stage intent; echo paid >> outside; stage delivered
else
  stage claimed; runwatch worker effect run --key pay -- sh job.sh call || exit; stage recorded
fi
"#;
const STAGES: [&str; 4] = ["claimed", "intent", "delivered", "recorded"];
const WORKER: &str = "worker exec --worker w --run r --retry-safe -- sh job.sh";

/// Does what an operator would, and lets a second worker end the run.
fn recover(world: &World) {
    world.advance(5 * MINUTE);
    if world.status("r")["state"] == "EXECUTING" {
        world.operate(0, "lease revoke r");
    }
    if world.status("r")["state"] == "UNKNOWN" {
        world.run(WORKER).exits(6);
        world
            .operate(0, "reconcile r --probe '[ -s outside ] && echo applied || echo not-applied'");
    }
    if world.status("r")["state"] == "QUEUED" {
        STAGES.iter().for_each(|stage| world.write(&format!("past-{stage}"), ""));
        world.run(WORKER).exits(0);
    }
    assert_eq!(world.status("r")["state"], "SUCCEEDED");
    assert_eq!(world.read("outside"), "paid\n");
}

fn fresh(past: &[&str]) -> World {
    let world = World::initialised();
    world.ok("enqueue r");
    world.write("job.sh", JOB);
    past.iter().for_each(|stage| world.write(&format!("past-{stage}"), ""));
    world
}

/// Waits until every process in the world's folder has ended, the helper processes included.
fn all_end(world: &World) {
    let folder = world.path("").canonicalize().unwrap();
    wait_until("no process is left", || {
        let mut all = std::fs::read_dir("/proc").unwrap().flatten();
        !all.any(|process| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == folder))
    });
}

#[test]
fn a_worker_killed_at_any_stage_never_acts_twice() {
    for (index, stage) in STAGES.iter().enumerate() {
        let world = fresh(&STAGES[..index]);
        let worker = world.spawn("worker", WORKER);
        line_in(&world, &format!("at-{stage}"));
        worker.signal(Signal::SIGKILL);
        all_end(&world);
        recover(&world);
    }
}

#[test]
fn a_worker_killed_while_it_waits_to_record_the_outcome_never_acts_twice() {
    let world = fresh(&STAGES[..2]);
    let worker = world.spawn("worker", WORKER);
    let call = line_in(&world, "at-delivered");
    let sql = world.sqlite();
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.write("past-delivered", "");
    wait_until("the call ends", || has_ended(&call));
    worker.signal(Signal::SIGKILL);
    all_end(&world);
    drop(sql);
    assert_eq!(count(&world, "runwatch_effects WHERE status = 'open'"), 1);
    recover(&world);
}

/// This reaches the moments between the stages. The outcome must be the same whichever of them a kill hits.
#[test]
fn a_worker_killed_at_a_random_moment_never_acts_twice() {
    let mut random = random();
    for _ in 0..8 {
        let moment = std::time::Duration::from_micros(random.u64(..120_000));
        println!("killing it after {moment:?}");
        let world = fresh(&STAGES);
        let worker = world.spawn("worker", WORKER);
        std::thread::sleep(moment);
        worker.signal(Signal::SIGKILL);
        all_end(&world);
        recover(&world);
    }
}
