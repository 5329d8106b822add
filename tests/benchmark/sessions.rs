//! `stalled --db agents:` over long sessions of Claude Code, beside short ones.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::data::{Bench, NOW};
use crate::measure::{peak, print_comparison, print_row, side_by_side, time};

const LIVE: usize = 50;
const OLD: usize = 5_000;
const LONG_BYTES: usize = 20_000_000;
const SHORT_CALLS: usize = 3;
/// Each call's result has this many bytes, and is in its row twice.
const OUTPUT_BYTES: usize = 2_000;

/// The rows of one call, with members of the sizes that the real program writes.
fn call(session: usize, number: usize, seconds_ago: usize) -> String {
    let at = chrono::DateTime::from_timestamp(NOW - seconds_ago as i64, 0).unwrap().to_rfc3339();
    let (id, output) =
        (format!("call-{number}"), format!("{number:08} passed\n").repeat(OUTPUT_BYTES / 16));
    let input = json!({"command": format!("cargo test --test part_{number}"), "description": "Run the tests of one part"});
    let rows = [
        json!({"type": "api-request", "digest": "0".repeat(600)}),
        json!({"type": "assistant", "message": {"id": id, "stop_reason": "tool_use", "usage": {"input_tokens": 9000, "details": "0".repeat(400)},
            "content": [{"type": "tool_use", "id": id, "name": "Bash", "input": input}]}}),
        json!({"type": "user", "toolUseResult": {"stdout": output},
            "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}}),
    ];
    let line = |mut row: Value| {
        (row["timestamp"], row["cwd"]) = (at.clone().into(), format!("/src/tree-{session}").into());
        row["uuid"] = "0".repeat(300).into();
        format!("{row}\n")
    };
    rows.map(line).concat()
}

/// Writes a session that is one turn of `calls` different calls, so that no prompt shortens the look back.
fn write_session(home: &Path, session: usize, calls: usize, ended_ago: usize) {
    let folder = home.join(format!(".claude/projects/-src-tree-{}", session % LIVE));
    fs::create_dir_all(&folder).unwrap();
    let mut file =
        BufWriter::new(File::create(folder.join(format!("session-{session}.jsonl"))).unwrap());
    for number in 0..calls {
        file.write_all(call(session, number, ended_ago + calls - number).as_bytes()).unwrap();
    }
    let ended_at = SystemTime::UNIX_EPOCH + Duration::from_secs(NOW as u64 - ended_ago as u64);
    file.into_inner().unwrap().set_modified(ended_at).unwrap();
}

/// A command that reads a home with live sessions of `calls` calls each, and `old` that ended a week ago.
fn fleet(bench: &Bench, name: &str, calls: usize, old: usize) -> impl Fn() -> Command {
    let home = bench.folder.join(name);
    if !home.exists() {
        (0..LIVE).for_each(|session| write_session(&home, session, calls, 0));
        (LIVE..LIVE + old).for_each(|session| write_session(&home, session, 1, 7 * 86_400));
    }
    // This process stands in for every agent.
    fs::create_dir_all(home.join(".claude/sessions")).unwrap();
    for session in 0..LIVE {
        let file = json!({"pid": std::process::id(), "sessionId": format!("session-{session}"), "status": "busy"});
        fs::write(home.join(format!(".claude/sessions/{session}.json")), file.to_string()).unwrap();
    }
    let source = format!("agents:{}", home.display());
    let answer: Value = serde_json::from_slice(
        &bench.runwatch(&source, "stalled -o json").output().unwrap().stdout,
    )
    .unwrap();
    assert_eq!(answer["fleet"]["verdicts"], json!({"ok": LIVE}), "{answer}");
    move || bench.runwatch(&source, "stalled")
}

fn long_fleet(bench: &Bench) -> impl Fn() -> Command {
    fleet(bench, "long-sessions", LONG_BYTES.div_ceil(call(0, 0, 0).len()), OLD)
}

pub fn sessions(bench: &Bench) {
    let (long, short) = (long_fleet(bench), fleet(bench, "short-sessions", SHORT_CALLS, 0));
    let list = || {
        let started = Instant::now();
        let folders = fs::read_dir(bench.folder.join("long-sessions/.claude/projects")).unwrap();
        let files = folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
        assert_eq!(
            files.filter(|file| file.as_ref().unwrap().metadata().is_ok()).count(),
            LIVE + OLD
        );
        started.elapsed()
    };
    let times = side_by_side(21, || time(long()).saturating_sub(list()), || time(short()));
    print_comparison("`stalled --db agents:`, less the time to list the files", times);
}

pub fn memory(bench: &Bench) {
    let mebibytes = peak(&long_fleet(bench)()) / 1024;
    print_row(&[
        "`stalled --db agents:`, 50 sessions of 20 MB among 5,000",
        &format!("{mebibytes} MiB"),
    ]);
}
