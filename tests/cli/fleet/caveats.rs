//! An answer that is filtered, old or pruned says so, and no answer shows a password.

use crate::support::{HOUR, World};

#[test]
fn a_monitor_is_told_of_a_filter_and_of_a_snapshot() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.ok("snapshot copy.db");
    world.advance(HOUR);
    world.run("stalled --queue mian -o nagios").exits(0).says("the filter hides 1 run");
    world.run("stalled --db copy.db -o nagios").says("NOT LIVE, as of 2026-08-18 04:00:00Z |");
    world.run("stalled --db copy.db -o prometheus").says("timestamp_seconds 1787025600");
}

#[test]
fn a_moment_whose_runs_were_pruned_is_not_healthy() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.advance(HOUR);
    world.operate(0, "cancel r");
    world.advance(2 * HOUR);
    world.json(1, "stalled --at 04:30");
    world.ok("prune --older-than 1h --yes");
    world.json(3, "stalled --at 04:30");
    world.json(3, "status r --at 04:30");
}

#[test]
fn a_password_that_is_given_in_the_wrong_form_or_place_is_not_shown() {
    let world = World::initialised();
    for (code, line) in
        [(2, "init --db 'dbname=runs password=S3cret'"), (5, "status postgres://app:S3cret@/runs")]
    {
        let ran = world.run(line).exits(code);
        assert!(!(ran.stdout + &ran.stderr).contains("S3cret"), "{line}");
    }
}
