//! What a long history costs: the same live runs, with 990,000 finished runs and with a tenth of those.

use std::fs;

use crate::data::{Bench, NOW, Size};
use crate::measure::{print_comparison, side_by_side, time};

/// The usual database, with a job type for each run. One finished run in nineteen has failed, and one type in seven
/// takes 50 minutes: half of those in one step, and half in ten. The stalled runs are spread over a hundred types.
fn with_job_types(bench: &Bench, name: &str, size: Size) -> String {
    let plain = bench.plain(name, size);
    bench.cached(&format!("{name}-types.db"), |path| {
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
        time(bench.runwatch(path, "init"));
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

pub fn history(bench: &Bench) {
    let sizes = [("full", Size::FULL), ("tenth", Size::TENTH)];
    let usual = sizes.map(|(name, size)| bench.scratch(name, size));
    let typed = sizes.map(|(name, size)| with_job_types(bench, name, size));
    for (work, [full, tenth], line, rounds) in [
        ("`stalled`", &usual, "stalled -o json", 21),
        ("`stalled`, with 1,000 job types", &typed, "stalled -o json", 21),
        ("`status`", &usual, "status -o json", 21),
        ("`watch --once`", &usual, "watch --once --interval 1m", 21),
        ("`worker claim`", &usual, "worker claim --worker new", 101),
    ] {
        let on = |db| time(bench.runwatch(db, line));
        print_comparison(work, side_by_side(rounds, || on(full), || on(tenth)));
    }
}
