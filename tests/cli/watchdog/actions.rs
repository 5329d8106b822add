//! One bounded action for each thing that the watchdog sees.

use std::collections::BTreeSet;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{actions_taken, audited, beat, configure, events, pass, watch_for};
use crate::support::{HOUR, MINUTE, Plain, Run, Running, SECOND, WORK, World, assert_has, each};

#[test]
fn a_quiet_worker_is_noted_then_probed_then_recovered() {
    let world = World::initialised();
    configure(&world, "probe_worker = 'cat > probed.json; echo no route; exit 7'");
    let token = world.start("r", "w1", "--retry-safe");
    world.ok(&format!("worker step r --token {token} --tool fetch --retry"));
    world.ok("worker beat --worker w1 --seq 9 --state 'page 3'");
    pass(&world);

    let (actions, _) = watch_for(&world, 1, || {});
    assert!(each(&actions, "message")[0].contains("missed one heartbeat"), "{actions}");
    let (actions, notices) = watch_for(&world, 4, || {});
    assert_eq!(actions_taken(&actions), ["probe", "recover"]);
    assert_eq!(events(&notices), ["opened dead", "resolved dead"]);
    assert_has(
        &serde_json::from_str(&world.read("probed.json")).unwrap(),
        json!({"run_id": "r", "liveness": "suspect"}),
    );
    assert!(
        audited(&world, "r", "probe")[0]["reason"].as_str().unwrap().contains("exit status: 7")
    );
    assert_has(
        &audited(&world, "r", "recover")[0],
        json!({
            "actor": "watchdog@dog",
            "before": {"state": "EXECUTING", "token": token},
            "after": {"state": "QUEUED", "token": token + 1},
            "evidence": {"heartbeat_seq": 9, "heartbeat_age_s": 300, "current_tool": "fetch", "retry_count": 1},
        }),
    );
    world.json(5, "worker claim --worker w2");
    world.advance(30 * SECOND);
    assert_eq!(world.ok("worker claim --worker w2")["last_known_state"], "page 3");
}

#[test]
fn dead_work_that_is_not_retry_safe_goes_to_a_person() {
    let world = World::initialised();
    world.start("r", "w1", "");
    let (_, notices) = watch_for(&world, 6, || {});
    assert_eq!(events(&notices), ["opened dead", "escalated needs_reconcile"]);
    assert_eq!(notices[1]["needs_person"], true);
    assert_has(&world.status("r"), json!({"state": "UNKNOWN"}));
}

#[test]
fn a_stall_is_marked_repolled_with_back_off_and_cleared_by_progress() {
    let world = World::initialised();
    configure(&world, "repoll = 'cat >> repolled'");
    let token = world.start("r", "w1", "");
    let (actions, _) = watch_for(&world, 10, || beat(&world, "w1"));
    assert!(actions_taken(&actions).is_empty());
    let (actions, _) = watch_for(&world, 9, || beat(&world, "w1"));
    assert_eq!(actions_taken(&actions), ["mark_stalled", "repoll", "repoll", "repoll"]);
    assert_eq!(world.read("repolled").lines().count(), 3);
    let run = world.status("r");
    assert_has(&run, json!({"state": "EXECUTING", "lease_token": token, "verdict": "stalled"}));
    assert_eq!(run["marked_stalled_at"], "2026-08-18T04:11:00.000Z");
    world.run("status r").says("noted its lack of progress at");

    world.ok(&format!("worker progress r --token {token} --kind {WORK}"));
    let (actions, notices) = watch_for(&world, 2, || beat(&world, "w1"));
    assert_eq!(
        (actions_taken(&actions), events(&notices)),
        (vec!["clear_stalled".into()], vec!["resolved stalled".into()])
    );
    assert_has(&world.status("r"), json!({"verdict": "ok", "marked_stalled_at": null}));
}

#[test]
fn a_quiet_run_is_paged_and_is_parked_only_by_park_after() {
    for (flags, verdict) in [("--retry-safe", "parked"), ("", "needs_reconcile")] {
        let world = World::initialised();
        world.ok("policy set stall_after=2m");
        world.start("r", "w1", flags);
        let (actions, notices) = watch_for(&world, 12, || beat(&world, "w1"));
        assert_eq!(actions_taken(&actions), ["mark_stalled"]);
        assert_eq!(events(&notices), ["opened stalled"]);
        assert_eq!(notices[0]["needs_person"], true);
        world.ok("policy set park_after=13m");
        assert_eq!(actions_taken(&watch_for(&world, 1, || beat(&world, "w1")).0), [""; 0]);
        let (actions, notices) = watch_for(&world, 1, || beat(&world, "w1"));
        assert_eq!(actions_taken(&actions), ["park"]);
        assert_eq!(events(&notices), [format!("escalated {verdict}")]);
        assert_has(&world.status("r"), json!({"state": "PAUSED", "verdict": verdict}));
    }
}

#[test]
fn a_stalled_run_is_parked_once_its_worker_reports_too_many_retries() {
    let world = World::initialised();
    world.ok("policy set stall_after=2m");
    world.start("r", "w1", "--retry-safe");
    let retry = || {
        beat(&world, "w1");
        world.ok("worker step r --token 1 --tool fetch --retry");
    };
    watch_for(&world, 3, retry);
    assert_eq!(actions_taken(&watch_for(&world, 4, || beat(&world, "w1")).0), [""; 0]);
    assert_eq!(actions_taken(&watch_for(&world, 1, retry).0), ["park"]);
    world.run("status r").says("reported 4 retries");
}

#[test]
fn a_single_pass_learns_its_interval_from_any_schedule() {
    for gaps in [&[1][..], &[5], &[60], &[24 * 60], &[1, 59]] {
        let world = World::initialised();
        world.start("r", "w1", "--retry-safe");
        let passes = gaps.iter().cycle().take(7).map(|minutes| {
            world.advance(minutes * MINUTE);
            actions_taken(&world.ok("watch --once")["actions"])
        });
        assert!(passes.flatten().any(|action| action == "recover"), "{gaps:?}");
    }
}

#[test]
fn a_gap_in_a_learned_schedule_begins_the_watch_again() {
    let world = World::initialised();
    world.start("r", "w1", "--retry-safe");
    for minutes in [1, 1, 1, 60] {
        world.advance(minutes * MINUTE);
        world.ok("watch --once");
    }
    assert_has(&world.status("r"), json!({"verdict": "dead", "lease_token": 1}));
}

#[test]
fn a_run_that_keeps_killing_its_workers_is_parked_until_resumed() {
    let world = World::initialised();
    world.ok("policy set max_recoveries=2 recovery_backoff=1s down_after=1");
    world.ok("enqueue r");
    let mut seen = Vec::new();
    for round in 0..4 {
        if round == 3 {
            world.operate(0, "resume r");
        }
        world.claim("r", "w1", "--retry-safe");
        seen.extend(actions_taken(&watch_for(&world, 3, || {}).0));
    }
    assert_eq!(seen, ["recover", "recover", "park", "recover"]);
}

#[test]
fn only_a_loop_of_explicit_fingerprints_is_parked() {
    let world = World::initialised();
    world.ok("policy set loop_window=4");
    let runs = [("own", r#"{"fingerprint":"f"}"#), ("polling", r#"{"status":"pending"}"#)];
    runs.iter().for_each(|(run, _)| assert_eq!(world.start(run, "w1", "--retry-safe"), 1));
    let repeat = || {
        beat(&world, "w1");
        for (run, detail) in runs {
            world
                .run(&format!("worker progress {run} --token 1 --kind {WORK} --detail '{detail}'"));
        }
    };
    let (actions, _) = watch_for(&world, 11, repeat);
    assert_eq!(actions_taken(&actions), [""; 0], "nothing is taken before stall_after");
    let (actions, _) = watch_for(&world, 2, repeat);
    assert_eq!(
        BTreeSet::from_iter(actions_taken(&actions)),
        ["mark_stalled", "park"].map(String::from).into()
    );
    assert_eq!(
        (world.status("own")["verdict"].take(), world.status("polling")["verdict"].take()),
        (json!("parked"), json!("looping"))
    );
}

fn lose_mid_payment(world: &World) {
    let token = world.start("r", "w1", "");
    world.ok(&format!("worker effect begin r --token {token} --key pay"));
    world.operate(0, "lease revoke r --force");
}

#[test]
fn an_unknown_effect_is_probed_a_bounded_number_of_times() {
    let world = World::initialised();
    configure(&world, "probe_effect = 'cat >> asked; echo maybe'");
    lose_mid_payment(&world);
    let (actions, notices) = watch_for(&world, 8, || {});
    assert_eq!(actions_taken(&actions), ["reconcile"; 3]);
    assert_eq!(world.read("asked").lines().count(), 3);
    assert_eq!(events(&notices), ["opened needs_reconcile", "escalated needs_reconcile"]);
    assert_eq!(each(&notices, "needs_person"), ["false", "true"]);
    assert_has(&world.status("r"), json!({"state": "UNKNOWN"}));
}

#[test]
fn a_probe_settles_an_effect_but_cannot_vouch_for_a_live_owner() {
    for (word, state) in [("applied", "QUEUED"), ("not-applied", "UNKNOWN")] {
        let world = World::initialised();
        configure(&world, &format!("probe_effect = 'echo {word}'"));
        lose_mid_payment(&world);
        pass(&world);
        assert_has(&world.status("r"), json!({"state": state}));
        assert!(
            audited(&world, "r", "reconcile")[0]["evidence"]["evidence"]
                .as_str()
                .unwrap()
                .contains(word)
        );
    }
}

pub fn child_of(world: &World, run: &str, script: &str) -> Running {
    let token = world.start(run, "w1", "--retry-safe");
    let child = Running(
        Command::new("sh").args(["-c", script]).current_dir(world.path("")).spawn().unwrap(),
    );
    world.ok(&format!("worker step {run} --token {token} --tool work --pid {}", child.0.id()));
    child
}

#[test]
fn a_process_that_lost_its_lease_is_ended() {
    let world = World::initialised();
    let mut kept = child_of(&world, "kept", "exec sleep 600");
    let mut revoked = child_of(&world, "revoked", "exec sleep 600");
    let mut cancelled = child_of(&world, "cancelled", "exec sleep 600");
    let mut stubborn = child_of(&world, "stubborn", "trap '' TERM; echo > ready; exec sleep 600");
    crate::support::wait_until("it ignores TERM", || world.path("ready").exists());
    cancelled.signal(Signal::SIGSTOP);
    crate::support::wait_until("it is stopped", || {
        world.status("cancelled")["child"]["status"] == "stopped"
    });
    world.operate(0, "lease revoke revoked --force");
    world.operate(0, "lease revoke stubborn --force");
    world.operate(0, "cancel cancelled");

    assert_eq!(actions_taken(&pass(&world)["actions"]), ["terminate"; 3]);
    assert_eq!((revoked.wait(), cancelled.wait()), (None, None));
    assert_eq!(actions_taken(&pass(&world)["actions"]), ["terminate"]);
    assert_eq!(stubborn.wait(), None);
    assert!(kept.0.try_wait().unwrap().is_none());
}

#[test]
fn waits_disagreements_and_unreadable_rows_are_only_reported() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("asked", 9 * HOUR).in_state("BLOCKED"));
    plain.add(Run::executing("torn", HOUR).held_by("w1"));
    plain.add(Run::executing("odd", HOUR).in_state("SIDEWAYS").held_by("w2"));
    plain.execute("UPDATE agent_runs SET progress_seq = 5 WHERE run_id = 'torn'");
    world.ok("init");
    let mut opened = Vec::new();
    for _ in 0..7 {
        world.advance(MINUTE);
        let answer = world.json(3, "watch --once --interval 1m");
        assert!(actions_taken(&answer["actions"]).is_empty(), "{answer}");
        opened.extend(events(&answer["notices"]));
    }
    opened.sort();
    assert_eq!(opened, ["opened dead", "opened overdue", "opened unreadable"]);
}

#[test]
fn a_plain_source_is_reported_once_and_never_written() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR).held_by("w1"));
    let before = std::fs::read(world.path("runs.db")).unwrap();
    let (actions, notices) = watch_for(&world, 7, || {});
    assert_eq!((actions, events(&notices)), (json!([]), vec!["opened dead".to_owned()]));
    assert_eq!(std::fs::read(world.path("runs.db")).unwrap(), before);
    assert_eq!(each(&world.ok("ack")["incidents"], "run_id"), ["r"]);
}

#[test]
fn a_dry_run_says_what_it_would_do_and_leaves_no_trace() {
    let world = World::initialised();
    world.start("r", "w1", "--retry-safe");
    watch_for(&world, 4, || {});
    configure(&world, "notify = 'touch notices'");
    world.advance(MINUTE);
    let dump = || world.shell("cat runs.db runs.db-wal 2>/dev/null | cksum").stdout;
    let before = dump();
    assert_eq!(
        actions_taken(&world.ok("watch --once --interval 1m --name dog --dry-run")["actions"]),
        ["recover"]
    );
    assert_eq!(dump(), before);
    assert!(!world.path("notices").exists());
}

#[test]
fn old_heartbeats_are_thinned_once_an_hour() {
    let world = World::new();
    let plain = Plain::new(&world);
    (0..=180).rev().for_each(|age| plain.beat("steady", age * MINUTE, ""));
    world.ok("init");
    configure(&world, "thin_beats_after = '2h'");
    for (minutes, expected) in [(0, &["thin_beats"][..]), (59, &[]), (1, &["thin_beats"])] {
        world.advance(minutes * MINUTE);
        assert_eq!(actions_taken(&pass(&world)["actions"]), expected, "after {minutes} minutes");
    }
}
