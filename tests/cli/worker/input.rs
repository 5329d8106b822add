//! The JSON and the times that workers pass in.

use serde_json::json;

use super::count;
use crate::support::{CommandOutput, WORK, World};

fn progress(detail: &str) -> String {
    format!("worker progress r --token 1 --kind {WORK} --detail {detail}")
}

#[test]
fn a_detail_comes_from_a_file_or_standard_input() {
    let world = World::initialised();
    world.start("r", "w", "");
    let large = json!({"log": "é".repeat(1 << 19)});
    CommandOutput::of(world.command(&progress("-")), large.to_string()).exits(0);
    assert!(world.status("r")["boundary"]["detail"] == large);

    let text = "\u{feff}{\r\n  \"name\": \"Zoë\"\r\n}\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        world.write("detail.json", bytes);
        let answer = world.ok(&progress("@detail.json"));
        assert_eq!(answer["run"]["boundary"]["detail"], json!({"name": "Zoë"}));
    }
}

#[test]
fn bad_input_writes_nothing() {
    let world = World::initialised();
    world.start("r", "w", "");
    let before = count(&world, "runwatch_audit");
    world.write("large.json", format!("\"{}\"", "x".repeat(4 << 20)));
    world.write("deep.json", "[".repeat(100_000) + &"]".repeat(100_000));
    world.write("unmarked.json", b"{\0}\0");
    world.write("latin.json", b"[\n\"Zo\xeb\"]");
    let long = "k".repeat(1025);
    for (line, cause) in [
        (progress("'{broken'"), "not valid JSON"),
        (progress("@unmarked.json"), "save it as UTF-8"),
        (progress("@latin.json"), "is not UTF-8 (line 2)"),
        (progress("@large.json"), "limit"),
        (progress("@deep.json"), "nested"),
        (progress("@absent.json"), "cannot be opened"),
        ("enqueue other --payload @deep.json".to_owned(), "nested"),
        (format!("worker exec --worker w --run {long} -- true"), "1024 bytes"),
        (format!("worker effect run r --token 1 --key {long} -- true"), "1024 bytes"),
        (
            "worker effect run r --token 1 --key k --not-applied-exit 0 -- true".to_owned(),
            "1..=255",
        ),
    ] {
        world.run(&line).exits(2).says(cause);
    }
    assert_eq!((count(&world, "runwatch_audit"), count(&world, "run_progress")), (before, 0));
}

#[test]
fn numbers_that_differ_in_their_last_digit_are_different() {
    let world = World::initialised();
    let [one, other] = [1, 2].map(|last| format!(r#"'{{"account":12345678901234567890{last}}}'"#));
    world.ok(&format!("enqueue r1 --payload {one}"));
    world.json(6, &format!("enqueue r1 --payload {other}"));
    world.claim("r1", "w1", "");
    let progress = "worker progress r1 --token 1 --kind tool_outcome_confirmed --key k --detail";
    world.ok(&format!("{progress} {one}"));
    world.json(6, &format!("{progress} {other}"));

    // The audit log keeps a refused write's detail, and an answer, digit for digit.
    world.ok("worker block r1 --token 1 --reason which --next-action say --needs-answer");
    world.ok("worker release r1 --token 1 --reason waiting");
    world.json(4, &format!("{progress} {other}"));
    world.operate(0, "resume r1 --answer '[123456789012345678903,1e999]'");
    world
        .run("history r1 --json")
        .says("123456789012345678902")
        .says("[123456789012345678903,1e999]");
}

#[test]
fn a_time_with_no_zone_schedules_work_only_on_utc() {
    let world = World::initialised();
    let enqueue = |zone: &str, when: &str| {
        let mut command = world.command(&format!("enqueue --not-before '{when}'"));
        command.env("TZ", zone);
        CommandOutput::of(command, "")
    };
    for when in
        ["2026-09-21 12:00", "2026-09-21", "12:00", "tomorrow", "tomorrow 09:00", "202609211200"]
    {
        enqueue("UTC0", when).exits(0);
        for zone in ["JST-9", "GMT0BST,M3.5.0/1,M10.5.0"] {
            enqueue(zone, when).exits(2).says("no zone");
        }
    }
    for when in [
        "2026-08-18T12:00-04:00",
        "2026-09-21T12:00:00.5+0900",
        "2026-09-21 12:00 UTC",
        "16:00Z",
        "tomorrow 09:00 utc",
        "1790000000",
        "2h",
        "in 2 days",
        "now",
    ] {
        enqueue("JST-9", when).exits(0);
    }
    let mut serve = world.command("worker serve --worker w1");
    serve.env("TZ", "JST-9");
    CommandOutput::of(serve, r#"{"command": "enqueue", "not_before": "2026-09-21 12:00"}"#)
        .says("no zone");
}
