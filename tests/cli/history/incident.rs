//! One whole incident, shown in every output format.

use serde_json::json;

use super::work;
use crate::support::{CommandOutput, HOUR, MINUTE, SECOND, World, assert_has, skip};

/// A run that stalls, dies and is revoked, gets a late result, is reconciled, and succeeds.
fn staged() -> World {
    let world = World::initialised();
    let act = |wait, code, line: &str| {
        world.advance(wait);
        world.json(code, line);
    };
    world.ok("enqueue pay");
    world.advance(SECOND);
    let token = world.claim("pay", "w1", "--beat-every 5m");
    work(&world, "pay", token, 1);
    act(SECOND, 0, &format!("worker effect begin pay --token {token} --key charge"));
    for _ in 0..4 {
        act(4 * MINUTE, 0, "worker beat --worker w1");
    }
    act(SECOND, 0, &format!("worker step pay --token {token} --tool bank --retry"));
    act(30 * MINUTE, 0, &format!("worker step pay --token {token} --tool bank --retry"));
    act(SECOND, 0, "lease revoke pay --yes --actor oncall --reason 'host is gone'");
    let late = format!("worker effect end pay --token {token} --key charge --outcome applied");
    act(MINUTE, 4, &late);
    let found = "--outcome applied --evidence 'ledger row 7' --yes --reason checked";
    act(MINUTE, 0, &format!("reconcile pay {found}"));
    world.advance(MINUTE);
    let token = world.claim("pay", "w2", "");
    act(SECOND, 0, &format!("worker finish pay --token {token} --outcome succeeded"));
    world
}

#[test]
fn the_script_in_the_docs_rebuilds_each_step_from_a_snapshot() {
    if std::process::Command::new("jq").arg("--version").output().is_err() {
        return skip("jq is not installed");
    }
    let world = staged();
    world.ok("snapshot incident.db");
    std::fs::remove_file(world.path("runs.db")).unwrap();
    world.advance(7 * 24 * HOUR);
    let docs = include_str!("../../../docs/postmortem.md");
    let script = docs.split("```").find_map(|block| block.strip_prefix("sh\n#!/bin/sh\n"));
    world.write("postmortem.sh", script.unwrap());
    let printed = world.shell("sh postmortem.sh incident.db pay").exits(0).stdout;
    let expected = "\
04:00:00 enqueue oncall QUEUED queued unknown -
04:00:01 claim w1 EXECUTING ok alive -
04:00:02 tool_outcome_confirmed - EXECUTING ok alive 1
04:00:03 effect_begin w1 EXECUTING ok alive 1
04:16:04 step w1 EXECUTING stalled alive 1
04:46:04 step w1 EXECUTING dead down 1
04:46:05 revoke oncall UNKNOWN needs_reconcile unknown 1
04:47:05 late_result w1 UNKNOWN needs_reconcile unknown 1
04:48:05 effect_reconciled - QUEUED queued unknown 2
04:48:05 reconcile oncall QUEUED queued unknown 2
04:49:05 claim w2 EXECUTING ok alive 2
04:49:06 run_succeeded - SUCCEEDED done unknown 3
04:49:06 finish w2 SUCCEEDED done unknown 3
detected in 2763s, recovered in 181s
effect charge: applied, evidence: ledger row 7
";
    assert_eq!(printed.replace('\t', " "), expected);
}

#[test]
fn the_history_shows_the_leases_and_the_silence() {
    let story = staged().ok("history pay --kind claim")["story"].take();
    assert_has(
        &story["leases"][0],
        json!({"worker": "w1", "to": "2026-08-18T04:46:05.000Z", "revoked": true}),
    );
    assert_has(&story["leases"][1], json!({"worker": "w2", "revoked": false}));
    let silence = json!({
        "from": "2026-08-18T04:00:02.000Z", "to": "2026-08-18T04:46:05.000Z", "length_s": 2763,
        "beats": 4, "last_beat_at": "2026-08-18T04:16:03.000Z",
    });
    assert_eq!(story["silences"], json!([silence]));
}

#[test]
fn the_docs_show_what_a_terminal_shows() {
    let world = staged();
    let shown = |locale| {
        let mut command = world.command("history pay");
        command.env("COLUMNS", "80").env("LANG", locale);
        CommandOutput::of(command, "").exits(0).stdout
    };
    let ascii = shown("C");
    assert!(ascii.is_ascii() && ascii.lines().all(|line| line.len() <= 80), "{ascii}");
    let unicode = shown("C.UTF-8");
    let picture = &unicode[unicode.find("heartbeats ").unwrap()..];
    assert!(include_str!("../../../docs/postmortem.md").contains(picture), "{unicode}");
}

#[test]
fn the_report_has_what_a_ticket_needs() {
    staged()
        .run("history pay -o markdown")
        .exits(0)
        .says("Sequence 3, `run_succeeded`, at 2026-08-18 04:49:06Z")
        .says("| `oncall` | 46m3s | 2026-08-18 04:49:06Z | 3m1s |")
        .says("*46m without progress, 4 heartbeats")
        .says("late result applied under token 1")
        .says("`oncall` found it applied: `ledger row 7`")
        .says("| `revoke` | `oncall` | `host is gone` | `EXECUTING -> UNKNOWN, token 1 -> 2` |")
        .says("The state is `SUCCEEDED`, and the verdict `done`. No effect is open.");
}

#[test]
fn stored_text_stays_text_in_the_report() {
    let world = World::initialised();
    world.ok("enqueue r");
    world.ok("pause r --yes --reason '` <b>@all</b> | x\n# big \x1b[2J``'");
    let report = world.run("history r -o markdown").exits(0).stdout;
    let span = r"| ``` ` <b>@all</b> \| x\n# big \x1b[2J`` ``` |";
    assert!(report.contains(span) && !report.contains(['\x1b']), "{report}");
    world.run("history -o markdown").exits(2).says("one run");
}
