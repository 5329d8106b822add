//! Every release opens a database of schema version 1 whole. The fixture is never made again.

use std::path::Path;

use serde_json::Value;

use crate::support::World;

fn fixture(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/schema-v1");
    std::fs::read_to_string(folder.join(name)).unwrap()
}

/// The answers of version 0.1 that were wrong, each with its path and the right value.
const CORRECTED: [(&str, &str); 4] = [
    // The progress clock of a BLOCKED run stands still.
    ("status.runs[2].progress_age_s", "1"),
    // `loop_window` counts repeats. In version 0.1 it counted events.
    ("policy show --queue mail.policy.loop_window", r#""8""#),
    // The default lists hide neither `batch_tokenized` nor a numbered request.
    (
        "policy show --queue mail.policy.ignore_kinds",
        r#""word:heartbeat,word:token,word:retry,word:error,word:fail,waiting,queued,claimed,released""#,
    ),
    (
        "policy show --queue mail.policy.ignore_keys",
        r#""*duration*,*elapsed*,*latency*,nonnumeric:request_id,trace_id,span_id""#,
    ),
];

/// Asserts that `actual` holds all of `stored`. A later release may only add keys and make the listed
/// corrections.
fn assert_kept(actual: &Value, stored: &Value, path: &str) {
    let corrected = CORRECTED.iter().find(|(at, _)| *at == path);
    let corrected: Option<Value> = corrected.map(|(_, json)| serde_json::from_str(json).unwrap());
    let stored = corrected.as_ref().unwrap_or(stored);
    match (actual, stored) {
        (Value::Object(actual), Value::Object(stored)) => {
            for (key, stored) in stored {
                let actual = actual.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                assert_kept(actual, stored, &format!("{path}.{key}"));
            }
        }
        (Value::Array(actual), Value::Array(stored)) if actual.len() == stored.len() => {
            for (index, (actual, stored)) in actual.iter().zip(stored).enumerate() {
                assert_kept(actual, stored, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(actual, stored, "{path}"),
    }
}

#[test]
fn a_version_1_database_gives_the_answers_that_it_gave() {
    let world = World::new();
    let sql = world.sqlite();
    sql.execute_batch(&fixture("runs.sql")).unwrap();
    let mut tables = sql.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let mut rows = sql.prepare(&format!("SELECT 1 FROM {table}")).unwrap();
        assert!(rows.exists([]).unwrap(), "the fixture has nothing in {table}");
    }
    for line in fixture("answers.jsonl").lines() {
        let stored: Value = serde_json::from_str(line).unwrap();
        world.advance(stored["clock"].as_i64().unwrap() - world.now());
        let command = stored["command"].as_str().unwrap();
        let answer = world.json(stored["exit"].as_i64().unwrap() as i32, command);
        assert_kept(&answer, &stored["answer"], command);
        if command == "doctor" {
            // The fixture's conflict is all that is wrong with it.
            let checks = answer["databases"][0]["checks"].as_array().unwrap().iter();
            let problems = checks.filter(|check| check["status"] == "problem");
            assert_eq!(problems.map(|check| &check["check"]).collect::<Vec<_>>(), ["effects"]);
        }
    }
}

#[test]
fn init_says_that_it_migrates() {
    let world = World::new();
    world.sqlite().execute_batch(include_str!("../../fixtures/schema-v1/runs.sql")).unwrap();
    world.run("init --dry-run").exits(0).says("would be migrated").says("version 1;");
    world.run("init").exits(0).says("is migrated (schema version 2)");
    world.run("init").exits(0).says("is ready");
}
