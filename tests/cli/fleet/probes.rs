//! `reconcile --probe` over many effects.

use serde_json::json;

use crate::support::{MINUTE, Running, World, assert_has, each};

/// A probe that prints `applied` for the key `charge` and `not-applied` for `mail`, and fails for any other.
const PROBE: &str = r#"tee -a asked > effect
grep -q '"key":"charge"' effect && exec echo applied
grep -q '"key":"mail"' effect && exec echo not-applied
echo 'no such ledger' >&2; exit 1"#;

/// Runs whose workers began these effects, and have been down since.
pub fn interrupted(runs: &[(&str, &[&str])]) -> World {
    let world = World::initialised();
    world.write("probe.sh", PROBE);
    for (run, keys) in runs {
        let token = world.start(run, &format!("w-{run}"), "");
        for key in *keys {
            world.ok(&format!("worker effect begin {run} --token {token} --key {key}"));
            world.advance(1);
        }
        world.operate(0, &format!("lease revoke {run} --force"));
    }
    world.advance(10 * MINUTE);
    world
}

#[test]
fn every_open_effect_is_probed_but_none_in_flight() {
    let world = interrupted(&[("two", &["charge", "mail"]), ("odd", &["fax"])]);
    let token = world.start("live", "w9", "");
    world.ok(&format!("worker effect begin live --token {token} --key charge"));
    let answer = world.operate(0, "reconcile --probe 'sh probe.sh' --owner-stopped");
    assert_eq!(each(&answer["results"], "run_id"), ["two", "two", "odd"]);
    for (index, outcome) in ["applied", "not-applied", "inconclusive"].iter().enumerate() {
        assert_has(
            &answer["results"][index],
            json!({"result": "changed", "probed": {"outcome": outcome}}),
        );
    }
    assert!(answer["results"][2]["message"].as_str().unwrap().contains("no such ledger"));
    assert_eq!(["two", "odd"].map(|run| world.status(run)["state"].take()), ["QUEUED", "UNKNOWN"]);
    assert_eq!(world.read("asked").lines().count(), 3);
}

#[test]
fn one_runs_effects_are_probed_under_the_fence_that_was_given() {
    let world = interrupted(&[("two", &["charge", "mail"]), ("other", &["charge"])]);
    world.json(4, "reconcile two --probe 'sh probe.sh' --expect 1:0 --reason drill");
    assert_eq!(world.read("asked"), "", "no probe is run on a stale view");
    let fence = world.status("two")["fence"].take();
    world.ok(&format!(
        "reconcile two --probe 'sh probe.sh' --expect {fence} --then pause --owner-stopped --reason drill"
    ));
    assert_eq!(
        ["two", "other"].map(|run| world.status(run)["state"].take()),
        ["PAUSED", "UNKNOWN"]
    );
}

#[test]
fn a_dry_run_probes_and_records_nothing() {
    let world = interrupted(&[("two", &["charge", "mail"])]);
    let answer =
        world.ok("reconcile --probe 'sh probe.sh' --dry-run --owner-stopped --reason drill");
    assert_eq!(each(&answer["results"], "result"), ["would_change"; 2]);
    assert_eq!(each(&world.ok("reconcile")["effects"], "attempts"), ["[]"; 2]);
}

#[test]
fn a_late_result_during_a_probe_fences_out_its_answer() {
    let world = interrupted(&[("pay", &["charge"])]);
    world.write("late.sh", "runwatch worker effect end pay --token 1 --key charge --outcome applied 2>late; echo not-applied");
    let answer = world.operate(4, "reconcile --probe 'sh late.sh'");
    assert_has(&answer["results"][0], json!({"result": "failed", "error": {"code": "fenced"}}));
    assert_eq!(world.status("pay")["state"], "UNKNOWN");
}

#[test]
fn not_applied_is_refused_while_the_old_owner_may_still_act() {
    let world = interrupted(&[("alive", &["mail"]), ("silent", &["mail"])]);
    let mut caller = Running(world.program("sleep").arg("600").spawn().unwrap());
    world.start("gone", "w-gone", "");
    world.ok(&format!("worker step gone --token 1 --tool send --pid {}", caller.0.id()));
    world.ok("worker effect begin gone --token 1 --key mail");
    world.operate(0, "lease revoke gone --force");
    caller.signal(nix::sys::signal::Signal::SIGKILL);
    caller.wait();
    world.ok("worker beat --worker w-alive");
    let ran = world.run("reconcile --probe 'sh probe.sh' --reason drill --yes").exits(6);
    ran.says("--owner-stopped").says("1 changed, 2 failed");
    assert_eq!(
        ["alive", "silent", "gone"].map(|run| world.status(run)["state"].take()),
        ["UNKNOWN", "UNKNOWN", "QUEUED"]
    );
}
