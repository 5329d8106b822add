//! Corner cases of the watchdog's data in schema version 1, before and after the migration.

use serde_json::{Value, json};

use super::{configure, pass};
use crate::support::{MINUTE, World, assert_has, each};

/// A world whose `runs.db` is the version 1 fixture, changed by `sql`.
fn version_1(sql: &str) -> World {
    let world = World::new();
    world.sqlite().execute_batch(include_str!("../../fixtures/schema-v1/runs.sql")).unwrap();
    world.sqlite().execute_batch(sql).unwrap();
    world.advance(31 * MINUTE);
    world
}

fn answer(world: &World, command: &str) -> Value {
    world.run(&format!("{command} --json")).json()
}

#[test]
fn a_tick_keeps_its_source_whichever_name_holds_a_colon() {
    let world = version_1(
        "INSERT INTO runwatch_watchdogs SELECT column1, 300000, '2026-08-18T04:30:00Z', '2026-08-18T04:30:00Z', NULL
           FROM (VALUES ('eu:one'), ('eu:jobs:two'), ('eu:jobs:pod:3'), ('pod:4'));
         INSERT INTO runwatch_memories VALUES ('eu:*', 'watch', '{}'), ('eu:jobs:*', 'watch', '{}'), ('*', 'watch', '{}')",
    );
    let jobs = rusqlite::Connection::open(world.path("jobs.db")).unwrap();
    jobs.execute("CREATE TABLE jobs (run_id TEXT, state TEXT, updated_at TEXT)", []).unwrap();
    let source = |name, identity| {
        format!(
            "[sources.{name}]\ndb = '~/jobs.db'\nruns = 'SELECT * FROM jobs'\nidentity = '{identity}'\n"
        )
    };
    let config = format!("ledger = '~/runs.db'\n{}{}", source("a", "eu"), source("b", "eu:jobs"));
    world.write(".config/runwatch/config.toml", config);
    let assert_ticks = || {
        for (source, names) in
            [("a", &["one"][..]), ("b", &["pod:3", "two"]), ("runs.db", &["dog", "pod:4"])]
        {
            let status = answer(&world, &format!("status --db {source}"));
            assert_eq!(each(&status["fleet"]["watchdogs"], "name"), names);
        }
    };
    assert_ticks();
    world.ok("init");
    assert_ticks();
}

#[test]
fn a_list_of_sources_under_a_watchdogs_default_name_is_kept() {
    let world = version_1("");
    let name = world.ok("watch --once --dry-run")["watchdog"].take();
    let sql = r#"INSERT INTO runwatch_memories VALUES (?1, 'sources', '["runs.db", "gone.db"]')"#;
    world.sqlite().execute(sql, [name.as_str()]).unwrap();
    for command in ["watch --once --dry-run", "init", "watch --once"] {
        let ran = world.run(command);
        assert_eq!(ran.stdout.contains("gone.db"), command != "init", "{command}");
    }
}

#[test]
fn a_notice_keeps_its_delivery_state_and_is_sent_without_it() {
    let world = version_1(
        r#"DELETE FROM runwatch_outbox WHERE id > 1;
           UPDATE runwatch_outbox SET notice = json_set(notice, '$.key', 'k', '$.delivery',
             json('{"error": "was busy", "hold_until": "2026-08-18T04:35:00.000Z"}'))"#,
    );
    configure(&world, "notify = 'cat >> notices'");
    let last_error = || answer(&world, "status")["fleet"]["undelivered"][0]["last_error"].take();
    assert_eq!(last_error(), "was busy");
    pass(&world);
    assert_eq!((last_error(), world.read("notices")), (json!("was busy"), String::new()));
    world.advance(5 * MINUTE);
    pass(&world);
    let sent = world.read("notices");
    assert!(sent.matches(r#""key":"k""#).count() == 1 && !sent.contains("was busy"), "{sent}");
}

#[test]
fn an_incident_without_a_key_keeps_the_one_that_it_was_sent_with() {
    let world = version_1("");
    world.operate(0, "reconcile unknown --outcome applied --then succeed");
    let notices = pass(&world)["notices"].take();
    let notice = notices.as_array().unwrap().iter().find(|it| it["run_id"] == "unknown").unwrap();
    assert_has(notice, json!({"event": "resolved", "incident": 3, "key": "8dfdf69a5f790264"}));
}
