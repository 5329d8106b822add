//! Workers that hold a connection for a long time, and many workers at once.

use serde_json::json;

use super::StoreWorld;
use super::cluster::{self, Cluster};
use crate::support::{CommandOutput, HOUR, assert_has, each, wait_until};
use crate::worker::serve::Client;

#[test]
fn a_restart_of_the_server_kills_no_healthy_run() {
    let Some(server) = Cluster::own() else { return };
    let world = server.world();
    world.ok("init");
    world.ok("policy set down_after=1000");
    let wait = |name| format!("echo > at-{name}; until [ -e {name} ]; do sleep 0.02; done");
    let script =
        format!("runwatch worker effect run --key k -- sh -c '{}'; {}", wait("a"), wait("b"));
    world.write("job.sh", script);
    let mut wrapper =
        world.spawn("exec", "worker exec --worker w --run r --beat-every 200ms -- sh job.sh");
    let beats = || -> i64 {
        cluster::client(&world.db).query_one("SELECT count(*) FROM heartbeats", &[]).unwrap().get(0)
    };

    // The call ends while the server is down, and so does the command.
    wait_until("the call is in flight", || world.path("at-a").exists());
    server.crash();
    world.write("a", "");
    server.start();
    let before = beats();
    wait_until("it goes on", || world.path("at-b").exists() && beats() > before);
    server.crash();
    world.write("b", "");
    server.start();

    assert_eq!(wrapper.wait(), Some(0), "{}", world.read("exec.err"));
    assert_has(&world.status("r"), json!({"state": "SUCCEEDED", "progress_seq": 2}));
}

#[test]
fn parallel_hooks_share_one_run() {
    let Some(bench) = StoreWorld::postgres() else { return };
    let world = &bench.world;
    world.ok("init");
    std::thread::scope(|scope| {
        for call in 0..6 {
            let event = json!({"hook_event_name": "PostToolUse", "session_id": "s",
                "tool_name": "Read", "tool_use_id": call.to_string()});
            scope.spawn(move || {
                CommandOutput::of(world.command("worker hook"), event.to_string()).exits(0)
            });
        }
    });
    assert_has(&world.status("s"), json!({"progress_seq": 6, "lease_token": 1}));
    world.operate(0, "cancel s");
    let starting = json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Read"});
    CommandOutput::of(world.command("worker hook"), starting.to_string()).exits(2);
}

on_both_stores!(each_of_a_workers_many_leases_is_judged_by_its_own_heartbeats);

fn each_of_a_workers_many_leases_is_judged_by_its_own_heartbeats(bench: &StoreWorld) {
    bench.ok("init");
    let mut served = Client::of(bench.command("worker serve --worker w --beat-every 1h"));
    (0..100).for_each(|number| served.claim(&format!("r{number}")));
    bench.start("single", "other", "--beat-every 1h");
    let old = bench.ago(6 * HOUR);
    bench.sql(&format!("UPDATE heartbeats SET ts = {old} WHERE state IN ('r3', 'r70', 'single')"));
    bench.sql(&format!("UPDATE agent_runs SET leased_at = {old}"));
    let mut runs = bench.json(1, "stalled")["runs"].take();
    runs.as_array_mut().unwrap().retain(|run| run["liveness"] == "down");
    let mut dead = each(&runs, "run_id");
    dead.sort();
    assert_eq!(dead, ["r3", "r70", "single"]);
}

#[test]
fn many_leases_share_two_connections_and_a_locked_run_silences_no_other() {
    let Some(bench) = StoreWorld::postgres() else { return };
    bench.ok("init");
    let mut served = Client::of(bench.command("worker serve --worker served --beat-every 500ms"));
    let library = runwatch::Worker::connect(&bench.db, "library").unwrap();
    let mut library = library.beat_every(std::time::Duration::from_millis(500));
    let mut leases = Vec::new();
    for number in 0..12 {
        served.claim(&format!("served-{number}"));
        leases.push(library.claim_run(&format!("library-{number}")).unwrap());
        leases[number].step("wait").unwrap();
    }
    let mut sql = bench.client();
    let mut locker = sql.transaction().unwrap();
    locker.batch_execute("SELECT 1 FROM agent_runs WHERE run_id LIKE '%-0' FOR UPDATE").unwrap();
    let top = bench.value("SELECT coalesce(max(seq), 0) FROM heartbeats");
    let beating = format!("SELECT count(DISTINCT state) FROM heartbeats WHERE seq > {top} + 1");
    wait_until("the others beat on", || bench.value(&beating) == "22");
    // The connections are two for each worker, the test's that holds the lock, and the one that counts them.
    let connections =
        "SELECT count(*) <= 6 FROM pg_stat_activity WHERE datname = current_database()";
    wait_until("no other connection is open", || bench.value(connections) == "true");
    drop(locker);
    wait_until("all beat", || bench.value(&beating) == "24");
}
