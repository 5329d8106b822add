//! The commands that the fleet's status, its findings and the maintenance commands suggest.

use super::{assert_pasted, follow};
use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, World, each};

/// Returns the commands that the first finding suggests.
#[track_caller]
fn check(world: &World, flags: &str, code: &str, expected: &[&str]) -> Vec<String> {
    let findings = world.json(1, &format!("stalled {flags}"))["findings"].take();
    let finding = findings.as_array().unwrap().iter().find(|it| it["code"] == code).expect(code);
    assert_pasted(&follow(world, &format!("runwatch stalled {flags}")), expected);
    serde_json::from_value(finding["next"].clone()).unwrap()
}

fn fail(world: &World, run: &str, queue: &str) {
    world.advance(SECOND);
    world.ok(&format!("enqueue {run} '--queue={queue}'"));
    world.claim(run, "w", "");
    world.ok(&format!("worker finish {run} --token 1 --outcome failed"));
}

#[test]
fn the_advice_on_a_failing_queue_chooses_that_queue_alone() {
    for (queue, lookalike) in
        [("a*", "ab"), ("a?", "ab"), ("a[*]", "a*"), ("a[[]", "a["), ("a,b", "a"), ("-a", "a")]
    {
        let world = World::initialised();
        world.ok("policy set max_failures=2");
        [("r1", queue), ("r2", queue), ("other", lookalike)]
            .iter()
            .for_each(|(run, queue)| fail(&world, run, queue));
        let next = check(&world, "", "runs_failing", &["'hold=true'", "retry"]);
        let [status, hold, retry] = &next[..] else { panic!("{next:?}") };
        for (command, list) in [(status, "runs"), (retry, "results")] {
            let mut runs = each(&world.shell(&format!("{command} --json")).json()[list], "run_id");
            runs.sort();
            assert_eq!(runs, ["r1", "r2"], "{command}");
        }
        world.shell(hold).exits(0);
        world.ok(&format!("enqueue free '--queue={lookalike}'"));
        world.claim("free", "w", "");
        let pasted = follow(&world, "runwatch status");
        world.shell(pasted.iter().find(|it| it.contains("policy unset")).unwrap()).exits(0);
        assert!(!world.run("status").stdout.contains("on hold"));
    }
}

#[test]
fn a_hold_that_no_command_can_lift_names_none() {
    let world = World::initialised();
    world.write("c.toml", "[sources.app]\ndb = 'runs.db'\npolicy.hold = true");
    world.run("status --config c.toml").says("the configuration sets `hold`");
    world.ok("policy set hold=true");
    world.ok("snapshot copy.db");
    assert_pasted(&follow(&world, "runwatch status"), &["unset hold"]);
    assert!(follow(&world, "runwatch status --db copy.db").is_empty());
}

#[test]
fn work_that_waits_or_never_comes_leads_to_its_queue() {
    let world = World::initialised();
    world.ok("policy set expect_every=1m --queue quiet");
    world.ok("enqueue starved --queue 's*'");
    world.ok("enqueue skipped --queue busy");
    world.advance(HOUR);
    world.ok("enqueue moving --queue busy");
    world.claim("moving", "w", "");
    world.ok("worker finish moving --token 1 --outcome succeeded");
    check(&world, "--slots 2", "queue_starved", &["status 's[*]'"]);
    check(&world, "--slots 2", "queue_silent", &["status quiet done"]);
    check(&world, "--slots 2", "passed_over", &["status skipped"]);
}

#[test]
fn the_advice_on_families_works() {
    let world = World::initialised();
    for (run, other) in [("a", "b"), ("b", "a")] {
        world.start(run, run, "--beat-every never");
        world.ok(&format!("worker block {run} --token 1 --on {other} --reason r --next-action n"));
    }
    world.advance(HOUR);
    check(&world, "", "deadlock", &["status a"]);
    world.ok("enqueue child --parent a");
    world.operate(0, "cancel a");
    check(&world, "", "orphaned", &["cancel a --tree --dry-run"]);
}

#[test]
fn the_advice_on_the_watchdog_keeps_its_configuration() {
    let world = World::initialised();
    world.write("watch.toml", "[watch]\nnotify = 'test -e mended'");
    world.start("r", "w", "--beat-every never --retry-safe");
    for _ in 0..25 {
        world.advance(MINUTE);
        world.run("watch --once --interval 1m --name=-dog --config watch.toml");
    }
    world.write("mended", "");
    let flags = "--config watch.toml";
    check(&world, flags, "alerts_undelivered", &["--test watch.toml", "--backlog resend"]);
    assert_pasted(&follow(&world, "runwatch doctor --config watch.toml"), &["--test watch.toml"]);
    world.advance(HOUR);
    check(&world, flags, "watchdog_silent", &["--retire"]);
}

#[test]
fn the_advice_for_upkeep_works() {
    let world = World::new();
    let plain = Plain::new(&world);
    for number in 0..40 {
        let id = format!("r{number}");
        let run = Run::executing(&id, 100 * HOUR).in_state("SUCCEEDED");
        plain.add(Run { queue: Some("-a*"), ..run });
    }
    drop(plain);
    assert_pasted(&follow(&world, "runwatch doctor"), &["init"]);
    assert_pasted(&follow(&world, "runwatch policy suggest"), &["init", "set --queue='-a*'"]);
    world.shell(world.ok("snapshot -- -copy.db")["next"][0].as_str().unwrap()).exits(0);
    world.ok("init");
    assert_pasted(&follow(&world, "runwatch doctor"), &["watch"]);
    assert_pasted(&follow(&world, "runwatch prune --older-than 1d --dry-run"), &["prune --yes"]);
}

#[test]
fn the_advice_of_the_demo_works() {
    let world = World::new();
    let next = world.ok("demo --db=-demo*.db")["next"].take();
    for command in next.as_array().unwrap() {
        world.shell(command.as_str().unwrap()).exits(0);
    }
    let screen = world.shell("COLUMNS=60 runwatch demo").exits(0).stdout;
    for command in super::printed(&screen) {
        world.shell(&command).exits(0);
    }
}

#[test]
fn a_suggested_path_leads_back_to_its_file() {
    let world = World::new();
    world.write(".config/runwatch/config.toml", "[sources.app]\ndb = 'elsewhere.db'");
    for (path, glob) in
        [("a*", "a[*]"), ("-a", "?a"), ("app", "ap?"), ("~/a", "?/a"), ("a b", "a?b")]
    {
        Plain::at(&world, path, crate::support::Shape::FULL).add(Run::executing(path, HOUR));
        let run = world.json(1, &format!("stalled '--db={glob}'"))["runs"][0].take();
        assert_eq!(run["run_id"], path);
        for command in run["next"].as_array().unwrap() {
            world.shell(command.as_str().unwrap()).exits(0);
        }
    }
}

#[test]
fn a_command_in_a_hint_works_on_a_narrow_terminal() {
    let world = World::new();
    let hint = world.shell("COLUMNS=30 runwatch status '--db=-my runs.db'");
    let [init] = &super::printed(&(hint.stdout + &hint.stderr))[..] else { panic!("one command") };
    world.shell(init).exits(0);
    assert!(world.path("-my runs.db").exists());
}
