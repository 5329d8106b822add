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
    let step =
        |run: &str| time(bench.runwatch(&db, &format!("worker step {run} --token 1 --tool x")));
    let other = live_run(3);
    step(&other);
    let beside = "itself, on another run";
    row(
        "the first `worker step` after 1,000,000 ignored events",
        beside,
        (step(&run), step(&other)),
        Some(1.2),
    );
    row("each later one", beside, side_by_side(51, || step(&run), || step(&other)), Some(1.2));
}
