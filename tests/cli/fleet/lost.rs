//! A database that leaves its glob.

use super::plain;
use crate::support::{HOUR, MINUTE, Run, World, each};

const GLOB: &str = "--db 'apps/*/runs.db'";

/// Two databases, of which `busy` has a live run and `idle` has only a finished one.
fn two_apps() -> World {
    let world = World::new();
    plain(&world, "apps/idle/runs.db").add(Run::executing("old", HOUR).in_state("SUCCEEDED"));
    plain(&world, "apps/busy/runs.db").add(Run::executing("job", MINUTE));
    world
}

fn rename(world: &World, from: &str, to: &str) {
    std::fs::rename(world.path(from), world.path(to)).unwrap();
}

#[test]
fn one_with_live_runs_is_missed_until_it_returns_or_is_forgotten() {
    let world = two_apps();
    world.ok(&format!("stalled {GLOB}"));
    rename(&world, "apps/busy", "away");
    for command in ["stalled", "status", "lease show", "history"] {
        let answer = world.json(3, &format!("{command} {GLOB}"));
        assert_eq!(each(&answer["problems"], "source"), ["apps/busy/runs.db"], "{command}");
    }
    world.run(&format!("stalled -o nagios {GLOB}")).exits(3);
    world.run(&format!("status job {GLOB}")).exits(3).says("it had live runs");
    world
        .run(&format!("stalled {GLOB} --db apps/idle/runs.db"))
        .exits(3)
        .says("--forget apps/busy/runs.db");
    world.ok("stalled --db apps/idle/runs.db");

    rename(&world, "away", "apps/busy");
    world.ok(&format!("stalled {GLOB}"));
    rename(&world, "apps/busy", "away");
    world.json(3, &format!("stalled {GLOB} --forget another.db"));
    world.ok(&format!("stalled {GLOB} --forget ./apps/busy/runs.db"));
    world.ok(&format!("stalled {GLOB}"));
}

#[test]
fn one_whose_runs_have_all_ended_goes_quietly() {
    let world = two_apps();
    world.ok(&format!("stalled {GLOB}"));
    let busy = rusqlite::Connection::open(world.path("apps/busy/runs.db")).unwrap();
    busy.execute_batch("UPDATE agent_runs SET state = 'SUCCEEDED'").unwrap();
    world.ok(&format!("stalled {GLOB}"));
    // The run was live at that moment.
    world.run(&format!("status {GLOB} --at '62s ago'"));
    rename(&world, "apps/busy", "away");
    world.ok(&format!("stalled {GLOB}"));
}

#[test]
fn a_look_at_the_past_forgets_nothing_and_a_snapshot_is_not_missed() {
    let world = two_apps();
    std::fs::create_dir(world.path("apps/copy")).unwrap();
    world.ok("snapshot apps/copy/runs.db --db apps/busy/runs.db");
    world.ok(&format!("stalled {GLOB}"));
    rename(&world, "apps/copy", "copy");
    world.ok(&format!("stalled {GLOB}"));
    world.run(&format!("status {GLOB} --at '30m ago'"));
    rename(&world, "apps/busy", "away");
    world.json(3, &format!("stalled {GLOB}"));
}

#[test]
fn a_read_needs_no_state_folder() {
    let world = two_apps();
    world.write(".local", "a file, so that no folder can be made in it");
    world.ok(&format!("stalled {GLOB}"));
}
