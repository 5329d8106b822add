//! Very many live runs, and very long logs.

use crate::data::{Bench, NOW, Size, live_run, some_run};
use crate::measure::{memory_row, peak, row, side_by_side, time};

pub fn large(bench: &Bench) {
    let busy = bench.runwatch(&bench.adopted("busy", Size::BUSY), "stalled -o json");
    memory_row("`stalled`, 100,000 live: peak memory", peak(&busy), 128);

    let run = some_run();
    let with_events = |kind: &str| {
        let db = bench.scratch("tenth", Size::TENTH);
        time(bench.sqlite3(&db, &format!(
            "WITH RECURSIVE c(n) AS (SELECT 11 UNION ALL SELECT n + 1 FROM c WHERE n < 1000010) \
             INSERT INTO run_progress SELECT '{run}', n, '{kind}', '{{\"n\":' || n || '}}', datetime({NOW}, 'unixepoch') FROM c; \
             UPDATE agent_runs SET progress_seq = 1000010 WHERE run_id = '{run}'"
        )));
        db
    };
    let history = bench.runwatch(&with_events("diff_validated"), &format!("history {run}"));
    memory_row("`history RUN`, 1,000,000 events: peak memory", peak(&history), 32);

    let db = with_events("llm_token");
    let other = live_run(3);
    let beside = "itself, on another run";
    let write = |run: &str, verb: &str| {
        time(bench.runwatch(&db, &format!("worker {verb} {run} --token 1")))
    };
    let step = |run: &str| write(run, "step --tool x");
    let times = side_by_side(21, || step(&run), || step(&other));
    row("`worker step` after 1,000,000 ignored events", beside, times, Some(1.2));

    // Anew, since the steps have been through some of them.
    with_events("llm_token");
    let progress = |run: &str| write(run, "progress --kind tool_outcome_confirmed");
    progress(&other);
    row(
        "the first `worker progress` after them",
        beside,
        (progress(&run), progress(&other)),
        Some(1.2),
    );
    let times = side_by_side(51, || progress(&run), || progress(&other));
    row("each later one", beside, times, Some(1.2));
}
