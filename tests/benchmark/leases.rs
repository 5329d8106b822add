//! One `worker serve` that holds many leases at once.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::data::Bench;
use crate::measure::{memory_row, proc_figure, time};

const LEASES: i64 = 1000;
/// Heartbeats of each lease before the figures are read.
const ROUNDS: i64 = 5;
const MOST_CONNECTIONS: usize = 2;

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
    let (started, mut connections) = (Instant::now(), 0);
    while sql.query_row(query, [ROUNDS], |row| row.get::<_, i64>(0)).unwrap() < LEASES {
        assert!(started.elapsed() < Duration::from_secs(600), "not every lease beats");
        connections = connections.max(count_connections(server.id()));
        std::thread::sleep(Duration::from_millis(100));
    }
    let work = "one `worker serve` with 1,000 leases";
    memory_row(&format!("{work}: peak memory"), proc_figure(server.id(), "status", "VmHWM:"), 64);
    let verdict = if connections <= MOST_CONNECTIONS { "met" } else { "**missed**" };
    println!("| {work}: connections | {connections} | | | | {MOST_CONNECTIONS}: {verdict} |");
    let stalled = time(bench.runwatch(&db, "stalled")).as_secs_f64() * 1000.0;
    println!("| `stalled` meanwhile | {stalled:.1} ms | | | | |");
    drop(requests);
    server.wait().unwrap();
}

/// Each SQLite connection opens the write-ahead log once.
fn count_connections(pid: u32) -> usize {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let paths = files.filter_map(|file| file.path().read_link().ok());
    paths.filter(|path| path.ends_with("leases.db-wal")).count()
}
