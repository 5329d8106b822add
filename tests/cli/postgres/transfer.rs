//! `init --from` moves a SQLite database to a server, and `snapshot` moves it back.

use serde_json::{Value, json};

use super::StoreWorld;
use super::conformance::plain_fleet;
use crate::support::{WORK, assert_has};

fn load(from: &StoreWorld, file: &str, into: &StoreWorld, code: i32) -> Value {
    into.json(code, &format!("init --from {}", from.path(file).display()))
}

fn history(bench: &StoreWorld, flags: &str) -> Value {
    let mut events = bench.ok(&format!("history r1 {flags}"))["events"].take();
    events.as_array_mut().unwrap().iter_mut().for_each(|event| drop(event["source"].take()));
    events
}

#[test]
fn history_and_effects_arrive_whole_under_higher_tokens() {
    let (file, Some(server)) = (StoreWorld::sqlite(), StoreWorld::postgres()) else { return };
    file.ok("init");
    file.ok("policy set stall_after=2h");
    file.start("r1", "w1", "");
    file.ok(&format!("worker progress r1 --token 1 --kind {WORK} --key once --detail '[1]'"));
    file.ok("worker effect begin r1 --token 1 --key pay");
    file.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) \
         INSERT INTO agent_runs (run_id, state, lease_token) SELECT 'old' || i, 'FAILED', i FROM n;
         DELETE FROM agent_runs WHERE run_id = 'old70'",
    );
    file.ok("snapshot copy.db");
    assert_has(&load(&file, "copy.db", &server, 0), json!({"changed": true, "created": true}));
    let mut loaded = history(&server, "");
    assert_eq!(loaded.as_array_mut().unwrap().pop().unwrap()["action"], "revoke");
    assert_eq!(loaded, history(&file, ""));
    assert_eq!(server.value("SELECT count(*) FROM agent_runs"), "1000");
    assert_has(&server.ok("init"), json!({"changed": false}));
    assert_has(&server.ok("policy show")["policy"], json!({"stall_after": "2h"}));
    server.json(4, "worker effect end r1 --token 1 --key pay --outcome applied");
    server.operate(0, "reconcile r1 --outcome applied");
    server.json(5, "worker claim --worker w2");
    server.ok("policy unset hold");
    let token = server.claim("r1", "w2", "");
    let again =
        format!("worker progress r1 --token {token} --kind {WORK} --key once --detail '[1]'");
    assert_has(&server.ok(&again), json!({"changed": false}));
    assert!(server.start("old70", "w2", "") > 1_000_000);

    load(&file, "copy.db", &server, 6);
    server.ok("snapshot back.db");
    assert_eq!(history(&server, "--db back.db"), history(&server, ""));
    server.ok("init --db restored.db --from back.db");
    server
        .json(4, &format!("worker finish r1 --token {token} --outcome succeeded --db restored.db"));
}

#[test]
fn a_plain_file_arrives_with_its_own_columns_or_not_at_all() {
    let (file, Some(server)) = (StoreWorld::sqlite(), StoreWorld::postgres()) else { return };
    plain_fleet(&file);
    file.sql("INSERT INTO heartbeats VALUES ('w9', 'teatime', 1, NULL)");
    let error = load(&file, "runs.db", &server, 6)["error"].take();
    assert!(error["message"].as_str().unwrap().contains("heartbeats"), "{error}");
    assert_eq!(server.value("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");
    file.sql("DELETE FROM heartbeats WHERE worker_id = 'w9'");
    load(&file, "runs.db", &server, 0);
    for table in ["agent_runs", "run_progress", "heartbeats"] {
        let count = format!("SELECT count(*) FROM {table}");
        assert_eq!(server.value(&count), file.value(&count));
    }
    assert_eq!(server.value("SELECT max(note) FROM agent_runs"), "mine");
}
