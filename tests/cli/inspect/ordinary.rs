//! Ordinary input that must not silently give a wrong answer.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{World, assert_has, wait_until};

#[test]
fn a_file_may_be_named_as_an_application_names_it() {
    let world = World::new();
    world.ok("init --db 'a b[1]?.db'");
    world.ok("init");
    let whole = world.path("runs.db").display().to_string();
    for url in [
        "a b[1]?.db",
        "sqlite:///runs.db",
        "sqlite+aiosqlite:///runs.db",
        "sqlite://runs.db?mode=rwc",
        "jdbc:sqlite:runs.db",
        "file:./runs.db",
        &format!("sqlite:///{whole}"),
        &format!("sqlite://{whole}"),
        &format!("file://{whole}"),
    ] {
        world.ok(&format!("stalled --db '{url}'"));
    }
    world.run("stalled --db mysql://db/app").exits(3).says("no URL that runwatch knows");
    world.run("stalled --db service=app").exits(2).says("by a URL");
}

#[test]
fn a_read_says_that_its_clock_is_not_the_real_one() {
    World::initialised().run("stalled --json").exits(0).says("RUNWATCH_TEST_CLOCK");
}

#[test]
fn a_damaged_audit_row_makes_a_history_incomplete() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.ok("worker effect run r --token 1 --key pay -- true");
    world
        .sqlite()
        .execute("UPDATE runwatch_audit SET effect = '{' WHERE action = 'effect_end'", [])
        .unwrap();
    for line in ["history r -o markdown", "history", "history r -o jsonl"] {
        world.run(line).exits(3).says("runwatch_audit is damaged");
    }
}

#[test]
fn only_the_hook_has_a_hooks_exit_code() {
    let world = World::initialised();
    for (line, code) in [
        ("stalled -o nagios --queue hook --bogus", 3),
        ("cancel hook --bogus", 2),
        ("--db hook worker claim", 2),
        ("--db x worker hook --bogus", 1),
    ] {
        world.run(line).exits(code);
    }
}

#[test]
fn a_key_is_unset_as_it_was_set() {
    let world = World::initialised();
    world.ok("policy set stall-after=5m");
    assert_eq!(world.ok("policy unset stall-after")["changed"], true);
}

#[test]
fn a_blocker_outlasts_a_reconciliation_and_a_probe_its_child() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.ok("worker effect begin r --token 1 --key pay");
    world.ok("worker block r --token 1 --reason 'needs approval' --next-action ask");
    world.operate(0, "lease revoke r");
    world.operate(0, "reconcile r --probe 'echo applied; sleep 20 &'");
    assert_has(
        &world.status("r"),
        json!({"open_effects": [], "blocker": {"reason": "needs approval"}}),
    );
}

#[test]
fn a_delayed_outcome_does_not_close_the_next_try() {
    let world = World::initialised();
    world.start("r", "w", "");
    let (begin, end) = (
        "worker effect begin r --token 1 --key pay",
        "worker effect end r --token 1 --key pay --outcome not-applied --try",
    );
    assert_eq!(world.ok(begin)["try"], 1);
    world.ok(&format!("{end} 1"));
    assert_eq!(world.ok(begin)["try"], 2);
    assert_eq!(world.ok(&format!("{end} 1"))["changed"], false);
    world.json(6, begin);
    world.json(6, &format!("{end} 3"));
    assert_eq!(world.ok(&format!("{end} 2"))["changed"], true);
}

#[test]
fn a_restore_says_what_may_happen_twice() {
    let world = World::initialised();
    world.ok("snapshot copy.db");
    world
        .run("init --db new.db --from copy.db")
        .exits(0)
        .says("may happen twice")
        .says("2026-08-18 04:00:00Z");
}

#[test]
fn what_an_interrupted_snapshot_leaves_is_cleaned_up() {
    let world = World::initialised();
    world.shell("mkdir out").exits(0);
    let ballast = "CREATE TABLE ballast AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) SELECT zeroblob(1000) FROM n";
    world.sqlite().execute(ballast, []).unwrap();
    let hidden = |name: &str| {
        glob::glob(&format!("{}/.runwatch-*{name}", world.path("out").display())).unwrap().count()
    };
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let mut copying = world.spawn("copy", &format!("snapshot out/{signal}.db"));
        wait_until("it is under way", || {
            hidden("/copy.db") > 0 || copying.0.try_wait().unwrap().is_some()
        });
        if copying.0.try_wait().unwrap().is_none() {
            copying.signal(signal);
        }
        copying.wait();
        assert!(signal == Signal::SIGKILL || hidden("") == 0);
    }
    world.ok("snapshot out/whole.db");
    assert_eq!(hidden(""), 0);
}

#[test]
fn colour_and_the_state_folder_follow_their_conventions() {
    let world = World::initialised();
    for (line, has_colour) in [
        ("CLICOLOR_FORCE=1 runwatch stalled", true),
        ("runwatch --color always --help", true),
        ("CLICOLOR_FORCE=1 runwatch --color=never --help", false),
    ] {
        assert_eq!(world.shell(line).stdout.contains('\u{1b}'), has_colour, "{line}");
    }
    world.json(3, "watch --once --db absent.db");
    world.shell("stat -c %a .local/state/runwatch").says("700");
    world.write("shared/runwatch/config.toml", "slots = 7");
    world.shell("XDG_CONFIG_DIRS=$PWD/shared runwatch stalled").says("7 slots");
}
