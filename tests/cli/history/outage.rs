//! `history --report`, on an outage that hit a whole fleet.

use serde_json::json;

use crate::support::{HOUR, MINUTE, WORK, World, assert_has};

const REPORT: &str = "history --since 2h -o markdown";

#[test]
fn the_report_says_when_what_why_who_and_how_it_ended() {
    let world = World::initialised();
    world.start("old", "w", "");
    world.ok("worker finish old --token 1 --outcome failed");
    world.advance(3 * HOUR);
    world.run(REPORT).exits(0).says("No failure, stall or recovery is on record");
    for (number, reason) in [
        "HTTP 429 for req_81a",
        "HTTP 429 for req_9f2",
        "HTTP 429 for req_77c",
        "HTTP 500 for req_1",
    ]
    .iter()
    .enumerate()
    {
        world.ok(&format!("enqueue r{number} --queue mail"));
        world.claim(&format!("r{number}"), &format!("w{number}"), "");
        world.ok(&format!("worker finish r{number} --token 1 --outcome failed --detail '{{\"error\": \"{reason}\"}}'"));
        world.advance(MINUTE);
    }
    world.start("'<b>|hung'", "w", "--beat-every never --retry-safe");
    world.advance(20 * MINUTE);
    world.run(REPORT).says("Ended: not yet").says("1 still `stalled`").says("`<b>\\|hung`");
    world.ok("watch --once");
    world.ok("policy set hold=true --queue mail --actor kim");
    world.ok("retry --queue mail --reason 'quota raised' --actor kim --yes");
    world.operate(0, "lease revoke '<b>|hung'");
    world.advance(MINUTE);
    let token = world.claim("'<b>|hung'", "w", "");
    world.ok(&format!("worker progress '<b>|hung' --token {token} --kind {WORK}"));
    world.run(REPORT).says("4 retried with no work since").says("Ended: not yet");
    world.ok("policy unset hold --queue mail");
    for number in 0..4 {
        world.claim(&format!("r{number}.retry-1"), "w", "");
        world.ok(&format!("worker progress r{number}.retry-1 --token 1 --kind {WORK}"));
    }
    let at = "2026-08-18T07:25:00.000Z";
    let answer = world.ok("history --since 2h --report");
    assert_has(&answer, json!({"ended_at": at, "cause": {"runs": 3}}));
    assert_eq!(answer["hits"][0]["fate"], json!({"outcome": "retry_recovered", "detail": at}));
    let mut report = world.run(REPORT).exits(0);
    for part in [
        "Began: 2026-08-18 07:00:00Z",
        "Hit: 5 runs. Of those, at some time: 4 `failed`, 1 `stalled`",
        "Shared cause: `HTTP 429 for req_81a`, in 3 of 5 runs, from 2026-08-18 07:00:00Z to 2026-08-18 07:02:00Z",
        "In common: the queue `mail`",
        "| `kim` | `retry` | 4 in all: `r0`, `r1`, `r2` and 1 more | `quota raised` |",
        "Outcome: 1 recovered, 4 retried and recovered",
        "| `kim` | `policy set hold=true --queue mail` |",
        "Ended: 2026-08-18 07:25:00Z, after 25m",
    ] {
        report = report.says(part);
    }
    world.run(&format!("{REPORT} --run r3")).says("Hit: 1 run").says("Shared cause: none");
    world.run(&format!("{REPORT} --db runs.db --db gone.db")).exits(3).says("**Incomplete:**");
}
