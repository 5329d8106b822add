//! Workers and two watchdogs drain a queue while the server crashes. The answers that the workers got,
//! which they write to files, is then checked against what the database holds.

use std::collections::BTreeSet;

use super::cluster::{Cluster, client};
use crate::support::{WORK, wait_until};

fn soak(workers: usize, runs: usize) {
    let Some(server) = Cluster::own() else { return };
    let world = server.world();
    world.ok("init");
    // A claim whose outcome the worker could not learn is left for a watchdog to recover.
    world.ok("policy set beat_every=10s recovery_backoff=1ms");
    let column = |sql: &str| -> Vec<String> {
        client(&world.db).query(sql, &[]).unwrap().iter().map(|row| row.get(0)).collect()
    };
    column(&format!(
        "INSERT INTO agent_runs (run_id, state, created_at, updated_at) \
         SELECT 'r' || n, 'QUEUED', now(), now() FROM generate_series(1, {runs}) n"
    ));
    world.write(
        "job.sh",
        format!(
            r#"echo "$RUNWATCH_RUN $RUNWATCH_TOKEN" >> granted
            until runwatch worker progress --kind {WORK} --key "t$RUNWATCH_TOKEN" --detail "[$RUNWATCH_TOKEN]"; do
                [ $? = 3 ] || exit 75
                sleep 0.2
            done
            echo "$RUNWATCH_RUN [$RUNWATCH_TOKEN]" >> acknowledged"#
        ),
    );
    let dogs =
        ["a", "b"].map(|name| world.spawn(name, &format!("watch --interval 2s --name {name}")));
    let mut fleet: Vec<_> = (0..workers)
        .map(|number| {
            let line = format!("worker exec --worker w{number} --loop --retry-safe -- sh job.sh");
            world.spawn(&format!("w{number}"), &line)
        })
        .collect();
    fleet.extend(dogs);
    // Each wait is for one more run, so only a fleet that makes no progress times out.
    let reach = |goal: usize| {
        for count in 1..=goal {
            wait_until("another run is done", || {
                world.read("acknowledged").lines().count() >= count
            });
        }
    };
    // A process that has never reached its database exits, so the crash waits until all have connected.
    let ticking = "SELECT name FROM runwatch_ticks UNION SELECT worker_id FROM heartbeats";
    wait_until("all have started", || column(ticking).len() == fleet.len());
    reach(runs / 3);
    server.crash();
    let before_crash = world.read("acknowledged").lines().count();
    server.start();
    reach(runs);
    let unfinished = "SELECT run_id FROM agent_runs WHERE state <> 'SUCCEEDED'";
    wait_until("every run has succeeded", || column(unfinished).is_empty());

    assert!(before_crash < runs, "the crash came after the work");
    assert!(fleet.iter_mut().all(|process| process.0.try_wait().unwrap().is_none()));
    let distinct = |what: &str, lines: Vec<String>| {
        let set: BTreeSet<_> = lines.iter().cloned().collect();
        assert_eq!(set.len(), lines.len(), "{what} twice");
        set
    };
    let lines = |file| world.read(file).lines().map(String::from).collect();
    let granted = distinct("a token was given", lines("granted"));
    let claims =
        column("SELECT run_id || ' ' || token_after FROM runwatch_audit WHERE action = 'claim'");
    assert!(granted.is_subset(&distinct("a token was recorded", claims)), "a claim was lost");
    let events = column(&format!(
        "SELECT run_id || ' ' || detail_json FROM run_progress WHERE kind = '{WORK}'"
    ));
    let acknowledged = distinct("an event was acknowledged", lines("acknowledged"));
    assert!(acknowledged.is_subset(&distinct("an event was stored", events)), "an event was lost");
    assert_eq!(column("SELECT run_id FROM run_progress WHERE kind = 'run_succeeded'").len(), runs);
}

#[test]
fn a_small_fleet_drains_its_queue_through_a_crash() {
    soak(4, 90);
}

#[test]
#[ignore = "takes minutes; RUNWATCH_SOAK_RUNS sets its size"]
fn a_large_fleet_drains_its_queue_through_a_crash() {
    soak(32, std::env::var("RUNWATCH_SOAK_RUNS").map_or(5000, |runs| runs.parse().unwrap()));
}
