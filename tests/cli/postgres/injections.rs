//! The watchdog's six injected failures on PostgreSQL, and a restart of the server itself.

use serde_json::json;

use super::StoreWorld;
use super::cluster::Cluster;
use crate::support::{assert_has, each, wait_until};
use crate::watchdog::injections;

injections::on_each_store!(StoreWorld::postgres().inspect(|bench| drop(bench.ok("init"))));

#[test]
fn the_store_is_unavailable() {
    let Some(server) = Cluster::own() else { return };
    let world = server.world();
    world.ok("init");
    injections::the_store_is_unavailable(&world, |meanwhile| {
        server.crash();
        meanwhile();
        server.start();
    });
}

#[test]
fn a_restart_kills_no_healthy_run() {
    let Some(server) = Cluster::own() else { return };
    let world = server.world();
    world.ok("init");
    world.ok("policy set down_after=600");
    let _dog = world.spawn("dog", "watch --interval 100ms");
    let _follower = world.spawn("follower", "history --follow -o jsonl");
    let job = "sh -c 'touch started; until [ -e stop ]; do sleep 0.1; done'";
    let mut worker = world
        .spawn("worker", &format!("worker exec --worker w1 --run r1 --beat-every 200ms -- {job}"));
    wait_until("it has started", || {
        world.path("started").exists() && world.read("follower.out").contains("claim")
    });

    server.crash();
    wait_until("the watchdog has noticed", || world.read("dog.out").contains("COULD NOT SEE"));
    server.start();
    let beats = "SELECT 1 FROM heartbeats WHERE ts > pg_postmaster_start_time()";
    wait_until("it beats again", || {
        !super::cluster::client(&world.db).query(beats, &[]).unwrap().is_empty()
    });
    wait_until("the watchdog sees again", || {
        world.read("dog.out").contains("no longer source_unreadable")
    });
    assert_has(&world.status("r1"), json!({"state": "EXECUTING", "lease_token": 1}));
    world.write("stop", "");
    assert_eq!(worker.wait(), Some(0));
    assert!(!each(&world.ok("history r1")["events"], "action").contains(&"recover".to_owned()));
    wait_until("the follower has it", || world.read("follower.out").contains("run_succeeded"));
}
