//! One problem is one incident, however its verdict changes and whichever database fails.

use serde_json::{Value, json};

use super::{actions_taken, configure, events, finish, pass, stall, watch_for};
use crate::postgres::cluster::{Cluster, client};
use crate::support::{HOUR, MINUTE, Plain, Run, WORK, World, assert_has, each, wait_until};

#[test]
fn a_live_loop_is_paged_once_on_its_second_pass() {
    let world = World::initialised();
    world.start("r", "w", "--beat-every never");
    let go_round = |times| {
        (0..times).for_each(|_| {
            drop(world.ok(&format!(
                "worker progress r --token 1 --kind {WORK} --detail '{{\"said\": \"no\"}}'"
            )))
        })
    };
    go_round(9);
    assert!(events(&pass(&world)["notices"]).is_empty());
    assert_eq!(events(&watch_for(&world, 6, || go_round(3)).1), ["opened looping"]);
    world.ok("worker block r --token 1 --reason why --next-action wait");
    assert!(events(&watch_for(&world, 2, || {}).1).is_empty());
    world.run("history --since 1h -o markdown").says("Ended: not yet");
    world.operate(0, "cancel r");
    assert_has(&pass(&world)["notices"][0], json!({"event": "resolved", "ended": "CANCELLED"}));
}

#[test]
fn an_acknowledged_run_is_not_parked_and_its_recovery_is_announced() {
    let world = World::initialised();
    world.ok("policy set stall_after=2m park_after=4m");
    world.start("r", "w", "--retry-safe");
    let beat = || super::beat(&world, "w");
    assert_eq!(events(&watch_for(&world, 3, beat).1), ["opened stalled"]);
    world.ok("ack r --for 4h --reason slow");
    assert!(events(&watch_for(&world, 8, beat).1).is_empty());
    // A step ends the stall, and not the acknowledgement.
    world.ok(&format!("worker progress r --token 1 --kind {WORK}"));
    assert_eq!(events(&watch_for(&world, 10, beat).1), ["resolved stalled"]);
    assert_has(&world.status("r"), json!({"state": "EXECUTING", "lease_token": 1}));
    world.run("ack").says("1 open incident");
    let (_, notices) = watch_for(&world, 7, || {});
    assert_eq!(events(&notices), ["acted dead", "opened fleet_stalled"]);
    assert!(notices[0]["did"][0].as_str().unwrap().starts_with("lease revoked"));
}

#[test]
fn a_worker_whose_beats_change_keeps_its_lease_whatever_their_times() {
    for offset in [2 * HOUR, -2 * HOUR] {
        let world = World::new();
        let plain = Plain::new(&world);
        plain.add(Run::executing("r", 0).held_by("w"));
        world.ok("init");
        let (actions, notices) = watch_for(&world, 12, || plain.beat("w", offset, "r"));
        assert!(!actions_taken(&actions).contains(&"recover".to_owned()), "{actions}");
        assert_eq!(notices.as_array().unwrap().last().unwrap()["needs_person"], true);
        assert!(actions_taken(&watch_for(&world, 6, || {}).0).contains(&"recover".to_owned()));
    }
}

fn next_pass(world: &World, code: i32, flags: &str) -> Value {
    world.advance(MINUTE);
    world.json(code, &format!("watch --once --interval 1m {flags}"))["notices"].take()
}

#[test]
fn an_adopted_source_that_is_lost_for_a_while_repeats_and_resolves_nothing() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR).in_state("UNKNOWN"));
    world.ok("init --db a.db");
    let both = "--db a.db --db runs.db";
    assert_eq!(events(&next_pass(&world, 0, both)), ["opened needs_reconcile"]);
    world.shell("mv a.db away").exits(0);
    assert_eq!(events(&next_pass(&world, 3, both)), ["opened source_unreadable"]);
    assert!(events(&next_pass(&world, 3, both)).is_empty());
    world.shell("mv away a.db").exits(0);
    assert_eq!(events(&next_pass(&world, 0, both)), ["resolved source_unreadable"]);
}

/// Two adopted sources, `runs.db` and `a.db`, and a run that nobody claims.
fn stalled_fleet() -> World {
    let world = World::initialised();
    world.ok("init --db a.db");
    world.ok("enqueue waiting");
    world.advance(HOUR);
    world
}

fn stored_incidents(world: &World) -> i64 {
    let sql = "SELECT count(*) FROM runwatch_incidents";
    world.sqlite().query_row(sql, [], |row| row.get(0)).unwrap()
}

const BOTH: &str = "--db runs.db --db a.db";

#[test]
fn a_finding_about_several_sources_is_kept_in_the_state_database_and_reported() {
    let world = stalled_fleet();
    assert_eq!(events(&next_pass(&world, 0, BOTH)), ["opened fleet_stalled"]);
    assert_eq!(stored_incidents(&world), 0);
    assert_eq!(each(&world.ok(&format!("ack {BOTH}"))["incidents"], "code"), ["fleet_stalled"]);
    world.run(&format!("history --since 1h -o markdown {BOTH}")).says("fleet stalled");
    world.ok("init --db other.db");
    assert!(
        !world.run("history --since 1h -o markdown --db other.db").stdout.contains("fleet stalled")
    );
}

#[test]
fn hosts_page_once_if_they_have_one_source_or_share_a_state_database() {
    for (sources, config) in
        [("", ""), (BOTH, "ledger = '~/shared.db'"), (BOTH, "ledger = '~/a.db'")]
    {
        let world = stalled_fleet();
        world.write(".config/runwatch/config.toml", config);
        assert_eq!(events(&next_pass(&world, 0, sources)), ["opened fleet_stalled"], "{config}");
        assert!(!world.path(".local/state/runwatch/watchdog.db").exists(), "{config}");
        assert!(events(&next_pass(&world, 0, sources)).is_empty(), "{config}");
    }
}

#[test]
fn a_named_state_database_that_cannot_be_created_is_reported_on_every_pass() {
    let world = stalled_fleet();
    world.write(".config/runwatch/config.toml", "ledger = '~/runs.db/shared.db'");
    let notices: Vec<_> = (0..3).flat_map(|_| events(&next_pass(&world, 3, BOTH))).collect();
    assert_eq!(notices, ["opened source_unreadable", "opened fleet_stalled"]);
}

#[test]
fn a_named_state_database_that_has_gone_missing_is_not_made_again() {
    let world = stalled_fleet();
    world.write(".config/runwatch/config.toml", "ledger = '~/shared.db'");
    next_pass(&world, 0, BOTH);
    world.shell("rm shared.db*").exits(0);
    world.run(&format!("watch --once {BOTH}")).exits(3).says("gone missing");
    world.run(&format!("ack {BOTH}")).exits(3).says("gone missing");
    assert!(!world.path("shared.db").exists());
    world.ok("init --db shared.db");
    next_pass(&world, 0, BOTH);
}

/// Version 0.1 stored a fleet's incidents in its first adopted source, as a `ledger` that names that source does.
#[test]
fn an_incident_in_a_source_that_it_is_not_about_is_carried_on_and_resolved_there() {
    let world = stalled_fleet();
    world.write(".config/runwatch/config.toml", "ledger = '~/runs.db'");
    let opened = next_pass(&world, 0, BOTH);
    world.write(".config/runwatch/config.toml", "");
    assert!(events(&next_pass(&world, 0, BOTH)).is_empty());
    world.operate(0, "cancel waiting");
    assert_has(
        &next_pass(&world, 0, BOTH)[0],
        json!({"event": "resolved", "key": opened[0]["key"]}),
    );
    assert_eq!(stored_incidents(&world), 1);
}

#[test]
fn a_source_that_takes_no_writes_keeps_its_incidents_and_gets_new_ones_announced() {
    let world = World::initialised();
    stall(&world, 1);
    assert_eq!(events(&next_pass(&world, 0, "")), ["opened stalled"]);
    world.start("later", "w", "--beat-every never");
    world.advance(11 * MINUTE);
    let sql = |statement| world.sqlite().execute(statement, []).unwrap();
    sql(
        "CREATE TRIGGER broken BEFORE INSERT ON runwatch_ticks BEGIN SELECT RAISE(ABORT, 'no'); END",
    );
    let notices: Vec<_> = (0..3).flat_map(|_| events(&next_pass(&world, 3, ""))).collect();
    assert_eq!(notices, ["opened source_unreadable", "opened stalled"]);
    sql("DROP TRIGGER broken");
    assert_eq!(events(&next_pass(&world, 0, "")), ["resolved source_unreadable"]);
    finish(&world, "later");
    assert_eq!(each(&next_pass(&world, 0, ""), "run_id"), ["later"]);
}

#[test]
fn a_damaged_state_database_is_reported_and_pages_once() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR).in_state("UNKNOWN"));
    world.write(".local/state/runwatch/watchdog.db", "damaged ".repeat(200));
    let notices: Vec<_> = (0..3).flat_map(|_| events(&next_pass(&world, 3, ""))).collect();
    assert_eq!(notices, ["opened source_unreadable", "opened needs_reconcile"]);
    world.run("ack").exits(3).says("at least 2 open incidents").says("state database");
    world.shell("rm .local/state/runwatch/watchdog.db").exits(0);
    assert_eq!(events(&next_pass(&world, 0, "")), ["resolved source_unreadable"]);
}

#[test]
fn other_arguments_take_over_or_close_what_the_old_ones_opened() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR).in_state("UNKNOWN"));
    world.ok("init --db a.db");
    world.ok("enqueue waiting --db a.db");
    world.advance(HOUR);
    assert_eq!(events(&next_pass(&world, 3, "--db a.db --db runs.db --db typo.db")).len(), 3);
    let notices: Vec<_> =
        (0..6).flat_map(|_| events(&next_pass(&world, 0, "--db ./a.db --db ./runs.db"))).collect();
    // For as long as the old watchdog may still be running, each has a fleet of its own.
    assert_eq!(notices, ["opened fleet_stalled", "resolved source_unreadable"]);
    world.operate(0, "cancel waiting --db a.db");
    assert_eq!(
        events(&next_pass(&world, 0, "--db ./a.db --db ./runs.db")),
        ["resolved fleet_stalled"; 2]
    );
    assert!(events(&next_pass(&world, 0, "--db a.db")).is_empty());
    world.advance(25 * HOUR);
    assert_has(
        &next_pass(&world, 0, "--db a.db")[0],
        json!({"event": "resolved", "run_id": "r", "unwatched": true}),
    );
    assert_eq!(world.ok("ack --db a.db")["incidents"], json!([]));
}

#[test]
fn two_fleets_that_share_a_state_database_keep_to_their_own() {
    let world = World::new();
    for name in ["a", "b"] {
        Plain::at(&world, &format!("{name}.db"), crate::support::Shape::FULL)
            .add(Run::executing(name, HOUR).in_state("UNKNOWN"));
    }
    configure(&world, "notify = 'false'");
    next_pass(&world, 0, "--db a.db");
    configure(&world, "notify = 'cat >> notices'");
    (0..12).for_each(|_| drop(next_pass(&world, 0, "--db b.db")));
    assert_eq!(world.read("notices").lines().count(), 1);
    assert_eq!(
        ["a", "b"].map(|name| each(
            &world.json(1, &format!("stalled --db {name}.db"))["findings"],
            "code"
        )
        .len()),
        [1, 0]
    );
}

#[test]
fn more_databases_than_open_files_are_watched() {
    let world = World::initialised();
    world.shell("mkdir many; for n in $(seq 150); do cp runs.db many/$n.db; done; ulimit -Sn 256; runwatch watch --once --db 'many/*.db'").exits(0);
}

#[test]
fn a_locked_row_stops_no_other_recovery_and_is_not_resolved() {
    let Some(world) = Cluster::shared().map(Cluster::world) else { return };
    world.ok("init");
    ["a", "b"]
        .iter()
        .for_each(|run| assert_eq!(world.start(run, run, "--beat-every 100ms --retry-safe"), 1));
    let mut holder = client(&world.db);
    holder.batch_execute("BEGIN; SELECT 1 FROM agent_runs WHERE run_id = 'a' FOR UPDATE").unwrap();
    let _watchdog = world.spawn("dog", "watch --interval 200ms");
    let has_logged = |parts: &[&str]| {
        world.read("dog.out").lines().any(|line| parts.iter().all(|part| line.contains(part)))
    };
    wait_until("one is recovered and the other goes to a person", || {
        has_logged(&[" b in ", "the watchdog acted"]) && has_logged(&[" a in ", "needs a person"])
    });
    assert!(!has_logged(&[" RESOLVED ", " a in "]));
    drop(holder);
    wait_until("that one is recovered too", || world.status("a")["state"] == "QUEUED");
}

#[test]
fn a_verdict_is_acknowledged_for_all_its_runs_and_an_act_is_announced_all_the_same() {
    let world = World::initialised();
    stall(&world, 3);
    world.start("dead", "gone", "--retry-safe");
    watch_for(&world, 4, || {});
    assert_eq!(world.ok("ack stalled --for 4h --reason outage")["count"], 3);
    world.ok("ack dead --for 4h --reason outage");
    world.ok("policy set stall_after=1m");
    let (actions, notices) = watch_for(&world, 8, || {});
    assert!(!actions_taken(&actions).contains(&"park".to_owned()));
    assert_has(
        &notices[0],
        json!({"run_id": "dead", "did": ["lease revoked: EXECUTING -> QUEUED, token 1 -> 2"]}),
    );
}

#[test]
fn a_damaged_incident_is_replaced_once() {
    let world = World::initialised();
    stall(&world, 1);
    let first = pass(&world)["notices"][0].take();
    world.sqlite().execute("UPDATE runwatch_incidents SET record = '{'", []).unwrap();
    let second = pass(&world)["notices"][0].take();
    assert_has(&second, json!({"event": "opened", "incident": 1, "key": first["key"]}));
    assert!(events(&pass(&world)["notices"]).is_empty());
}
