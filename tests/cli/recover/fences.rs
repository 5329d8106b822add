use serde_json::json;

use crate::support::{HOUR, MINUTE, Plain, Run, WORK, World, assert_has};

#[test]
fn every_stored_state_meets_every_command() {
    let states = "queued planning executing verifying stalled blocked unknown paused succeeded failed cancelled";
    // The first letters of the state that follows, in the order of `states`; `-` is exit 6.
    let operator = [
        ("lease revoke RUN", "- Q U U U B - - - - -"),
        ("lease extend RUN --for 1h", "- PL E V ST - - - - - -"),
        ("pause RUN", "PA PA PA PA PA PA PA PA - - -"),
        ("resume RUN", "- - - - - Q - Q - - -"),
        ("cancel RUN", "C C C C C C C C - - -"),
        ("reconcile RUN --outcome not-applied", "- - - - - - Q - - - -"),
    ];
    let worker = [
        ("claim --worker w --run RUN", "PL - - - - - - - - - -"),
        ("progress RUN --token 42 --kind diff_validated", "- - E - E - - - - - -"),
        ("step RUN --token 42 --tool t", "- PL E V ST - - - - - -"),
        ("effect begin RUN --token 42 --key k", "- PL E V ST - - - - - -"),
        ("block RUN --token 42 --reason r --next-action a", "- B B B B B - - - - -"),
        ("unblock RUN --token 42", "- PL E V ST E - - - - -"),
        ("release RUN --token 42 --reason r", "- Q Q Q Q B - - - - -"),
        ("finish RUN --token 42 --outcome succeeded", "- SU SU SU SU - - - - - -"),
    ];
    let operator =
        operator.map(|(line, row)| (format!("{line} --reason drill --expect 42:3"), row));
    let worker = worker.map(|(line, row)| (format!("worker {line}"), row));
    let world = World::new();
    let plain = Plain::new(&world);
    world.ok("init");
    for (number, (line, row)) in operator.iter().chain(&worker).enumerate() {
        for (state, cell) in states.split(' ').zip(row.split(' ')) {
            let id = format!("{state}-{number}");
            plain.add(Run::executing(&id, HOUR).in_state(state));
            // The triggers read the system's clock, not this test's.
            plain.execute("DELETE FROM runwatch_runs");
            world.json(if cell == "-" { 6 } else { 0 }, &line.replace("RUN", &id));
            let query = "SELECT upper(state) FROM agent_runs WHERE run_id = ?";
            let stored: String = plain.sql.query_row(query, [&id], |row| row.get(0)).unwrap();
            let expected = if cell == "-" { &state.to_uppercase() } else { cell };
            assert!(stored.starts_with(expected), "{line}: {state} became {stored}");
        }
    }
}

#[test]
fn a_fence_goes_stale_with_whatever_bears_on_the_decision() {
    let world = World::initialised();
    world.start("r", "w", "");
    for (write, fence) in [
        ("progress r --kind diff_validated", "1:1"),
        ("block r --reason approval --next-action approve", "1:2"),
        ("unblock r", "1:2.1"),
        ("effect begin r --key pay", "1:2.2"),
    ] {
        let seen = world.status("r")["fence"].take();
        world.ok(&format!("worker {write} --token 1"));
        world.json(4, &format!("pause r --reason drill --expect {seen}"));
        assert_eq!(world.status("r")["fence"], fence);
    }
    world.ok("worker beat --worker w");
    world.ok("worker step r --token 1 --tool fetch --retry");
    world.ok("pause r --reason drill --expect 1:2.2");
    let query = "SELECT count(*) FROM runwatch_audit WHERE action = 'refused' AND actor = 'oncall'";
    assert_eq!(world.sqlite().query_row(query, [], |row| row.get(0)), Ok(4));
}

#[test]
fn a_dry_run_tells_what_would_happen_and_leaves_no_trace() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.advance(HOUR);
    let before = world.status("r");
    let answer = world.ok("lease revoke r --reason drill --dry-run");
    assert_has(
        &answer,
        json!({ "changed": false, "run": { "state": "UNKNOWN", "lease_token": 2 } }),
    );
    assert_eq!(world.status("r"), before);
}

#[test]
fn suggested_commands_run_as_pasted_whatever_the_id() {
    let mut world = World::new();
    world.db = "my runs.db".to_owned();
    let plain = Plain::at(&world, &world.db, crate::support::Shape::FULL);
    let ids = [
        "a b",
        "it's",
        "$(touch ran)",
        "`touch ran`;*",
        "--yes",
        "two\nlines",
        "\x1b[2J",
        "日本語",
    ];
    ids.iter().for_each(|id| plain.add(Run::executing(id, HOUR)));
    for id in ids {
        let id = shlex::try_quote(id).unwrap();
        let paste = |command: &str, heading: &str| {
            let shown = world.shell(&format!("COLUMNS=50 runwatch {command} -- {id}")).stdout;
            let (_, commands) = shown.rsplit_once(heading).expect(&shown);
            let commands = commands.split("\nOr, ").next().unwrap();
            // Run the first command after the caution, where two outcomes are offered.
            let commands = &commands
                [commands.find("\n  runwatch").filter(|_| heading == "found").unwrap_or(0)..];
            let chosen = commands.split("\n  runwatch reconcile").take(2).collect::<Vec<_>>();
            let script = chosen.join("\n  runwatch reconcile");
            world.shell(&format!("set -e; unset RUNWATCH_DB\n{script}")).exits(0);
        };
        paste("status", "\nNext\n");
        paste("reconcile", "found");
        paste("status", "\nNext\n");
        assert_eq!(world.status(&format!("-- {id}"))["state"], "PAUSED");
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn a_revoke_racing_progress_has_exactly_one_winner() {
    let world = World::initialised();
    for round in 0..20 {
        let id = format!("r{round}");
        world.start(&id, "w", "--beat-every never");
        world.advance(11 * MINUTE);
        let mut lines = [
            ("revoke", format!("lease revoke {id} --expect 1:0 --reason drill")),
            ("progress", format!("worker progress {id} --token 1 --kind {WORK}")),
        ];
        lines.rotate_left(round % 2);
        let mut codes =
            lines.map(|(name, line)| world.spawn(name, &line)).map(|mut racer| racer.wait());
        codes.rotate_left(round % 2);
        let expected = match codes {
            [Some(0), Some(4)] => json!({ "state": "UNKNOWN", "fence": "2:0", "boundary": null }),
            [Some(4), Some(0)] => {
                json!({ "state": "EXECUTING", "fence": "1:1", "boundary": { "seq": 1 } })
            }
            codes => {
                panic!("{codes:?}: {}{}", world.read("revoke.err"), world.read("progress.err"))
            }
        };
        assert_has(&world.status(&id), expected);
    }
}
