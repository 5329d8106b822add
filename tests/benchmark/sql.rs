//! runwatch beside the hand-written SQL that a person would use in its place.

use std::process::Command;

use crate::common::database::Database;
use crate::data::{Bench, NOW, Size, some_run};
use crate::measure::{print_comparison, side_by_side, time};

const WORKING: &str = "r.state IN ('PLANNING', 'EXECUTING', 'VERIFYING')";

/// The best that a person could add for `stuck_runs`.
pub fn index_by_hand() -> String {
    format!("CREATE INDEX by_hand ON agent_runs (run_id) WHERE {}", WORKING.replace("r.", ""))
}

fn one_run() -> String {
    let run = some_run();
    format!(
        "SELECT * FROM agent_runs WHERE run_id = '{run}'; SELECT * FROM run_progress WHERE run_id = '{run}'"
    )
}

/// The working runs whose newest event is older than `limit`, or repeats one of the 32 events before it. runwatch
/// compares the same events.
fn stuck_runs(columns: &str, limit: &str) -> String {
    format!(
        "SELECT {columns} FROM agent_runs r CROSS JOIN run_progress p
         WHERE {WORKING} AND p.run_id = r.run_id AND p.progress_seq = r.progress_seq AND (p.recorded_at < {limit} OR EXISTS (
           SELECT 1 FROM run_progress q WHERE q.run_id = p.run_id AND q.progress_seq BETWEEN p.progress_seq - 32 AND p.progress_seq - 1
             AND q.detail_json = p.detail_json AND q.kind = p.kind))"
    )
}

/// A run's row, and its owner's newest heartbeat by `order`. Without an index this would scan for each run.
fn with_heartbeat(order: &str) -> String {
    format!(
        "r.*, (SELECT ts FROM heartbeats WHERE worker_id = r.lease_owner ORDER BY {order} DESC LIMIT 1)"
    )
}

/// A comparison means nothing unless both sides find the same runs.
fn compare_stalled(
    work: &str,
    rounds: usize,
    ours: impl Fn() -> Command,
    sql: impl Fn() -> Command,
) {
    let output =
        |mut command: Command| String::from_utf8(command.output().unwrap().stdout).unwrap();
    let answer: serde_json::Value = serde_json::from_str(&output(ours())).unwrap();
    assert_eq!(
        (answer["runs"].as_array().unwrap().len(), output(sql()).lines().count()),
        (100, 100)
    );
    print_comparison(work, side_by_side(rounds, || time(ours()), || time(sql())));
}

pub fn sqlite(bench: &Bench) {
    let (plain, adopted) = (bench.plain("full", Size::FULL), bench.adopted("full", Size::FULL));
    let status = || time(bench.runwatch(&adopted, &format!("status {} -o json", some_run())));
    let times = side_by_side(200, status, || time(bench.sqlite3(&adopted, &one_run())));
    print_comparison("SQLite: `status RUN`", times);
    let limit = format!("datetime({NOW} - 600, 'unixepoch')");
    for (work, rounds, db, columns) in [
        ("SQLite: `stalled`", 21, adopted, with_heartbeat("rowid")),
        ("SQLite: `stalled` before `init`", 5, plain, "r.*".to_owned()),
    ] {
        let sql = || bench.sqlite3(&db, &stuck_runs(&columns, &limit));
        compare_stalled(work, rounds, || bench.runwatch(&db, "stalled -o json"), sql);
    }
}

pub fn postgres(bench: &Bench) {
    let Ok(url) = std::env::var("RUNWATCH_BENCH_POSTGRES") else { return };
    let database = Database::at(&url);
    let psql =
        |sql: &str| bench.program("psql", &["-XqAt", "-v", "ON_ERROR_STOP=1", "-c", sql, &url]);
    eprintln!("loading PostgreSQL");
    database.execute(
        &Size::TENTH.script("timestamptz", |seconds| format!("to_timestamp({NOW} - ({seconds}))")),
    );
    database.execute("VACUUM ANALYZE");
    database.set_server_clock(NOW * 1000);
    let limit = format!("to_timestamp({NOW} - 600)");
    let stalled = || bench.runwatch(&url, "stalled -o json");
    compare_stalled("PostgreSQL: `stalled` before `init`", 5, stalled, || {
        psql(&stuck_runs("r.*", &limit))
    });
    time(bench.runwatch(&url, "init"));
    database.execute(&format!("{}; ANALYZE", index_by_hand()));
    compare_stalled("PostgreSQL: `stalled`", 11, stalled, || {
        psql(&stuck_runs(&with_heartbeat("ts"), &limit))
    });
    let status = || time(bench.runwatch(&url, &format!("status {} -o json", some_run())));
    print_comparison(
        "PostgreSQL: `status RUN`",
        side_by_side(51, status, || time(psql(&one_run()))),
    );
    let name = database.value("SELECT current_database()");
    database.execute(&format!(
        "DROP SCHEMA public, test_clock CASCADE; CREATE SCHEMA public; ALTER DATABASE {name} RESET search_path"
    ));
}
