//! How long the migration from schema version 1 holds the write lock.
//!
//! Each database is a fixture that version 0.1 wrote, with 1,000,000 copies of its runs added:
//!
//! | Rows | Count |
//! |---|---|
//! | Runs, each with one event, one payload and one idempotency key | 1,000,000, of which 10,000 are live |
//! | Audit rows, each with an image of its run | 2,990,000 |
//! | Subruns | 200,000 |
//! | Runs that another run waited for | 10,000 |
//! | Retries, each with a copy of its predecessor's effect | 20,000 |
//! | Effects, those copies included | 220,000 |
//!
//! One database takes about 3 GB, and is removed before the next is built.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::common::cluster::{Cluster, client};
use crate::common::database::Database;
use crate::data::Bench;
use crate::measure::{print_row, shown};

const RUNS: u64 = 1_000_000;
const POLL: Duration = Duration::from_millis(2);

pub fn migration(bench: &Bench) {
    for kind in ["own", "adopted"] {
        let folder = tempfile::tempdir_in(&bench.folder).unwrap();
        let database = Database::at(folder.path().join("runs.db").display());
        build(&database, "sqlite", kind);
        fs::File::open(&database.location).unwrap().sync_all().unwrap();
        measure(bench, &database, "SQLite", kind);
    }
    for kind in ["own", "adopted"] {
        let Some(server) = Cluster::stopped(5432) else { return };
        server.configure("fsync = on\nsynchronous_commit = on\nshared_buffers = 128MB");
        server.start();
        let database = Database::at(server.database());
        build(&database, "postgres", kind);
        database.execute("VACUUM ANALYZE");
        database.execute("CHECKPOINT");
        measure(bench, &database, "PostgreSQL", kind);
    }
}

fn build(database: &Database, store: &str, kind: &str) {
    eprintln!("building a version 1 database: {store}, {kind}");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-0.1");
    database
        .execute(&fs::read_to_string(fixtures.join(format!("{store}-{kind}/runs.sql"))).unwrap());
    // The copies bring their own records, so the triggers must not see them.
    let copies = copies(kind == "own");
    if database.is_postgres() {
        database.execute(&format!("SET session_replication_role = replica; {copies}"));
    } else {
        let triggers = |each: &str| {
            database.value(&format!(
                "SELECT group_concat({each}, ';') FROM sqlite_master WHERE type = 'trigger'"
            ))
        };
        let (drop, create) = (triggers("'DROP TRIGGER ' || name"), triggers("sql"));
        database.execute(&format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
             BEGIN; {drop}; {copies}; {create}; COMMIT; PRAGMA journal_mode = WAL"
        ));
    }
}

/// SQL for both stores that adds the runs. `has_parent_column` says where a parent is stored.
fn copies(has_parent_column: bool) -> String {
    // Scattered like real ids, so that neighbours in time are not neighbours in an index.
    let id = |n: &str| format!("'run-' || (CAST({n} AS BIGINT) * 2654435761 % 4294967296)");
    let (own_id, previous_id) = (id("n"), id("n - 1"));
    let first_live = RUNS - RUNS / 100;
    let (parent_column, parent_cell, parent_keys) = if has_parent_column {
        (", parent_run_id", ", parent", "")
    } else {
        (
            "",
            "",
            "INSERT INTO runwatch_keys SELECT id, '\u{1}parent', parent FROM copies WHERE parent IS NOT NULL;",
        )
    };
    format!(
        "CREATE TEMPORARY TABLE copies AS
           WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {RUNS})
           SELECT n, CASE WHEN n % 50 = 1 THEN {previous_id} || '.retry-1' ELSE {own_id} END AS id,
             CASE WHEN n >= {first_live} THEN 'child' ELSE 'early-helper' END AS model,
             CASE WHEN n % 5 = 4 THEN {previous_id} END AS parent,
             CASE WHEN n % 50 = 1 THEN {previous_id} END AS predecessor,
             CASE WHEN n >= {first_live} THEN 'EXECUTING' WHEN n % 50 = 0 THEN 'FAILED' ELSE 'SUCCEEDED' END AS outcome
           FROM numbers;
         INSERT INTO agent_runs (run_id, state, progress_seq, progress_kind, progress_at, updated_at, lease_token{parent_column})
           SELECT id, outcome, 1, progress_kind, progress_at, updated_at, lease_token{parent_cell}
           FROM copies JOIN agent_runs ON run_id = model;
         INSERT INTO run_progress (run_id, progress_seq, kind, detail_json, recorded_at)
           SELECT id, progress_seq, kind, detail_json, recorded_at FROM copies JOIN run_progress ON run_id = 'early-helper';
         INSERT INTO runwatch_runs (run_id, token, state, token_at, token_seq, state_at, top_token, claims, created_at, record)
           SELECT id, token, outcome, token_at, token_seq, state_at, top_token, claims, created_at,
             CASE WHEN n % 50 = 0 THEN '{{\"retried_as\":\"' || id || '.retry-1\",' || substr(record, 2)
               WHEN n % 50 = 1 THEN '{{\"retry_of\":{{\"first\":\"' || predecessor || '\",\"retry\":1}},' || substr(record, 2)
               ELSE record END
           FROM copies JOIN runwatch_runs ON run_id = model;
         INSERT INTO runwatch_audit (run_id, at, seq, action, actor, worker, state_before, token_before, state_after, token_after, evidence, image)
           SELECT copies.id, at, seq, action, actor, worker, state_before, token_before, state_after, token_after, evidence, image
           FROM copies JOIN runwatch_audit ON run_id = model;
         INSERT INTO runwatch_effects
           SELECT id, effect_key, status, unsettled, record
           FROM copies JOIN runwatch_effects ON run_id = 'payment' AND effect_key = 'charge' WHERE n % 5 = 0 OR n % 50 = 1;
         INSERT INTO runwatch_payloads SELECT id, '{{\"order\":' || n || '}}' FROM copies;
         INSERT INTO runwatch_keys
           SELECT id, progress_key, digest FROM copies JOIN runwatch_keys ON run_id = 'stalled';
         INSERT INTO runwatch_keys SELECT id, '\u{1}awaited', parent FROM copies WHERE n % 100 = 4;
         {parent_keys}
         DROP TABLE copies"
    )
}

/// Makes the first write, and prints the longest time for which it kept other writers out.
fn measure(bench: &Bench, database: &Database, store: &str, kind: &str) {
    let start = || {
        let mut command = bench.runwatch(&database.location, "enqueue first-write");
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    let locked = if database.is_postgres() {
        // A transaction keeps its locks to its end.
        let mut observer = client(&database.location);
        let in_transaction = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() \
            AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND xact_start IS NOT NULL";
        longest_lock(start(), || !observer.query(in_transaction, &[]).unwrap().is_empty())
    } else {
        let observer = rusqlite::Connection::open(&database.location).unwrap();
        observer.busy_timeout(Duration::ZERO).unwrap();
        longest_lock(start(), || observer.execute_batch("BEGIN IMMEDIATE; ROLLBACK").is_err())
    };
    assert_eq!(database.schema_version(), "2");
    let tables = if kind == "own" { "that `init` made" } else { "with no `parent_run_id`" };
    let work = format!("{store}: upgrading 1,000,000 runs from version 0.1, in tables {tables}");
    print_row(&[work, shown(locked)]);
}

/// The longest unbroken time for which `is_locked` held, until `writer` ended.
fn longest_lock(mut writer: Child, mut is_locked: impl FnMut() -> bool) -> Duration {
    let mut last_free = Instant::now();
    let mut longest = Duration::ZERO;
    loop {
        if let Some(status) = writer.try_wait().unwrap() {
            assert!(status.success(), "the first write failed: {status}");
            return longest;
        }
        if is_locked() {
            longest = longest.max(last_free.elapsed());
        } else {
            last_free = Instant::now();
        }
        std::thread::sleep(POLL);
    }
}
