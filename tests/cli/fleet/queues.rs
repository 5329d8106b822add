//! Findings about queues: repeated failures, no new runs, and runs that are passed over.

use serde_json::json;

use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, Shape, WORK, World, assert_has, each};

fn codes(world: &World, flags: &str) -> Vec<String> {
    each(&world.run(&format!("stalled -o json {flags}")).json()["findings"], "code")
}

fn in_queue<'a>(queue: &'a str, run: Run<'a>) -> Run<'a> {
    Run { queue: Some(queue), ..run }
}

fn end(world: &World, run: &str, how: &str) {
    world.advance(SECOND);
    world.ok(&format!("enqueue {run} --queue index"));
    let token = world.claim(run, "w", "");
    world.ok(&format!("worker finish {run} --token {token} {how}"));
}

fn fail(world: &World, run: &str, reason: &str) {
    end(
        world,
        run,
        &format!(r#"--outcome failed --detail '{{"error":{{"message":"{reason}"}}}}'"#),
    );
}

#[test]
fn five_failures_in_a_row_are_a_finding_until_one_succeeds_or_they_are_old() {
    let world = World::initialised();
    for (run, reason) in [("a", "no host"), ("b", "no host"), ("c", "timeout"), ("d", "no host")] {
        fail(&world, run, reason);
    }
    assert_eq!(codes(&world, ""), [""; 0]);
    fail(&world, "e", "disk");
    let finding = json!({"code": "runs_failing", "queue": "index", "reason": "no host", "reason_count": 3, "run_ids": ["e", "d", "c", "b", "a"]});
    assert_has(&world.json(1, "stalled")["findings"][0], finding);
    world.run("stalled -o nagios").exits(2).says("3 of them with: no host");
    world
        .run("stalled -o prometheus")
        .says(r#"{code="runs_failing",source="runs.db",queue="index"} 1"#);
    world.run("watch --once -o jsonl").says(r#""code":"runs_failing""#);
    assert_eq!((codes(&world, "--at 1s").len(), codes(&world, "--max-failures 6").len()), (0, 0));
    world.advance(4 * HOUR);
    assert!(codes(&world, "").contains(&"runs_failing".to_owned()));
    world.advance(1);
    assert!(!codes(&world, "").contains(&"runs_failing".to_owned()));
    fail(&world, "f", "disk");
    end(&world, "g", "--outcome succeeded");
    assert!(!codes(&world, "").contains(&"runs_failing".to_owned()));
    assert!(codes(&world, "--at 1s").contains(&"runs_failing".to_owned()));
}

#[test]
fn a_quiet_queues_failures_are_not_drowned_by_a_busy_one() {
    let world = World::initialised();
    ["a", "b", "c", "d"].into_iter().for_each(|run| fail(&world, run, "no host"));
    let token = (world.ok("enqueue e --queue index"), world.claim("e", "w", "")).1;
    let busy = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 2500) \
        INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, queue) SELECT n, 'SUCCEEDED', 0, 1787025600, 'busy' FROM c";
    world.sqlite().execute(busy, []).unwrap();
    world.ok(&format!("worker finish e --token {token} --outcome failed"));
    assert_eq!(codes(&world, ""), ["runs_failing"]);
}

#[test]
fn finished_runs_are_listed_newest_first_with_their_reasons() {
    let world = World::initialised();
    fail(&world, "old", "no host");
    world.advance(HOUR);
    end(&world, "good", "--outcome succeeded");
    fail(&world, "new", "disk full");
    world.ok("enqueue waiting");
    let listed = |flags: &str| each(&world.ok(&format!("status {flags}"))["runs"], "run_id");
    assert_eq!(listed(""), ["waiting"]);
    assert_eq!(listed("--state failed"), ["new", "old"]);
    assert_eq!(listed("--state failed --since 30m"), ["new"]);
    assert_eq!(listed("--since 30m"), ["waiting", "new", "good"]);
    assert_eq!(listed("--verdict done --at 30m"), ["old"]);
    assert_eq!(listed("--verdict done --queue other"), [""; 0]);
    assert_eq!(listed("--verdict done --limit 2"), ["new", "good"]);
    world
        .run("status --state failed --limit 1")
        .says("newest 1 of 2 finished runs")
        .says("disk full");
    world.run("status old").says("FAILED 1h ago: no host");
}

#[test]
fn a_queue_is_silent_once_no_run_has_arrived_for_expect_every() {
    let world = World::initialised();
    world.run("policy set expect_every=1h --state queued").exits(2).says("leave out --state");
    world.ok("policy set expect_every=1h --queue index");
    world.run("stalled").exits(1).says("no run is on record");
    end(&world, "a", "--outcome succeeded");
    world.advance(HOUR);
    world.ok("enqueue elsewhere");
    assert_eq!(codes(&world, ""), [""; 0]);
    world.advance(1);
    let finding = json!({"code": "queue_silent", "queue": "index", "last_arrival_age_s": 3600, "expect_every_s": 3600});
    assert_has(&world.json(1, "stalled")["findings"][0], finding);
    world.advance(SECOND);
    world.ok("policy unset expect_every --queue index");
    assert_eq!((codes(&world, "").len(), codes(&world, "--at 1s").len()), (0, 1));
}

#[test]
fn a_run_is_passed_over_only_while_a_slot_is_known_to_be_idle() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("moving", SECOND));
    plain.add(Run::queued("left", 10 * MINUTE - 1));
    assert_eq!(codes(&world, "--slots 2"), [""; 0]);
    world.advance(1);
    assert_eq!(codes(&world, "--slots 2"), ["passed_over"]);
    world.run("stalled --slots 2").says("runwatch status left");
    assert_eq!((codes(&world, "--slots 1").len(), codes(&world, "").len()), (0, 0));
}

#[test]
fn a_deadline_excuses_only_its_own_queue_of_its_own_source() {
    let world = World::initialised();
    world.ok("enqueue build --queue builds");
    let token = world.claim("build", "w", "--beat-every never");
    world.ok(&format!("worker step build --token {token} --tool make --deadline 2h"));
    world.ok("enqueue next --queue builds");
    world.advance(HOUR);
    assert_eq!(codes(&world, ""), [""; 0]);
    Plain::at(&world, "other.db", Shape::FULL).add(in_queue("builds", Run::queued("far", HOUR)));
    assert_eq!(codes(&world, "--db runs.db --db other.db"), ["fleet_stalled"]);
    world.ok("enqueue mail --queue mail");
    world.advance(10 * MINUTE);
    assert_eq!(codes(&world, ""), ["fleet_stalled"]);
}

#[test]
fn a_snapshot_adds_neither_movement_nor_slots_to_a_live_fleet() {
    let world = World::new();
    Plain::at(&world, "busy.db", Shape::FULL).add(Run::executing("moving", SECOND));
    world.ok("snapshot frozen.db --db busy.db");
    Plain::new(&world).add(Run::queued("waiting", HOUR));
    assert_eq!(codes(&world, "--db runs.db --db busy.db --slots 1"), [""; 0]);
    let finding = json!({"code": "fleet_stalled", "idle_slots": 1, "last_movement_age_s": null});
    assert_has(
        &world.json(1, "stalled --db runs.db --db frozen.db --slots 1")["findings"][0],
        finding,
    );
}

#[test]
fn the_repeats_of_a_run_that_has_ended_are_no_movement() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::queued("waiting", HOUR));
    plain.add(Run::executing("gave-up", HOUR).in_state("CANCELLED"));
    (1..=3).for_each(|_| plain.append("gave-up", MINUTE, WORK, r#"{"call":1}"#));
    assert_eq!(world.json(1, "stalled")["fleet"]["last_movement_age_s"], 3600);
}

#[test]
fn suggestions_say_what_they_and_the_present_values_would_have_flagged() {
    let world = World::new();
    let plain = Plain::new(&world);
    let add = |n: i64| {
        let id = format!("r{n}");
        plain.add(in_queue("builds", Run::executing(&id, 2 * HOUR).in_state("SUCCEEDED")));
        plain.append(&id, 2 * HOUR - n * MINUTE, "run_succeeded", "{}");
    };
    (1..30).for_each(add);
    assert_eq!(world.ok("policy suggest")["next"], json!([]));
    world.run("policy suggest").says("needs 30 finished runs");
    add(30);
    let answer = world.ok("policy suggest");
    let tried = |value, flagged| json!({"value": value, "flagged": flagged});
    let expected = json!({"key": "stall_after", "present": tried("58m", 0), "suggested": tried("1h", 0), "largest": "30m"});
    assert_eq!(answer["queues"][0]["suggestions"][0], expected);
    assert_eq!(world.ok("policy show")["rules"], json!([]));
    for command in answer["next"].as_array().unwrap() {
        world.shell(command.as_str().unwrap()).exits(0);
    }
    let stored = json!({"stall_after": "1h", "max_age": "1h", "max_steps": "10"});
    assert_has(&world.ok("policy show --queue builds")["policy"], stored);
}

#[test]
fn time_in_the_queue_or_blocked_does_not_raise_a_suggested_stall_after() {
    let world = World::initialised();
    let runs: Vec<_> = (0..30).map(|n| format!("r{n}")).collect();
    for (command, minutes) in [
        ("enqueue RUN", 90),
        ("worker claim --worker w --run RUN", 1),
        ("worker block RUN --token 1 --reason review --next-action approve", 90),
        ("worker unblock RUN --token 1", 1),
        ("worker finish RUN --token 1 --outcome succeeded", 0),
    ] {
        runs.iter().for_each(|run| drop(world.ok(&command.replace("RUN", run))));
        world.advance(minutes * MINUTE);
    }
    assert_eq!(world.ok("policy suggest")["queues"][0]["suggestions"][0]["largest"], "2m");
}

#[test]
fn a_failing_queue_is_offered_a_hold_and_a_retry() {
    let world = World::initialised();
    ["a", "b", "c", "d", "e"].iter().for_each(|run| fail(&world, run, "429"));
    let next = || world.json(1, "stalled")["findings"][0]["next"].as_array().unwrap().clone();
    let said: Vec<_> =
        next().iter().map(|line| world.shell(line.as_str().unwrap()).exits(0).stdout).collect();
    assert!(
        said[2].contains("5 with a successor") && said[2].contains("5 would change"),
        "{said:?}"
    );
    assert_eq!(world.ok("policy show --queue index")["policy"]["hold"], "true");
    assert_eq!(next().len(), 2);
    world.ok("enqueue later --not-before 1h");
    world.run("stalled").says("0 claimable, 1 scheduled");
}
