//! The peak memory of the largest reads, and of the processes that run for long.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixDatagram;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::data::{Bench, NOW, Size, some_run};
use crate::measure::{peak, print_row, proc_figure, time};

const LEASES: i64 = 1000;
/// Heartbeats of each lease before the figure is read.
const ROUNDS: i64 = 5;

fn print_memory(work: &str, kibibytes: u64) {
    print_row(&[work, &format!("{} MiB", kibibytes.div_ceil(1024))]);
}

pub fn reads(bench: &Bench) {
    let measure =
        |work: &str, db: &str, line: &str| print_memory(work, peak(&bench.runwatch(db, line)));
    measure("`stalled`, 100,000 live runs", &bench.adopted("busy", Size::BUSY), "stalled -o json");

    let small = bench.folder.join(bench.adopted("small", Size::SMALL));
    fs::create_dir_all(bench.folder.join("many")).unwrap();
    for number in 0..200 {
        fs::copy(&small, bench.folder.join(format!("many/{number}.db"))).unwrap();
    }
    measure("`stalled`, 200 databases of 50 live runs", "many/*.db", "stalled -o json");

    let (db, run) = (bench.scratch("tenth", Size::TENTH), some_run());
    measure("`history -o jsonl`, 1,070,000 events", &db, "history -o jsonl");
    time(bench.sqlite3(&db, &format!(
        "WITH RECURSIVE c(n) AS (SELECT 11 UNION ALL SELECT n + 1 FROM c WHERE n < 1000010) \
         INSERT INTO run_progress SELECT '{run}', n, 'diff_validated', '{{\"n\":' || n || '}}', datetime({NOW}, 'unixepoch') FROM c; \
         UPDATE agent_runs SET progress_seq = 1000010 WHERE run_id = '{run}'"
    )));
    measure("`history RUN`, 1,000,000 events", &db, &format!("history {run}"));
}

/// The watchdog tells systemd of each pass, which is how they are counted here.
pub fn watchdog(bench: &Bench) {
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
    for pass in 1..=100 {
        assert!(socket.recv(&mut [0; 1024]).unwrap() > 0);
        if [10, 100].contains(&pass) {
            let work = format!("`watch`, 10,000 live runs, after {pass} passes");
            print_memory(&work, proc_figure(dog.id(), "status", "VmHWM:"));
        }
    }
    dog.kill().unwrap();
    dog.wait().unwrap();
}

pub fn leases(bench: &Bench) {
    let folder = tempfile::tempdir_in(&bench.folder).unwrap();
    let db = folder.path().join("leases.db").display().to_string();
    time(bench.runwatch(&db, "init"));
    let mut command = bench.runwatch(&db, "worker serve --worker w --beat-every 2s");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    for number in 0..LEASES {
        writeln!(requests, r#"{{"command": "claim", "run": "run-{number}"}}"#).unwrap();
        let answer: serde_json::Value =
            serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        assert_eq!(answer["token"], 1, "{answer}");
    }

    let sql = rusqlite::Connection::open(&db).unwrap();
    let query = "SELECT count(DISTINCT state) FROM heartbeats WHERE seq >= ?1";
    let started = Instant::now();
    while sql.query_row(query, [ROUNDS], |row| row.get::<_, i64>(0)).unwrap() < LEASES {
        assert!(started.elapsed() < Duration::from_secs(600), "not every lease beats");
        std::thread::sleep(Duration::from_millis(100));
    }
    print_memory("`worker serve`, 1,000 leases", proc_figure(server.id(), "status", "VmHWM:"));
    drop(requests);
    server.wait().unwrap();
}
