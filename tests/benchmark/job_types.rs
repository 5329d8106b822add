//! What usual times and rates of failure cost, with 1,000 job types in the history.

use std::fs;

use crate::data::{Bench, NOW, Size, binary};
use crate::measure::{row, side_by_side, time};

/// The usual database, with a job type for each run. One finished run in nineteen has failed, and one type in seven
/// takes 50 minutes: half of those in one step, and half in ten. The stalled runs are spread over a hundred types.
fn database(bench: &Bench, name: &str, size: Size, program: &str, side: &str) -> String {
    let plain = bench.plain(name, size);
    bench.cached(&format!("{name}-types-{side}.db"), |path| {
        fs::copy(bench.folder.join(&plain), bench.folder.join(path)).unwrap();
        let number = "(rowid + rowid / 100) % 1000";
        let started = format!("datetime(updated_at, iif({number} % 7 = 0, '-50 minutes', '-1 minute'))");
        let types = format!(
            "ALTER TABLE agent_runs ADD COLUMN job_type TEXT; ALTER TABLE agent_runs ADD COLUMN leased_at TEXT;
             UPDATE agent_runs SET job_type = 'type-' || ({number}), leased_at = iif(state = 'SUCCEEDED', {started}, NULL),
               state = iif(state = 'SUCCEEDED' AND rowid % 19 = 0, 'FAILED', state);
             UPDATE run_progress SET recorded_at = datetime(recorded_at, (progress_seq - 10) * 4 || ' minutes')
             WHERE run_id IN (SELECT run_id FROM agent_runs WHERE {number} % 14 = 0 AND leased_at IS NOT NULL)"
        );
        time(bench.sqlite3(path, &types));
        time(bench.binary(program, path, "init"));
        // As if the database had been adopted a day ago.
        let audit = format!(
            "UPDATE runwatch_meta SET value = datetime({NOW} - 86400, 'unixepoch') WHERE name = 'adopted_at';
             INSERT INTO runwatch_audit (run_id, at, seq, action, state_before, state_after) SELECT * FROM (
               SELECT run_id, leased_at AS at, 0, 'sql_claim', 'QUEUED', 'EXECUTING' FROM agent_runs WHERE leased_at IS NOT NULL
               UNION ALL SELECT run_id, updated_at, 10, 'sql_change', 'EXECUTING', state FROM agent_runs WHERE leased_at IS NOT NULL)
             WHERE at > datetime({NOW} - 86400, 'unixepoch') ORDER BY at"
        );
        time(bench.sqlite3(path, &audit));
    })
}

pub fn job_types(bench: &Bench) {
    let stalled =
        |program: &str, database: &str| time(bench.binary(program, database, "stalled -o json"));
    let (work, new) = ("`stalled`, 1,000 job types", binary());
    let full = database(bench, "full", Size::FULL, &new, "new");
    let tenth = database(bench, "tenth", Size::TENTH, &new, "new");
    let times = side_by_side(21, || stalled(&new, &full), || stalled(&new, &tenth));
    row(work, "itself, on a tenth of the history", times, Some(1.2));
    if let Ok(older) = std::env::var("RUNWATCH_BENCH_OLDER") {
        let own = database(bench, "full", Size::FULL, &older, "old");
        let times = side_by_side(21, || stalled(&new, &full), || stalled(&older, &own));
        row(work, "the older binary", times, Some(1.25));
    }
}
