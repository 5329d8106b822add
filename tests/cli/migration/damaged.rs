//! A row that cannot be understood neither stops the migration nor is lost in it.

use super::answers::Answers;
use super::fixture::{Case, Fixture};
use crate::common::database::{Database, changed_tables};

test_each! {
    in_a_run_database: Adopted;
    a_damaged_policy_is_not_dropped_silently: Own;
    in_a_ledger: DefaultLedger | NamedLedger;
}

const GARBAGE: &str = "{garbled";

fn in_a_run_database(case: Case) {
    for (table, column, condition) in [
        ("runwatch_outbox", "notice", "id = 1"),
        ("runwatch_outbox", "notice", "channel = ':deeds'"),
        ("runwatch_incidents", "record", "run_id = 'stalled'"),
        ("runwatch_effects", "record", "run_id = 'payment.retry-1'"),
        ("runwatch_runs", "record", "run_id IN ('payment.retry-1', 'idle-session')"),
        ("runwatch_audit", "evidence", "run_id = 'plain'"),
        ("runwatch_memories", "record", "part = 'sightings'"),
    ] {
        let fixture = case.load();
        check(
            &fixture,
            &format!("UPDATE {table} SET {column} = '{GARBAGE}' WHERE {condition}"),
            || {
                fixture.ok("init");
                fixture.assert_migrated();
            },
        );
    }
}

/// The list may hold a `hold`, so going on without it could start work that an operator has stopped.
fn a_damaged_policy_is_not_dropped_silently(case: Case) {
    let fixture = case.load();
    let row = "WHERE name = 'policy_changes'";
    fixture.records().execute(&format!("UPDATE runwatch_meta SET value = '{GARBAGE}' {row}"));
    let contents = fixture.contents();
    fixture.run("init").exits(3).says("delete the row policy_changes from runwatch_meta");
    // On PostgreSQL, `init` builds its missing indexes before it migrates.
    let after = fixture.contents();
    let mut changed = changed_tables(&contents, &after);
    changed.retain(|name| !name.ends_with("(schema)"));
    assert_eq!(changed, [""; 0]);
    assert_eq!(fixture.records().schema_version(), "1");
    fixture.records().execute(&format!("DELETE FROM runwatch_meta {row}"));
    fixture.migrate();
}

fn in_a_ledger(case: Case) {
    for (table, column, condition) in [
        ("runwatch_keys", "digest", "progress_key = 'j1'"),
        ("runwatch_audit", "effect", "run_id LIKE '%:j1'"),
        ("runwatch_incidents", "record", "run_id = 'j1'"),
    ] {
        let fixture = case.load().with_spare_jobs();
        let damage = format!("UPDATE {table} SET {column} = '{GARBAGE}' WHERE {condition}");
        check(&fixture, &damage, || fixture.migrate());
    }
}

/// After `migrate`, the damaged text is still stored, and reads report the damage as they did before.
fn check(fixture: &Fixture, damage: &str, migrate: impl FnOnce()) {
    println!("{damage}");
    fixture.records().execute(damage);
    let outcomes = |answers: Answers| -> Vec<_> {
        let outcome = |(command, it): (String, serde_json::Value)| {
            format!("{command}: exit {}, complete: {}", it["exit"], it["answer"]["complete"])
        };
        answers.into_iter().map(outcome).collect()
    };
    let before = outcomes(fixture.key_answers());
    migrate();
    assert_eq!(outcomes(fixture.key_answers()), before);

    let mut contents = fixture.contents();
    let ledger_beside_source = fixture.path("billing.db.runwatch");
    if ledger_beside_source.exists() {
        contents.extend(Database::at(ledger_beside_source.display()).contents());
    }
    assert!(
        contents.values().flatten().any(|row| row.contains(GARBAGE)),
        "the damaged row is gone"
    );
}
