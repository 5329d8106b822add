//! What a family costs, beside the same runs with no parents.

use crate::data::{Bench, NOW};
use crate::measure::{row, side_by_side, time};

const LIVE: u64 = 10_000;

/// Runs `0..count`, of which the first `LIVE` are working and stalled. `parent` is SQL in terms of `n`.
fn database(bench: &Bench, name: &str, count: u64, parent: &str) -> String {
    bench.cached(&format!("family-{name}.db"), |path| {
        let sql = format!(
            "CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
               progress_at, updated_at, lease_token INTEGER, parent_run_id TEXT);
             WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {count})
             INSERT INTO agent_runs SELECT n, iif(n < {LIVE}, 'EXECUTING', 'SUCCEEDED'), 0, NULL, NULL, {NOW} - 3000, 1, {parent} FROM c"
        );
        time(bench.sqlite3(path, &sql));
        time(bench.runwatch(path, "init"));
    })
}

pub fn families(bench: &Bench) {
    let (all, finished) = (LIVE + 100_000, format!("iif(n < {LIVE}, NULL, 0)"));
    let alone = database(bench, "alone", all, "NULL");
    for (work, line, name, parent, goal) in [
        (
            "`status`, 10,000 runs in one family",
            "status",
            "wide",
            &*format!("iif(n BETWEEN 1 AND {LIVE} - 1, 0, NULL)"),
            2.0,
        ),
        (
            "`status`, in chains 1,000 deep",
            "status",
            "deep",
            &format!("iif(n % 1000 > 0 AND n < {LIVE}, n - 1, NULL)"),
            2.0,
        ),
        ("`status RUN` with 100,000 finished subruns", "status 0", "old", &finished, 1.2),
    ] {
        let related = database(bench, name, all, parent);
        let times = side_by_side(
            21,
            || time(bench.runwatch(&related, line)),
            || time(bench.runwatch(&alone, line)),
        );
        row(work, "itself, with no parents", times, Some(goal));
    }
}
