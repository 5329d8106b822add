//! `history` and `--at`, for a session.

use super::made_up::{Claude, timestamp, world};
use crate::support::{HOUR, MINUTE, each, wait_until};

#[test]
fn a_sessions_history_tells_its_prompts_calls_errors_and_waits_with_loops_folded() {
    let world = world();
    let session = Claude::working(&world, "api");
    session.answer("All built.");
    world.advance(2 * HOUR);
    session.prompt("Now push.");
    (0..14).for_each(|_| session.call("git push", Err("rejected")));
    session.meet_limit(world.now() + HOUR);
    let shown = world.run(&format!("history {}", session.id)).exits(0).stdout;
    let timeline: Vec<_> =
        shown.lines().skip_while(|line| *line != "2026-08-18 UTC").skip(1).collect();
    let expected = [
        "04:00:00 prompt Fix the tests.",
        "04:00:01 call Bash: make -> built",
        "04:00:01 answer All built.",
        "06:00:01 wait of 2h ends",
        "06:00:01 prompt Now push.",
        "06:00:02 failed Bash: git push -> rejected",
        "... the same 13 more times, until 2026-08-18 06:00:15Z",
        "06:00:15 error rate_limit until 07:00 UTC: You've hit your limit",
    ];
    let words = |line: &&str| Vec::from_iter(line.split_whitespace()).join(" ");
    assert_eq!(Vec::from_iter(timeline.iter().map(words)), expected, "{shown}");
    let failures = world.ok("history --since 1h --kind failed")["events"].take();
    assert_eq!(each(&failures, "run_id"), vec![session.id.clone(); 14]);
}

#[test]
fn a_past_moment_is_judged_by_the_rows_before_it() {
    let world = world();
    let mut session = Claude::working(&world, "api");
    let call = session.begin("deploy");
    world.advance(HOUR);
    let hung_at = timestamp(world.now());
    world.advance(MINUTE);
    session.end(&call, Ok("deployed"));
    session.answer("Done.");
    session.kill();
    world.advance(24 * HOUR);
    world.run("stalled").exits(0);
    world.run(&format!("stalled --at {hung_at}")).exits(1).says("STALLED").says("Bash: deploy");
}

#[test]
fn following_prints_each_new_call_once() {
    let world = world();
    let session = Claude::working(&world, "api");
    let _follower = world.spawn("follow", &format!("history {} --follow", session.id));
    wait_until("the past is printed", || world.read("follow.out").contains("make"));
    for command in ["first", "second"] {
        session.call(command, Ok("fine"));
        wait_until(command, || world.read("follow.out").contains(&format!("{command} -> fine")));
    }
    assert_eq!(world.read("follow.out").matches("-> ").count(), 3);
}
