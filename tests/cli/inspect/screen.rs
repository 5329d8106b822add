//! The table output: its layout, its width and its colour.

use crate::support::{HOUR, Plain, Run, World};

const LONG_ID: &str = "tenant-4471/nightly-import/0b9f6c1e-7d2a-4c53-9a41-5e8d2f7b6c90";

#[test]
fn a_runs_screen_opens_with_the_verdict_and_ends_with_the_command() {
    let world = World::new();
    world.ok("demo");
    let shown = world.shell("COLUMNS=80 runwatch status deploy-81 --db runwatch-demo.db").exits(0);
    let expected = "\
STALLED: no progress for 47m (default limit 10m); worker w9 last seen 4s ago

run        deploy-81 is EXECUTING, queue deploys, in runwatch-demo.db
input      service=\"checkout\", sha=\"4f2a\"
boundary   #2 tool_outcome_confirmed at 2026-08-18 03:13:00Z (47m ago)
           push_image(tag=\"4f2a\")
lease      token 1, held by w9 since 2026-08-18 03:05:00Z (55m ago)
heartbeat  alive: last 2026-08-18 03:59:56Z (4s ago), due every 30s
fence      1:2
doing      wait_for_rollout, retry 3

Next
  runwatch lease revoke deploy-81 --db runwatch-demo.db --expect 1:2 \\
    --reason 'stalled: no progress for 47m'
";
    assert_eq!(shown.stdout, expected);
}

#[test]
fn screens_fit_80_columns_without_cutting_an_id() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(
        Run::executing(LONG_ID, HOUR).held_by("worker-on-a-host.eu-west-1").in_state("UNKNOWN"),
    );
    plain.add(Run::executing("short", HOUR).held_by("w"));
    for command in ["status", "stalled", "reconcile", &format!("status {LONG_ID}")] {
        let shown = world.shell(&format!("COLUMNS=80 runwatch {command}")).says(LONG_ID).stdout;
        assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
    }
}

#[test]
fn colour_is_only_for_a_terminal_or_when_asked_for() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR));
    for (line, is_coloured) in [
        ("runwatch status r", false),
        ("runwatch status r --color always", true),
        ("NO_COLOR=1 runwatch status r --color always", true),
        ("runwatch status r --color always --json", false),
    ] {
        assert_eq!(world.shell(line).exits(0).stdout.contains('\x1b'), is_coloured, "{line}");
    }
}

#[test]
fn stored_control_characters_never_reach_the_terminal() {
    let world = World::new();
    let plain = Plain::new(&world);
    let nasty = "a\x1b[2J\r\u{9b}\u{202e}b";
    plain.add(Run { queue: Some(nasty), ..Run::executing(nasty, HOUR).held_by(nasty) });
    plain.append(nasty, HOUR, nasty, nasty);
    plain.beat(nasty, 0, "\x07");
    for command in
        ["status", "stalled", "lease show", &format!("status '{nasty}'"), "status --json"]
    {
        let shown = world.run(command).says("[2J").stdout;
        assert!(!shown.contains(['\x1b', '\r', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
}

#[test]
fn a_long_list_says_how_much_it_left_out() {
    let world = World::new();
    let plain = Plain::new(&world);
    (0..25).for_each(|number| plain.add(Run::executing(&format!("r{number}"), HOUR)));
    world.run("stalled").exits(1).says("5 more runs not shown");
    assert_eq!(world.run("stalled --all").stdout.matches("STALLED: no progress").count(), 25);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", HOUR));
    for (line, code) in
        [("stalled", 1), ("stalled --json", 1), ("status r", 0), ("completions zsh", 0)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = world.command(line).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), Vec::new()), "{line}");
    }
}
