//! Operators' writes to many runs at once.

use serde_json::{Value, json};

use super::plain;
use crate::support::{HOUR, MINUTE, Run, SECOND, World, assert_has, each};

/// Forty runs of a dead host in two databases, a healthy run and a queued one.
pub fn host_died() -> World {
    let mut world = World::new();
    for name in ["a", "b"] {
        let db = plain(&world, &format!("{name}.db"));
        for number in 0..20 {
            let (id, worker) = (format!("{name}{number:02}"), format!("host3-{number}"));
            db.add(Run {
                queue: Some(name),
                ..Run::executing(&id, HOUR - number * MINUTE).held_by(&worker)
            });
            db.beat(&worker, 30 * MINUTE, &id);
        }
        if name == "a" {
            db.add(Run {
                queue: Some("a"),
                ..Run::executing("healthy", SECOND).held_by("host1-0")
            });
            db.add(Run { queue: Some("a"), ..Run::queued("due", SECOND) });
            db.beat("host1-0", SECOND, "healthy");
        }
        world.ok(&format!("init --db {name}.db"));
    }
    world.db = "?.db".into();
    world
}

fn verdicts(world: &World) -> Value {
    world.ok("status")["fleet"]["verdicts"].take()
}

#[test]
fn forty_runs_are_revoked_each_under_its_own_fence_and_audited() {
    let world = host_died();
    let answer = world.operate(0, "lease revoke --verdict dead --worker 'host3-*' --retry-safe");
    assert_has(&answer, json!({"changed": true, "failed": 0, "complete": true}));
    assert_eq!(each(&answer["results"], "result"), ["changed"; 40]);
    let first = json!({"source": "a.db", "run_id": "a00", "fence": "42:3", "run": {"state": "QUEUED", "lease_token": 43}});
    assert_has(&answer["results"][0], first);
    assert_eq!(verdicts(&world), json!({"ok": 1, "queued": 41}));
    let audited = "SELECT count(*) FROM runwatch_audit WHERE reason = 'drill' AND actor = 'oncall'";
    let sql = rusqlite::Connection::open(world.path("b.db")).unwrap();
    assert_eq!(sql.query_row(audited, [], |row| row.get(0)), Ok(20));
    let again = world.operate(0, "lease revoke --verdict dead");
    assert_has(&again, json!({"changed": false, "results": []}));
}

#[test]
fn a_dry_run_changes_nothing_and_a_limit_takes_the_worst() {
    let world = host_died();
    let answer = world.json(0, "cancel --queue b --limit 2 --dry-run --reason drill");
    assert_has(&answer, json!({"changed": false, "dry_run": true, "over_limit": 18}));
    assert_eq!(each(&answer["results"], "run_id"), ["b00", "b01"]);
    assert_eq!(each(&answer["results"], "result"), ["would_change"; 2]);
    assert_eq!(verdicts(&world)["dead"], 40);
    world
        .run("cancel --queue b --limit 2 --reason drill --yes")
        .exits(0)
        .says("2 changed, 18 more left alone by --limit");
    assert_eq!(verdicts(&world)["dead"], 38);
}

#[test]
fn one_refusal_fails_the_command_and_stops_no_other_run() {
    let world = host_died();
    let answer = world.operate(6, "lease revoke --queue a");
    assert_has(&answer, json!({"changed": true, "failed": 1}));
    assert_has(&answer["results"][20], json!({"run_id": "healthy", "error": {"code": "refused"}}));
    assert_eq!(verdicts(&world), json!({"needs_reconcile": 20, "dead": 20, "ok": 1, "queued": 1}));
}

#[test]
fn a_queue_is_paused_and_resumed() {
    let world = host_died();
    world.operate(0, "pause due");
    let paused = world.operate(0, "pause --queue a --retry-safe");
    assert_eq!(
        each(&paused["results"], "result").iter().filter(|fate| *fate == "unchanged").count(),
        1
    );
    assert_eq!(verdicts(&world), json!({"dead": 20, "waiting": 22}));
    let lines = world.run("resume --queue '*' --reason drill --yes -o jsonl").exits(0).stdout;
    let lines: Value =
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(each(&lines, "type"), [vec!["result"; 22], vec!["summary"]].concat());
    assert_eq!(verdicts(&world), json!({"dead": 20, "queued": 22}));
}

#[test]
fn what_could_be_read_is_recovered_and_the_rest_is_reported() {
    let world = host_died();
    world.write("c.db", "damaged".repeat(1000));
    let ran = world.run("lease revoke --verdict dead --reason drill --yes").exits(3);
    ran.says("c.db").says("of what could be read: 40 changed").says("40 runs left to reconcile");
}

#[test]
fn a_database_that_was_never_adopted_refuses_its_own_runs_only() {
    let world = host_died();
    plain(&world, "c.db").add(Run::executing("plain", HOUR));
    let answer = world.operate(6, "cancel --verdict dead,stalled");
    assert_has(&answer, json!({"changed": true, "failed": 1}));
    assert_has(
        &answer["results"][40],
        json!({"run_id": "plain", "error": {"code": "not_adopted"}}),
    );
}

#[test]
fn nothing_is_chosen_by_accident() {
    let world = host_died();
    for (line, said) in [
        ("cancel --reason x --yes", "no run was named or chosen"),
        ("cancel --limit 5 --reason x --yes", "no run was named or chosen"),
        ("cancel a00 --queue a --reason x --yes", "cannot be used with"),
        ("cancel --queue a --limit 0 --reason x --yes", "--limit"),
        ("cancel --queue a --reason x", "--dry-run, then pass --yes"),
        ("cancel --queue a --reason x --expect 42:3", "the fence of one run"),
        ("cancel --queue a --yes", "--reason is required"),
    ] {
        world.run(line).exits(2).says(said);
    }
    world.run("cancel --worker '' --reason x --yes").exits(0).says("nothing matches");
    assert_eq!(verdicts(&world)["dead"], 40);
}
