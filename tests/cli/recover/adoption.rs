use std::fs;

use serde_json::json;

use crate::support::{HOUR, MINUTE, Plain, Run, Shape, World, assert_has};

fn text(plain: &Plain, query: &str) -> String {
    plain.sql.query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn adoption_changes_no_verdict_and_no_table_in_any_shape() {
    for bits in 0..8 {
        let shape = Shape { optional: bits & 1 > 0, log: bits & 2 > 0, beats: bits & 4 > 0 };
        let world = World::new();
        let plain = Plain::at(&world, "runs.db", shape);
        for state in ["QUEUED", "EXECUTING", "STALLED", "BLOCKED", "PAUSED", "UNKNOWN", "SUCCEEDED"]
        {
            for age in [MINUTE, 5 * HOUR] {
                let id = format!("{state}-{age}");
                plain.add(Run::executing(&id, age).in_state(state).held_by(&id));
                if shape.beats {
                    plain.beat(&id, age, &id);
                }
            }
        }
        let seen = || {
            let mut runs = world.ok("status")["runs"].take();
            runs.as_array_mut().unwrap().iter_mut().for_each(|run| drop(run["next"].take()));
            (runs, text(&plain, "SELECT sql FROM sqlite_master WHERE name = 'agent_runs'"))
        };
        let before = seen();
        assert_eq!(world.ok("init")["changed"], true);
        assert_eq!(seen(), before, "shape {bits}");
    }
}

#[test]
fn only_init_writes_to_a_plain_database_and_only_once() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR));
    let bytes = || fs::read(world.path("runs.db")).unwrap();
    let plain = bytes();
    for line in ["cancel r --reason drill --yes", "enqueue", "policy set stall_after=1h"] {
        world.run(line).exits(6).says("runwatch init");
    }
    world.run("init --dry-run").exits(0).says("runwatch_audit");
    world.ok("init --dry-run --db new.db");
    assert!(bytes() == plain && !world.path("new.db").exists());
    world.ok("init");
    let adopted = bytes();
    assert_eq!(world.ok("init")["changed"], false);
    assert!(bytes() == adopted);
}

#[test]
fn the_owners_writes_work_as_they_did() {
    let world = World::new();
    let plain = Plain::at(&world, "runs.db", Shape::BARE);
    world.ok("init");
    let row = "INTO agent_runs VALUES ('r', 'queued', 0, NULL, NULL, CURRENT_TIMESTAMP, NULL)";
    for (statement, rows) in [
        (&*format!("INSERT {row}"), 1),
        (&format!("INSERT OR IGNORE {row}"), 0),
        (&format!("INSERT OR REPLACE {row}"), 1),
        (&format!("INSERT {row} ON CONFLICT DO UPDATE SET state = 'odd', lease_token = 'f3a7'"), 1),
        ("UPDATE OR ROLLBACK agent_runs SET state = NULL, lease_token = 5", 1),
        ("UPDATE agent_runs SET run_id = 's', state = 'executing'", 1),
        ("DELETE FROM agent_runs", 1),
        (&format!("INSERT {row}"), 1),
    ] {
        assert_eq!(plain.execute(statement), rows, "{statement}");
    }
    assert_eq!(world.claim("r", "w", ""), 6, "a token is never issued twice for an id");
}

#[test]
fn writes_keep_the_owners_case_and_time_form() {
    for (stored, written) in [
        ("'2026-08-18 03:00:00'", "'2026-08-18 04:00:00'"),
        ("1787022000", "1787025600"),
        ("1787022000000", "1787025600000"),
    ] {
        let world = World::new();
        let plain = Plain::at(&world, "runs.db", Shape::BARE);
        plain.add(Run::executing("r", HOUR).in_state("planning"));
        plain.execute(&format!(
            "UPDATE agent_runs SET progress_at = {stored}, updated_at = {stored}"
        ));
        world.ok("init");
        world.operate(0, "lease revoke r");
        let row = text(&plain, "SELECT state || ' ' || quote(updated_at) FROM agent_runs");
        assert_eq!(row, format!("queued {written}"));
        assert_eq!(plain.advance("r", 42), 0, "the plain worker is fenced out");
    }
}

#[test]
fn claims_made_in_plain_sql_are_recorded() {
    let world = World::on_system_clock();
    let plain = Plain::at(&world, "runs.db", Shape::BARE);
    plain.add(Run::executing("r", 9 * HOUR).in_state("QUEUED"));
    world.ok("init");
    for claims in 1..=5 {
        plain.execute("UPDATE agent_runs SET state = 'EXECUTING', lease_token = lease_token + 1");
        let verdict = if claims < 5 { "ok" } else { "churning" };
        assert_has(&world.status("r"), json!({ "verdict": verdict, "claims": claims }));
        plain.execute("UPDATE agent_runs SET state = 'QUEUED'");
    }
}

#[test]
fn a_database_from_a_newer_release_is_refused() {
    let world = World::initialised();
    let newer = "UPDATE runwatch_meta SET value = '999' WHERE name = 'schema_version'";
    world.sqlite().execute(newer, []).unwrap();
    for line in ["init", "stalled", "enqueue r"] {
        world.run(line).exits(3).says("upgrade runwatch");
    }
}
