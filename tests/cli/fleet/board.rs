//! `status` for a whole fleet: its layout, its filters, and the databases that it finds.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::plain;
use crate::support::{HOUR, MINUTE, Run, Running, SECOND, World, assert_has, each};

fn two_databases() -> World {
    let world = World::new();
    let (api, web) = (plain(&world, "api.db"), plain(&world, "web.db"));
    api.add(Run { queue: Some("build"), ..Run::executing("moving", 30 * SECOND).held_by("w1") });
    api.add(Run { queue: Some("build"), ..Run::queued("due", 2 * MINUTE) });
    api.add(Run { queue: Some("build"), ..Run::queued("later", HOUR) });
    api.execute(&format!(
        "UPDATE agent_runs SET not_before = '{}' WHERE run_id = 'later'",
        api.ago(-HOUR)
    ));
    api.beat("w1", 5 * SECOND, "moving");
    web.add(Run::executing("lost", 20 * MINUTE).held_by("host3-a"));
    web.beat("host3-a", 19 * MINUTE, "lost");
    world
}

#[test]
fn the_board_shows_queues_then_workers_then_runs() {
    let mut command = two_databases();
    command.db = "*.db".into();
    let expected = "\
ATTENTION: 1 run needs attention, 2 working, 1 claimable, 1 scheduled, 2 of 4 slots idle, last movement 30s ago
2 sources at 2026-08-18 04:00:00Z

SOURCE  QUEUE   CLAIMABLE  SCHEDULED  WORKING  LAST MOVED
api.db  build   1 (2m)     1          1        30s ago
web.db  (none)  0          0          1        20m ago

WORKER   LIVENESS  LAST SEEN  HOLDS
host3-a  down      19m ago    lost
w1       alive     5s ago     moving

RUN     VERDICT  STATE      PROGRESS  SOURCE";
    let shown = command.run("status --slots 4").exits(0).stdout;
    assert!(shown.starts_with(expected), "{shown}");
    assert!(shown.ends_with("Next\n  runwatch status lost --db web.db\n"), "{shown}");
}

#[test]
fn filters_choose_runs_and_leave_the_numbers_alone() {
    let world = two_databases();
    for (filter, runs) in [
        ("--queue 'b*'", vec!["moving", "due", "later"]),
        ("--worker 'host3-*'", vec!["lost"]),
        ("--state queued", vec!["due", "later"]),
        ("--verdict dead,ok", vec!["lost", "moving"]),
        ("--verdict dead --queue build", vec![]),
    ] {
        let answer = world.ok(&format!("status --db '*.db' {filter}"));
        assert_eq!(each(&answer["runs"], "run_id"), runs, "{filter}");
        assert_has(&answer["fleet"], json!({"working": 2, "claimable": 1, "scheduled": 1}));
    }
}

#[test]
fn one_file_under_many_names_counts_once() {
    let world = two_databases();
    world.shell("ln -s api.db link.db && ln api.db hard.db").exits(0);
    let answer = world.ok("--db api.db status --db ./api.db --db '*.db' --min-sources 2");
    assert_has(&answer, json!({"sources": ["api.db", "web.db"], "fleet": {"claimable": 1}}));
    world.json(3, "status --db '*.db' --min-sources 3");
}

#[test]
fn globs_descend_and_pass_over_sqlites_own_files() {
    let world = World::new();
    plain(&world, "repos/a/runs.db");
    plain(&world, "repos/b/deep/runs.db");
    world.write("repos/a/runs.db-shm", "");
    assert_eq!(world.ok("status --db 'repos/a/*'")["sources"], json!(["repos/a/runs.db"]));
    let all = world.ok("status --db 'repos/**/runs.db'");
    assert_eq!(all["sources"], json!(["repos/a/runs.db", "repos/b/deep/runs.db"]));
}

#[test]
fn watching_finds_new_databases_outlives_damage_and_ends_with_its_reader() {
    let world = two_databases();
    let mut command = world.command("status --watch --interval 20ms --db '*.db' -o json");
    let mut watch = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let mut frames =
        lines.take(5000).map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_has(&frames.next().unwrap(), json!({"complete": true}));
    world.write("new.db", "damaged".repeat(1000));
    assert!(frames.any(|frame| frame["complete"] == false));
    std::fs::remove_file(world.path("new.db")).unwrap();
    assert!(frames.any(|frame| frame["complete"] == true));
    drop(frames);
    assert_eq!(watch.wait(), Some(0));
}
