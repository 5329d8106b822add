//! Any stored bytes are printed as harmless text, in every output format. `RUNWATCH_TEST_CASES` sets how many
//! databases are tried; the seed is fixed.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::size;
use crate::support::{CommandOutput, HOUR, MINUTE, Plain, Run, World, each};

const STATES: [&str; 8] =
    ["EXECUTING", "EXECUTING", "PLANNING", "QUEUED", "BLOCKED", "PAUSED", "UNKNOWN", "SUCCEEDED"];
const RUNS: usize = 3 * STATES.len();
const COLUMNS: [(&str, &str); 3] = [
    (
        "agent_runs",
        "run_id state progress_seq progress_kind progress_at updated_at lease_token lease_owner \
         leased_at queue created_at not_before current_tool retry_count",
    ),
    ("run_progress", "progress_seq kind detail_json recorded_at"),
    ("heartbeats", "worker_id ts seq state incarnation interval_s"),
];
const PIECES: [&[u8]; 30] = [
    b"\0",
    b"\n",
    b"\r\n",
    b"\t",
    b"\x1b[2J",
    b"\x1b]0;x\x07",
    b"\x7f",
    b"\xff\xfe",
    b"\xc2\x9b",
    b"\xe2\x80",
    "\u{202e}".as_bytes(),
    "\u{2028}".as_bytes(),
    "שלום".as_bytes(),
    "漢字👩‍🚀e\u{301}".as_bytes(),
    b"'",
    b"\"",
    b"\\",
    b"|",
    b"`",
    b"```",
    b" ",
    b"-",
    b"a",
    b"$(touch hit)",
    b"; touch hit #",
    b"<img src=x>",
    b"\"} 1\nforged 1",
    b"{\"a\":\"\\ud800\"}",
    b"{\"fingerprint\":1e999}",
    b"9999-12-31 23:59:60",
];

/// A SQLite value of any type. Its text need not be valid UTF-8.
#[derive(Clone, Debug)]
enum Cell {
    Null,
    Int(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Cell {
    fn bound(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let pieces = prop::collection::vec(select(&PIECES[..]), 0..5).prop_map(|it| it.concat());
    prop_oneof![4 => pieces, 1 => prop::collection::vec(any::<u8>(), 0..24)]
}

fn cell() -> impl Strategy<Value = Cell> {
    prop_oneof![
        1 => Just(Cell::Null),
        4 => select(&[i64::MIN, i64::MIN + 1, -1, 0, 1 << 32, i64::MAX - 1, i64::MAX][..]).prop_map(Cell::Int),
        2 => select(&[f64::INFINITY, f64::MIN, f64::MAX, 1e-300, 0.5][..]).prop_map(Cell::Real),
        5 => bytes().prop_map(Cell::Text),
        1 => bytes().prop_map(Cell::Blob),
    ]
}

/// Adds runs that each have one of `names` in all of their name columns, and then writes `cells` anywhere.
fn fill(world: &World, names: &[Vec<u8>], cells: &[(usize, usize, Cell)]) {
    let plain = Plain::new(world);
    plain.execute("BEGIN");
    for (index, state) in STATES.iter().cycle().take(RUNS).enumerate() {
        let id = format!("r{index}");
        plain.add(Run { seq: 2, ..Run::executing(&id, 5 * HOUR).in_state(state).held_by(&id) });
        plain.beat(&id, index as i64 % 3 * 3 * MINUTE, &id);
    }
    let additions = "ALTER TABLE agent_runs ADD current_tool; ALTER TABLE agent_runs ADD retry_count; \
                     ALTER TABLE heartbeats ADD incarnation; ALTER TABLE heartbeats ADD interval_s";
    plain.sql.execute_batch(additions).unwrap();
    for (index, name) in names.iter().enumerate() {
        for update in [
            "agent_runs SET run_id = ?1 || run_id, lease_owner = ?1, queue = ?1, current_tool = ?1 WHERE run_id = ?2",
            "run_progress SET run_id = ?1 || run_id, kind = ?1, detail_json = ?1 WHERE run_id = ?2",
            "heartbeats SET worker_id = ?1, state = ?1 WHERE worker_id = ?2",
        ] {
            let (name, id) = (Cell::Text(name.clone()), format!("r{index}"));
            plain.sql.execute(&format!("UPDATE {update}"), (name.bound(), id)).unwrap();
        }
    }
    let columns: Vec<_> = (COLUMNS.iter())
        .flat_map(|(table, names)| names.split(' ').map(move |name| (table, name)))
        .collect();
    for (column, row, cell) in cells {
        let (table, column) = columns[column % columns.len()];
        let update = format!("UPDATE OR IGNORE {table} SET {column} = ?1 WHERE rowid = {row}");
        plain.sql.execute(&update, [cell.bound()]).unwrap();
    }
    plain.execute("COMMIT");
}

/// Runs a command that must neither crash nor print a terminal control sequence.
#[track_caller]
fn shown(world: &World, arguments: &str) -> String {
    let ran = world.shell(&format!("COLUMNS=60 LANG=C.UTF-8 exec runwatch {arguments}"));
    assert!(matches!(ran.code, Some(0..=6)), "{ran:?}");
    let is_unsafe = |it: char| it != '\n' && it.is_control() || "\u{202e}\u{2028}".contains(it);
    assert!(!ran.stdout.contains(is_unsafe) && !ran.stderr.contains(is_unsafe), "{ran:?}");
    ran.stdout
}

fn check_json(text: &str) {
    for line in text.lines() {
        serde_json::from_str::<serde::de::IgnoredAny>(line).expect(line);
    }
}

fn check_nagios(text: &str) {
    let (first, details) = text.split_once('\n').unwrap();
    let (headline, performance) = first.split_once('|').unwrap();
    assert!(headline.starts_with("RUNWATCH ") && first.len() < 4096, "{first}");
    assert!(!details.contains('|'), "{details}");
    for pair in performance.split_whitespace() {
        let value = pair.split_once('=').unwrap().1.trim_end_matches(";;;0").trim_end_matches('s');
        assert!(value == "U" || value.chars().all(|it| it.is_ascii_digit() || it == '.'), "{pair}");
    }
}

fn check_prometheus(text: &str) {
    let mut seen = std::collections::HashSet::new();
    for line in text.lines().filter(|line| !line.starts_with("# ")) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        assert!(value.parse::<f64>().unwrap().is_finite() && seen.insert(series), "{line}");
        let unescaped = series.replace("\\\\", "").replace("\\\"", "");
        let outside: String = unescaped.split('"').step_by(2).collect();
        let is_syntax = |it: char| it.is_ascii_lowercase() || "_{}=,".contains(it);
        assert!(outside.starts_with("runwatch_") && outside.chars().all(is_syntax), "{line}");
        assert!(!unescaped.contains('\\'), "{line}");
    }
}

/// Asserts that stored text makes no markup outside a code span, and that each table row is as wide as its
/// header.
fn check_markdown(text: &str) {
    let mut width = None;
    for line in text.lines() {
        let bars = line.replace("\\|", "").matches('|').count();
        width = line.starts_with('|').then(|| width.unwrap_or(bars));
        assert!(width.is_none_or(|width| width == bars), "{line}");
        let (mut open, mut rest) = (None, line);
        while let Some(start) = rest.find('`') {
            assert!(open.is_some() || !rest[..start].contains(['<', '$']), "{line}");
            let after = rest[start..].trim_start_matches('`');
            let ticks = rest.len() - start - after.len();
            open = if open == Some(ticks) { None } else { open.or(Some(ticks)) };
            rest = after;
        }
        assert!(open.is_none() && !rest.contains(['<', '$']), "{line}");
    }
}

/// Asserts that a shell passes each suggested command its run's id as one word, and runs nothing else.
fn check_commands(world: &World, runs: &[Value]) {
    let mut script = "runwatch() { printf '%s\\0' \"$@\"; printf '\\0\\0'; }\n".to_owned();
    let mut ids = Vec::new();
    for run in runs {
        if let Some(command) = run["next"].as_array().unwrap().last() {
            script += &format!("{}\n", command.as_str().unwrap());
            ids.push(run["run_id"].as_str().unwrap().replace('\0', "\u{fffd}"));
        }
    }
    let ran = CommandOutput::of(world.program("bash"), script).exits(0);
    let calls: Vec<_> = ran.stdout.split_terminator("\0\0\0").collect();
    assert_eq!(calls.len(), ids.len());
    for (call, id) in calls.iter().zip(ids) {
        assert!(call.split('\0').any(|word| word == id), "{id:?} is not in {call:?}");
    }
    assert!(!world.path("hit").exists());
}

fn check_everything(world: &World) {
    for line in ["status", "stalled", "history", "reconcile", "lease show", "doctor"] {
        shown(world, line);
    }
    for line in ["status --at 1m", "history", "watch --once --dry-run"] {
        check_json(&shown(world, &format!("{line} -o jsonl")));
    }
    check_nagios(&shown(world, "stalled -o nagios"));
    check_prometheus(&shown(world, "stalled -o prometheus"));
    // Details may hold numbers and escapes that are valid JSON, but that `Value` cannot parse.
    let board = shown(world, "status -o json").replace("1e999", "1").replace("\\ud800\"}", "\"}");
    let board: Value = serde_json::from_str(&board).unwrap();
    let runs = board["runs"].as_array().unwrap();
    check_commands(world, runs);
    let ids = each(&board["runs"], "run_id");
    for id in ids.iter().filter(|id| !id.contains(['\0', '\u{fffd}'])).step_by(4) {
        let id = format!("-- {}", shlex::try_quote(id).unwrap());
        shown(world, &format!("status {id}"));
        check_markdown(&shown(world, &format!("history -o markdown {id}")));
    }
}

#[test]
fn stored_bytes_stay_text_in_every_output() {
    let config = ProptestConfig {
        cases: size("RUNWATCH_TEST_CASES", 4),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    let names = prop::collection::vec(bytes(), RUNS);
    let cells = prop::collection::vec((0..1000_usize, 1..=RUNS, cell()), 0..80);
    let outcome = TestRunner::new(config).run(&(names, cells), |(names, cells)| {
        let world = World::new();
        fill(&world, &names, &cells);
        check_everything(&world);
        world.ok("init");
        shown(&world, "watch --once");
        shown(&world, "pause --verdict stalled --yes --reason drill");
        check_everything(&world);
        Ok(())
    });
    assert!(outcome.is_ok(), "the first panic above says why");
}

#[test]
fn a_command_for_an_id_with_a_nul_does_not_reach_the_run_without_it() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("pay\0-1", HOUR));
    plain.add(Run::executing("pay-1", HOUR));
    world.ok("init");
    let runs = world.json(1, "stalled")["runs"].take();
    let odd = runs.as_array().unwrap().iter().find(|run| run["run_id"] != "pay-1").unwrap();
    world.shell(odd["next"][0].as_str().unwrap()).exits(5);
    assert_eq!(world.status("pay-1")["lease_token"], 42);
}

#[test]
fn a_long_name_does_not_push_out_the_performance_data() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("moving", 0));
    plain.add(Run { queue: Some(&"漢".repeat(5000)), ..Run::queued("starved", HOUR) });
    check_nagios(&world.run("stalled -o nagios").says("starved").stdout);
}

#[test]
fn queues_whose_names_print_alike_do_not_add_their_ages() {
    let world = World::new();
    let plain = Plain::new(&world);
    for queue in ["a\nb", "a\\nb"] {
        plain.add(Run { queue: Some(queue), ..Run::queued(queue, MINUTE) });
    }
    let metrics = world.run("stalled -o prometheus").exits(0).stdout;
    let age = metrics.lines().find(|line| line.starts_with("runwatch_oldest_claimable")).unwrap();
    assert!(age.ends_with("} 60"), "{age}");
}
