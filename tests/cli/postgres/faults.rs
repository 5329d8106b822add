//! Connections that break and clients that freeze, at the worst moment.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::StoreWorld;
use crate::support::{WORK, assert_has, wait_until};

/// What becomes of the first COMMIT that a client sends.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    NeverArrives,
    AnswerIsLost,
    AnswerAndServerAreLost,
    /// Both sides stay connected and receive nothing, as if the client had been paused.
    IsHeldBack,
}

/// Starts a proxy to the server that injects `fault`. Returns the `--db` flag for it, and a flag that is set
/// once the fault has happened.
fn relay(bench: &StoreWorld, fault: Fault) -> (String, Arc<AtomicBool>) {
    let folder = &bench.server.unwrap().folder;
    let (socket, own) = (folder.join(".s.PGSQL.5432"), bench.path(".s.PGSQL.5432"));
    let listener = UnixListener::bind(&own).unwrap();
    let has_struck = Arc::new(AtomicBool::new(false));
    let struck = Arc::clone(&has_struck);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            if fault != Fault::AnswerAndServerAreLost || !struck.load(Ordering::SeqCst) {
                let (server, struck) = (UnixStream::connect(&socket).unwrap(), Arc::clone(&struck));
                std::thread::spawn(move || forward(client, server, fault, &struck));
            }
        }
    });
    let url = bench.db.replace(folder.to_str().unwrap(), bench.path("").to_str().unwrap());
    (format!("--db '{url}'"), has_struck)
}

fn forward(mut client: UnixStream, mut server: UnixStream, fault: Fault, struck: &AtomicBool) {
    let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let sent = &buffer[..length];
        if sent.ends_with(b"COMMIT\0") && !struck.swap(true, Ordering::SeqCst) {
            if fault == Fault::IsHeldBack {
                continue;
            }
            client.shutdown(Shutdown::Both).unwrap();
            if fault == Fault::NeverArrives {
                break;
            }
        }
        if server.write_all(sent).is_err() {
            break;
        }
    }
    let _ = server.shutdown(Shutdown::Write);
}

fn working() -> Option<StoreWorld> {
    let bench = StoreWorld::postgres()?;
    bench.ok("init");
    bench.start("r1", "w1", "--retry-safe");
    Some(bench)
}

#[test]
fn a_lost_commit_is_reported_as_it_really_ended() {
    for (fault, exit, code, events) in [
        (Fault::NeverArrives, 3, json!("unavailable"), "0"),
        (Fault::AnswerIsLost, 0, json!(null), "1"),
        (Fault::AnswerAndServerAreLost, 3, json!("outcome_unknown"), "1"),
    ] {
        let Some(bench) = working() else { return };
        let (db, has_struck) = relay(&bench, fault);
        let answer = bench.json(exit, &format!("worker progress r1 --token 1 --kind {WORK} {db}"));
        assert!(has_struck.load(Ordering::SeqCst));
        assert_eq!(answer["error"]["code"], code);
        assert_eq!(bench.value("SELECT count(*) FROM run_progress"), events);
    }
}

#[test]
fn a_paused_writer_does_not_keep_its_run() {
    let Some(bench) = working() else { return };
    let (db, has_struck) = relay(&bench, Fault::IsHeldBack);
    let mut paused =
        bench.spawn("paused", &format!("worker progress r1 --token 1 --kind {WORK} {db}"));
    wait_until("the writer holds the row", || has_struck.load(Ordering::SeqCst));
    assert_has(&bench.operate(0, "lease revoke r1 --force")["run"], json!({"state": "QUEUED"}));
    assert_eq!(paused.wait(), Some(3));
    assert_eq!(bench.value("SELECT count(*) FROM run_progress"), "0");
}

#[test]
fn a_claim_passes_over_a_locked_run_and_a_read_counts_it() {
    let Some(bench) = working() else { return };
    bench.ok("enqueue first");
    bench.ok("enqueue second");
    let mut holder = bench.client();
    holder
        .batch_execute("BEGIN; SELECT 1 FROM agent_runs WHERE run_id = 'first' FOR UPDATE")
        .unwrap();
    assert_has(&bench.ok("status")["fleet"], json!({"claimable": 2}));
    assert_has(&bench.ok("worker claim --worker w2")["run"], json!({"run_id": "second"}));
}

#[test]
fn a_follower_misses_no_event_that_commits_out_of_order() {
    let Some(bench) = working() else { return };
    bench.start("r2", "w2", "");
    let _follower = bench.spawn("follower", "history --follow -o jsonl");
    let count = |text: &str| bench.read("follower.out").matches(text).count();
    wait_until("the past is printed", || count("w2") > 0);
    let mut slow = bench.client();
    slow.batch_execute(
        "BEGIN; UPDATE agent_runs SET state = 'VERIFYING', progress_seq = 1 WHERE run_id = 'r1';
         INSERT INTO run_progress VALUES ('r1', 1, 'early_and_slow', NULL, now())",
    )
    .unwrap();
    bench.ok("worker step r2 --token 1 --tool late_and_quick");
    bench.ok("worker finish r2 --token 1 --outcome succeeded");
    wait_until("the later event is printed", || count("run_succeeded") > 0);
    slow.batch_execute("COMMIT").unwrap();
    wait_until("the earlier ones are too", || {
        count("early_and_slow") > 0 && count("sql_change") > 0
    });
    assert_eq!([count("early_and_slow"), count("sql_change")], [1, 1]);
}
