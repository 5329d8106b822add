//! Each comparison.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::data::{Bench, NOW, Size, binary, some_run};
use crate::measure::{memory_row, peak, proc_figure, row, side_by_side, time};

const WORKING: &str = "r.state IN ('PLANNING', 'EXECUTING', 'VERIFYING')";
const KIND: &str = "tool_outcome_confirmed";

/// The best that a person could add for `stale_runs`.
pub fn index_by_hand() -> String {
    format!("CREATE INDEX by_hand ON agent_runs (run_id) WHERE {}", WORKING.replace("r.", ""))
}

fn limit() -> String {
    format!("datetime({NOW} - 600, 'unixepoch')")
}

fn one_run() -> String {
    let run = some_run();
    format!(
        "SELECT * FROM agent_runs WHERE run_id = '{run}'; SELECT * FROM run_progress WHERE run_id = '{run}'"
    )
}

/// Working runs whose newest event is old, each with its owner's newest beat.
fn stale_runs(limit: &str, newest: &str) -> String {
    format!(
        "SELECT r.*, (SELECT ts FROM heartbeats WHERE worker_id = r.lease_owner ORDER BY {newest} DESC LIMIT 1) FROM agent_runs r \
         WHERE {WORKING} AND (SELECT recorded_at FROM run_progress p WHERE p.run_id = r.run_id ORDER BY progress_seq DESC LIMIT 1) < {limit}"
    )
}

/// A comparison means nothing unless both sides find the same runs.
fn check_same_runs(mut ours: Command, mut theirs: Command) {
    let json = |command: &mut Command| {
        serde_json::from_slice::<serde_json::Value>(&command.output().unwrap().stdout).unwrap()
    };
    let count = |runs: &serde_json::Value| runs.as_array().unwrap().len();
    assert_eq!((count(&json(&mut ours)["runs"]), count(&json(&mut theirs))), (100, 100));
}

pub fn status(bench: &Bench) {
    let db = bench.adopted("full", Size::FULL);
    let line = format!("status {} -o json", some_run());
    let times = side_by_side(
        200,
        || time(bench.runwatch(&db, &line)),
        || time(bench.sqlite3(&db, &one_run())),
    );
    row("`status RUN`", "`sqlite3`: the row and its events", times, Some(1.25));
}

pub fn stalled(bench: &Bench) {
    let obvious = format!(
        "SELECT r.* FROM agent_runs r JOIN run_progress p USING (run_id) WHERE {WORKING} GROUP BY r.run_id HAVING max(p.recorded_at) < {}",
        limit(),
    );
    let cases = [
        (
            "`stalled`",
            bench.adopted("full", Size::FULL),
            "`sqlite3`: stale runs, indexed by hand",
            stale_runs(&limit(), "rowid"),
            21,
            2.0,
        ),
        (
            "`stalled` before `init`",
            bench.plain("full", Size::FULL),
            "`sqlite3`: stale runs, no index",
            obvious,
            5,
            1.0,
        ),
    ];
    for (work, db, beside, sql, rounds, goal) in cases {
        let (ours, theirs) =
            (|| bench.runwatch(&db, "stalled -o json"), || bench.sqlite3(&db, &sql));
        check_same_runs(ours(), theirs());
        row(work, beside, side_by_side(rounds, || time(ours()), || time(theirs())), Some(goal));
    }
}

pub fn scaling(bench: &Bench) {
    let (full, tenth) = (bench.scratch("full", Size::FULL), bench.scratch("tenth", Size::TENTH));
    for (work, line, rounds) in [
        ("`stalled`", "stalled -o json", 21),
        ("`status`", "status -o json", 21),
        ("a watchdog pass", "watch --once --interval 1m", 21),
        ("`worker claim`", "worker claim --worker new", 101),
    ] {
        let times = side_by_side(
            rounds,
            || time(bench.runwatch(&full, line)),
            || time(bench.runwatch(&tenth, line)),
        );
        row(work, "itself, on a tenth of the history", times, Some(1.2));
    }
}

pub fn history(bench: &Bench) {
    let db = bench.adopted("tenth", Size::TENTH);
    let ours = || bench.runwatch(&db, "history -o jsonl");
    let times =
        side_by_side(3, || time(ours()), || time(bench.sqlite3(&db, "SELECT * FROM run_progress")));
    row("`history -o jsonl`, 1,070,000 events", "`sqlite3 -json`", times, Some(1.5));
    memory_row("its peak memory", peak(&ours()), 32);
}

fn fenced_write(run: &str) -> [String; 2] {
    [
        format!(
            "UPDATE agent_runs SET progress_seq = progress_seq + 1, progress_kind = '{KIND}', progress_at = {0}, updated_at = {0} \
             WHERE run_id = '{run}' AND lease_token = 1",
            limit(),
        ),
        format!(
            "INSERT INTO run_progress SELECT run_id, progress_seq, '{KIND}', '{{\"n\":' || progress_seq || '}}', progress_at FROM agent_runs WHERE run_id = '{run}'"
        ),
    ]
}

pub fn writes(bench: &Bench) {
    let (db, run) = (bench.scratch("full", Size::FULL), some_run());
    let sql = format!(
        "PRAGMA synchronous = FULL; BEGIN IMMEDIATE; {}; COMMIT",
        fenced_write(&run).join("; ")
    );
    let beside = "`sqlite3`: the fenced UPDATE and INSERT";
    let mut calls = 0..;
    let progress = || {
        let detail = format!(r#"{{"n":{}}}"#, calls.next().unwrap());
        time(bench.runwatch(
            &db,
            &format!("worker progress {run} --token 1 --kind {KIND} --detail '{detail}'"),
        ))
    };
    row(
        "`worker progress`",
        beside,
        side_by_side(200, progress, || time(bench.sqlite3(&db, &sql))),
        Some(1.5),
    );
    let hook = || {
        let call = calls.next().unwrap();
        let event = serde_json::json!({
            "hook_event_name": "PostToolUse", "session_id": "chat", "cwd": "/", "tool_name": "Read",
            "tool_use_id": format!("call-{call}"), "tool_input": {"page": call}, "tool_response": "text",
        });
        fs::write(bench.folder.join("event.json"), event.to_string()).unwrap();
        let mut command = bench.runwatch(&db, "worker hook");
        command.stdin(fs::File::open(bench.folder.join("event.json")).unwrap());
        time(command)
    };
    row(
        "`worker hook`",
        beside,
        side_by_side(200, hook, || time(bench.sqlite3(&db, &sql))),
        Some(1.5),
    );
}

pub fn client(bench: &Bench) {
    const CALLS: usize = 200;
    let path = bench.folder.join(bench.scratch("full", Size::FULL));
    let mut worker =
        runwatch::Worker::connect(&path, "client").unwrap().first_phase(runwatch::Phase::Executing);
    let lease = worker.claim().unwrap().unwrap();
    let connection = rusqlite::Connection::open(&path).unwrap();
    connection.execute_batch("PRAGMA synchronous = FULL").unwrap();
    let [update, insert] = fenced_write(&some_run());
    let timed = |call: &mut dyn FnMut(usize)| {
        let started = Instant::now();
        (0..CALLS).for_each(call);
        started.elapsed()
    };
    let ours = || {
        timed(&mut |call| {
            lease.progress(runwatch::Progress::ToolOutcomeConfirmed, &[call]).unwrap()
        })
    };
    let theirs = || {
        timed(&mut |_| {
            for sql in ["BEGIN IMMEDIATE", &update, &insert, "COMMIT"] {
                connection.prepare_cached(sql).unwrap().execute([]).unwrap();
            }
        })
    };
    row(
        "the client's `progress`, 200 calls",
        "the same two statements in rusqlite",
        side_by_side(15, ours, theirs),
        Some(1.0 / 0.7),
    );
}

/// A call is three events: its start, its result, and the end of its batch.
pub fn agents(bench: &Bench) {
    let db = bench.scratch("tenth", Size::TENTH);
    let mut calls = 0..;
    let call = || {
        let id = format!("call-{}", calls.next().unwrap());
        let call =
            serde_json::json!({"tool_name": "Read", "tool_use_id": id, "tool_input": {"page": id}});
        let hear = |name: &str| {
            let mut event = call.clone();
            (event["hook_event_name"], event["session_id"]) = (name.into(), "chat".into());
            (event["tool_response"], event["tool_calls"]) =
                ("text".into(), serde_json::json!([call]));
            fs::write(bench.folder.join("event.json"), event.to_string()).unwrap();
            let mut command = bench.runwatch(&db, "worker hook");
            command.stdin(fs::File::open(bench.folder.join("event.json")).unwrap());
            time(command)
        };
        ["PreToolUse", "PostToolUse", "PostToolBatch"].into_iter().map(hear).sum()
    };
    let took = side_by_side(100, call, Duration::default).0;
    let verdict = if took <= Duration::from_millis(10) { "met" } else { "**missed**" };
    println!(
        "| `worker hook`, the three events of a call | {:.1} ms | | | | 10 ms: {verdict} |",
        took.as_secs_f64() * 1000.0
    );

    let client = bench.runwatch(&db, "worker client python").output().unwrap().stdout;
    fs::write(bench.folder.join("runwatch.py"), client).unwrap();
    let [update, insert] = fenced_write("plain");
    let script = include_str!("client.py");
    let output = bench
        .program("python3", &["-c", script, &db, &binary(), &update, &insert])
        .output()
        .unwrap();
    let (ours, theirs) = serde_json::from_slice(&output.stdout).unwrap();
    let times = (Duration::from_secs_f64(ours), Duration::from_secs_f64(theirs));
    row(
        "the Python client's `progress`, 200 calls",
        "the same two statements in Python's `sqlite3`",
        times,
        Some(2.0),
    );
}

pub fn many(bench: &Bench) {
    let small = bench.adopted("small", Size::SMALL);
    fs::create_dir_all(bench.folder.join("many")).unwrap();
    let mut script = String::new();
    for number in 0..200 {
        fs::copy(bench.folder.join(&small), bench.folder.join(format!("many/{number}.db")))
            .unwrap();
        script +=
            &format!(".open --readonly many/{number}.db\n{};\n", stale_runs(&limit(), "rowid"));
    }
    fs::write(bench.folder.join("many.sql"), script).unwrap();
    let ours = || bench.runwatch("many/*.db", "stalled -o json");
    let times =
        side_by_side(11, || time(ours()), || time(bench.sqlite3(":memory:", ".read many.sql")));
    row("`stalled` over 200 databases", "one `sqlite3`: stale runs, in turn", times, Some(1.0));
    memory_row("its peak memory", peak(&ours()), 64);
}

/// The watchdog tells systemd of each pass, which is how they are counted here.
pub fn watchdog(bench: &Bench) {
    const PASSES: u64 = 1000;
    const WARM: u64 = 100;
    let db = bench.scratch("tenth", Size::TENTH);
    let folder = tempfile::tempdir().unwrap();
    let socket = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut command = bench.runwatch(&db, "watch --interval 1ms");
    let mut dog = command
        .env("NOTIFY_SOCKET", folder.path().join("notify"))
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let figure = |file, name| proc_figure(dog.id(), file, name);
    let after = |passes| {
        (0..passes).for_each(|_| assert!(socket.recv(&mut [0; 1024]).unwrap() > 0));
        (figure("status", "VmHWM:"), figure("io", "wchar:"))
    };
    let ((early, written), (late, total)) = (after(WARM + 1), after(PASSES - WARM));
    dog.kill().unwrap();
    dog.wait().unwrap();
    memory_row("a watchdog's peak memory after 100 passes", early, 48);
    memory_row("and after 1,000", late, 48);
    println!(
        "| what it writes in a pass | {:.1} KiB | | | | |",
        (total - written) as f64 / 1024.0 / (PASSES - WARM) as f64
    );
}

pub fn postgres(bench: &Bench) {
    let Ok(url) = std::env::var("RUNWATCH_BENCH_POSTGRES") else { return };
    let psql =
        |sql: &str| bench.program("psql", &["-XqAt", "-v", "ON_ERROR_STOP=1", "-c", sql, &url]);
    let must = |sql: &str| assert!(psql(sql).status().unwrap().success(), "{sql}");
    let ours = |line: &str| bench.runwatch(&url, line);
    // The server's clock runs on, so the present is set again before each comparison.
    let refresh = || {
        must(&format!(
            "UPDATE run_progress p SET recorded_at = now() FROM agent_runs r WHERE {WORKING} AND p.run_id = r.run_id \
               AND p.progress_seq = 10 AND r.progress_at > (SELECT max(progress_at) FROM agent_runs r WHERE {WORKING}) - interval '10 minutes';
             INSERT INTO heartbeats SELECT 'w' || n, now(), 0, 'busy' FROM generate_series(0, 999) n"
        ));
    };
    eprintln!("loading PostgreSQL");
    must(
        &Size::FULL
            .script("timestamptz", |seconds| format!("now() - ({seconds}) * interval '1 second'")),
    );
    must("VACUUM ANALYZE");
    refresh();
    let limit = "now() - interval '10 minutes'";
    let obvious = format!(
        "SELECT r.* FROM agent_runs r JOIN run_progress p USING (run_id) WHERE {WORKING} GROUP BY r.run_id HAVING max(p.recorded_at) < {limit}"
    );
    let times = side_by_side(3, || time(ours("stalled -o json")), || time(psql(&obvious)));
    row("PostgreSQL: `stalled` before `init`", "`psql`: stale runs, no index", times, Some(1.0));
    let history = |hours: u32| time(ours(&format!("history --since {hours}h -o jsonl")));
    let window = |work: &str, hours: u32| {
        let sql = format!(
            "SELECT row_to_json(p) FROM run_progress p WHERE recorded_at > now() - interval '{hours} hours'"
        );
        let times = side_by_side(3, || history(hours), || time(psql(&sql)));
        row(&format!("PostgreSQL: {work}"), "`psql`: `row_to_json`", times, None);
    };
    window("`history --since 1h -o jsonl` before `init`", 1);
    time(ours("init"));
    must(&format!("{}; ANALYZE", index_by_hand()));
    refresh();
    let times =
        side_by_side(11, || time(ours("stalled -o json")), || time(psql(&stale_runs(limit, "ts"))));
    row("PostgreSQL: `stalled`", "`psql`: stale runs, indexed by hand", times, None);
    let line = format!("status {} -o json", some_run());
    row(
        "PostgreSQL: `status RUN`",
        "`psql`: the row and its events",
        side_by_side(51, || time(ours(&line)), || time(psql(&one_run()))),
        None,
    );
    window("`history --since 1h -o jsonl`, 80,000 events", 1);
    window("`--since 30h`, 1,100,000 events", 30);
}
