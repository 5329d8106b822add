//! What the watchdog leaves alone.

use serde_json::json;

use super::actions::child_of;
use super::{actions_taken, audited, beat, configure, events, pass, watch_for};
use crate::support::{HOUR, MINUTE, Plain, Run, Shape, World, assert_has, each, skip, wait_until};

/// A run whose owner died an hour before the watchdog first looks.
fn long_dead() -> World {
    let world = World::initialised();
    world.start("r", "w1", "--retry-safe");
    world.advance(HOUR);
    world
}

#[test]
fn a_first_pass_only_reports_and_the_down_window_must_be_seen_whole() {
    let world = long_dead();
    let first = pass(&world);
    assert_eq!(
        (actions_taken(&first["actions"]), events(&first["notices"])),
        (vec![], vec!["opened dead".to_owned()])
    );
    assert!(actions_taken(&watch_for(&world, 3, || {}).0).is_empty());
    world.advance(MINUTE - 1);
    assert!(actions_taken(&pass(&world)["actions"]).is_empty());
    world.advance(1);
    assert_eq!(actions_taken(&pass(&world)["actions"]), ["recover"]);
}

#[test]
fn a_gap_or_a_clock_jump_starts_the_watch_again() {
    for jump in [10 * MINUTE, -10 * MINUTE] {
        let world = long_dead();
        pass(&world);
        watch_for(&world, 3, || {});
        world.advance(jump);
        assert!(actions_taken(&watch_for(&world, 4, || {}).0).is_empty(), "{jump}");
        assert_eq!(actions_taken(&watch_for(&world, 1, || {}).0), ["recover"], "{jump}");
    }
}

#[test]
fn a_running_watchdog_notices_a_jump_that_is_shorter_than_a_gap() {
    let world = long_dead();
    let mut service = world.spawn("dog", "watch --interval 3s --name dog");
    let tick = |key: &str| world.ok("status")["fleet"]["watchdogs"][0][key].clone();
    wait_until("it ticks", || !tick("last_tick_at").is_null());
    // No gap between its ticks, but the clock has all but stood still while seconds passed.
    world.advance(1);
    wait_until("it ticks again", || tick("last_tick_at") == "2026-08-18T05:00:00.001Z");
    assert_eq!(tick("watching_since"), tick("last_tick_at"));
    service.signal(nix::sys::signal::Signal::SIGTERM);
    assert_eq!(service.wait(), Some(0));
    assert!(audited(&world, "r", "recover").is_empty());
}

#[test]
fn a_worker_whose_clock_is_behind_is_not_dead_while_its_beats_move() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", HOUR).held_by("w1"));
    world.ok("init");
    let (actions, _) = watch_for(&world, 8, || plain.beat("w1", HOUR, "r"));
    assert!(actions_taken(&actions).is_empty(), "{actions}");
    assert_has(&world.status("r"), json!({"verdict": "dead", "lease_token": 42}));
}

#[test]
fn a_sequence_that_does_not_move_is_a_stall_whatever_the_timestamps_say() {
    let world = World::new();
    let plain = Plain::at(&world, "runs.db", Shape::BARE);
    plain.add(Run::executing("faking", 0));
    plain.add(Run::executing("honest", 0));
    world.ok("init");
    let (actions, _) = watch_for(&world, 12, || {
        plain.execute(&format!(
            "UPDATE agent_runs SET progress_at = '{0}', updated_at = '{0}'",
            plain.ago(0)
        ));
        plain.advance("honest", 42);
    });
    assert_eq!(
        (actions_taken(&actions), each(&actions, "run_id")),
        (vec!["mark_stalled".to_owned()], vec!["faking".to_owned()])
    );
    assert_eq!(each(&world.json(1, "stalled")["runs"], "run_id"), ["faking"]);
}

#[test]
fn mass_silence_is_one_incident_and_holds_recoveries_for_a_bounded_time() {
    let world = World::initialised();
    world.ok("policy set recoveries_per_pass=3");
    for number in 0..4 {
        world.start(&format!("r{number}"), &format!("w{number}"), "--retry-safe --beat-every 1m");
    }
    world.advance(5 * MINUTE);
    let (actions, notices) = watch_for(&world, 10, || {});
    assert_eq!(
        (actions_taken(&actions), events(&notices)),
        (vec![], vec!["opened mass_silence".to_owned()])
    );
    assert_eq!(actions_taken(&watch_for(&world, 1, || {}).0), ["recover"; 3]);
    let (actions, notices) = watch_for(&world, 1, || {});
    assert_eq!(actions_taken(&actions), ["recover"]);
    assert!(!events(&notices).contains(&"opened dead".to_owned()));
}

#[test]
fn a_graceful_release_spends_no_crash_budget() {
    let world = World::initialised();
    world.ok("policy set max_recoveries=1 max_claims=50");
    world.ok("enqueue r");
    for _ in 0..4 {
        let token = world.claim("r", "w1", "--retry-safe");
        world.ok(&format!("worker release r --token {token} --reason deploy"));
    }
    world.claim("r", "w1", "--retry-safe");
    assert_eq!(actions_taken(&watch_for(&world, 5, || {}).0), ["probe", "recover"]);
}

#[test]
fn each_kind_of_action_can_be_switched_off() {
    let switches = [
        ("watch_probe", "probe"),
        ("watch_revoke", "recover"),
        ("watch_mark", "mark_stalled"),
        ("watch_repoll", "repoll"),
        ("watch_park", "park"),
        ("watch_terminate", "terminate"),
        ("watch_reconcile", "reconcile"),
    ];
    for (switch, action) in switches {
        let world = World::initialised();
        configure(&world, "repoll = 'true'\nprobe_effect = 'true'");
        world.ok("policy set stall_after=2m park_after=4m");
        world.ok(&format!("policy set {switch}=off"));
        let _child = child_of(&world, "stale", "exec sleep 600");
        world.operate(0, "cancel stale");
        world.start("dead", "w2", "--retry-safe");
        world.ok("policy set stall_after=1h --state planning");
        world.start("stuck", "w3", "--retry-safe");
        world.start("unknown", "w3", "");
        world.operate(0, "lease revoke unknown --force");
        world.ok("enqueue planning");
        world.ok("worker claim --worker w4 --run planning");
        let done = actions_taken(&watch_for(&world, 6, || beat(&world, "w3")).0);
        for (_, other) in switches {
            let is_off = other == action;
            assert_eq!(done.contains(&other.to_owned()), !is_off, "{switch}: {other} in {done:?}");
        }
    }
}

#[test]
fn only_a_verified_process_of_this_host_is_signalled() {
    for (field, value) in [
        ("start_ticks", "1"),
        ("host", "'elsewhere'"),
        ("boot", "'other'"),
        ("pid_namespace", "'pid:[1]'"),
    ] {
        let world = World::initialised();
        let mut child = child_of(&world, "r", "exec sleep 600");
        world.operate(0, "lease revoke r --force");
        let edit = format!(
            "UPDATE runwatch_runs SET record = json_set(record, '$.ended.holder.child.{field}', {value})"
        );
        world.sqlite().execute(&edit, []).unwrap();
        assert!(actions_taken(&pass(&world)["actions"]).is_empty(), "{field}");
        assert!(child.0.try_wait().unwrap().is_none());
    }
}

#[test]
fn it_never_signals_itself_or_what_started_it() {
    let world = World::initialised();
    let record = |run: &str| {
        let token = world.start(run, "w1", "--retry-safe");
        format!(
            "runwatch worker step {run} --token {token} --tool x --pid $$ && runwatch lease revoke {run} --force --yes --reason x"
        )
    };
    world.shell(&format!("{} && exec runwatch watch --once", record("own"))).exits(0);
    world
        .shell(&format!("{} && runwatch watch --once && echo survived", record("parent")))
        .exits(0)
        .says("survived");
    assert!(
        audited(&world, "own", "terminate").is_empty()
            && audited(&world, "parent", "terminate").is_empty()
    );
}

/// A dry run, so that a fault here could harm nothing.
#[test]
fn it_would_not_signal_pid_1_or_another_users_process() {
    use std::os::unix::process::CommandExt;
    let world = World::initialised();
    let mut other = std::process::Command::new("sleep");
    let other = nix::unistd::geteuid()
        .is_root()
        .then(|| crate::support::Running(other.arg("600").uid(65534).spawn().unwrap()));
    if other.is_none() {
        skip("it takes root to start another user's process, so only pid 1 is tried");
    }
    for pid in other.iter().map(|other| other.0.id()).chain([1]) {
        let token = world.start(&format!("r{pid}"), "w1", "--retry-safe");
        world.ok(&format!("worker step r{pid} --token {token} --tool x --pid {pid}"));
        world.operate(0, &format!("lease revoke r{pid} --force"));
    }
    let _own = child_of(&world, "own", "exec sleep 600");
    world.operate(0, "lease revoke own --force");
    assert_eq!(each(&world.ok("watch --once --dry-run")["actions"], "run_id"), ["own"]);
}

#[test]
fn stored_text_reaches_a_command_only_on_standard_input() {
    let world = World::initialised();
    configure(&world, "notify = 'cat >> notices'\nprobe_worker = 'cat >> notices'");
    world.start("'$(touch pwned)'", "'`touch pwned`'", "--retry-safe");
    world.write("runwatch.toml", "[watch]\nnotify = 'touch pwned'");
    watch_for(&world, 5, || {});
    assert!(world.read("notices").contains("$(touch pwned)"));
    assert!(!world.path("pwned").exists());
}

#[test]
fn watchdogs_that_run_at_once_recover_each_run_once_and_page_once() {
    let world = World::initialised();
    configure(&world, "notify = 'cat >> notices'");
    let runs = ["a", "b", "c", "d", "e"];
    for run in runs {
        world.start(run, "w1", "--retry-safe");
    }
    for _ in 0..7 {
        world.advance(MINUTE);
        let watchdogs = ["one", "one", "two"]
            .map(|name| world.spawn(name, &format!("watch --once --interval 1m --name {name}")));
        assert_eq!(watchdogs.map(|mut service| service.wait()), [Some(0); 3]);
    }
    for run in runs {
        assert_eq!(audited(&world, run, "recover").len(), 1, "{run}");
        let notices = world.read("notices");
        let about = notices.lines().filter(|line| line.contains(&format!(r#""run_id":"{run}""#)));
        assert_eq!(
            about.map(|line| line.contains(r#""event":"opened""#)).collect::<Vec<_>>(),
            [true, false],
            "{run}"
        );
    }
}

#[test]
fn a_pass_over_healthy_runs_writes_only_its_tick() {
    let world = World::initialised();
    let token = world.start("r", "w1", "");
    pass(&world);
    let stored = || {
        let sql = "SELECT (SELECT group_concat(record) FROM runwatch_source_states WHERE part <> 'watch_period') || (SELECT count(*) FROM runwatch_audit)";
        world.sqlite().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap()
    };
    let before = stored();
    watch_for(&world, 2, || {
        beat(&world, "w1");
        world.ok(&format!("worker progress r --token {token} --kind diff_validated"));
    });
    assert_eq!(stored(), before);
}

/// The first two passes are held in `notify`, so no other pass can be late and break the watch.
#[test]
fn its_own_slow_pass_is_no_gap() {
    let world = World::on_system_clock();
    world.ok("init");
    // It fails, so that the next pass calls it again.
    let notify = "echo >> calls; hold=hold-$(grep -c ^ calls); while [ -e $hold ]; do sleep 0.02; done; false";
    configure(&world, &format!("notify = '{notify}'\ntimeout = '10m'"));
    world.write("hold-1", "");
    world.write("hold-2", "");
    world.ok("policy set stall_after=1ms");
    world.ok("enqueue waiting");
    let _watchdog = world.spawn("dog", "watch --interval 100ms");
    let tick = || world.ok("status")["fleet"]["watchdogs"][0].clone();
    wait_until("the first pass is held", || world.read("calls") == "\n");
    let first = tick();
    wait_until("it has lasted longer than a gap", || tick()["last_tick_age_s"].as_i64() >= Some(3));
    std::fs::remove_file(world.path("hold-1")).unwrap();
    wait_until("the second pass is held", || world.read("calls") == "\n\n");
    let second = tick();
    assert_ne!(second["last_tick_at"], first["last_tick_at"]);
    assert_eq!(second["watching_since"], first["watching_since"]);
}
