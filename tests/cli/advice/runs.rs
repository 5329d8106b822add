//! The commands that are suggested for one run, for each verdict.

use super::{NEIGHBOUR, assert_pasted, follow};
use crate::support::{HOUR, MINUTE, Plain, Run, Shape, WORK, World};

/// A run id that could be mistaken for a flag, a pattern, a list or shell syntax.
const ODD: &str = "-a*, 'b' $(c)";

fn odd() -> String {
    shlex::try_quote(ODD).unwrap().into_owned()
}

/// Runs a command on the run `ODD`.
fn about(world: &World, code: i32, line: &str) {
    world.json(code, &format!("{line} -- {}", odd()));
}

fn operate(world: &World, line: &str) {
    about(world, 0, &format!("{line} --reason drill --yes"));
}

fn claim(world: &World, flags: &str) {
    world.ok(&format!("worker claim --worker w --run={} --phase executing {flags}", odd()));
}

fn queued() -> World {
    let world = World::initialised();
    about(&world, 0, "enqueue");
    world
}

fn started(flags: &str) -> World {
    let world = queued();
    claim(&world, flags);
    world
}

/// A world whose run is BLOCKED, and has been released by its worker.
fn blocked(flags: &str) -> World {
    let world = started("");
    about(
        &world,
        0,
        &format!("worker block --token 1 --reason refund --next-action approve {flags}"),
    );
    about(&world, 0, "worker release --token 1 --reason waits");
    world
}

/// Asserts the run's verdict and the commands that are suggested for it. Returns its status screen.
#[track_caller]
fn check(world: &World, verdict: &str, expected: &[&str]) -> String {
    let line = format!("status -- {}", odd());
    assert_eq!(world.ok(&line)["run"]["verdict"], verdict);
    assert_pasted(&follow(world, &format!("runwatch {line}")), expected);
    world.run(&line).stdout
}

#[track_caller]
fn check_own(world: &World, verdict: &str, expected: &[&str]) -> String {
    world.start(NEIGHBOUR, "other", "");
    check(world, verdict, expected)
}

const SETTLED: [&str; 2] = ["applied --then pause", "not-applied --owner-stopped"];

#[test]
fn a_dead_or_stalled_run_is_revoked_and_reconciled() {
    for (beats, verdict) in [("1m", "dead"), ("never", "stalled")] {
        let world = started(&format!("--beat-every {beats}"));
        world.advance(HOUR);
        check_own(&world, verdict, &[&["revoke"][..], &SETTLED].concat());
    }
}

#[test]
fn a_run_that_only_a_flag_calls_stalled_is_revoked_by_force() {
    let world = started("--beat-every never --retry-safe");
    world.advance(MINUTE);
    assert_pasted(&follow(&world, "runwatch stalled --stall-after 1s"), &["revoke --force"]);
}

#[test]
fn a_run_that_makes_no_new_progress_is_paused() {
    let world = started("");
    for _ in 0..9 {
        let event = format!(r#"--kind {WORK} --detail '{{"fingerprint":"f"}}'"#);
        about(&world, 0, &format!("worker progress --token 1 {event}"));
    }
    check_own(&world, "looping", &["pause", "resume"]);

    let world = queued();
    for _ in 0..6 {
        claim(&world, "--retry-safe");
        let token = &world.status(&format!("-- {}", odd()))["lease_token"];
        about(&world, 0, &format!("worker release --token {token} --reason busy"));
    }
    check_own(&world, "churning", &["pause", "resume"]);
}

#[test]
fn a_run_over_its_budget_is_paused_and_then_cancelled() {
    let world = started("--retry-safe");
    world.ok("policy set max_age=1m");
    world.advance(2 * MINUTE);
    check_own(&world, "over_budget", &["pause"]);
}

#[test]
fn a_parked_run_is_resumed() {
    let world = queued();
    world.ok("policy set max_recoveries=1 recovery_backoff=1s down_after=1");
    for _ in 0..2 {
        claim(&world, "--retry-safe --beat-every 30s");
        for _ in 0..4 {
            world.advance(MINUTE);
            world.ok("watch --once --interval 1m");
        }
    }
    check_own(&world, "parked", &["resume"]);
}

#[test]
fn advice_that_might_pass_an_approval_says_so_first() {
    for (flags, expected) in [("", &["resume"][..]), ("--needs-answer", &["true", "false"])] {
        for (wait, verdict) in [(MINUTE, "waiting"), (5 * HOUR, "overdue")] {
            let world = blocked(flags);
            world.advance(wait);
            let screen = check_own(&world, verdict, expected);
            let (_, advice) = screen.split_once("\nNext\n").unwrap();
            assert!(advice.lines().next().unwrap().contains("approv"), "{screen}");
        }
    }
}

#[test]
fn a_run_that_waits_for_another_leads_to_it_and_is_resumed_once_that_has_ended() {
    for (flags, resume) in [("", "resume"), ("--needs-answer", "resume --answer")] {
        let world = blocked(&format!("--on helper {flags}"));
        world.start("helper", "w2", "--beat-every never --retry-safe");
        world.advance(HOUR);
        check_own(&world, "waiting", &["revoke helper"]);
        world.operate(0, "cancel helper");
        world.advance(HOUR);
        assert_pasted(&follow(&world, &format!("runwatch status -- {}", odd())), &[resume]);
    }
}

#[test]
fn each_effect_can_be_settled_either_way() {
    let world = started("");
    for key in ["pay", "--mail,*"] {
        about(&world, 0, &format!("worker effect begin --token 1 --key={key}"));
    }
    operate(&world, "lease revoke --force");
    let expected = ["applied pay", "not-applied --effect='--mail,*' --owner-stopped"];
    check_own(&world, "needs_reconcile", &expected);
}

#[test]
fn a_conflict_is_settled_before_the_unnamed_effect_beside_it() {
    let world = started("");
    about(&world, 0, "worker effect begin --token 1 --key pay");
    operate(&world, "lease revoke --force");
    operate(&world, "reconcile --outcome not-applied --owner-stopped");
    claim(&world, "");
    about(&world, 4, "worker effect end --token 1 --key pay --outcome applied");
    operate(&world, "lease revoke --force");
    let expected = ["applied --amend", "not-applied --amend", "applied --then pause"];
    check_own(&world, "needs_reconcile", &expected);
    assert_pasted(&follow(&world, "runwatch doctor"), &["applied --amend"]);
}

#[test]
fn a_plain_database_is_adopted_first_and_a_snapshot_is_only_read() {
    for shape in [Shape::FULL, Shape::BARE] {
        for (state, verdict, expected) in [
            ("EXECUTING", "stalled", &SETTLED[..]),
            ("UNKNOWN", "needs_reconcile", &SETTLED),
            ("PAUSED", "waiting", &["resume"]),
        ] {
            let world = World::new();
            let plain = Plain::at(&world, "runs.db", shape);
            plain.add(Run::executing(ODD, HOUR).in_state(state));
            plain.add(Run::executing(NEIGHBOUR, 0).held_by("other"));
            if shape.beats {
                plain.beat("other", 0, NEIGHBOUR);
            }
            drop(plain);
            let line = format!("runwatch status -- {}", odd());
            let status = world.shell(&line.replace("status", "status --json")).json();
            assert_eq!(status["run"]["verdict"], verdict);
            assert_pasted(&follow(&world, &line), expected);
            world.ok("snapshot copy.db");
            let pasted = follow(&world, &line.replace("status", "status --db copy.db"));
            assert!(!pasted.iter().any(|command| command.contains("--expect")), "{pasted:?}");
        }
    }
}

#[test]
fn an_unreadable_run_leads_to_its_history_which_is_partial() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR).in_state("MELTING"));
    let next = world.json(3, "status r")["run"]["next"].take();
    assert_eq!(next, serde_json::json!(["runwatch history r --db runs.db"]));
    world.shell(next[0].as_str().unwrap()).exits(3).says("last confirmed boundary");
}
