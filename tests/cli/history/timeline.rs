//! Order, windows, filters, folding and JSON lines.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::{json_lines, names, work};
use crate::support::{
    CommandOutput, HOUR, MINUTE, Plain, Run, Running, SECOND, Shape, WORK, World, assert_has, each,
};

/// Run `a` passes from w1 to w2, while w2 also works on `b`.
fn fleet() -> World {
    let world = World::initialised();
    let token = world.start("a", "w1", "--retry-safe");
    work(&world, "a", token, 1);
    world.advance(MINUTE);
    let token = world.start("b", "w2", "");
    work(&world, "b", token, 1);
    world.advance(HOUR);
    world.operate(0, "lease revoke a --actor admin");
    let token = world.claim("a", "w2", "");
    work(&world, "a", token, 2);
    world
}

#[test]
fn filters_choose_events() {
    let world = fleet();
    let listed = |flags: &str| {
        names(world.ok(&format!("history {flags}"))["events"].as_array().unwrap())
            .join(" ")
            .replace(WORK, "work")
    };
    assert_eq!(
        listed(""),
        "a:enqueue a:claim a:work b:enqueue b:claim b:work a:revoke a:claim a:work"
    );
    assert_eq!(listed("--worker w1"), "a:claim a:work a:revoke");
    assert_eq!(listed("--worker '*2' --type progress"), "b:work a:work");
    assert_eq!(listed("--actor admin"), "a:revoke");
    assert_eq!(listed("--run b --kind claim,TOOL_*"), "b:claim b:work");
    assert_eq!(listed("--since 04:01 --until '30m ago'"), "b:enqueue b:claim b:work");
    assert_eq!(listed("a --at 04:30"), "a:enqueue a:claim a:work");
}

#[test]
fn a_window_is_echoed_or_refused_with_an_example() {
    let world = fleet();
    let window = json!({"since": "2026-08-17T00:00:00.000Z", "until": "2026-08-18T04:30:00.000Z"});
    assert_has(&world.ok("history --since yesterday --until 04:30"), window);
    world.run("history --since 45").exits(2).says("45m ago");
    world.run("history --since 01/02/2026").exits(2).says("2026-08-18");
    world.run("history --since 1h --until 2h").exits(2).says("before it starts");
    world.run("history absent").exits(5);
}

#[test]
fn sources_merge_by_time_and_a_missing_one_is_reported() {
    let world = World::new();
    let (one, two) =
        (Plain::at(&world, "1.db", Shape::FULL), Plain::at(&world, "2.db", Shape::FULL));
    one.execute(
        "INSERT INTO run_progress VALUES ('a', 1, 'first', NULL, '2026-08-18T10:00:00+09:00')",
    );
    two.execute("INSERT INTO run_progress VALUES ('b', 1, 'second', NULL, 1787018400)");
    one.execute(
        "INSERT INTO run_progress VALUES ('a', 2, 'third', '{oops', '2026-08-18 03:00:00')",
    );
    let lines =
        json_lines(&world.run("history --db 1.db --db 2.db --db 3.db -o jsonl").exits(3).stdout);
    assert_eq!(names(&lines), ["a:first", "b:second", "a:third"]);
    assert_has(
        &lines[2],
        json!({"schema": 1, "type": "progress", "source": "1.db", "detail": "{oops"}),
    );
    assert_has(&lines[3], json!({"type": "summary", "complete": false, "event_count": 3}));
    // The run's row is gone, but its events remain.
    assert_has(&world.ok("history a --db 1.db"), json!({"run": null, "event_count": 2}));
}

#[test]
fn an_event_with_no_readable_time_is_never_dropped_in_silence() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", MINUTE));
    plain.execute("UPDATE run_progress SET recorded_at = 'soon' WHERE progress_seq = 1");
    assert_eq!(each(&world.ok("history")["events"], "seq"), ["2", "3", "1"]);
    world.run("history --since 1h").exits(3).says("1 event left out");
}

#[test]
fn repeats_and_silences_fold() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", 47 * MINUTE).held_by("w"));
    for minute in (0..47).rev() {
        plain.append("r", minute * MINUTE + SECOND, "retry", "\x1b[2J");
        plain.beat("w", minute * MINUTE + 30 * SECOND, "r");
        plain.beat("w", minute * MINUTE, "r");
    }
    let shown = world.run("history r").exits(0).says("the same 46 more times");
    let shown =
        shown.says("47m without progress so far, 94 heartbeats").says("last confirmed boundary");
    assert!(!shown.stdout.contains('\x1b'));
    assert_eq!(world.run("history r --all").stdout.matches("retry").count(), 47);
}

#[test]
fn a_long_record_is_sorted_and_a_slow_reader_holds_no_lock() {
    const EVENTS: usize = 30_000;
    let world = World::new();
    let plain = Plain::new(&world);
    plain.execute(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {EVENTS}) \
         INSERT INTO run_progress SELECT 'r' || i, 1, 'step', printf('\"%0200d\"', i), 1787000000 - i FROM n"
    ));
    let mut reader =
        Running(world.command("history -o jsonl").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(reader.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains(&format!("\"r{EVENTS}\"")));
    // With a rollback journal, this write would fail if a read were still open.
    plain.beat("w", 0, "");
    for run in (1..EVENTS).rev() {
        assert!(lines.next().unwrap().contains(&format!("\"r{run}\"")));
    }
    assert!(lines.next().unwrap().contains(r#""complete":true"#));
    assert_eq!(reader.wait(), Some(0));
    world.run("history").exits(0).says("29800 earlier events not shown");
    let mut cramped = world.command("history -o jsonl");
    cramped.env("TMPDIR", world.path("absent"));
    CommandOutput::of(cramped, "").exits(3).says("TMPDIR");
}
