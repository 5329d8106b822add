//! A watchdog in a large incident.

use std::process::Stdio;
use std::time::{Duration, Instant};

use runwatch::{Progress, Worker};

use super::data::Bench;
use super::measure::{print_row, shown, time};

/// The longest write of a worker, during a pass that finds `count` runs in trouble.
fn storm(bench: &Bench, count: usize) -> Duration {
    let folder = tempfile::tempdir_in(&bench.folder).unwrap();
    let db = folder.path().join("storm.db").display().to_string();
    time(bench.runwatch(&db, "init"));
    time(bench.runwatch(&db, "enqueue healthy"));
    let runs = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) \
         INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, lease_token) SELECT 'r' || i, 'UNKNOWN', 0, datetime('now'), 1 FROM n"
    );
    time(bench.sqlite3(&db, &runs));
    let mut worker = Worker::connect(&db, "healthy").unwrap();
    let lease = worker.claim().unwrap().unwrap();
    let mut longest = Duration::ZERO;
    let mut dog = bench.runwatch(&db, "watch --once").stdout(Stdio::null()).spawn().unwrap();
    while dog.try_wait().unwrap().is_none() {
        let write = Instant::now();
        lease
            .progress(
                Progress::ToolOutcomeConfirmed,
                &serde_json::json!({ "page": fastrand::u32(..) }),
            )
            .unwrap();
        longest = longest.max(write.elapsed());
        std::thread::sleep(Duration::from_millis(5));
    }
    let opened =
        bench.sqlite3(&db, "SELECT count(*) AS n FROM runwatch_incidents").output().unwrap().stdout;
    let opened: serde_json::Value = serde_json::from_slice(&opened).unwrap();
    // The fleet has a finding of its own.
    assert!(opened[0]["n"].as_u64() >= Some(count as u64), "{opened}");
    longest
}

pub fn paging(bench: &Bench) {
    let longest = (0..3).map(|_| storm(bench, 20_000)).max().unwrap();
    print_row(&["SQLite: a watchdog pass that opens 20,000 incidents", &shown(longest)]);
}
