//! Very many live runs, and very long logs.

use crate::data::{Bench, NOW, Size, some_run};
use crate::measure::{memory_row, peak, time};

pub fn large(bench: &Bench) {
    let busy = bench.runwatch(&bench.adopted("busy", Size::BUSY), "stalled -o json");
    memory_row("`stalled`, 100,000 live: peak memory", peak(&busy), 128);

    let (db, run) = (bench.scratch("tenth", Size::TENTH), some_run());
    time(bench.sqlite3(&db, &format!(
        "WITH RECURSIVE c(n) AS (SELECT 11 UNION ALL SELECT n + 1 FROM c WHERE n < 1000010) \
         INSERT INTO run_progress SELECT '{run}', n, 'diff_validated', '{{\"n\":' || n || '}}', datetime({NOW}, 'unixepoch') FROM c; \
         UPDATE agent_runs SET progress_seq = 1000010 WHERE run_id = '{run}'"
    )));
    let history = bench.runwatch(&db, &format!("history {run}"));
    memory_row("`history RUN`, 1,000,000 events: peak memory", peak(&history), 32);
}
