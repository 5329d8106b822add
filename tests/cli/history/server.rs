//! `history` on PostgreSQL, where rows have no order and may commit in any order.
#![cfg(feature = "postgres")]

use nix::sys::signal::Signal;
use serde_json::json;

use super::{json_lines, names};
use crate::postgres::cluster::{Cluster, client};
use crate::support::{World, assert_has, wait_until};

fn on_server() -> Option<World> {
    let world = Cluster::shared()?.world();
    world.ok("init");
    Some(world)
}

#[test]
fn following_misses_no_row_that_commits_late() {
    let Some(world) = on_server() else { return };
    world.start("slow", "w1", "");
    let mut tail = world.spawn("tail", "history --follow -o jsonl");
    let printed = || names(&json_lines(&world.read("tail.out")));
    wait_until("the past is printed", || printed().len() == 2);
    let mut slow = client(&world.db);
    slow.batch_execute(
        "BEGIN; UPDATE agent_runs SET state = 'VERIFYING', progress_seq = 1 WHERE run_id = 'slow'; \
         INSERT INTO run_progress VALUES ('slow', 1, 'built', NULL, now())",
    )
    .unwrap();
    world.ok("enqueue fast");
    wait_until("the later row is printed", || printed().len() == 3);
    slow.batch_execute("COMMIT").unwrap();
    tail.signal(Signal::SIGTERM);
    assert_eq!(tail.wait(), Some(0));
    let mut late = printed().split_off(2);
    late.sort();
    assert_eq!(late, ["fast:enqueue", "slow:built", "slow:sql_change"]);
}

#[test]
fn following_catches_up_after_a_lost_connection() {
    let Some(world) = on_server() else { return };
    world.ok("enqueue first");
    let _tail = world.spawn("tail", "history --follow -o jsonl");
    let printed = || names(&json_lines(&world.read("tail.out")));
    wait_until("the past is printed", || printed().len() == 1);
    let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
               WHERE datname = current_database() AND pid <> pg_backend_pid()";
    client(&world.db).batch_execute(cut).unwrap();
    world.ok("enqueue second");
    wait_until("it is back", || printed().len() == 2);
    assert_eq!(printed(), ["first:enqueue", "second:enqueue"]);
}

#[test]
fn a_past_moment_is_rebuilt_there_too() {
    let Some(world) = on_server() else { return };
    let token = world.start("r", "w1", "");
    world.ok(&format!("worker progress r --token {token} --kind diff_validated"));
    let live = world.ok("status r");
    let at = live["observed_at"].as_str().unwrap();
    world.operate(0, "cancel r");
    let past = world.ok(&format!("status --at {at}"));
    for key in ["state", "verdict", "summary", "fence", "lease", "boundary", "heartbeat_at"] {
        assert_eq!(past["runs"][0][key], live["run"][key], "{key}");
    }
    let history = world.ok("history r --worker w1");
    assert_eq!(
        names(history["events"].as_array().unwrap()),
        ["r:claim", "r:diff_validated", "r:cancel"]
    );
    assert_has(&history["story"]["leases"][0], json!({"worker": "w1", "revoked": true}));
}
