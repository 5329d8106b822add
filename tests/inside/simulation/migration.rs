//! Fails each call that the first write to a version 1 database makes to its driver.

use std::path::Path;

use runwatch::inside::model::*;
use runwatch::inside::ops::policy;
use runwatch::inside::store::{Intent, Store};

use super::faults::{self, Fault, FaultPlan};
use super::world::manual_clock;
use crate::common::database::{Database, changed_tables};

/// `store` is `sqlite`, or the URL of an empty database.
pub fn fail_each_call(folder: &Path, store: &str) {
    let file = folder.join("runs.db");
    let is_server = store != "sqlite";
    let (database, fixture) = if is_server {
        (Database::at(store), "postgres-adopted")
    } else {
        (Database::at(file.display()), "sqlite-adopted")
    };
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-0.1");
    database.execute(&std::fs::read_to_string(fixtures.join(fixture).join("runs.sql")).unwrap());
    let original = database.contents();

    faults::take_over(&file, is_server.then(|| Source::at(store).location));
    let (source, (clock, _)) = (Source::at(file.to_str().unwrap()), manual_clock());
    let write = || {
        let store = Store::open(&source, Intent::Write, &clock)?;
        policy::change(&store, &Scope::default(), &[("max_claims", Some("9"))], &Actor::new("test"))
    };

    // The first fault that comes after the migration's commit ends the loop.
    let mut calls = 0;
    while database.schema_version() == "1" {
        assert_eq!(changed_tables(&original, &database.contents()), [""; 0], "after {calls} calls");
        let plan = FaultPlan { fault: Some(Fault::Outage(calls)), ..FaultPlan::default() };
        let (outcome, has_failed) = faults::with_plan(plan, write);
        assert_eq!(outcome.is_err(), has_failed, "after {calls} calls");
        assert!(has_failed || database.schema_version() == "2", "the write did not migrate");
        calls += 1;
    }
    assert!(calls > 10, "only {calls} calls were made to fail");

    write().unwrap();
    let store = Store::open(&source, Intent::Read, &clock).unwrap();
    let shown = serde_json::to_value(policy::show(&store, &Scope::default()).unwrap()).unwrap();
    assert_eq!(["max_claims", "max_failures"].map(|key| &shown["policy"][key]), ["9", "7"]);
}
