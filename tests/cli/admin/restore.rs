use serde_json::json;

use super::finish;
use crate::support::{HOUR, MINUTE, Running, WORK, World, assert_has};

/// Loads `copy.db` into a new database, which the world then uses. Gives the commands that lift the hold.
fn restore(world: &mut World, name: &str) -> String {
    name.clone_into(&mut world.db);
    let answer = world.ok("init --from copy.db");
    let commands = answer["next"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    commands.collect::<Vec<_>>().join(" && ")
}

#[test]
fn claims_are_on_hold_in_every_queue_until_the_printed_command_lifts_it() {
    let mut world = World::initialised();
    for queue in ["plain", "stored", "configured"] {
        world.ok(&format!("enqueue --queue {queue}"));
    }
    world.ok("policy set hold=false --queue stored");
    world.ok("snapshot copy.db");
    world.run("init --db shown.db --from copy.db").says("runwatch policy unset hold --db shown.db");
    world.write(
        ".config/runwatch/config.toml",
        "[sources.new]\ndb = '~/new.db'\npolicy.queues.configured.hold = false\n",
    );
    let lift = restore(&mut world, "new");
    world.run("worker claim --worker w1").exits(5).says("on hold");
    world.shell(&lift).exits(0);
    (0..3).for_each(|_| drop(world.ok("worker claim --worker w1")));
}

#[test]
fn no_token_of_the_original_or_of_an_earlier_load_is_accepted() {
    let mut world = World::initialised();
    world.ok("enqueue old");
    world.ok("snapshot copy.db");
    let claim_both = |world: &World| [world.claim("old", "w1", ""), world.start("new", "w1", "")];
    let mut issued = vec![claim_both(&world)];
    for name in ["first.db", "second.db"] {
        world.advance(HOUR);
        let lift = restore(&mut world, name);
        world.shell(&lift).exits(0);
        let tokens = claim_both(&world);
        for earlier in &issued {
            for (place, run) in ["old", "new"].into_iter().enumerate() {
                let stale = earlier[place];
                assert!(tokens[place] > stale + 1000);
                world.json(4, &format!("worker progress {run} --token {stale} --kind {WORK}"));
            }
        }
        issued.push(tokens);
    }
}

#[test]
fn leases_are_revoked_and_every_other_run_stays_as_it_was() {
    let mut world = World::initialised();
    finish(&world, "done");
    world.start("paying", "w1", "");
    world.ok("worker effect begin paying --token 1 --key pay");
    world.start("safe", "w2", "--retry-safe");
    world.start("asking", "w3", "");
    world.ok("worker block asking --token 1 --reason deploy? --next-action say --needs-answer");
    world.ok("worker release asking --token 1 --reason waiting");
    world.ok("enqueue paused");
    world.operate(0, "pause paused");
    world.advance(MINUTE);
    world.ok("snapshot copy.db");
    let summaries =
        |world: &World| ["done", "asking", "paused"].map(|run| world.status(run)["summary"].take());
    let before = summaries(&world);

    let lift = restore(&mut world, "new.db");
    assert_eq!(summaries(&world), before);
    assert_eq!(world.status("paying")["state"], "UNKNOWN");
    assert_eq!(world.status("safe")["state"], "QUEUED");
    world.json(4, "worker finish safe --token 1 --outcome succeeded");

    world.shell(&lift).exits(0);
    world.operate(0, "reconcile paying --outcome applied");
    world.ok("doctor");
    assert_eq!(
        world.ok("worker claim --worker w4 --run paying")["applied_effects"],
        json!(["pay"])
    );
    world.operate(0, "resume asking --answer true");
    assert_has(&world.ok("worker claim --worker w4 --run asking"), json!({"answer": true}));
}

#[test]
fn a_watchdog_of_the_copy_leaves_the_originals_processes_alone() {
    let mut world = World::initialised();
    let mut worker = Running(world.program("sleep").arg("600").spawn().unwrap());
    world.start("r", "w1", "");
    world.ok(&format!("worker step r --token 1 --tool build --pid {}", worker.0.id()));
    world.ok("snapshot copy.db");
    restore(&mut world, "drill.db");
    assert_eq!(world.ok("watch --once")["actions"], json!([]));
    assert!(worker.0.try_wait().unwrap().is_none());
}
