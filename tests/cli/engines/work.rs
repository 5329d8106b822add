//! What `status RUN` and `reconcile` show of a run's work, and where none of it may go.

use serde_json::json;

use super::configure;
use super::mappings::with;
use crate::support::{World, assert_has};

/// `{"args": ("A-17",), "kwargs": {"api_key": "hunter2"}}`, as Python pickles it.
const ARGUMENTS: &str =
    "gASVNQAAAAAAAAB9lCiMBGFyZ3OUjARBLTE3lIWUjAZrd2FyZ3OUfZSMB2FwaV9rZXmUjAdodW50ZXIylHN1Lg==";
const MAPPING: &str = r#"
title = "Shop"
runs = "SELECT id AS run_id, state, at AS leased_at, 'w1' AS lease_owner, input, tool AS current_tool, tool_input AS current_input, question, error AS last_error FROM jobs"
progress = "SELECT id AS run_id, at AS recorded_at, step, output FROM steps"
actions.cancel = "UPDATE jobs SET state = 'canceled' WHERE id = :run_id"
"#;

/// A mapped source with the stalled run `order`, which has charged and is shipping.
fn shop() -> World {
    let world = with(&format!(
        r#"CREATE TABLE jobs (id, state, at, input, tool, tool_input, question, error);
           CREATE TABLE steps (id, at, step, output);
           INSERT INTO jobs VALUES ('order', 'running', OLD, '{ARGUMENTS}', 'ship', '{{"to": "Oslo"}}', NULL,
                                    '{{"name": "Timeout", "message": "no answer"}}');
           INSERT INTO steps VALUES ('order', OLD, 'charge', '{{"json":{{"id":"ch_81","secret":"hunter2"}},"by":"superjson"}}')"#
    ));
    configure(&world, MAPPING);
    world
}

#[track_caller]
fn screen(world: &World, line: &str) -> String {
    let shown = world.shell(&format!("COLUMNS=80 runwatch {line}")).exits(0).stdout;
    assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
    shown
}

#[track_caller]
fn assert_shows(shown: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| shown.contains(part)) && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn status_and_reconcile_show_the_input_the_calls_and_the_error() {
    let world = shop();
    let parts = [
        r#"input      "A-17", api_key="***""#,
        r#"charge -> {id: "ch_81", secret: "***"}"#,
        r#"ship(to="Oslo")"#,
        "last error Timeout: no answer",
    ];
    let status = screen(&world, "status order");
    assert_shows(&status, &parts);
    assert_shows(&status, &["heartbeat  Shop records none"]);
    assert_shows(&world.status("order").to_string(), &[r#""input":{"args":["A-17"]"#]);

    world.operate(0, "lease revoke order");
    assert_shows(
        &screen(&world, "status order"),
        &["whatever it did after step 1, which was not recorded"],
    );
    for line in ["reconcile", "reconcile order"] {
        assert_shows(&screen(&world, line), &parts);
    }
    let probe = "grep -q A-17 && echo applied";
    world
        .run(&format!("reconcile order --probe '{probe}' --then cancel --reason drill --yes"))
        .exits(0)
        .says("as applied");
}

#[test]
fn every_form_of_a_step_masks_its_secret_members() {
    let world = shop();
    for format in ["table", "json", "jsonl", "markdown"] {
        assert_shows(&world.run(&format!("history order -o {format}")).stdout, &["ch_81", "***"]);
    }
    for line in ["history -o jsonl", "stalled -o json", "status order --at 1s -o json"] {
        assert_shows(&world.run(line).stdout, &["ch_81", "***"]);
    }
}

#[test]
fn history_shows_huge_steps_by_their_size_and_still_tells_them_apart() {
    let world = shop();
    let steps = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8)
                 INSERT INTO steps SELECT id, at, 'scan', printf('%.*c', 70000, 'x') || char(96 + i) FROM jobs, n";
    world.sqlite().execute(steps, []).unwrap();
    let listed = world.run("history order -o jsonl").stdout;
    assert!(listed.len() < 10_000, "{}", listed.len());
    assert_eq!(world.run("history order").stdout.matches("scan ->").count(), 8);
}

#[test]
fn a_question_is_shown_only_while_the_run_waits() {
    let world = shop();
    world
        .sqlite()
        .execute_batch(r#"UPDATE jobs SET state = 'BLOCKED', question = '["Refund?"]'"#)
        .unwrap();
    assert_shows(&screen(&world, "status order"), &["waits for  Refund?"]);
    world.sqlite().execute_batch("UPDATE jobs SET state = 'done'").unwrap();
    assert_has(&world.status("order"), json!({"question": null, "input": {"args": ["A-17"]}}));
}

#[test]
fn the_work_reaches_no_list_no_notification_and_no_audit_row() {
    let world = shop();
    configure(&world, &format!("{MAPPING}[watch]\nnotify = 'cat >> notices'"));
    world.run("watch --once");
    world.operate(0, "lease revoke order");
    let ledger = String::from_utf8_lossy(&std::fs::read(world.path("runs.db.runwatch")).unwrap())
        .into_owned();
    let notices = world.read("notices");
    assert!(notices.contains("order"));
    for text in [
        notices,
        ledger,
        world.run("stalled --json").stdout,
        world.run("history order --json").stdout,
    ] {
        assert!(!text.contains("A-17") && !text.contains("Oslo"), "{text}");
    }
}

#[test]
fn an_input_that_cannot_be_read_is_never_selected_for_the_fleet_and_hides_no_verdict() {
    let world = shop();
    configure(&world, &MAPPING.replace(" input,", " json_extract(input, '$.a') AS input,"));
    assert!(!world.run("stalled").exits(1).stdout.contains("could not be read"));
    world
        .run("status order")
        .exits(0)
        .says("STALLED")
        .says("what run order was doing could not be read");
}

#[test]
fn huge_binary_and_hostile_values_stay_short_and_plain() {
    let world = shop();
    for (input, shown) in [
        ("zeroblob(5000000)", "<binary data, 5000000 bytes>"),
        ("x'c5ff'", "<binary data, 2 bytes"),
        ("json_object('scan', hex(zeroblob(50000)), 'order', 7)", "order=7"),
        ("char(27) || '[2J' || hex(zeroblob(100))", r"\x1b[2J"),
    ] {
        world.sqlite().execute_batch(&format!("UPDATE jobs SET input = {input}")).unwrap();
        assert_shows(&screen(&world, "status order"), &[shown]);
    }
}

#[test]
fn large_results_are_repeats_if_only_their_noise_differs() {
    for (varied, verdict) in [("trace_id", "looping"), ("order_id", "ok")] {
        let world = shop();
        let database = world.sqlite();
        for step in 0..9 {
            let rows = [&b"\xa4rows\xdc\xa0\x00"[..], &[1; 0xa000]].concat();
            let packed = [b"\x82\xa8", varied.as_bytes(), &[0xa1, b'a' + step], &rows].concat();
            let insert = "INSERT INTO steps VALUES ('order', ?1, 'fetch', ?2)";
            database
                .execute(insert, (world.now() - 9000 + i64::from(step) * 1000, packed))
                .unwrap();
        }
        database.execute_batch("DELETE FROM steps WHERE step = 'charge'").unwrap();
        assert_eq!(world.status("order")["verdict"], verdict);
    }
}

#[test]
fn an_own_run_shows_its_payload_and_the_step_that_was_cut_off() {
    let world = World::initialised();
    world.ok(r#"enqueue pay --payload '{"order": "A-17", "password": "hunter2"}'"#);
    let token = world.claim("pay", "w1", "");
    world.ok(&format!("worker step pay --token {token} --tool charge"));
    let input = r#"input      order="A-17", password="***""#;
    assert_shows(&screen(&world, "status pay"), &[input, "doing      charge"]);
    world.operate(0, "pause pay");
    assert_shows(&screen(&world, "reconcile pay"), &[input, "was doing  charge"]);
}
